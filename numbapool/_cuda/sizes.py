"""The sizes that CUDA kernels are tuned by. They come from instruction counts, not from a GPU."""

# Terms that are added one after another. Longer sums are compensated, or taken in blocks.
SHORT_SUM = 256
DOUBLE_SUM = 4096

# An array or a size beyond these takes the kernels with 64-bit index arithmetic.
NARROW_EXTENT, NARROW_NUMBER = 2**30, 2**29

THREADS, WARP = 256, 32
BUSY_THREADS = 2**18  # enough to fill a large GPU
BUSY_BLOCKS = 2 * 132  # of a matrix product, which an H100 runs at once
RUN_BYTES = 16  # the widest access of one thread

# A kernel for one window shape takes seconds to compile, so smaller arrays share a general one.
UNROLLED_CELLS = 2**15

# Pooling
TILE_KERNEL, TILE_TAPS = 5, 27  # the most on an axis, and in all, that are unrolled
SWEEP_BLOCK = 64  # a thread of a sweep takes at most this many blocks of this many taps

# Convolution
PRODUCT_TERMS = 512  # sums leave the registers after this many
TENSOR_TERMS = 8192  # of one part. Tensor cores truncate their sums, which then lose up to 1e-4.
LEAST_TERMS = 128  # of one part, so that storing it costs less than computing it
STENCIL_FILTERS = 8  # groups with at most this many are stencils
STENCIL_TILES = 32  # that one thread adds to a weight's gradient
MOST_PHASES = 64  # of an input gradient, each of which is a launch
PARTIALS_BYTES = 2**26


def piece_elements() -> int:
    return 2**28
