"""The CUDA backend, imported when the first device array appears.

This module implements `_backend.Backend`, by recording launches.
"""

from .._geometry.spans import empty, section
from .convolve import conv, conv_grad_input, conv_grad_weight
from .indexed import gather, scatter, scatter_add
from .lp import lp_dtype, lp_norm, lp_slope, lp_spread
from .memory.cellwise import channel_fill, combine, scalar
from .patches import fold, unfold
from .pool import channel_sum, window_extreme, window_spread, window_sum
from .pool.fractional import check_samples, fractional_max
from .runtime.program import recording
from .sizes import piece_elements

__all__ = [
    "channel_fill", "channel_sum", "check_samples", "combine", "conv", "conv_grad_input",
    "conv_grad_weight", "empty", "fold", "fractional_max", "gather", "lp_dtype", "lp_norm",
    "lp_slope", "lp_spread", "piece_elements", "recording", "scalar", "scatter", "scatter_add",
    "section", "unfold", "window_extreme", "window_spread", "window_sum",
]  # fmt: skip
