"""The weight gradient's kernel."""

from ...._geometry.correlation import taps_of
from ...._geometry.shapes import volume
from ...memory.copy import copy_box, row_major, with_channels
from ...memory.staging import advances, box_at, list_places, list_taps, result_place, stage
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, as_ints, clear, keep_loops, length
from ...simd.tiles import add_products, add_rows, load_rows, offsets_from, store_rows, tile_of
from ...simd.vectors import lanes, load, zeros
from ...sizes import DEPTHWISE_ROWS
from ..multiply import fill_tile
from ..tasks import EXTRA, PLACES, STAGED, SUMS, TAPS, ConvPlan, share_of

_ROWS, _COLUMN = tuple(range(DEPTHWISE_ROWS)), (0,)


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer
) -> int:
    """Overwrite a block of one part's `(taps, groups)` partial sums."""
    keep_loops()
    plan, zero = read_plan(scratch, ConvPlan), zeros(scratch, 1)
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    staged, grads = region(scratch, STAGED), region(scratch, SUMS)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    sums, taps, pitch = region(scratch, EXTRA), taps_of(problem.walks), plan.pitch
    list_taps(problem.walks, staging, 1, terms)
    fill_tile(terms, taps, DEPTHWISE_ROWS)
    clear(sums, 0, length(sums))
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, staging, number)
        stage(x, problem, staging, box, share.group, share.groups, staged)
        list_places(box.counts, advances(staging), places)
        at, steps = result_place(problem, box, share.group)
        pitches = with_channels(1, row_major(box.counts, pitch))
        copy_box(grad, at, steps, grads, 0, pitches, with_channels(share.groups, box.counts))
        for tap in range(0, taps, DEPTHWISE_ROWS):
            rows = offsets_from(terms, tap, _ROWS)
            for lane in range(0, share.groups, lanes(zero)):
                tile, to = tile_of(zero, _ROWS, _COLUMN), tap * pitch + lane
                for pixel in range(volume(box.counts)):
                    cells = load_rows(staged, rows, places[pixel] + lane, zero)
                    factors = load(grads, pixel * pitch + lane, zero)
                    tile = add_products(tile, cells, (factors,), zero == zero)
                store_rows(sums, to, pitch, add_rows(tile, sums, to, pitch))
    to, trips = share.part * taps * problem.groups + share.group, (1, 1, 1, taps, share.groups)
    copy_box(sums, 0, (0, 0, 0, pitch, 1), partials, to, (0, 0, 0, problem.groups, 1), trips)
    return 0
