"""The CUDA backend, imported when the first device array appears.

This module implements `_backend.Backend`, by recording launches.
"""

from .._geometry.spans import empty
from .banded import apply_matrices, resizing_matrix, transposed_matrix
from .convolve import conv, conv_grad_input, conv_grad_weight
from .gaps import avoid, choose, clear_gaps, extreme_among_gaps, mark, mark_below, sum_among_gaps
from .indexed import gather, scatter
from .lp import lp_dtype, lp_norm, lp_slope, lp_spread
from .memory.cellwise import channel_fill, combine, divide_exactly, scalar
from .memory.limbs import join_whole, split_whole
from .memory.padding import pad, pad_adjoint, unpad_indices
from .norm import normalise, normalise_backward
from .patches import fold, unfold
from .pool import channel_sum, pool_at_once, window_extreme, window_spread, window_sum
from .pool.fractional import check_range, fractional_max
from .runtime.program import recording
from .sizes import piece_elements
from .statistics import window_median, window_middles, window_mode, window_variance
from .winners import check_windows, scatter_add

__all__ = [
    "apply_matrices", "avoid", "channel_fill", "channel_sum", "check_range", "check_windows",
    "choose", "clear_gaps", "combine", "conv", "conv_grad_input", "conv_grad_weight",
    "divide_exactly", "empty", "extreme_among_gaps", "fold", "fractional_max", "gather",
    "join_whole", "lp_dtype", "lp_norm", "lp_slope", "lp_spread", "mark", "mark_below", "normalise",
    "normalise_backward", "pad", "pad_adjoint", "piece_elements", "pool_at_once", "recording",
    "resizing_matrix", "scalar", "scatter", "scatter_add", "split_whole", "sum_among_gaps",
    "transposed_matrix", "unfold", "unpad_indices", "window_extreme", "window_median",
    "window_middles", "window_mode", "window_spread", "window_sum", "window_variance",
]  # fmt: skip
