"""The table of derivative rules. Each names functions that are in the table too, so it is closed.

Apart from Lp, every function is linear in each argument that it depends on, at least between
ties. So `push` is the function itself with the tangent for that argument, and `pull` is a relative
of it with the gradient in the place of the result. An argument without a rule has derivative 0.
"""

import math
from dataclasses import dataclass
from typing import Any

from .._backend import Array
from .._geometry.arguments import Shape
from .._geometry.errors import bad_value
from .._geometry.windows import (
    BY_CELLS,
    BY_NOTHING,
    Divisor,
    Planes,
    Window,
    adaptive_pooling,
    divisor_of,
    pooling,
)
from .._ops import auxiliary
from .._ops.shapes_only import outline
from .point import Point, Rule


def _calls(suffix: str, place: str, **fixed: Any) -> Any:
    """The map that calls a relative with its argument in `place`."""
    return lambda point, value: point.relative(suffix, **fixed, **{place: value})


_FORWARD, _BACKWARD = _calls("", "x"), _calls("_backward", "grad")
_DOUBLE_BACKWARD = _calls("_double_backward", "grad_grad")


def _linear(family: str, push: Any = _FORWARD) -> dict[str, list[Rule]]:
    """A function that is `push` in `x`, and its backward function, which is the transpose."""
    return {
        family: [Rule("x", push, _BACKWARD)],
        f"{family}_backward": [Rule("grad", _BACKWARD, push)],
    }


def _extreme(family: str) -> dict[str, list[Rule]]:
    """The winners stay as they are, so a tangent is read at them."""
    double = {f"{family}_double_backward": [Rule("grad_grad", _DOUBLE_BACKWARD, _BACKWARD)]}
    return _linear(family, _DOUBLE_BACKWARD) | double


@dataclass(frozen=True)
class _Pooling:
    """What an auxiliary operation needs of the pooling at `origin`."""

    origin: Point
    fit: tuple[Window, Shape]
    divisor: Divisor
    power: float


def _pooling(point: Point) -> _Pooling:
    given = point.arguments
    head = point.call.name, point.call.rank, point.shape_of("x"), point["channels_last"]
    if "output_size" in given:
        return _Pooling(point, adaptive_pooling(*head, given["output_size"]), BY_CELLS, 1)
    fit = pooling(
        *head,
        *(given[name] for name in ("kernel_size", "stride", "padding", "dilation", "ceil_mode")),
    )
    divisor = BY_NOTHING
    if "count_include_pad" in given:
        divisor = divisor_of(point.call.name, given["count_include_pad"], given["divisor_override"])
    return _Pooling(point, fit, divisor, float(given.get("norm_type", 1)))


def _average(point: Point, tangent: Array) -> Array:
    if point["skipna"]:  # the gaps are those of `x`, not of the tangent
        return auxiliary.skipna_tangent(tangent, point["x"], _pooling(point))
    return _FORWARD(point, tangent)


def _again(point: Point, tangent: Array) -> Array:
    return point.function(**point.arguments | {"tangent": tangent})


def _origins_backward(point: Point, grad: Array) -> Array:
    return point["settings"].origin.relative("_backward", grad=grad, x=point["x"])


def _slope(point: Point, tangent: Array) -> Array:
    return auxiliary.lp_slope(tangent, point["x"], _pooling(point))


def _curvature(settings: _Pooling, tangent: Array, grad: Array, x: Array) -> Array:
    """`grad * Hessian @ tangent`. The Hessian is symmetric, so this is its own transpose."""
    if settings.power in (1, math.inf):
        return auxiliary.zeros(tangent, *outline(tangent))
    return auxiliary.lp_curvature(tangent, grad, x, settings)


def _bend(point: Point, tangent: Array) -> Array:
    return _curvature(_pooling(point), tangent, point["grad"], point["x"])


def _form(point: Point, value: Array) -> Array:
    """`tangent' @ Hessian @ value`, for each window."""
    if point["settings"].power in (1, math.inf):
        return auxiliary.zeros(value, point["settings"].fit[1], outline(value).dtype)
    return auxiliary.lp_form(point["tangent"], value, point["x"], point["settings"])


def _bend_by(name: str) -> Any:
    return lambda point, value: _curvature(point["settings"], point[name], value, point["x"])


def _too_deep(point: Point, _: Array) -> None:
    name = point["settings"].origin.call.name
    bad_value(name, "Lp pooling has derivatives up to the second, and a higher one was asked for")


def _bias_planes(point: Point, y: Shape) -> Planes:
    """The result of a convolution, around its channel axis."""
    if len(point.shape_of("weight")) == point.call.rank:
        return Planes(1, math.prod(y), 0, 1)
    axis = len(y) - 1 - (0 if point["channels_last"] else point.call.rank)
    return Planes(math.prod(y[:axis]), math.prod(y[axis + 1 :]), 0, y[axis])


def _spread_bias(point: Point, bias: Array) -> Array:
    y = point.shape_of("grad") if "grad" in point.arguments else point.results[0].shape
    return auxiliary.channel_fill(bias, _bias_planes(point, y), y)


def _sum_to_bias(point: Point, grad: Array) -> Array:
    return auxiliary.channel_sum(
        grad, _bias_planes(point, outline(grad).shape), point.shape_of("bias")
    )


def _convolution(family: str) -> dict[str, list[Rule]]:
    """`sum(grad * conv(x, weight))` is trilinear, and each function is its gradient in one."""
    suffix = {"grad": "", "x": "_backward_input", "weight": "_backward_weight"}

    def gradient_in(own: str, result: int = 0) -> list[Rule]:
        return [
            Rule(
                other,
                _calls(suffix[own], other, bias=None),
                _calls(suffix[other], own, bias=None),
                result,
            )
            for other in suffix
            if other != own
        ]

    return {
        family: [*gradient_in("grad"), Rule("bias", _spread_bias, _sum_to_bias)],
        f"{family}_backward_input": gradient_in("x"),
        f"{family}_backward_weight": gradient_in("weight"),
        f"{family}_backward": [
            *gradient_in("x"),
            *gradient_in("weight", 1),
            Rule("grad", _sum_to_bias, _spread_bias, 2),
        ],
    }


def _same(point: Point, value: Array) -> Array:
    return value


def _between_channels(function: Any) -> Any:
    return lambda point, value: function(value, point["planes"], point.shape_of("tangent"))


RULES: dict[str, list[Rule]] = {
    **_extreme("max_poolNd"),
    **_extreme("min_poolNd"),
    **_extreme("adaptive_max_poolNd"),
    **_linear("avg_poolNd", _average),
    **_linear("sum_poolNd", _average),
    **_linear("adaptive_avg_poolNd", _average),
    **_linear("max_unpoolNd"),
    **_linear("unfoldNd"),
    **_linear("foldNd"),
    **_convolution("convNd"),
    **_convolution("conv_transposeNd"),
    "lp_poolNd": [Rule("x", _slope, _BACKWARD)],
    "lp_poolNd_backward": [Rule("grad", _BACKWARD, _slope), Rule("x", _bend, _bend)],
    "_lp_slope": [
        Rule("tangent", _again, _origins_backward),
        Rule("x", _form, _bend_by("tangent")),
    ],
    "_lp_curvature": [
        Rule("tangent", _again, _again),
        Rule("grad", _bend_by("tangent"), _form),
        Rule("x", _too_deep, _too_deep),
    ],
    "_lp_form": [
        Rule("tangent", _again, _bend_by("other")),
        Rule("other", _form, _bend_by("tangent")),
        Rule("x", _too_deep, _too_deep),
    ],
    "_skipna_tangent": [Rule("tangent", _again, _origins_backward)],
    "_channel_sum": [Rule("tangent", _again, _between_channels(auxiliary.channel_fill))],
    "_channel_fill": [Rule("tangent", _again, _between_channels(auxiliary.channel_sum))],
    "_add": [Rule("tangent", _same, _same), Rule("other", _same, _same)],
    "_cast": [Rule("tangent", _same, _same)],
    "_zeros": [],
}
