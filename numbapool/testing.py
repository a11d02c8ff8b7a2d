"""Check a backward function against finite differences of its forward function."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._dispatch.functions import PUBLIC
from ._geometry.dtypes import is_float

__all__ = ["gradcheck"]

_STEP = 1e-6
_RELATIVE, _ABSOLUTE = 1e-5, 1e-7
_EVERY_ELEMENT = 4096  # of a larger argument, this many are sampled


def _in_double(value: Any) -> Any:
    with contextlib.suppress(ValueError):  # a list may be ragged, as `padding` is
        if isinstance(value, np.ndarray | list) and is_float(np.asarray(value).dtype):
            return np.array(value, np.float64, order="C", subok=True)  # a mask must not vanish
    return value


def _values(result: Any) -> Any:
    """The differentiable part of a result: indices follow the values."""
    return np.asarray(result[0] if isinstance(result, tuple) else result, np.float64)


def _difference(evaluate: Callable[[], Any], grad: Any, array: Any, position: int) -> float:
    """The central difference of `sum(grad * evaluate())` in one element of `array`."""
    centre = array.flat[position]
    step = _STEP * max(1.0, abs(centre))
    array.flat[position] = centre + step
    above = evaluate().copy()
    array.flat[position] = centre - step
    change = above - evaluate()
    array.flat[position] = centre
    # A result that is NaN on both sides, as a skipped window is, does not move.
    change = np.where(np.isnan(above) & np.isnan(change), 0, change)
    return float(np.sum(grad * change)) / (2 * step)


def _compare(number: int, claimed: Any, array: Any, measure: Callable[[int], float]) -> None:
    claimed = np.asarray(claimed, np.float64)
    if claimed.shape != array.shape:
        raise AssertionError(
            f"gradcheck: the gradient for argument {number} has shape {claimed.shape}, "
            f"not {array.shape}"
        )
    positions = np.random.default_rng(number).permutation(array.size)[:_EVERY_ELEMENT]
    measured, given = np.array([measure(int(p)) for p in positions]), claimed.ravel()[positions]
    allowed = _ABSOLUTE * max(1.0, np.abs(measured).max(initial=0)) + _RELATIVE * np.abs(measured)
    excess = np.nan_to_num(np.abs(given - measured) / allowed, nan=np.inf)
    if excess.max(initial=0) > 1:
        worst = int(excess.argmax())
        element = tuple(map(int, np.unravel_index(positions[worst], array.shape)))
        raise AssertionError(
            f"gradcheck: the gradient for argument {number} is wrong at element {element}: "
            f"backward gives {given[worst]:.9g}, finite differences give {measured[worst]:.9g}"
        )


def _by_position(forward: Callable[..., Any], claims: tuple[Any, ...]) -> dict[int, Any]:
    """A norm's gradients skip some of its arguments."""
    if (operation := PUBLIC.get(forward)) is None:
        return dict(enumerate(claims))
    places = map([*operation.defaults].index, operation.family.operands)
    return dict(zip(places, claims, strict=False))


def gradcheck(
    forward: Callable[..., Any], backward: Callable[..., Any], *args: Any, **options: Any
) -> None:
    """Hold `backward(grad, *args, **options)` against central differences of `forward`.

    It works on float64 copies of the host arrays in `args`, with a seeded random `grad`. A single
    gradient is for `args[0]`; a tuple follows `args`, and its extra members are ignored. That of
    numbapool's own norms is for `x`, `weight` and `bias`. Inputs must be free of ties. Arguments of
    more than 4,096 elements are checked at that many.

    Raises
    ------
    AssertionError
        Naming the argument, the worst element and both values.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(7, 7))
    >>> gradcheck(max_pool2d, max_pool2d_backward, x, 3, stride=2)
    """
    values = list(map(_in_double, args))

    def evaluate() -> Any:
        return _values(forward(*values, **options))

    grad = np.random.default_rng(0).standard_normal(evaluate().shape)
    shared = {key: value for key, value in options.items() if not key.startswith("return_")}
    claims = backward(grad.copy(), *values, **shared)
    claims = _by_position(forward, claims if isinstance(claims, tuple) else (claims,))
    checked = 0
    for number, claimed in claims.items():
        array = values[number] if number < len(values) else None
        # A float with a gradient is an operand, as a bare filter's bias is; others are settings.
        if isinstance(array, float | np.floating) and claimed is not None:
            array = values[number] = np.array(array, np.float64)
        if isinstance(array, np.ndarray) and array.dtype.kind == "f":
            if claimed is None:
                raise AssertionError(f"gradcheck: the gradient for argument {number} is None")
            _compare(number, claimed, array, functools.partial(_difference, evaluate, grad, array))
            checked += 1
    if not checked:
        raise TypeError(
            "gradcheck: backward must give the gradient of a floating-point host array in args"
        )
