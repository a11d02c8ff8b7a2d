"""Convolution and its gradients.

A path is a module with the `cost` of a correlation, `correlate` and `weight_gradient`. The cheapest
is chosen from shapes alone, so results repeat. The input gradient is a correlation for each phase
of the stride, unless `strips` takes all phases at once. `borders` cuts off taps that lie on
padding. `folded` and `clipped` take whole calls on which the paths would mostly waste their work.
`separable` takes the bare filters whose values the caller has found to suit it.
"""

from typing import Any, NamedTuple

from ..._backend import COPY, Array, Finish
from ..._geometry.axes import each_axis, kernel_of, sizes_of
from ..._geometry.convolution import Conv, bias_planes, depthwise_window, on_places
from ..._geometry.correlation import (
    Correlation,
    backward,
    forward,
    merged,
    phase_count,
    phases_cover,
    phases_of,
    taps_of,
)
from ..._geometry.dtypes import FLOAT32, Dtype, is_float, is_half, precise
from ..._geometry.padding import repeats
from ..._geometry.shapes import volume
from ..._geometry.spans import empty
from ..channels import channel_fill
from ..elementwise import combine
from ..memory.unpadding import Margin, add_unpadded
from ..sizes import box_within, boxes_of, piece_elements
from . import (
    borders,
    clipped,
    depthwise,
    folded,
    fourier,
    gemm,
    pointwise,
    separable,
    stencil,
    strips,
    winograd,
)
from .store import finish_apart

_FEW_PHASES, _MANY_PHASES = 8, 64  # beyond the second, planning them all is itself a cost
_FILTER_TAPS = 64  # from which one channel's weight counts as a large filter
_PLANNING_CYCLES, _ZONE_CYCLES = 500_000, 60_000  # for each further phase, and each further zone


class Route(NamedTuple):
    cost: float
    steps: list[tuple[Correlation, Any]]  # each with its path


def _cheapest(problem: Correlation, work: Dtype, weights: bool) -> tuple[float, Any]:
    """The cost for all groups, and the path."""
    paths: list[Any] = [stencil] if problem.bare else [gemm, stencil]
    if depthwise.fits(problem, work):
        paths = [depthwise]
    elif winograd.fits(problem, work, weights):
        paths.append(winograd)
    if strips.fits(problem, work):
        paths.append(strips)
    if pointwise.fits(problem, work, weights):
        paths.append(pointwise)
    if fourier.fits(problem, work, weights):
        paths.append(fourier)
    costs = ((path.cost(problem, work, weights) * problem.groups, path) for path in paths)
    return min(costs, key=lambda pair: pair[0])


def _route(problem: Correlation, out: Array, weights: bool = False) -> Route:
    """The cheaper of the whole correlation and its zones."""
    problem, routes = merged(problem)._replace(is_rounded=out.dtype != precise(out.dtype)), []
    zones = borders.zones_of(problem, weights)
    for parts in [[problem]] if zones == [problem] else [[problem], zones]:
        costs, paths = zip(*(_cheapest(p, precise(out.dtype), weights) for p in parts), strict=True)
        cost = sum(costs) + (len(parts) - 1) * _ZONE_CYCLES
        routes.append(Route(cost, [*zip(parts, paths, strict=True)]))
    return min(routes, key=lambda route: route.cost)


def _correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    problem = problem._replace(kept=weight.memory.keep is not None)
    for zone, path in _route(problem, out).steps:
        path.correlate(zone, x, weight, bias, out, finish)


def _for_operands(conv: Conv, source: Array, other: Array) -> Conv:
    """Integers take a transform only under a large filter, which rounds what must be whole."""
    conv = conv._replace(of_integers=conv.of_integers or not is_float(source.dtype))
    is_filter = conv.channels == 1 and volume(kernel_of(conv.axes)) >= _FILTER_TAPS
    is_allowed = is_filter or (is_float(other.dtype) and not conv.of_integers)
    return conv if is_allowed else conv._replace(algorithm="direct")


def _widening_pays(problem: Correlation, out: Array) -> bool:
    """Whether halves are better summed in a float32 copy, which Fourier's terms can add to."""
    return (
        is_half(out.dtype)
        and 1.5 * _route(problem, empty((), FLOAT32)).cost < _route(problem, out).cost
    )


def _clipping_pays(conv: Conv, plan: clipped.ClippedPlan, cost: float) -> bool:
    return not repeats(conv.axes) and 2 * clipped.cost(plan) < cost


def conv(
    x: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    if x.size == 0 or out.size == 0:
        channel_fill(bias, out, bias_planes(conv, False))
        finish_apart(out, finish)
        return
    if conv.filtering:
        separable.correlate(x, weight, bias, out, conv, finish)
        return
    problem, terms = forward(_for_operands(conv, x, weight)), clipped.plan_terms(conv)
    if _widening_pays(problem, out):
        _correlate(problem, x, weight, bias, sums := empty(out.shape, FLOAT32), finish)
        combine(sums, sums, out, COPY)
    elif _clipping_pays(conv, terms, _route(problem, out).cost):
        clipped.run(terms, x, weight, bias, out)
        finish_apart(out, finish)
    else:
        _correlate(problem, x, weight, bias, out, finish)


def conv_grad_weight(grad: Array, x: Array, out: Array, conv: Conv) -> None:
    if grad.size == 0 or x.size == 0:
        channel_fill(None, out, bias_planes(conv, False))
        return
    conv = conv._replace(has_last_weight=False)  # a gradient never lies so
    if not (is_float(grad.dtype) or is_float(x.dtype)):  # this transform does not round
        conv = conv._replace(algorithm="direct")
    problem, terms = forward(_for_operands(conv, grad, x)), clipped.plan_terms(conv, weights=True)
    cost, steps = _route(problem, out, True)
    if _clipping_pays(conv, terms, cost):
        clipped.run(terms, x, grad, None, out)
        return
    for zone, path in steps:
        size = out.size // taps_of(problem.walks) * taps_of(zone.walks)
        path.weight_gradient(
            zone, x, grad, part := out if size == out.size else empty((size,), out.dtype)
        )
        if part is not out:
            borders.place(zone, taps_of(problem.walks), part, out)


def _folding_pays(conv: Conv, folding: float, phases: float) -> bool:
    """With few channels, each phase would read all of `grad` for little."""
    is_thin = conv.channels <= 4 and conv.filters >= 16 and phase_count(conv) > _FEW_PHASES
    return folding < phases * (2 if is_thin else 0.5)


def _typical_phase(conv: Conv) -> Correlation:
    first = backward(conv, 0)
    return first._replace(
        walks=each_axis(lambda w: w._replace(results=max(w.results, 1)), first.walks)
    )


def _spread(
    grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    """The input gradient for zero padding."""
    if conv.filtering:
        separable.spread(grad, weight, bias, out, conv, finish)
        return

    def cost(problem: Correlation) -> float:
        return _route(problem, out).cost

    count = phase_count(conv)
    phases = count * cost(_typical_phase(conv)) + max(count - _MANY_PHASES, 0) * _PLANNING_CYCLES
    folding, terms = folded.cost(conv, cost), clipped.plan_terms(conv, spreads=True)
    at_once = strips.spreading_cost(whole := forward(conv), precise(out.dtype)) * conv.groups
    if _clipping_pays(conv, terms, min(phases, at_once, 2 * folding)):
        clipped.run(terms, grad, weight, bias, out)
    elif at_once < min(phases, folding):
        strips.spread(whole, grad, weight, bias, out, finish)
        return
    elif _folding_pays(conv, folding, phases):
        folded.input_gradient(conv, _correlate, grad, weight, bias, out)
    else:
        own, finish = (finish, Finish()) if phases_cover(conv) else (Finish(), finish)
        if not phases_cover(conv):
            channel_fill(bias, out, bias_planes(conv, True))
        for problem in phases_of(conv):
            _correlate(problem, grad, weight, bias, out, own)
    finish_apart(out, finish)


def _spread_and_unpad(grad: Array, weight: Array, out: Array, conv: Conv) -> None:
    """For a padding mode: the gradient of each box of the padded planes, and then its transpose."""
    window, padded = depthwise_window(conv), on_places(conv)
    planes, places = window.outer * window.inner, sizes_of(padded.axes)
    taps = [
        a.kernel * (p.size < a.before + a.size + a.after)
        for a, p in zip(conv.axes, padded.axes, strict=True)
    ]
    for lows, sizes in boxes_of(places, box_within(places, 4 * piece_elements() // planes)):
        box = empty((planes * volume(sizes),), precise(out.dtype))
        axes = each_axis(
            lambda axis, low, size: axis._replace(size=size, before=low), padded.axes, lows, sizes
        )
        _spread(grad, weight, None, box, padded._replace(axes=axes), Finish())
        add_unpadded(box, out, window, each_axis(Margin, conv.axes, taps, lows, sizes))


def conv_grad_input(
    grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    if grad.size == 0 or out.size == 0:
        channel_fill(bias, out, bias_planes(conv, True))
        finish_apart(out, finish)
    elif is_half(out.dtype) and (
        repeats(conv.axes) or _widening_pays(_typical_phase(_for_operands(conv, grad, weight)), out)
    ):
        conv_grad_input(grad, weight, bias, sums := empty(out.shape, FLOAT32), conv, finish)
        combine(sums, sums, out, COPY)
    elif not repeats(conv.axes):
        _spread(grad, weight, bias, out, _for_operands(conv, grad, weight), finish)
    else:
        _spread_and_unpad(grad, weight, out, _for_operands(conv, grad, weight))
        finish_apart(out, finish)
