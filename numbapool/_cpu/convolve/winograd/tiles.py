"""What the kernels of both directions do with a box of tiles."""

from typing import NamedTuple

from ...._geometry.arguments import Triple
from ...._geometry.correlation import Walks
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...memory.copy import row_major
from ...memory.staging import Box, Staging, stage, tap_offset
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, as_ints, clear, keep_loops, length, section
from ...simd.vectors import lanes, zeros
from ...sizes import TILE_ROWS
from ..locality import Bits, Tiling, greatest_in
from ..tasks import POINTS, STAGED, TAPS, ConvPlan, Share
from .transforms import from_cells

# Scratch regions, after those of every path
PRODUCTS, LISTS, SPARE, DIRECT_TAPS, DIRECT = range(6, 11)
SPARE_BYTES = 64 * 64
ANY = -(2**63)  # verdict


class TilePlan(NamedTuple):
    conv: ConvPlan  # its results are tiles
    pixels: Walks
    bits: Bits
    checks: bool
    least: int  # the strong windows from which a tile is worth its transform


class Lists(NamedTuple):
    """Windows are numbered row by row, as if all tiles were whole."""

    tiles: Buffer  # those that take the transform
    places: Buffer  # the staged offset of each window that is computed directly
    direct: Buffer  # its number
    blank: Buffer
    verdicts: Buffer
    layers: Buffer
    tops: Buffer  # the greatest magnitude in each staged slice
    needed: Buffer  # for each tile of each staged slice


@inlined
def slices_of(staging: Staging) -> int:
    return staging.lays[0].runs * staging.lays[0].length


@inlined
def list_ends(staging: Staging, layers: int) -> tuple[int, ...]:
    tiles, slices = volume(staging.blocks), slices_of(staging)
    places = tiles + 32 * tiles + TILE_ROWS  # a tile that overflows lists its windows again
    verdicts = places + 48 * tiles + 16
    tops = verdicts + layers + slices
    needed = tops + slices * staging.blocks[1] * staging.blocks[2]
    return tiles, places, places + 32 * tiles, verdicts - 16, verdicts, tops - slices, tops, needed


@routine
def lists_in(scratch: Buffer) -> Lists:
    plan, table = read_plan(scratch, TilePlan), as_ints(region(scratch, LISTS))
    a, b, c, d, e, f, g, h = list_ends(plan.conv.staging, plan.pixels[0].taps)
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
def pixels_in(plan: TilePlan, box: Box) -> Triple:
    """The results in a box of tiles."""
    down = min(4 * box.counts[1], plan.pixels[1].results - 4 * box.firsts[1])
    return box.counts[0], down, min(4 * box.counts[2], plan.pixels[2].results - 4 * box.firsts[2])


class Tile(NamedTuple):
    at: int  # its first staged cell
    number: int  # of its first window
    pitch: int  # windows from row to row
    windows: tuple[int, int]
    slot: int  # among the tiles of the staged slices


@inlined
def tile_at(plan: TilePlan, box: Box, d: int, h: int, w: int) -> Tile:
    staging, pixels, pitch = plan.conv.staging, pixels_in(plan, box), 4 * box.counts[2]
    slice_ = d * staging.lays[0].advance
    at = slice_ * staging.pitches[0] + 4 * (h * staging.pitches[1] + w * staging.pitches[2])
    windows = min(pixels[1] - 4 * h, 4), min(pixels[2] - 4 * w, 4)
    slot = (slice_ * staging.blocks[1] + h) * staging.blocks[2] + w
    return Tile(at, 4 * ((d * box.counts[1] + h) * pitch + w), pitch, windows, slot)


@routine
def stage_tiles(scratch: Buffer, box: Box, share: Share, x: Buffer, surveys: bool) -> Tiling:
    """Stage a box, and start its lists. The memo has the channels whose spare lanes are zero."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    problem, staging, staged = plan.conv.problem, plan.conv.staging, region(scratch, STAGED)
    (slab, row, cell), terms = staging.pitches, as_ints(region(scratch, TAPS))
    if as_ints(scratch)[0] != share.channels:
        as_ints(scratch)[0] = share.channels
        clear(staged, 0, staging.size if share.channels < cell else 0)
        for tap in range(length(lists.layers)):
            lists.layers[tap] = tap_offset(staging, 0, tap)
            first = lists.layers[tap] // slab * row_major(staging.blocks, cell)[0]
            for channel in range(share.channels):
                terms[channel * length(lists.layers) + tap] = first + channel
    first = share.group * problem.channels + share.channel
    stage(x, problem, staging, box, first, share.channels, staged)
    for n in range(length(lists.tops) if surveys else 0):
        lists.tops[n] = greatest_in(staged, n * slab, slab, plan.bits)
    clear(lists.needed, 0, length(lists.needed))
    return Tiling(lists.layers, row, cell, share.channels, (6, 6), (3, 3))


@inlined
def top_of(plan: TilePlan, lists: Lists, d: int) -> int:
    """The greatest magnitude under a slice of results."""
    top, staging = 0, plan.conv.staging
    for layer in range(length(lists.layers)):
        top = max(
            top, lists.tops[d * staging.lays[0].advance + lists.layers[layer] // staging.pitches[0]]
        )
    return top


@inlined
def keep(plan: TilePlan, tile: Tile, lists: Lists, places: Buffer, kept: int) -> None:
    """List a tile for the transform."""
    places[kept], lists.needed[tile.slot] = tile.slot * plan.conv.staging.pitches[2], 1


@routine
def list_direct(tile: Tile, tiling: Tiling, lists: Lists, wanted: int, count: int) -> int:
    """List a tile's windows whose verdict is `wanted` or worse. Gives the list's new length."""
    keep_loops()
    for i in range(tile.windows[0]):
        for j in range(tile.windows[1]):
            if lists.verdicts[i * tile.windows[1] + j] >= wanted:
                lists.places[count] = tile.at + i * tiling.row + j * tiling.cell
                lists.direct[count], count = tile.number + i * tile.pitch + j, count + 1
    return count


@routine
def transform_cells(scratch: Buffer, tiling: Tiling) -> None:
    """Fill the points of the tiles that were kept, in each of their layers."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    staged, points = region(scratch, STAGED), region(scratch, POINTS)
    (_, down, across), (slab, row, cell) = plan.conv.staging.blocks, plan.conv.staging.pitches
    pitches, slot = (6 * plan.conv.pitch, plan.conv.pitch), 0
    for layer in range(1, length(lists.layers)):
        shift = lists.layers[layer] // slab * down * across
        for n in range(length(lists.needed) - shift):
            lists.needed[n + shift] |= 2 * (lists.needed[n] & 1)
    for d in range(length(lists.tops)):
        for h in range(down):
            for w in range(across):
                at = d * slab + 4 * (h * row + w * cell)
                to, channels = slot * cell, tiling.channels if lists.needed[slot] else 0
                for n in range(0, channels, lanes(zeros(staged, 1))):
                    from_cells(staged, at + n, (row, cell), points, to + n, pitches, None)
                slot += 1
