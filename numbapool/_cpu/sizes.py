"""Every block size of the CPU kernels.

They are constants, never read from the machine, so that results repeat. They suit 32 KB of
first-level and 512 KB or more of second-level cache.
"""

from .._geometry.portable import ceil_div, portable
from .jit import VECTOR_BYTES

KB = 1024

# Terms that are added one after another. More of them miss the promised accuracy.
SINGLE_TERMS = 256
DOUBLE_TERMS = 4096

LEAST_TASKS = 16  # large jobs are cut into at least this many, for the threads to share
STREAM_CELLS = 16 * KB  # a task of a kernel that only streams
PIECE_ELEMENTS = 1024 * KB  # of an array that a derivative holds in passing
TASK_BYTES = 8192 * KB  # the scratch that one pooling task should keep to
WORKERS_BYTES = 32768 * KB  # the scratch of all workers together, if there are more than two

# Pooling
DIRECT_LANES = 8  # whatever the registers' width: narrow rows must fill a vector
DIRECT_STRIDE = 4  # the greatest along a row
POOL_REGISTERS = 4
POOL_BOX_BYTES = 16 * KB
POOL_ROW_BYTES = 4 * KB
POOL_TURN_BYTES = 4096 * KB  # the most that is ever transposed at once
POWER_REGISTERS = 4
SLIDE_OVERLAP = 7  # from this many windows on a cell, their common parts are reused

# Scatter and gather
CHUNK_CELLS = 2 * KB
ZERO_AHEAD_BYTES = 4 * KB
BAND_BYTES = 2048 * KB

# Convolution. A tile and one step's operands must fit the registers: 16, or 32 with AVX-512.
TILE_ROWS = 8 if VECTOR_BYTES == 64 else 6
TILE_REGISTERS = 2
STAGE_BYTES = 96 * KB
SUMS_BYTES = 128 * KB
STENCIL_BYTES = 24 * KB
DEPTHWISE_ROWS = 9
DEPTHWISE_BYTES = 1 * KB  # of one cell's groups
WINOGRAD_TILES = 48
WINOGRAD_BYTES = 40960 * KB  # the most that transformed weights may take
PARTIALS_BYTES = 16384 * KB

TAPWISE_CELLS = 1 * KB


@portable
def even_block(total: int, most: int) -> int:
    """The block of at most `most` that cuts `total` into the fewest, most equal parts."""
    return max(ceil_div(total, max(ceil_div(total, max(most, 1)), 1)), 1)
