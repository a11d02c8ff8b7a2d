"""Direct convolution as an implicit matrix product, with vectors across the filters."""

from ..._geometry.correlation import Correlation, Walks, taps_of
from ..._geometry.portable import ceil_div, round_up
from ..._geometry.shapes import volume
from ..copy import copy_box
from ..jit import inlined, kernel
from ..jobs import Variant, read_plan, region
from ..simd.buffers import Buffer, aligned, as_ints, clear, keep_loops, section
from ..staging import (
    advances,
    box_at,
    list_places,
    list_taps,
    result_place,
    row_major,
    stage,
    with_channels,
)
from .multiply import Left, Right, Rows, multiply, panel_width
from .plans.common import EXTRA, PLACES, STAGED, SUMS, TAPS, ConvPlan
from .tasks import bias_row, share_of


@inlined
def copy_panel(
    problem: Correlation, walks: Walks, number: int, weight: Buffer, panel: Buffer
) -> None:
    """Overwrite a `(channels, *taps, panel_width)` panel. Filters beyond the last are 0."""
    width, layout, (deep, down, across) = panel_width(panel), problem.weights, walks
    group, first = divmod(number, ceil_div(problem.filters, width))
    filters, taps = min(width, problem.filters - first * width), (deep.taps, down.taps, across.taps)
    if filters < width:
        clear(panel, 0, problem.channels * volume(taps) * width)
    at = layout.at + group * layout.group + first * width * layout.filter
    steps = layout.filter, layout.channel, deep.weight_step, down.weight_step, across.weight_step
    pitches = with_channels(volume(taps) * width, row_major(taps, width))
    copy_box(
        weight, at, steps, panel, 0, pitches, (filters, problem.channels, taps[0], taps[1], taps[2])
    )


@kernel
def pack_panel(
    task: int, words: Buffer, scratch: Buffer, weight: Buffer, raw: Buffer, _: Variant
) -> int:
    """Overwrite one panel of the packed weights."""
    problem = read_plan(words, ConvPlan).problem
    size = problem.channels * taps_of(problem.walks) * panel_width(scratch)
    copy_panel(
        problem, problem.walks, task, weight, section(aligned(raw, scratch), task * size, size)
    )
    return 0


@kernel
def correlate_box(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    raw: Buffer,
    bias: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one box of `out`, for a block of filters."""
    keep_loops()
    plan, width = read_plan(words, ConvPlan), panel_width(scratch)
    problem, staging = plan.problem, plan.staging
    share = share_of(plan, task, problem.channels, plan.filter_block)
    box, taps = box_at(problem.walks, staging, share.first_box), taps_of(problem.walks)
    staged, sums = region(words, scratch, STAGED), Rows(region(words, scratch, SUMS), 0, plan.pitch)
    terms, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    list_taps(problem.walks, staging, plan.channel_block, terms)
    list_places(box.counts, advances(staging), places)

    first, size = share.group * problem.filters + share.filter, problem.channels * taps * width
    at = (share.group * ceil_div(problem.filters, width) + share.filter // width) * size
    seed = Rows(bias_row(bias, first, share.filters, region(words, scratch, EXTRA)), 0, 0)
    for channel in range(0, problem.channels, plan.channel_block):
        channels = min(plan.channel_block, problem.channels - channel)
        stage(x, problem, staging, box, share.group * problem.channels + channel, channels, staged)
        weights = Right(
            aligned(raw, scratch), at + channel * taps * width, size, ceil_div(share.filters, width)
        )
        multiply(
            Left(staged, places, volume(box.counts), terms, channels * taps), weights, seed, sums
        )
        seed = sums
    to, pitches = result_place(problem, box, first)
    steps = with_channels(1, row_major(box.counts, plan.pitch))
    copy_box(sums.cells, 0, steps, out, to, pitches, with_channels(share.filters, box.counts))
    return 0


@kernel
def weight_gradient_part(
    task: int, words: Buffer, scratch: Buffer, x: Buffer, grad: Buffer, raw: Buffer, _: Variant
) -> int:
    """Overwrite a block of one part's `(channels * taps, filters)` partial sums."""
    keep_loops()
    plan, width = read_plan(words, ConvPlan), panel_width(scratch)
    problem, staging, taps = plan.problem, plan.staging, taps_of(plan.problem.walks)
    share = share_of(plan, task, plan.channel_block, plan.filter_block)
    staged, panels = region(words, scratch, STAGED), region(words, scratch, EXTRA)
    rows, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    list_taps(problem.walks, staging, share.channels, rows)

    sums = Rows(region(words, scratch, SUMS), 0, plan.pitch)
    seed = Rows(section(scratch, 0, 0), 0, 0)
    size, count = volume(staging.blocks) * width, ceil_div(share.filters, width)
    clear(panels, (count - 1) * size, size)
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, staging, number)
        first_channel = share.group * problem.channels + share.channel
        stage(x, problem, staging, box, first_channel, share.channels, staged)
        list_places(box.counts, advances(staging), places)
        at, steps = result_place(problem, box, share.group * problem.filters + share.filter)
        pitches = with_channels(1, row_major(box.counts, width))
        for panel in range(count):
            trips = with_channels(min(width, share.filters - panel * width), box.counts)
            copy_box(
                grad, at + panel * width * steps[1], steps, panels, panel * size, pitches, trips
            )
        left = Left(staged, rows, share.channels * taps, places, volume(box.counts))
        multiply(left, Right(panels, 0, size, count), seed, sums)
        seed = sums

    pitch = round_up(problem.filters, width)
    first = ((share.part * problem.groups + share.group) * problem.channels + share.channel) * taps
    partials, to = aligned(raw, scratch), first * pitch + share.filter
    trips = 1, 1, 1, share.channels * taps, count * width
    copy_box(sums.cells, 0, (0, 0, 0, plan.pitch, 1), partials, to, (0, 0, 0, pitch, 1), trips)
    return 0
