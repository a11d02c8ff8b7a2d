"""Copy a box of cells that may reach into a correlation's padding."""

from ..._geometry.arguments import Triple
from ..._geometry.correlation import Walk, Walks
from ..._geometry.padding import repeated_cell
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import dot
from ..._jit.compiler import routine
from ..simd.buffers import Buffer, keep_loops
from .copy import Five, copy_box


@routine
def _stretch(walk: Walk, start: int, cell: int, most: int) -> Triple:
    """How far the cells that a run repeats are evenly spaced; their step, and the first or -1."""
    keep_loops()
    first = repeated_cell(start, walk.size, walk.mode)
    step, count = repeated_cell(start + cell, walk.size, walk.mode) - first, 1
    if first < 0:
        return min(ceil_div(-start, cell), most) if start < 0 else most, 0, -1
    if first == start:
        step, count = cell, min(ceil_div(walk.size - start, cell), most)
    while count < most and first + count * step >= 0:
        if first + count * step != repeated_cell(start + count * cell, walk.size, walk.mode):
            break
        count += 1
    return count, step * walk.source_step, first * walk.source_step


@routine
def fetch(
    source: Buffer,
    at: int,
    walks: Walks,
    starts: Triple,
    steps: Five,
    target: Buffer,
    to: int,
    pitches: Five,
    trips: Five,
) -> None:
    """`copy_box` from cells `starts` on. Padding gets the cells that it repeats, or is left alone.

    The last three of `steps` count cells, and are scaled by the walks' own.
    """
    keep_loops()
    d = 0
    while d < trips[2]:
        slices, slab, front = _stretch(walks[0], starts[0] + d * steps[2], steps[2], trips[2] - d)
        h = 0
        while h < trips[3]:
            rows, row, top = _stretch(walks[1], starts[1] + h * steps[3], steps[3], trips[3] - h)
            w = 0
            while w < trips[4]:
                column, place = starts[2] + w * steps[4], to + dot((d, h, w), pitches[2:])
                cells, cell, left = _stretch(walks[2], column, steps[4], trips[4] - w)
                counts = trips[0], trips[1], slices, rows, cells
                start, spaced = at + front + top + left, (steps[0], steps[1], slab, row, cell)
                if min(front, top, left) >= 0:
                    copy_box(source, start, spaced, target, place, pitches, counts)
                w += cells
            h += rows
        d += slices
