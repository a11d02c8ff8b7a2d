"""Apply the rules at one call. `vjp`, `jvp` and the adapters all go through here."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._backend import Array
from .._dispatch import DEFINITIONS, Options, Public
from .._geometry.dtypes import Dtype, floating
from .._geometry.errors import bad_value
from .._ops import auxiliary
from .._ops.shapes_only import Outline, outline, outline_of_argument
from .point import Point
from .rules import RULES


def evaluate(function: Public, arguments: Options) -> tuple[Any, Options]:
    """The result, and the further arguments that spare its derivatives from finding winners."""
    if "return_indices" not in arguments:
        return function(**arguments), {}
    wanted, out = arguments["return_indices"], arguments["out"]
    outs = out if wanted or out is None else (out, None)
    y, indices = function(**arguments | {"return_indices": True, "out": outs})
    return (y, indices) if wanted else y, {"indices": indices, "check_indices": False}


def differentiable(function: Public, result: Any) -> list[Any]:
    """The members of a result that have derivatives. A missing bias gradient stays, as `None`."""
    if not isinstance(result, tuple):
        return [result]
    return list(result if "backward" in DEFINITIONS[function].pattern else result[:1])


def outlines_of(results: list[Any]) -> list[Outline | None]:
    return [None if result is None else outline(result) for result in results]


def _in_dtype(array: Array, dtype: Dtype) -> Array:
    return array if outline(array).dtype == dtype else auxiliary.cast(array, dtype)


def _total(terms: Iterable[Array], dtype: Dtype) -> Array:
    total = None
    for term in terms:
        total = _in_dtype(term, dtype) if total is None else auxiliary.add(total, term)
    return total


def _checked(point: Point, what: str, array: Array, shape: tuple[int, ...]) -> Array:
    given = outline_of_argument(point.call.name, what, array)
    if given.shape != shape:
        bad_value(point.call.name, "{} must have shape {}, got {}", what, shape, given.shape)
    return _in_dtype(array, floating(given.dtype)) if isinstance(given.dtype, np.dtype) else array


def pull_back(point: Point, grads: list[Array], names: Iterable[str]) -> Options:
    """The gradients of the named arguments, from one for each result. `None` stands for zeros."""
    grads = [
        None if grad is None or result is None else _checked(point, "grad", grad, result.shape)
        for grad, result in zip(grads, point.results, strict=True)
    ]
    given = next((grad for grad in grads if grad is not None), None)
    gradients = dict.fromkeys(names)
    for name in gradients if given is not None else ():
        rules = [
            r for r in RULES[point.pattern] if r.argument == name and grads[r.result] is not None
        ]
        gradients[name] = _total(
            (r.pull(point, grads[r.result]) for r in rules), outline(given).dtype
        )
    return gradients


def push_forward(point: Point, tangents: Options) -> list[Array]:
    """Each result's tangent, from those of the named arguments. `None` stands for zeros."""
    tangents = {
        name: _checked(point, f"the tangent of {name}", t, point.shape_of(name))
        for name, t in tangents.items()
    }
    rules = [rule for rule in RULES[point.pattern] if rule.argument in tangents]
    return [
        result
        and _total(
            (r.push(point, tangents[r.argument]) for r in rules if r.result == n),
            floating(result.dtype),
        )
        for n, result in enumerate(point.results)
    ]


def or_zeros(value: Array, like: Array, shape: tuple[int, ...], dtype: Dtype) -> Array:
    return auxiliary.zeros(like, shape, floating(dtype)) if value is None else value
