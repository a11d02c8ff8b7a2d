"""Apply the rules at one call. `vjp`, `jvp` and the adapters all go through here."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._dispatch.execution import members_of
from .._dispatch.outlines import outline, outline_of_argument, plain_options
from .._dispatch.routing import call_with, dispatch
from .._geometry.arguments import Shape
from .._geometry.dtypes import FLOAT64, Dtype, asked_dtype, floating, is_float
from .._geometry.errors import bad_value
from .._ops.auxiliary import TOTAL, ZERO_FILL
from .._ops.family import Operation, Options, Part, Saving
from .rules import Point, rules_of


def is_rounded(operation: Operation, arguments: Options) -> bool:
    """Whether the call has no derivative: it is a mode, or has an integer `dtype`."""
    if operation.rank and Part.BACKWARD not in operation.family.members:
        return True
    if operation.part is not Part.FORWARD or arguments.get("dtype") is None:
        return False
    dtype = asked_dtype(operation.name, plain_options(operation, arguments)["dtype"])
    return dtype is not None and not is_float(dtype)


def _saves(operation: Operation, arguments: Options) -> Saving | None:
    """Statistics that are given need no saving."""
    is_worthwhile = operation.part is Part.FORWARD and arguments.get("mean") is None
    return operation.family.saves if is_worthwhile else None


def with_saving(operation: Operation, arguments: Options) -> Options:
    """The arguments of a call that gives indices or statistics, so no derivative seeks them."""
    arguments = arguments | plain_options(operation, arguments)
    if is_rounded(operation, arguments):
        if "dtype" not in arguments:
            bad_value(operation.name, "it has no derivative")
        rule = "dtype must be a floating one for a derivative, got {}"
        bad_value(operation.name, rule, arguments["dtype"])
    if not (saves := _saves(operation, arguments)) or arguments[saves.flag]:
        return arguments
    out, more = arguments["out"], [None] * len(saves.arrays)
    return arguments | {saves.flag: True, "out": None if out is None else (out, *more)}


def point_at(operation: Operation, arguments: Options, result: Any) -> Point:
    """Of a call `with_saving`."""
    results = members_of(result)
    if saves := _saves(operation, arguments):
        arguments = arguments | dict(
            zip(saves.arrays, results[1:], strict=True), **dict(saves.trusted)
        )
    results = results[:1] if operation.part is Part.FORWARD else results
    return Point(operation, arguments, [None if y is None else outline(y) for y in results])


def as_asked(operation: Operation, arguments: Options, result: Any) -> Any:
    """Drop what was saved, unless the caller wanted it."""
    saves = _saves(operation, arguments)
    return result[0] if saves and not arguments[saves.flag] else result


def evaluate(operation: Operation, arguments: Options) -> tuple[Any, Point]:
    result = dispatch(operation, full := with_saving(operation, arguments))
    return as_asked(operation, arguments, result), point_at(operation, full, result)


def _in_dtype(array: Any, dtype: Dtype) -> Any:
    return (
        array
        if outline(array).dtype == dtype
        else call_with(TOTAL, {"x": array, "dtype": dtype.name})
    )


def _total(terms: Iterable[Any], dtype: Dtype) -> Any:
    total = None
    for term in (term for term in terms if term is not None):
        total = (
            _in_dtype(term, dtype)
            if total is None
            else call_with(TOTAL, {"x": total, "other": term, "dtype": dtype.name})
        )
    return total


def _checked(point: Point, what: str, array: Any, shape: Shape) -> Any:
    given = outline_of_argument(point.operation.name, what, array)
    if given.shape != shape:
        bad_value(point.operation.name, "{} must have shape {}, got {}", what, shape, given.shape)
    return array if is_float(given.dtype) else _in_dtype(array, floating(given.dtype))


def pull_back(point: Point, grads: Sequence[Any], names: Iterable[str]) -> Options:
    """The gradients of the named arguments, from one for each result. `None` stands for zeros."""
    grads = [
        None if grad is None or result is None else _checked(point, "grad", grad, result.shape)
        for grad, result in zip(grads, point.results, strict=True)
    ]
    point, names = point.ruled, [*names]
    operation = point.operation
    operands = operation.family.operands
    if len(operands) > 1 and operation.part is Part.FORWARD and grads[0] is not None:
        given = {name for name in operands if point.arguments[name] is not None}
        if given <= {*names}:  # one call gives them all
            gradients = point.relative(Part.BACKWARD, grad=grads[0])
            return dict.fromkeys(names) | {
                name: gradient
                for name, gradient in zip(operands, gradients, strict=True)
                if name in given
            }
    rules = [rule for rule in rules_of(operation) if grads[rule.result] is not None]
    dtype = next((outline(grad).dtype for grad in grads if grad is not None), FLOAT64)
    return {
        name: _total((r.pull(point, grads[r.result]) for r in rules if r.argument == name), dtype)
        for name in names
    }


def push_forward(point: Point, tangents: Options) -> list[Any]:
    """Each result's tangent, from those of the named arguments. `None` stands for zeros."""
    tangents = {
        name: _checked(point, f"the tangent of {name}", t, point.shape_of(name))
        for name, t in tangents.items()
    }
    point = point.ruled
    rules = [rule for rule in rules_of(point.operation) if rule.argument in tangents]
    return [
        result
        and _total(
            (r.push(point, tangents[r.argument]) for r in rules if r.result == n),
            floating(result.dtype),
        )
        for n, result in enumerate(point.results)
    ]


def or_zeros(value: Any, like: Any, shape: Shape, dtype: Dtype) -> Any:
    if value is not None:
        return value
    return call_with(ZERO_FILL, {"x": like, "shape": shape, "dtype": floating(dtype).name})
