"""Choose a call's path from its shape alone. Nothing is timed, so results repeat.

A convolution's costs are estimated cycles for one group, on a core that retires two vector
multiply-adds a cycle.
"""

from .._geometry.axes import Axes, block_cells, kernel_of, most_windows, side_by_side
from .._geometry.convolution import Conv
from .._geometry.correlation import Correlation, phase_count, results_of, taps_of
from .._geometry.portable import ceil_div, portable, remembered, round_up
from .._geometry.shapes import volume
from .._geometry.windows import Window, planes_of
from .arrays import piece_elements
from .jit import VECTOR_BYTES
from .jobs import HALF, ITEMSIZES, work_for
from .sizes import (
    DIRECT_LANES,
    DIRECT_STRIDE,
    SINGLE_TERMS,
    TILE_REGISTERS,
    TILE_ROWS,
    WINOGRAD_BYTES,
)

GEMM, STENCIL, WINOGRAD, DEPTHWISE = range(4)
BOX, DIRECT, REPEAT, BLOCKS = range(4)

# By the filters in a stencil's tile: its registers in the forward kernel, its taps in the
# weight gradient, and the cycles that a multiply-add takes, since few filters are load-bound.
STENCIL_REGISTERS = (0, 8, 4, 3, 3)
STENCIL_TAPS = (0, 9, 4, 3, 2)
_STENCIL_CYCLES = (0.0, 1.0, 0.75, 0.65, 0.62)

_GEMM_CYCLES = 0.55
_WINOGRAD_CYCLES = 0.6
_TILE_TERMS = 6  # starting and storing a Winograd product costs as much as these terms
_MOVE_CYCLES = 2.0  # to stage a vector
_TRANSFORM_CYCLES = 130.0  # for a vector of tiles
_LAUNCH_CYCLES = 15_000.0
_SMALL_PLANE = 256  # results, up to which transposing beats a stencil's gaps
_MANY_PHASES = 9

# What pooling through a box costs beyond its sweeps, in merges for each window
_BOX_MERGES, _INDEXED_BOX_MERGES = 2, 20
_MOST_BLOCK_CELLS = 2**18  # one task takes a whole block
_MOST_REPEATS = 9  # windows on one cell
_LEAST_POWER = 0.25  # the root of a smaller one magnifies a plain sum's rounding too much


@portable
def stencil_filters(filters: int) -> int:
    return filters if filters < 4 else 3 if filters in (5, 6, 9) else 4


@portable
def _stencil_cost(problem: Correlation, lanes: int) -> float:
    rows, (deep, down, across) = stencil_filters(problem.filters), problem.walks
    gap = min((across.taps - 1) * across.dilation // across.stride, across.results)
    flat = round_up(down.results * (across.results + gap), STENCIL_REGISTERS[rows] * lanes)
    vectors = problem.batch * deep.results * flat / lanes
    products = problem.channels * taps_of(problem.walks) * round_up(problem.filters, rows)
    turning = 2.0 if problem.result.channel == 1 else 1.0
    moves = (problem.channels + problem.filters) * _MOVE_CYCLES * turning
    return vectors * (products * _STENCIL_CYCLES[rows] + moves)


@portable
def _gemm_cost(problem: Correlation, lanes: int, for_weights: bool) -> float:
    pixels = problem.batch * volume(results_of(problem.walks))
    depth = problem.channels * taps_of(problem.walks)
    products = (
        pixels * round_up(depth, TILE_ROWS) if for_weights else round_up(pixels, TILE_ROWS) * depth
    )
    vectors = round_up(problem.filters, TILE_REGISTERS * lanes) / lanes
    turning = 1.0 if problem.result.channel == 1 else 2.0
    moves = pixels * (problem.channels / lanes + vectors * turning) + depth * vectors
    return (
        products * vectors * _GEMM_CYCLES + moves * _MOVE_CYCLES + _LAUNCH_CYCLES / problem.groups
    )


@portable
def _winograd_cost(problem: Correlation, lanes: int) -> float:
    deep, down, across = problem.walks
    tiles = problem.batch * deep.results * ceil_div(down.results, 4) * ceil_div(across.results, 4)
    vectors = round_up(problem.filters, TILE_REGISTERS * lanes) / lanes
    depth = problem.channels * deep.taps
    transforms = (
        tiles
        * (ceil_div(problem.channels, lanes) + vectors)
        * (_TRANSFORM_CYCLES + 20 * _MOVE_CYCLES)
    )
    weights = 2 * depth * vectors * _TRANSFORM_CYCLES
    products = 36 * round_up(tiles, TILE_ROWS) * (depth + _TILE_TERMS) * vectors
    return products * _WINOGRAD_CYCLES + transforms + weights + _LAUNCH_CYCLES / problem.groups


@portable
def fits_winograd(problem: Correlation, item: int) -> bool:
    for walk in problem.walks[1], problem.walks[2]:
        if (walk.taps, walk.stride, walk.dilation) != (3, 1, 1):
            return False
    depth = problem.channels * problem.walks[0].taps
    return (
        depth <= 2048
        and 36 * problem.groups * depth * round_up(problem.filters, 32) * item <= WINOGRAD_BYTES
    )


@remembered
def choose_path(problem: Correlation, result: int, transforms: bool, for_weights: bool) -> int:
    item = ITEMSIZES[work_for(result)]
    lanes = VECTOR_BYTES // item
    is_depthwise = problem.channels == problem.filters == problem.weights.bias == 1
    is_small = problem.walks[1].results * problem.walks[2].results <= _SMALL_PLANE
    has_lanes = problem.groups >= lanes and (problem.source.channel == 1 or is_small)
    if is_depthwise and has_lanes and taps_of(problem.walks) <= SINGLE_TERMS:
        return DEPTHWISE
    path, cost = GEMM, _gemm_cost(problem, lanes, for_weights)
    if problem.weights.bias == 0 or _stencil_cost(problem, lanes) < cost:
        path, cost = STENCIL, _stencil_cost(problem, lanes)
    if (
        transforms
        and problem.weights.bias
        and fits_winograd(problem, item)
        and _winograd_cost(problem, lanes) < cost
    ):
        return WINOGRAD
    return path


@portable
def folds_patches(conv: Conv) -> bool:
    """Whether an input gradient's phases would each read all of `grad` for only a few channels."""
    return conv.channels <= 4 and conv.filters >= 16 and phase_count(conv) >= _MANY_PHASES


@portable
def _direct_pays(axes: Axes, along_rows: bool, indexed: bool) -> bool:
    """Compare the merges for each window: all its taps, or a sweep along each axis."""
    (deep, down, across), taps = axes, volume(kernel_of(axes))
    direct = taps * (across.stride + 1) / 2 if along_rows else taps
    swept = across.kernel + across.stride * (down.kernel + down.stride * deep.kernel)
    swept += _INDEXED_BOX_MERGES if indexed else _BOX_MERGES
    return taps <= SINGLE_TERMS and direct <= swept


@portable
def choose_pooling(window: Window, work: int, sums: bool, spreads: bool, indexed: bool) -> int:
    """For a plain extreme, or a sum with one divisor."""
    axes, across, inner = window.axes, window.axes[2], window.inner
    if (
        sums
        and work >= HALF
        and inner == 1
        and DIRECT_LANES <= block_cells(axes) <= _MOST_BLOCK_CELLS
    ):
        return BLOCKS
    along_rows = inner == 1 and 1 <= across.stride <= DIRECT_STRIDE and across.dilation == 1
    along_rows = (
        along_rows and min(across.windows, across.size) >= DIRECT_LANES // 2 and across.size < 2**30
    )
    if ITEMSIZES[work] < 4 or not (along_rows or inner >= DIRECT_LANES):
        return BOX
    for axis in axes:
        if spreads and (axis.stride, axis.dilation) != (1, 1):
            return REPEAT if side_by_side(across) and most_windows(axes) <= _MOST_REPEATS else BOX
    return DIRECT if _direct_pays(axes, along_rows, indexed) else BOX


@portable
def _elements(window: Window) -> int:
    planes = planes_of(window)
    return planes.outer * planes.inner * max(planes.cells, planes.picks)


@portable
def sums_powers(window: Window, power: float) -> bool:
    """Whether Lp may hold a float64 for each cell: not in a piece that could not be cut."""
    return power >= _LEAST_POWER and _elements(window) <= 2 * piece_elements()
