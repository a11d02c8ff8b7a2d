"""3x3 convolution at stride 1 with a quarter of the multiplications.

Each 4x4 tile of results comes from 36 points, and each point is a matrix product over the
channels. Taps in depth are further terms of that product, so 3x3x3 gains as much.
"""

from ..._geometry.arguments import Triple
from ..._geometry.portable import ceil_div, round_up
from ..._geometry.shapes import volume
from ..copy import copy_box
from ..jit import inlined, kernel, routine
from ..jobs import Variant, read_plan, region
from ..simd.buffers import Buffer, aligned, as_ints, clear, keep_loops, length, section
from ..simd.vectors import lanes, total, zeros
from ..sizes import TILE_ROWS
from ..staging import (
    Box,
    Staging,
    box_at,
    list_places,
    result_place,
    row_major,
    stage,
    tap_offset,
    with_channels,
)
from .gemm import copy_panel
from .multiply import Left, Right, Rows, multiply, panel_width
from .plans.common import EXTRA, PLACES, POINTS, PRODUCTS, STAGED, SUMS, TAPS, ConvPlan
from .tasks import bias_row, share_of
from .transforms import from_cells, from_grads, from_weights, to_results, to_weights

_CONSTANT_POINT = 7  # it adds equally to every result of a tile, so it takes the bias


@inlined
def _weight_pitch(plan: ConvPlan, width: int) -> int:
    """From one point of a group's transformed weights to the next."""
    problem = plan.problem
    return round_up(problem.filters, width) * problem.channels * problem.walks[0].taps + 16


@inlined
def _pixels(plan: ConvPlan, box: Box) -> Triple:
    """The results in a box of tiles."""
    down = min(4 * box.counts[1], plan.pixels[1].results - 4 * box.firsts[1])
    return box.counts[0], down, min(4 * box.counts[2], plan.pixels[2].results - 4 * box.firsts[2])


@routine
def _transform_box(
    staging: Staging,
    pitch: int,
    counts: Triple,
    channels: int,
    staged: Buffer,
    points: Buffer,
    places: Buffer,
) -> None:
    """Fill `points` from the staged cells, and list each tile's offset in a point."""
    keep_loops()
    (slab, row, cell), deep, width = staging.pitches, staging.lays[0], lanes(zeros(staged, 1))
    unused = (staging.blocks[0] - counts[0]) * deep.advance
    spacing = row_major(staging.blocks, cell)
    for d in range(deep.runs * deep.length - unused):
        for h in range(counts[1]):
            for w in range(counts[2]):
                at = d * slab + 4 * (h * row + w * cell)
                to = d * spacing[0] + h * spacing[1] + w * cell
                for channel in range(0, channels, width):
                    from_cells(
                        staged, at + channel, (row, cell), points, to + channel, (6 * pitch, pitch)
                    )
    list_places(counts, (deep.advance * spacing[0], spacing[1], cell), places)


@routine
def _list_channels(staging: Staging, taps: int, channels: int, table: Buffer) -> None:
    """The offset in a point of each `(channel, tap in depth)`."""
    keep_loops()
    for tap in range(taps):
        slices = tap_offset(staging, 0, tap) // staging.pitches[0]
        for channel in range(channels):
            table[channel * taps + tap] = (
                slices * row_major(staging.blocks, staging.pitches[2])[0] + channel
            )


@kernel
def transform_panel(
    task: int, words: Buffer, scratch: Buffer, weight: Buffer, raw: Buffer, _: Variant
) -> int:
    """Overwrite one panel of every point of the transformed weights."""
    keep_loops()
    plan, width, panel = read_plan(words, ConvPlan), panel_width(scratch), region(words, scratch, 0)
    copy_panel(plan.problem, plan.pixels, task, weight, panel)
    group, number = divmod(task, ceil_div(plan.problem.filters, width))
    depth = plan.problem.channels * plan.pixels[0].taps
    pitch = _weight_pitch(plan, width)
    packed = aligned(raw, scratch)
    for term in range(depth):
        at, to = 9 * term * width, 36 * group * pitch + (number * depth + term) * width
        for column in range(0, width, lanes(zeros(scratch, 1))):
            from_weights(
                panel, at + column, (3 * width, width), packed, to + column, (6 * pitch, pitch)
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
    """Overwrite one box of `out`. Reports 1 if a result is not finite."""
    keep_loops()
    plan, width, zero = read_plan(words, ConvPlan), panel_width(scratch), zeros(scratch, 1)
    problem, staging, block = plan.problem, plan.staging, plan.filter_block
    share = share_of(plan, task, problem.channels, problem.filters)
    box = box_at(problem.walks, staging, share.first_box)
    depth = problem.channels * problem.walks[0].taps
    staged, points = region(words, scratch, STAGED), region(words, scratch, POINTS)
    products, results = region(words, scratch, PRODUCTS), region(words, scratch, SUMS)
    terms, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    stage(x, problem, staging, box, share.group * problem.channels, problem.channels, staged)
    _transform_box(staging, plan.pitch, box.counts, problem.channels, staged, points, places)
    _list_channels(staging, problem.walks[0].taps, problem.channels, terms)

    tiles, pitch, poison = volume(box.counts), _weight_pitch(plan, width), zero
    size, nothing = round_up(tiles, TILE_ROWS) * block + 16, Rows(section(scratch, 0, 0), 0, 0)
    slab, row, _cell = row_major((box.counts[0], 4 * box.counts[1], 4 * box.counts[2]), block)
    for start in range(0, problem.filters, block):
        first, filters = share.group * problem.filters + start, min(block, problem.filters - start)
        seed = Rows(bias_row(bias, first, filters, region(words, scratch, EXTRA)), 0, 0)
        for point in range(36):
            left = Left(
                section(points, point * plan.pitch, plan.pitch), places, tiles, terms, depth
            )
            at = (36 * share.group + point) * pitch + start * depth
            right = Right(aligned(raw, scratch), at, depth * width, ceil_div(filters, width))
            multiply(
                left,
                right,
                seed if point == _CONSTANT_POINT else nothing,
                Rows(products, point * size, block),
            )
        for tile in range(tiles):
            line, w = divmod(tile, box.counts[2])
            at, to = tile * block, 4 * (line * row + w * block)
            for n in range(0, filters, lanes(zero)):
                poison = poison + zero * to_results(
                    products, at + n, (6 * size, size), results, to + n, (row, block)
                )
        to, steps = result_place(problem, box, first)
        pitches = 0, steps[1], steps[2], steps[3] // 4, steps[4] // 4
        copy_box(
            results,
            0,
            (0, 1, slab, row, block),
            out,
            to,
            pitches,
            with_channels(filters, _pixels(plan, box)),
        )
    return 0 if total(poison) == 0 else 1


@kernel
def weight_gradient_part(
    task: int, words: Buffer, scratch: Buffer, x: Buffer, grad: Buffer, raw: Buffer, _: Variant
) -> int:
    """Overwrite a block of one part's `(channels * taps, filters)` partial sums."""
    keep_loops()
    plan, width, vector = read_plan(words, ConvPlan), panel_width(scratch), lanes(zeros(scratch, 1))
    problem, staging, block = plan.problem, plan.staging, plan.filter_block
    share, taps = share_of(plan, task, plan.channel_block, block), problem.walks[0].taps
    staged, points = region(words, scratch, STAGED), region(words, scratch, POINTS)
    grads = region(words, scratch, SUMS)
    panels = region(words, scratch, PRODUCTS)
    sums = region(words, scratch, EXTRA)
    rows, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    _list_channels(staging, taps, share.channels, rows)

    depth, count = share.channels * taps, ceil_div(share.filters, width)
    pitch = round_up(depth, TILE_ROWS) * block + 16
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, staging, number)
        first_channel = share.group * problem.channels + share.channel
        stage(x, problem, staging, box, first_channel, share.channels, staged)
        _transform_box(staging, plan.pitch, box.counts, share.channels, staged, points, places)
        tiles, pixels = volume(box.counts), _pixels(plan, box)
        slab, row, _cell = row_major((box.counts[0], 4 * box.counts[1], 4 * box.counts[2]), block)
        if volume(pixels) * share.filters < 16 * tiles * count * width:
            clear(grads, 0, length(grads))
        at, steps = result_place(problem, box, share.group * problem.filters + share.filter)
        steps = 0, steps[1], steps[2], steps[3] // 4, steps[4] // 4
        copy_box(
            grad,
            at,
            steps,
            grads,
            0,
            (0, 1, slab, row, block),
            with_channels(share.filters, pixels),
        )
        size = count * tiles * width + 16
        for tile in range(tiles):
            line, w = divmod(tile, box.counts[2])
            for n in range(0, count * width, vector):
                at = 4 * (line * row + w * block) + n
                to = (n // width * tiles + tile) * width + n % width
                from_grads(grads, at, (row, block), panels, to, (6 * size, size))
        for point in range(36):
            left = Left(section(points, point * plan.pitch, plan.pitch), rows, depth, places, tiles)
            total_so_far = Rows(sums, point * pitch, block)
            seed = total_so_far if number > share.first_box else Rows(section(scratch, 0, 0), 0, 0)
            multiply(left, Right(panels, point * size, tiles * width, count), seed, total_so_far)

    partials, columns = aligned(raw, scratch), round_up(problem.filters, width)
    first = ((share.part * problem.groups + share.group) * problem.channels + share.channel) * taps
    for term in range(depth):
        at, to = term * block, 9 * (first + term) * columns + share.filter
        for n in range(0, count * width, vector):
            to_weights(sums, at + n, (6 * pitch, pitch), partials, to + n, (3 * columns, columns))
    return 0
