"""What the kernels of both directions do with a box of tiles."""

from typing import NamedTuple

from ...._geometry.correlation import Walks
from ...._jit.compiler import inlined, routine
from ...memory.staging import Box, Staging, advances, stage, tap_offset
from ...runtime.jobs import memo_in, read_plan, region
from ...simd.buffers import Buffer, as_ints, clear, keep_loops, length, section
from ...simd.vectors import lanes, zeros
from ..locality import Bits, Tiling, greatest_in
from ..tasks import POINTS, STAGED, TAPS, ConvPlan, Share
from .forms import Form, Line, first_tap, tile_count, tile_start
from .transforms import from_cells

# Scratch regions, after those of every path
PRODUCTS, LISTS, SPARE, DIRECT_TAPS, DIRECT = range(6, 11)
SPARE_BYTES = 64 * 64
ANY = -(2**63)  # verdict

# The memo: the channels beyond which staged lanes are zero, whether the direct taps are listed,
# which box is staged, and how many of its tiles are kept, and of its windows direct and blank
CLEARED, LISTED, STAGED_BOX, KEPT, DIRECTS, BLANKS = range(6)


class TilePlan(NamedTuple):
    conv: ConvPlan  # its walks have whole sheets of taps
    pixels: Walks
    forms: tuple[Form, Form]
    tiles: tuple[int, int]  # in a slice of a box
    list_ends: tuple[int, int, int, int, int, int, int, int]
    bits: Bits
    checks: bool
    least: int  # the strong windows from which a tile is worth its transform
    smallest: float  # magnitude that a transform may be given, beside 0


class Lists(NamedTuple):
    """Windows are numbered row by row, as if the box were whole."""

    tiles: Buffer  # those that take the transform
    places: Buffer  # the staged offset of each window that is computed directly
    direct: Buffer  # its number
    blank: Buffer
    verdicts: Buffer
    layers: Buffer  # the staged offset of each sheet of each tap in depth
    tops: Buffer  # the greatest magnitude in each staged slice
    needed: Buffer  # for each tile of each staged slice


def slices_of(staging: Staging) -> int:
    return staging.lays[0].runs * staging.lays[0].length


@inlined
def points_of(forms: tuple[Form, Form]) -> int:
    return forms[0].span * forms[1].span


@inlined
def sheets_of(forms: tuple[Form, Form]) -> int:
    return forms[0].sheets * forms[1].sheets


@routine
def lists_in(scratch: Buffer) -> Lists:
    table = as_ints(region(scratch, LISTS))
    a, b, c, d, e, f, g, h = read_plan(scratch, TilePlan).list_ends
    return Lists(
        section(table, 0, a),
        section(table, a, b - a),
        section(table, b, c - b),
        section(table, c, d - c),
        section(table, d, e - d),
        section(table, e, f - e),
        section(table, f, g - f),
        section(table, g, h - g),
    )


@inlined
def tiles_in(plan: TilePlan, box: Box) -> tuple[int, int]:
    return tile_count(plan.forms[0], box.counts[1]), tile_count(plan.forms[1], box.counts[2])


@inlined
def window_steps(plan: TilePlan) -> tuple[int, int]:
    """Between the numbers of a tile's windows."""
    return plan.forms[0].shift * plan.conv.staging.blocks[2], plan.forms[1].shift


class Tile(NamedTuple):
    at: int  # its first staged cell
    number: int  # of its first window
    firsts: tuple[int, int]  # that window's place in the box
    windows: tuple[int, int]
    slot: int  # among the tiles of the staged slices


@inlined
def tile_at(plan: TilePlan, box: Box, d: int, h: int, w: int) -> Tile:
    staging, (slab, row, cell) = plan.conv.staging, advances(plan.conv.staging)
    top, rows = tile_start(plan.forms[0], h, box.counts[1])
    left, columns = tile_start(plan.forms[1], w, box.counts[2])
    number = (d * staging.blocks[1] + top) * staging.blocks[2] + left
    slot = (d * staging.lays[0].advance * plan.tiles[0] + h) * plan.tiles[1] + w
    return Tile(d * slab + top * row + left * cell, number, (top, left), (rows, columns), slot)


@routine
def _list_layers(plan: TilePlan, channels: int, layers: Buffer, terms: Buffer) -> None:
    """And the offset among the points of each `(channel, layer)`."""
    keep_loops()
    staging, (down, across), sheets = plan.conv.staging, plan.forms, sheets_of(plan.forms)
    for layer in range(length(layers)):
        tap, sheet = divmod(layer, sheets)
        front = tap_offset(staging, 0, tap)
        layers[layer] = (
            front
            + tap_offset(staging, 1, first_tap(down, sheet // across.sheets))
            + tap_offset(staging, 2, first_tap(across, sheet % across.sheets))
        )
        slot = front // staging.pitches[0] * plan.tiles[0] * plan.tiles[1]
        first = (slot * sheets + sheet) * staging.pitches[2]
        for channel in range(channels):
            terms[channel * length(layers) + layer] = first + channel


@inlined
def tiling_of(plan: TilePlan, lists: Lists, channels: int) -> Tiling:
    (down, across), (_, row, cell) = plan.forms, advances(plan.conv.staging)
    sizes = (down.span, across.span), (down.taps, across.taps), (down.sure, across.sure)
    return Tiling(lists.layers, down.shift * row, across.shift * cell, channels, *sizes)


@routine
def stage_tiles(scratch: Buffer, box: Box, share: Share, x: Buffer, surveys: bool) -> None:
    """Stage a box, and start its lists."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    problem, staging, staged = plan.conv.problem, plan.conv.staging, region(scratch, STAGED)
    slab, _, cell = staging.pitches
    if memo_in(scratch)[CLEARED] != share.channels:
        memo_in(scratch)[CLEARED] = share.channels
        clear(staged, 0, staging.size if share.channels < cell else 0)
        _list_layers(plan, share.channels, lists.layers, as_ints(region(scratch, TAPS)))
    first = share.group * problem.channels + share.channel
    stage(x, problem, staging, box, first, share.channels, staged)
    for n in range(length(lists.tops) if surveys else 0):
        lists.tops[n] = greatest_in(staged, n * slab, slab, plan.bits)
    clear(lists.needed, 0, length(lists.needed))


@inlined
def top_of(plan: TilePlan, lists: Lists, d: int) -> int:
    """The greatest magnitude under a slice of results."""
    top, staging = 0, plan.conv.staging
    for layer in range(0, length(lists.layers), sheets_of(plan.forms)):
        front = lists.layers[layer] // staging.pitches[0]
        top = max(top, lists.tops[d * staging.lays[0].advance + front])
    return top


@inlined
def keep(plan: TilePlan, tile: Tile, lists: Lists, places: Buffer, kept: int) -> None:
    """List a tile for the transform."""
    places[kept] = tile.slot * sheets_of(plan.forms) * plan.conv.staging.pitches[2]
    lists.needed[tile.slot] = 1


@routine
def list_direct(
    tile: Tile, tiling: Tiling, steps: tuple[int, int], lists: Lists, wanted: int, count: int
) -> int:
    """List a tile's windows whose verdict is `wanted` or worse. Gives the list's new length."""
    keep_loops()
    for i in range(tile.windows[0]):
        for j in range(tile.windows[1]):
            if lists.verdicts[i * tile.windows[1] + j] >= wanted:
                lists.places[count] = tile.at + i * tiling.row + j * tiling.cell
                lists.direct[count], count = tile.number + i * steps[0] + j * steps[1], count + 1
    return count


@routine
def transform_cells(scratch: Buffer, tiling: Tiling) -> None:
    """Fill the points of the tiles that were kept, in each of their layers."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    staged, points, staging = region(scratch, STAGED), region(scratch, POINTS), plan.conv.staging
    down, across = plan.forms
    slab, _, inner = staging.pitches
    _, row, cell = advances(staging)
    steps, pitches = (tiling.row, tiling.cell), (across.span * plan.conv.pitch, plan.conv.pitch)
    lines = Line(min(down.span - 1, 1), True), Line(min(across.span - 1, 1), True)
    sheets, slot = sheets_of(plan.forms), 0
    for layer in range(sheets, length(lists.layers), sheets):
        shift = lists.layers[layer] // slab * plan.tiles[0] * plan.tiles[1]
        for n in range(length(lists.needed) - shift):
            lists.needed[n + shift] |= 2 * (lists.needed[n] & 1)
    for d in range(length(lists.tops)):
        for h in range(plan.tiles[0]):
            line = d * slab + tile_start(down, h, 0)[0] * row
            for w in range(plan.tiles[1]):
                for sheet in range(sheets if lists.needed[slot] else 0):
                    at = line + tile_start(across, w, 0)[0] * cell + lists.layers[sheet]
                    to = (slot * sheets + sheet) * inner
                    for n in range(0, tiling.channels, lanes(zeros(staged, 1))):
                        from_cells(staged, at + n, steps, points, to + n, pitches, lines, None)
                slot += 1
