"""The CUDA backend. It is imported when the first device array appears."""

from . import convolve, indexed, lp, patches, pool
from .memory import cellwise
from .pool import fractional
from .runtime.session import Session, session_for

__all__ = ["Gpu", "session_for"]


class Gpu(Session):
    """`_backend.Backend` for one call, on one device and stream."""

    dense, deliver, scalar = cellwise.dense, cellwise.deliver, cellwise.scalar
    combine, channel_fill = cellwise.combine, cellwise.channel_fill
    window_extreme = pool.window_extreme
    window_sum = pool.window_sum
    window_spread = pool.window_spread
    check_samples, fractional_max = fractional.check_samples, fractional.fractional_max
    channel_sum = pool.channel_sum
    scatter_add, scatter, gather = indexed.scatter_add, indexed.scatter, indexed.gather
    lp_dtype = lp.lp_dtype
    lp_norm, lp_slope, lp_spread = lp.lp_norm, lp.lp_slope, lp.lp_spread
    unfold, fold = patches.unfold, patches.fold
    conv = convolve.conv
    conv_grad_input = convolve.conv_grad_input
    conv_grad_weight = convolve.conv_grad_weight
