"""HIPS autograd: one primitive for all operations, whose derivatives are the rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

from autograd.extend import defjvp_argnums, defvjp_argnums, primitive
from autograd.tracer import getval, isbox

from .._autodiff.chain import evaluate, or_zeros, pull_back, push_forward
from .._autodiff.rules import Point
from .._dispatch.execution import members_of, one_or_all
from .._dispatch.routing import outs_of
from .._geometry.errors import bad_value
from .._ops.family import Operation, Options


class _Result(NamedTuple):
    """One result of a call that is already made, and the names of its boxed arguments."""

    value: Any
    number: int
    point: Point
    names: list[str]

    def at(self, values: tuple[Any, ...]) -> Point:
        """The call with its arguments as an outer trace sees them, which gives higher orders."""
        arguments = self.point.arguments | dict(zip(self.names, values, strict=True))
        return self.point._replace(arguments=arguments)


@primitive
def _traced(result: _Result, *values: Any) -> Any:
    return result.value


def _make_vjp(
    places: tuple[int, ...], answer: Any, args: tuple[Any, ...], _: Options
) -> Callable[[Any], Any]:
    result, point = args[0], args[0].at(args[1:])
    names = [result.names[place - 1] for place in places]

    def pull(grad: Any) -> tuple[Any, ...]:
        grads = [grad if n == result.number else None for n in range(len(point.results))]
        gradients = pull_back(point, grads, names)
        return tuple(
            or_zeros(gradients[n], getval(grad), point.shape_of(n), result.value.dtype)
            for n in names
        )

    return pull


def _jvp(
    places: tuple[int, ...],
    tangents: tuple[Any, ...],
    answer: Any,
    args: tuple[Any, ...],
    _: Options,
) -> Any:
    result = args[0]
    given = {
        result.names[place - 1]: tangent for place, tangent in zip(places, tangents, strict=True)
    }
    move = push_forward(result.at(args[1:]), given)[result.number]
    return or_zeros(move, result.value, result.value.shape, result.value.dtype)


defvjp_argnums(_traced, _make_vjp)
defjvp_argnums(_traced, _jvp)


def apply(operation: Operation, given: Options) -> Any:
    if outs_of(given):
        bad_value(operation.name, "out cannot be used with autograd")
    boxes = {name: given[name] for name in operation.arrays if isbox(given[name])}
    result, point = evaluate(operation, given | {name: getval(box) for name, box in boxes.items()})
    values = [*members_of(result)]
    for number, shaped in enumerate(point.results):
        if shaped:
            values[number] = _traced(
                _Result(values[number], number, point, list(boxes)), *boxes.values()
            )
    return one_or_all(values)
