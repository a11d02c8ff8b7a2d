"""Copy a strided box of cells, converting the dtype. Every change of layout goes through here."""

from typing import NamedTuple, TypeAlias

from ..._geometry.arguments import Triple
from ..._jit.compiler import inlined, routine
from ..._jit.target import VECTOR_BYTES
from ..simd.buffers import Buffer, as_moved, keep_loops, stack_ints
from ..simd.transpose import block_side, transpose_block
from ..simd.vectors import lanes, load, load_even, load_some, store, store_some, zeros

Five: TypeAlias = tuple[int, int, int, int, int]

_HAS_MASKS = VECTOR_BYTES == 64  # elsewhere a masked store is slower than a few scalar ones


class Loop(NamedTuple):
    """A loop over an axis: its trips, and the elements each moves on in source and target."""

    trips: int
    step: int
    pitch: int


@inlined
def _copy_grid(source: Buffer, at: int, target: Buffer, to: int, rows: Loop, columns: Loop) -> None:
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
    elif _HAS_MASKS and lanes(like) <= 16 and columns.pitch == columns.step == 1:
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
def order_loops(trips: Five, steps: Five, pitches: Five, loops: Buffer) -> None:
    """Write five loops, fastest in the target first, with those that continue each other merged.

    If another loop is contiguous in the source, it comes second, for a transposition.
    """
    keep_loops()
    for n in range(15):
        loops[n] = 1
    count, done = 0, 0
    for _ in range(5):
        best = -1
        for axis in range(5):
            if (
                trips[axis] > 1
                and not done >> axis & 1
                and (best < 0 or pitches[axis] < pitches[best])
            ):
                best = axis
        if best < 0:
            break
        done |= 1 << best
        last = 3 * max(count - 1, 0)
        extent = loops[last]
        if count and (steps[best], pitches[best]) == (
            extent * loops[last + 1],
            extent * loops[last + 2],
        ):
            loops[last] = extent * trips[best]
        else:
            loops[3 * count], loops[3 * count + 1] = trips[best], steps[best]
            loops[3 * count + 2] = pitches[best]
            count += 1
    for n in range(2, count):
        if loops[3 * n + 1] == 1 and loops[1] != 1 and loops[2] == 1:
            for field in range(3):
                loops[3 + field], loops[3 * n + field] = loops[3 * n + field], loops[3 + field]


@routine
def _copy_box(
    source: Buffer, at: int, steps: Five, target: Buffer, to: int, pitches: Five, trips: Five
) -> None:
    keep_loops()
    if min(trips[0], trips[1], trips[2], trips[3], trips[4]) < 1:
        return
    loops = stack_ints(15)
    order_loops(trips, steps, pitches, loops)
    columns, rows = Loop(loops[0], loops[1], loops[2]), Loop(loops[3], loops[4], loops[5])
    for i in range(loops[12]):
        for j in range(loops[9]):
            for k in range(loops[6]):
                start = at + i * loops[13] + j * loops[10] + k * loops[7]
                end = to + i * loops[14] + j * loops[11] + k * loops[8]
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
