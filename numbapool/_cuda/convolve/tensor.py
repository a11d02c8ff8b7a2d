"""The matrix product on tensor cores, for float16, bfloat16 and TF32, with float32 sums.

Both operands are channels-last, so a thread copies *runs* of 16 bytes to shared memory, two stages
ahead of their use. There a *line* is four runs. Forward, a line has some terms of one row or
column. For the weight gradient it has some rows or columns of one term, and is read transposed.
A warp has `16 * slices` rows by 32 columns of the sums, and writes them 32 by 32.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._geometry.dtypes import FLOAT16, Dtype, is_half
from ..numbers import Build, indexing, reader, writer
from ..runtime.intrinsics import (
    commit_copies,
    copy_later,
    copy_waiter,
    from_lane,
    matrix_loader,
    matrix_multiplier,
    moved,
    to_tf32,
    unroll_loops,
)
from ..runtime.toolkit import cuda, device
from ..sizes import RUN_BYTES, WARP
from .places import Product, best_height, places
from .store import finisher

_STAGES = 3  # of the largest tile, they are the 48 KB that a kernel has without asking for more
_RUNS, _LINE = 4, 16  # in a line: its runs, and its words
_word: Any = np.uint32


class Tile(NamedTuple):
    """A block's warps stand `down` by `across`."""

    down: int
    across: int
    slices: int
    run: int  # its cells

    @property
    def size(self) -> tuple[int, int]:
        return self.down * self.slices * 16, self.across * WARP

    @property
    def threads(self) -> int:
        return self.down * self.across * WARP

    @property
    def depth(self) -> int:
        """The terms of one stage."""
        return _RUNS * self.run


def tile_for(rows: int | None, filters: int, dtype: Dtype) -> Tile:
    """A block has at least four warps, so that a thread's runs are all of one term."""
    across, run = 4 if filters > 64 else 2 if filters > 32 else 1, RUN_BYTES // dtype.itemsize
    height = best_height(rows, (128, 64)) if rows and across > 1 else 128
    down = max(4 // across, height // 64)
    return Tile(down, across, height // down // 16, run)


@device
def _place(line: int, run: int) -> int:
    """In words. Lines shuffle their runs, so that the same run of eight lines fills the banks."""
    return _word(line * _LINE + (run ^ ((line & 2) | (line >> 2 & 1))) * 4)


def _fetching(build: Build, for_weights: bool, tile: Tile) -> tuple[Any, Any]:
    """A thread copies the same run of every so many lines, and keeps its rows' places."""
    narrow, (pixel, tap, inside, _) = indexing(build.wide).narrow, places(build.wide)
    row_at, term_at = (tap, pixel) if for_weights else (pixel, tap)
    (height, width), spacing, depth, run = tile.size, tile.threads // _RUNS, tile.depth, tile.run

    @device
    def seat_of(me: int) -> Any:
        """Its first row or column in the tile, and its term in the stage."""
        line, cell = _word(me) >> 2, (me & 3) * run
        if for_weights:
            return narrow((line & -depth) + cell), narrow(line & depth - 1)
        return narrow(line), narrow(cell)

    @device
    def list_rows(plan: Product, first: int, me: int, rows: Any) -> None:
        unroll_loops()
        for n in range(height // spacing):  # a row beyond the matrix reads as one within it
            row = narrow(first + seat_of(me)[0] + n * spacing)
            place = row_at(plan.problem, plan.numbering, row if row < plan.rows else narrow(0))
            rows[4 * n], rows[4 * n + 1], rows[4 * n + 2], rows[4 * n + 3] = place[:4]

    @device
    def fetch(plan: Product, arrays: Any, corner: Any, me: int, first: int, stage: int) -> None:
        """Start to copy the terms from `first` on to a stage: 0 outside the matrices."""
        unroll_loops()
        problem, (x, right, rows, shared), (group, end, column) = plan.problem, arrays, corner
        lane, term = seat_of(me)[0], narrow(first + seat_of(me)[1])
        at, d, h, w, own = term_at(problem, plan.numbering, term)
        at, to = at + group * problem.channels, _word(stage + _place(_word(me) >> 2, me & 3))
        for n in range(height // spacing):
            i, j, k = rows[4 * n + 1], rows[4 * n + 2], rows[4 * n + 3]
            valid = (term < end) & inside(problem, d + i, h + j, w + k)
            source = moved(x, narrow(at + rows[4 * n] if valid else 0), 1)
            copy_later(shared, _word(to + n * spacing * _LINE), source, valid)
        own += plan.operand.first + group * plan.operand.group
        for n in range(width // spacing):
            number = narrow(column + lane + n * spacing)
            valid = (term < end) & (number < problem.filters)
            source = moved(right, narrow(own + number * plan.operand.filter if valid else 0), 1)
            copy_later(shared, _word(to + (height + n * spacing) * _LINE), source, valid)
        commit_copies()

    return list_rows, fetch


def _loading(dtype: Dtype, for_weights: bool, is_right: bool) -> Any:
    """`load(shared, first, number, step, lane)`: a lane's words of 16 rows or columns.

    Those are the `number`th from the word `first` on, over half of a stage's terms. They are four
    matrices: the left factor of one product, or the right factors of two.
    """
    load_matrices = matrix_loader(for_weights)

    @device
    def quarter(matrix: int) -> Any:
        """Which half of the rows it has, and which half of the terms."""
        return (matrix >> 1, matrix & 1) if is_right else (matrix & 1, matrix >> 1)

    @device
    def along_terms(shared: Any, first: int, number: int, step: int, lane: int) -> Any:
        rows, terms = quarter(lane >> 3)
        at = first + _place(8 * rows + (lane & 7), 2 * step + terms)
        return load_matrices(shared, _word(at + 16 * number * _LINE))

    @device
    def along_rows(shared: Any, first: int, number: int, step: int, lane: int) -> Any:
        rows, terms = quarter(lane >> 3)
        at = first + _place(8 * terms + (lane & 7), 2 * (number & 1) + rows)
        return load_matrices(shared, _word(at + (32 * (number >> 1) + 16 * step) * _LINE))

    @device
    def rounded(shared: Any, first: int, number: int, step: int, lane: int) -> Any:
        a, b, c, d = along_terms(shared, first, number, step, lane)
        return to_tf32(a), to_tf32(b), to_tf32(c), to_tf32(d)

    @device
    def one_word(shared: Any, first: int, matrix: int, lane: int) -> Any:
        rows, terms = quarter(matrix)
        at = _word(_place(4 * terms + (lane & 3), 2 * rows + (lane >> 4)) + (lane >> 2 & 3))
        return to_tf32(shared[np.uint64(at) + np.uint64(first)])

    @device
    def word_by_word(shared: Any, first: int, number: int, step: int, lane: int) -> Any:
        """`ldmatrix` transposes only cells of 16 bits."""
        first = _word(first + (16 * number + 8 * step) * _LINE)
        a, b = one_word(shared, first, 0, lane), one_word(shared, first, 1, lane)
        return a, b, one_word(shared, first, 2, lane), one_word(shared, first, 3, lane)

    if is_half(dtype):
        return along_rows if for_weights else along_terms
    return word_by_word if for_weights else rounded


def _multiplying(dtype: Dtype, for_weights: bool, tile: Tile) -> Any:
    """Of `sums[16 * m + 4 * n + k]`, a lane has rows `16 * m + lane // 4 + 8 * (k // 2)`, and
    columns `8 * n + 2 * (lane % 4) + k % 2`.
    """
    kind: Any = "f16" if dtype == FLOAT16 else "bf16" if is_half(dtype) else "tf32"
    load_left, load_right = (_loading(dtype, for_weights, side) for side in (False, True))
    multiply, slices, height = matrix_multiplier(kind), tile.slices, tile.size[0]

    @device
    def add(sums: Any, at: int, left: Any, right: Any) -> None:
        four = multiply(left, right, (sums[at], sums[at + 1], sums[at + 2], sums[at + 3]))
        sums[at], sums[at + 1], sums[at + 2], sums[at + 3] = four

    @device
    def accumulate(shared: Any, stage: int, seat: Any, sums: Any) -> None:
        unroll_loops()
        row, column, lane = seat
        lefts, rights = _word(stage + row * _LINE), _word(stage + (height + column) * _LINE)
        for step in range(2):
            first = load_right(shared, rights, 0, step, lane)
            second = load_right(shared, rights, 1, step, lane)
            for m in range(slices):
                left = load_left(shared, lefts, m, step, lane)
                add(sums, 16 * m, left, first[:2])
                add(sums, 16 * m + 4, left, first[2:])
                add(sums, 16 * m + 8, left, second[:2])
                add(sums, 16 * m + 12, left, second[2:])

    return accumulate


@device
def _square_place(row: int, column: int) -> int:
    """In 32 by 32 words. A row, a column, and one sum of every lane each fill the banks."""
    return _word(WARP * row + (column ^ ((row & 1) | (row & 6) << 2 | (row >> 3) << 1)))


def _storing(build: Build, for_weights: bool, tile: Tile, finishes: bool) -> Any:
    """Through shared memory, so that neighbouring lanes write neighbouring results."""
    narrow, pixel = indexing(build.wide).narrow, places(build.wide).pixel
    write, finished = writer(build.dtypes[3]), finisher(build, finishes)
    squares = tile.slices // 2

    @device
    def write_square(plan: Product, arrays: Any, corner: Any, first: int, lane: int) -> None:
        problem, (shared, out, added), (part, group, row, column) = plan.problem, arrays, corner
        row, column = narrow(row + lane), narrow(column + lane)
        own = row * problem.filters if for_weights else pixel(problem, plan.numbering, row)[4]
        own = narrow(own + part * plan.result.first if row < plan.rows else -1)
        plane = group * plan.result.group + column * plan.result.filter
        plane = narrow(plane if column < problem.filters else -1)
        mine, theirs = (own, plane) if plan.rows_adjacent else (plane, own)
        other = _word(0)
        while other < WARP:
            offset = from_lane(theirs, other)
            at = _square_place(lane, other) if plan.rows_adjacent else _square_place(other, lane)
            value, other = shared[_word(first + at)], _word(other + 1)
            if narrow(mine | offset) >= 0:
                to = narrow(mine + offset)
                write(out, to, finished(value, added, to, plan.bounds))

    @device
    def store(plan: Product, arrays: Any, corner: Any, me: int, sums: Any) -> None:
        unroll_loops()
        (part, group, row, column), lane = corner, _word(me & WARP - 1)
        shared, first = arrays[0], _word((me - lane) * WARP)
        for square in range(squares):
            cuda.syncthreads()
            for n in range(32):
                down = 16 * (n >> 4) + 8 * (n >> 1 & 1) + (lane >> 2)
                across = 8 * (n >> 2 & 3) + 2 * (lane & 3) + (n & 1)
                shared[_word(first + _square_place(down, across))] = sums[32 * square + n]
            cuda.syncthreads()
            write_square(plan, arrays, (part, group, row + WARP * square, column), first, lane)

    return store


def kernel_of(build: Build, for_weights: bool, tile: Tile, finishes: bool) -> Any:
    """Of `x`, the other operand, `bias`, `out` and `added`. A block overwrites its part."""
    (narrow, _, _, divide, _), corner_of = indexing(build.wide), places(build.wide).corner
    list_rows, fetch = _fetching(build, for_weights, tile)
    accumulate = _multiplying(build.dtypes[0], for_weights, tile)
    store, wait = _storing(build, for_weights, tile, finishes), copy_waiter(_STAGES - 2)
    read_bias, wait_for_all = reader(build.dtypes[2], np.float32), copy_waiter(0)
    (height, width), across, slices, depth = tile.size, tile.across, tile.slices, tile.depth
    stage_size, sums_size = (height + width) * _LINE, 16 * slices
    shared_size, rows_size = _STAGES * stage_size, 4 * height * _RUNS // tile.threads

    @device
    def start_sums(plan: Product, bias: Any, corner: Any, lane: int, sums: Any) -> None:
        unroll_loops()
        part, group, _, first = corner
        for n in range(8):
            column = narrow(first + 8 * (n >> 1) + 2 * (lane & 3) + (n & 1))
            value = np.float32(0)
            if plan.biased and part == 0 and column < plan.problem.filters:
                value = read_bias(bias, narrow(group * plan.problem.filters + column))
            for m in range(2 * slices):
                sums[16 * (m >> 1) + 4 * (n >> 1) + 2 * (m & 1) + (n & 1)] = value

    @cuda.jit(launch_bounds=(tile.threads, 1 if build.wide else 2))
    def kernel(plan: Product, x: Any, operand: Any, bias: Any, out: Any, added: Any) -> None:
        shared = cuda.shared.array(shared_size, np.float32, 128)
        sums, rows = cuda.local.array(sums_size, np.float32), cuda.local.array(rows_size, narrow)
        me = narrow(cuda.threadIdx.x)
        part, group, row, column = corner_of(plan, height, width)
        down, beside = divide(me >> 5, across)
        seat = _word(down * 16 * slices), _word(beside * WARP), _word(me & WARP - 1)
        own_corner = part, group, narrow(row + seat[0]), narrow(column + seat[1])
        list_rows(plan, row, me, rows)
        start_sums(plan, bias, own_corner, seat[2], sums)

        # The first turns only fetch, and the last fetch only zeros.
        start = ahead = narrow(part * plan.part_terms)
        end, filled = narrow(min(start + plan.part_terms, plan.terms)), _word(0)
        while narrow(ahead - (_STAGES - 1) * depth) < end:
            wait()
            cuda.syncthreads()
            fetch(plan, (x, operand, rows, shared), (group, end, column), me, ahead, filled)
            filled = _word(filled + stage_size if filled + stage_size < shared_size else 0)
            if narrow(ahead - (_STAGES - 1) * depth) >= start:
                accumulate(shared, filled, seat, sums)  # the oldest stage, which is filled next
            ahead = narrow(ahead + depth)
        wait_for_all()
        store(plan, (shared, out, added), own_corner, me, sums)

    return kernel
