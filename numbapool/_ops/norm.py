"""Batch and group normalisation: their arguments, and their records."""

import math
from collections.abc import Callable
from typing import Any

from .._geometry.arguments import Bounds, Int, Shape, clip_bounds, integer, number
from .._geometry.dtypes import floating
from .._geometry.errors import bad_value
from .._geometry.shapes import Frame
from . import normalising
from .family import Family, Fit, Linearity, Member, Options, Part, Role, Saving
from .normalising import Setting


def _channels(frame: Frame, x: Shape, **per_channel: Shape | None) -> int:
    channels = frame.images(x)[1]
    frame.split(x)
    for key, shape in per_channel.items():
        if shape not in (None, (channels,)):
            rule = "{} must have shape {}, a value for each channel of x, got {}"
            bad_value(frame.name, rule + frame.hint(x) * (shape == x[-1:]), key, (channels,), shape)
    return channels


def _setting(frame: Frame, groups: int | None, eps: Any, clip: Any) -> Setting:
    if not 0 <= (eps := number(frame.name, "eps", eps)) < math.inf:
        bad_value(frame.name, "eps must be finite and at least 0, got {}", eps)
    return Setting(groups, eps, *clip_bounds(frame.name, clip))


def _batch(
    frame: Frame,
    x: Shape,
    mean: Shape | None = None,
    var: Shape | None = None,
    weight: Shape | None = None,
    bias: Shape | None = None,
    *,
    eps: float = 1e-5,
    clip: Bounds = None,
    return_stats: bool = False,
) -> Fit:
    channels = _channels(frame, x, mean=mean, var=var, weight=weight, bias=bias)
    if (mean is None) != (var is None):
        rule = "mean and var must be given together, got only {}"
        bad_value(frame.name, rule, "mean" if var is None else "var")
    is_cellwise = mean is not None and not return_stats
    free = tuple(range(len(x))) if is_cellwise else (frame.channel_axis(len(x)),)
    return Fit(None, x, _setting(frame, None, eps, clip), free_axes=free, stats=(channels,))


def _group(
    frame: Frame,
    x: Shape,
    num_groups: Int,
    weight: Shape | None = None,
    bias: Shape | None = None,
    eps: float = 1e-5,
    *,
    clip: Bounds = None,
    return_stats: bool = False,
) -> Fit:
    channels, lead = _channels(frame, x, weight=weight, bias=bias), x[: -frame.rank - 1]
    if (groups := integer(frame.name, "num_groups", num_groups)) < 1 or channels % groups:
        rule = "num_groups must divide the {} channels of x, got {}"
        bad_value(frame.name, rule + frame.hint(x) * (groups > 0), channels, groups)
    setting = _setting(frame, groups, eps, clip)
    return Fit(None, x, setting, free_axes=tuple(range(len(lead))), stats=(*lead, groups))


def _read_by_derivatives(given: Options) -> tuple[str, ...]:
    return ("x", "weight") if given["clip"] is None else ("x", "weight", "bias")


_BATCH = """Normalise each channel of a $rank batch, then scale, shift and clip it.

The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`. Unless both are given,
`mean` and the biased `var` are each channel's own, over all other axes of `x`, which is
`(..., C, *spatial)`. No running statistics are kept. Features of shape `(N, C)` need a spatial
axis: pass `x[..., None]` to the 1-D function.
"""
_GROUP = """Normalise each sample's groups of $rank channels, then scale, shift and clip.

`x` is `(..., C, *spatial)`. The result is `clip((x - mean) / sqrt(var + eps) * weight + bias)`,
with each group's own mean and biased variance. `num_groups=C` is instance norm.
"""
_BACKWARD = """The gradients of `$f` for `x`, `weight` and `bias`.

A cell at or beyond a bound of `clip` passes no gradient back.
"""


_WORDS = {
    "y": "The normalised cells, in the dtype of `x`, or float64 for integers",
    "x": "`(..., C, $axes)`, with any number of axes before the channels, or none.",
    "weight": "`(C,)`: a factor for each channel. `None` means 1.",
    "bias": "`(C,)`: added to each channel. `None` means 0.",
}


def _family(
    name: str, settle: Callable[..., Fit], doc: str, stats: Role, *constants: str
) -> Family:
    members = {
        part: Member(
            compute, _read_by_derivatives, _BACKWARD * (part is Part.BACKWARD), has_copies=True
        )
        for part, compute in normalising.DERIVATIVES.items()
    }
    forward = Member(
        normalising.forward, lambda given: ("x", "weight", "bias"), doc, has_copies=True
    )
    arrays = {"x": Role.INPUT} | dict.fromkeys((*constants, "weight", "bias"), Role.PER_CHANNEL)
    shape = "`(C,)`" if stats is Role.PER_CHANNEL else "`(..., num_groups)`"
    words = _WORDS | {"saved_mean": f"With `return_stats`: each mean, of shape {shape}."}
    return Family(
        name,
        settle,
        {Part.FORWARD: forward} | members,
        lambda given: floating(given["x"].dtype),
        arrays,
        ("x", "weight", "bias"),
        Linearity.NORMALISING,
        saves=Saving("return_stats", dict.fromkeys(("saved_mean", "saved_var"), stats), "stats"),
        has_axes=False,
        words=words,
    )


FAMILIES = [
    _family("batch_norm", _batch, _BATCH, Role.PER_CHANNEL, "mean", "var"),
    _family("group_norm", _group, _GROUP, Role.PER_GROUP),
]
