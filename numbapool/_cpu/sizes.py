"""The sizes that CPU kernels are tuned by. Each path keeps its cost model and its least boxes.

They are constants, never read from the machine, so that results repeat. They suit 32 KB of
first-level and 512 KB or more of second-level cache.

Here and in the paths, a pair such as "(1.03, 0.95)" is the time with half and with twice the value,
on calls whose plans that changes: by `asv_bench/thresholds.py`, on two Zen 5 cores, to about 5%.
"""

import itertools
import operator
from collections.abc import Iterator
from typing import Any

from .._geometry.arguments import Triple
from .._geometry.dtypes import Dtype
from .._geometry.rounding import ceil_div
from .._jit.compiler import inlined
from .._jit.target import VECTOR_BYTES

KB = 1024

# Terms that are added one after another. More of them miss the promised accuracy.
SINGLE_TERMS = 256
DOUBLE_TERMS = 4096

LEAST_TASKS = 16  # large jobs are cut into at least this many, for the threads (1.01, 0.98)
STREAM_CELLS = 16 * KB  # a task of a kernel that only streams
PIECE_ELEMENTS = 1024 * KB  # of an array that a derivative holds in passing
TASK_BYTES = 8192 * KB  # the scratch that one task should keep to
TASK_CYCLES = 100_000_000  # and its length, for Ctrl-C. A slow core takes 2 ns for each.
WORKERS_BYTES = 32768 * KB  # the scratch of all workers together, if there are more than two

# Pooling
DIRECT_LANES = 8  # whatever the registers' width: narrow rows must fill a vector
DIRECT_STRIDE = 4  # the greatest along a row
POOL_REGISTERS = 4  # that are merged together, so that none waits for its last result
POOL_BOX_BYTES = 16 * KB  # half the first-level cache, as a sweep has two (1.07, 0.93)
POOL_ROW_BYTES = 4 * KB  # of a row that is transposed (1.12, 1.01)
POOL_TURN_BYTES = 4096 * KB  # the most that is ever transposed at once
POWER_REGISTERS = 4
LINE_REGISTERS, LINE_RADIX = 2, 4
SLIDE_OVERLAP = 7  # from this many windows on a cell, their common parts are reused (0.99, 0.97)

# Scatter and gather
CHUNK_CELLS = 2 * KB  # indices whose range is surveyed together
ZERO_AHEAD_BYTES = 4 * KB  # cleared just before they are scattered to, so still in the cache
BAND_BYTES = 2048 * KB  # of a task's scratch
SHARED_BANDS, MOST_BANDS = 8, 64  # of a plane. Each band may have to read all its indices.

# Convolution. A tile and one step's operands must fit the registers: 16, or 32 with AVX-512.
TILE_ROWS = 8 if VECTOR_BYTES == 64 else 6
TILE_REGISTERS = 2
RESIDENT_BYTES = 16 * KB  # weights that stay in the first-level cache
NEAR_BYTES = 64 * KB  # and those that are not worth prefetching (0.97, 1.04)
STAGE_BYTES = 96 * KB  # of the input that a task stages (1.03, 0.95)
SUMS_BYTES = 128 * KB  # of its results (0.98, 0.97)
STENCIL_BYTES = 24 * KB  # of both, which a stencil rereads for each tap (1.19, 0.92)
DEPTHWISE_ROWS = 9  # taps whose gradients are summed together: a whole 3x3
DEPTHWISE_BYTES = 1 * KB  # of one cell's groups (1.14, 0.91)
WINOGRAD_TILES = 60  # in a box (1.04, 1.09)
TRANSFORMED_BYTES = 40960 * KB  # the most that transformed weights may take
PARTIALS_BYTES = 16384 * KB  # of a weight gradient's partial sums: a quarter of the scratch bound

FOLD_CELLS = 4 * KB  # whose float64 sums fill the first-level cache
FRACTIONAL_ROW = 1 * KB  # windows, whose four tables fill it


@inlined
def even_block(total: int, most: int) -> int:
    """The block of at most `most` that cuts `total` into the fewest, most equal parts."""
    return max(ceil_div(total, max(ceil_div(total, max(most, 1)), 1)), 1)


@inlined
def take_block(number: int, total: int, block: int) -> tuple[int, int, int]:
    """Take the lowest digit off a task's number: what is left, then a block's start and length."""
    rest, index = divmod(number, ceil_div(total, block))
    return rest, index * block, min(block, total - index * block)


@inlined
def stretch_of(task: int, size: int) -> tuple[int, int]:
    """The first element and the end of a task of a kernel that only streams."""
    return task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, size)


def piece_elements() -> int:
    return PIECE_ELEMENTS


def lanes_of(work: Dtype) -> int:
    return VECTOR_BYTES // work.itemsize


def box_within(sizes: Triple, most: int) -> Triple:
    """A box of at most `most` cells that cuts `sizes` evenly, in whole rows if it can."""
    width = even_block(sizes[2], most)
    height = even_block(sizes[1], most // width)
    return even_block(sizes[0], most // (width * height)), height, width


def boxes_of(sizes: Triple, blocks: Triple) -> Iterator[tuple[Any, Any]]:
    """The first cells and the sizes of each box."""
    for lows in itertools.product(*map(range, (0, 0, 0), sizes, blocks)):
        yield lows, tuple(map(min, blocks, map(operator.sub, sizes, lows)))
