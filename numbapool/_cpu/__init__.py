"""The CPU backend. This module is the object that implements `_backend.Backend`."""

from .arrays import (
    accept,
    cast,
    deliver,
    dense,
    empty,
    item,
    piece_elements,
    scalar,
    section,
    target,
)
from .channels import channel_fill, channel_sum
from .convolve import conv, conv_grad_input, conv_grad_weight
from .elementwise import combine
from .indexed import gather, scatter, scatter_add
from .lp import lp_dtype, lp_norm, lp_slope, lp_spread
from .patches import fold, unfold
from .pool import window_extreme, window_spread, window_sum

__all__ = [
    "accept",
    "cast",
    "channel_fill",
    "channel_sum",
    "combine",
    "conv",
    "conv_grad_input",
    "conv_grad_weight",
    "deliver",
    "dense",
    "empty",
    "fold",
    "gather",
    "item",
    "lp_dtype",
    "lp_norm",
    "lp_slope",
    "lp_spread",
    "piece_elements",
    "scalar",
    "scatter",
    "scatter_add",
    "section",
    "target",
    "unfold",
    "window_extreme",
    "window_spread",
    "window_sum",
]
