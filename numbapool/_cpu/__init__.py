"""The CPU backend. This module implements `_backend.Backend`, by recording launches."""

from .._geometry.spans import empty
from .banded import apply_matrices, resizing_matrix, transposed_matrix
from .channels import channel_fill, channel_sum, scalar
from .convolve import conv, conv_grad_input, conv_grad_weight
from .elementwise import combine, divide_exactly, join_whole, split_whole
from .gaps import avoid, choose, clear_gaps, mark, mark_below
from .indexed import gather, scatter, scatter_add
from .indexed.windows import check_windows
from .lp import lp_dtype, lp_norm, lp_slope, lp_spread
from .memory.padding import pad, unpad_indices
from .memory.unpadding import pad_adjoint
from .norm import normalise, normalise_backward
from .patches import fold, unfold
from .pool import window_extreme, window_spread, window_sum
from .pool.among_gaps import extreme_among_gaps, sum_among_gaps
from .pool.at_once import pool_at_once
from .pool.fractional import check_range, fractional_max
from .runtime.program import recording
from .sizes import piece_elements
from .statistics import window_median, window_middles, window_mode, window_variance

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
