"""Copy a strided box of cells, converting the dtype. Every change of layout goes through here."""

from typing import NamedTuple, TypeAlias

from ..._geometry.arguments import Triple
from ..._jit.compiler import inlined, routine
from ..._jit.target import HAS_MASKS
from ..simd.buffers import Buffer, as_moved, keep_loops, stack_ints
from ..simd.records import read_row, write_row
from ..simd.transpose import block_side, transpose_block
from ..simd.vectors import lanes, load, load_even, load_some, store, store_some, zeros

Five: TypeAlias = tuple[int, int, int, int, int]
"""A number for each axis of a box. *Steps* are a source's strides, and *pitches* a target's."""


class Loop(NamedTuple):
    """A loop over an axis: its trips, and the elements each moves on in source and target."""

    trips: int
    step: int
    pitch: int


@inlined
def _copy_grid(source: Buffer, at: int, target: Buffer, to: int, rows: Loop, columns: Loop) -> None:
    """By whole vectors, by masked ones, by transposing in registers, or else cell by cell."""
    like, side = zeros(source, 1), block_side(source)
    if columns.pitch == 1 and 1 <= columns.step <= 2 and columns.trips >= lanes(like):
        last = columns.trips - lanes(like)  # the last vector overlaps the one before it
        for _ in range(rows.trips):
            if columns.step == 1:
                for column in range(0, last, lanes(like)):
                    store(target, to + column, load(source, at + column, like))
                store(target, to + last, load(source, at + last, like))
            else:
                for column in range(0, last, lanes(like)):
                    store(target, to + column, load_even(source, at + 2 * column, like))
                store(target, to + last, load_even(source, at + 2 * last, like))
            at, to = at + rows.step, to + rows.pitch
    elif HAS_MASKS and lanes(like) <= 16 and columns.pitch == columns.step == 1:
        for _ in range(rows.trips):
            store_some(target, to, columns.trips, load_some(source, at, columns.trips, like))
            at, to = at + rows.step, to + rows.pitch
    elif columns.pitch == 1 and rows.step == 1 and min(rows.trips, columns.trips) >= side:
        # Stream along the side whose lines are further apart: that one is not in the cache.
        slow, fast = (columns, rows) if columns.step >= rows.pitch else (rows, columns)
        for outer in range(0, slow.trips, side):
            i = min(outer, slow.trips - side)
            for inner in range(0, fast.trips, side):
                j = min(inner, fast.trips - side)
                start = at + i * slow.step + j * fast.step
                end = to + i * slow.pitch + j * fast.pitch
                transpose_block(source, start, columns.step, target, end, rows.pitch)
    else:
        slow, fast = (columns, rows) if columns.trips < min(rows.trips, 8) else (rows, columns)
        for i in range(slow.trips):
            start, end = at + i * slow.step, to + i * slow.pitch
            for j in range(fast.trips):
                target[end + j * fast.pitch] = source[start + j * fast.step]


@routine
def order_loops(trips: Five, steps: Five, pitches: Five) -> tuple[Loop, Loop, Loop, Loop, Loop]:
    """The fastest in the target comes first, and those that continue each other are merged.

    If another loop is contiguous in the source, it comes second, for a transposition.
    """
    keep_loops()
    table, count, done = stack_ints(15), 0, 0  # `done` has a bit for each axis that is listed
    for n in range(5):
        write_row(table, n, Loop(1, 1, 1))
    for _ in range(5):
        best = -1
        for axis in range(5):
            is_left = trips[axis] > 1 and not done >> axis & 1
            if is_left and (best < 0 or pitches[axis] < pitches[best]):
                best = axis
        if best < 0:
            break
        last, done = read_row(table, max(count - 1, 0), Loop), done | 1 << best
        if count and (steps[best], pitches[best]) == (
            last.trips * last.step,
            last.trips * last.pitch,
        ):
            write_row(table, count - 1, Loop(last.trips * trips[best], last.step, last.pitch))
        else:
            write_row(table, count, Loop(trips[best], steps[best], pitches[best]))
            count += 1
    first, second = read_row(table, 0, Loop), read_row(table, 1, Loop)
    for n in range(2, count):
        if read_row(table, n, Loop).step == 1 and first.step != 1 and first.pitch == 1:
            second, other = read_row(table, n, Loop), second
            write_row(table, n, other)
    return (
        first,
        second,
        read_row(table, 2, Loop),
        read_row(table, 3, Loop),
        read_row(table, 4, Loop),
    )


@routine
def _copy_box(
    source: Buffer, at: int, steps: Five, target: Buffer, to: int, pitches: Five, trips: Five
) -> None:
    keep_loops()
    if min(trips) < 1:
        return
    columns, rows, inner, middle, outer = order_loops(trips, steps, pitches)
    for i in range(outer.trips):
        for j in range(middle.trips):
            for k in range(inner.trips):
                start = at + i * outer.step + j * middle.step + k * inner.step
                end = to + i * outer.pitch + j * middle.pitch + k * inner.pitch
                _copy_grid(source, start, target, end, rows, columns)


@inlined
def copy_box(
    source: Buffer, at: int, steps: Five, target: Buffer, to: int, pitches: Five, trips: Five
) -> None:
    """`target[to + index . pitches] = source[at + index . steps]` for every index below `trips`."""
    _copy_box(as_moved(source, target), at, steps, as_moved(target, source), to, pitches, trips)


@inlined
def with_channels(channel: int, cells: Triple) -> Five:
    return 1, channel, cells[0], cells[1], cells[2]


@inlined
def row_major(counts: Triple, pitch: int) -> Triple:
    return counts[1] * counts[2] * pitch, counts[2] * pitch, pitch


@inlined
def dense_steps(sizes: Five) -> Five:
    row = sizes[3] * sizes[4]
    return sizes[1] * sizes[2] * row, sizes[2] * row, row, sizes[4], 1
