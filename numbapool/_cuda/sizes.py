"""Every block size of the CUDA kernels. None has been tuned on a GPU."""

from .runtime.toolkit import SIMULATED

# Terms that are added one after another. Longer sums are compensated, or taken in blocks.
SHORT_SUM = 256

# An array or a size beyond these takes the kernels with 64-bit index arithmetic.
NARROW_EXTENT, NARROW_NUMBER = 2**31 - 2**20, 2**29

# The simulator spends a Python thread on each of a block's, so there everything is small.
THREADS = 4 if SIMULATED else 256
TEAM_TAPS = 8 if SIMULATED else 32  # from this size on, a team of threads may share a window
BUSY_THREADS = 16 if SIMULATED else 2**18  # enough to fill a large GPU

# Convolution: a block is a square of threads, each with up to 8 x 8 sums in registers.
TILE_SIDE = 2 if SIMULATED else 16
TILE_DEPTH = 2 if SIMULATED else 8
TILE_TERMS = 8 if SIMULATED else 512  # sums leave the registers after this many terms
STENCIL_FILTERS = 2 if SIMULATED else 8  # groups with at most this many are stencils
STENCIL_ROWS = 4
STENCIL_TAPS = 9
STENCIL_PIXELS = 8 if SIMULATED else 128  # that one thread adds to a weight's gradient
PARTIALS_BYTES = 2**26

PIECE_ELEMENTS = 2**28  # of an array that a derivative holds in passing

CACHE_ENTRIES = 1024  # of each cache of plans
