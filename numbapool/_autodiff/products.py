"""`vjp` and `jvp`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .._dispatch import Options, Public
from .._geometry.errors import bad_value
from .._ops.operands import is_shape
from .._ops.shapes_only import ARRAYS, bind, definition_of, outline
from .chain import differentiable, evaluate, or_zeros, outlines_of, pull_back, push_forward
from .point import Point


def _is_floating(value: Any) -> bool:
    return value is not None and not is_shape(value) and outline(value).dtype.kind == "f"


def _floating_names(function: Public, args: Sequence[Any]) -> list[str | None]:
    """For each of `args`, its parameter's name if it is a floating-point array."""
    named = zip(inspect.signature(function).parameters, args, strict=False)
    return [name if name in ARRAYS and _is_floating(value) else None for name, value in named]


def _point(
    caller: str, function: Public, args: Sequence[Any], options: Options
) -> tuple[Any, Point]:
    definition_of(caller, function)
    arguments = bind(function, tuple(args), options)
    result, saved = evaluate(function, arguments)
    return result, Point(function, arguments | saved, outlines_of(differentiable(function, result)))


def vjp(
    f: Callable[..., Any], *args: Any, **options: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args, **options)`, and a pullback from its gradient to those of `args`.

    `f` is any forward or backward function, so derivatives of every order follow. The pullback
    gives one entry for each of `args`, which is `None` unless that is a floating-point array.
    Arrays passed by keyword are constants, and their gradients are not computed. If `f` returns
    several gradients the pullback takes a tuple, in which `None` means zero. It holds references
    to the inputs, not copies, and may be called repeatedly.

    Examples
    --------
    >>> y, pullback = vjp(max_pool1d, np.array([1.0, 3.0, 2.0]), 2, stride=1)
    >>> pullback(np.array([10.0, 20.0]))
    (array([ 0., 30.,  0.]), None)
    """
    result, point = _point("vjp", f, args, options)
    names, count = _floating_names(f, args), len(point.results)

    def pullback(grad: Any) -> tuple[Any, ...]:
        grads = [grad]
        if count > 1:
            if not isinstance(grad, tuple | list) or len(grad) != count:
                bad_value(f.__name__, "its pullback takes a tuple of {} gradients", count)
            grads = list(grad)
        gradients = pull_back(point, grads, filter(None, names))
        like = next((g for g in grads if g is not None), args[0])
        return tuple(
            name and or_zeros(gradients[name], like, point.shape_of(name), outline(like).dtype)
            for name in names
        )

    return result, pullback


def jvp(
    f: Callable[..., Any], args: Sequence[Any], tangents: Sequence[Any], **options: Any
) -> tuple[Any, Any]:
    """`f(*args, **options)`, and its derivative along `tangents`.

    There is one tangent, or `None`, for each of `args`.

    Examples
    --------
    >>> x, tangent = np.array([1.0, 3.0, 2.0]), np.array([4.0, 5.0, 6.0])
    >>> jvp(max_pool1d, (x, 2), (tangent, None), stride=1)
    (array([3., 3.]), array([5., 5.]))
    """
    are_tuples = all(isinstance(given, tuple | list) for given in (args, tangents))
    if not are_tuples or len(args) != len(tangents):
        bad_value("jvp", "args and tangents must be tuples of the same length")
    result, point = _point("jvp", f, args, options)
    named = zip(_floating_names(f, args), tangents, strict=True)
    moves = push_forward(point, {name: t for name, t in named if name and t is not None})
    values = differentiable(f, result)
    moves = [
        shaped and or_zeros(move, value, *shaped)
        for move, value, shaped in zip(moves, values, point.results, strict=True)
    ]
    return result, tuple(moves) if len(moves) > 1 else moves[0]
