"""The CUDA backend. It is imported when the first device array appears."""

from collections.abc import Callable
from typing import Any

from .._backend import Call
from .._geometry.results import check_apart
from . import cellwise, convolve, indexed, lp, patches, pool
from .session import Session, session_for


class Gpu(Session):
    """`_backend.Backend` for one call, on one device and stream."""

    dense, cast, deliver, scalar = cellwise.dense, cellwise.cast, cellwise.deliver, cellwise.scalar
    combine, channel_fill = cellwise.combine, cellwise.channel_fill
    window_extreme = pool.window_extreme
    window_sum = pool.window_sum
    window_spread = pool.window_spread
    channel_sum = pool.channel_sum
    scatter_add, scatter, gather = indexed.scatter_add, indexed.scatter, indexed.gather
    lp_dtype = lp.lp_dtype
    lp_norm, lp_slope, lp_spread = lp.lp_norm, lp.lp_slope, lp.lp_spread
    unfold, fold = patches.unfold, patches.fold
    conv = convolve.conv
    conv_grad_input = convolve.conv_grad_input
    conv_grad_weight = convolve.conv_grad_weight


def run_on_device(
    call: Call,
    body: Callable[..., Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
    inputs: list[Any],
    outs: list[Any],
) -> Any:
    """Run a definition where its device arrays are. The first of them sets the result's kind."""
    with session_for(Gpu, call.name, inputs + outs) as gpu:
        if outs:
            check_apart(
                call.name, *([gpu.view(a).phantom() for a in arrays] for arrays in (outs, inputs))
            )
        results = body(Call(*call[:-1], gpu), *args, **options)
    return tuple(map(gpu.release, results)) if isinstance(results, tuple) else gpu.release(results)
