"""The derivative rules of each kind of family. They call its members, so they are closed.

Apart from curved ones, every member is linear in each argument that it depends on. So `push` is
the member itself with the tangent for that argument, and `pull` is a relative of it with the
gradient in the place of the result. An argument without a rule has derivative 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from .._dispatch.outlines import outline
from .._dispatch.routing import call_with
from .._geometry.arguments import Shape, is_shape
from .._geometry.errors import bad_value
from .._ops.family import Linearity, Operation, Options, Part
from .._ops.gap_filters import is_among_gaps


class Point(NamedTuple):
    """A call at which derivatives are taken. `results` outline those that have derivatives."""

    operation: Operation
    arguments: Options
    results: list[Any]

    def shape_of(self, name: str) -> Shape:
        value = self.arguments[name]
        return (
            value if name in self.operation.stand_ins and is_shape(value) else outline(value).shape
        )

    @property
    def ruled(self) -> "Point":
        """The same call, of the family whose rules it follows."""
        own = self.operation
        if not (own.family.among_gaps and is_among_gaps(self.arguments)):
            return self
        return self._replace(operation=own.family.among_gaps.operations[own.part, own.rank])

    def relative(self, part: Part, **changes: Any) -> Any:
        known = self.arguments | {"return_indices": False, "out": None} | changes
        if self.operation.part is not Part.FORWARD:  # it ignored this
            known["dtype"] = None
        return call_with(self.operation.relative(part), known)


Map: TypeAlias = Callable[[Point, Any], Any]


class Rule(NamedTuple):
    """The derivative of one result in one argument, as a linear map and its transpose."""

    argument: str
    push: Map
    pull: Map
    result: int = 0


def _calls(part: Part, place: str, **fixed: Any) -> Map:
    """The map that calls a relative with its argument in `place`."""
    return lambda point, value: point.relative(part, **fixed, **{place: value})


def _tangent(point: Point, tangent: Any) -> Any:
    """The forward function will do, unless the values of `x` have a say."""
    family = point.operation.family
    if (
        family.picks
        or point.arguments.get("min_count")
        or (Part.TANGENT in family.members and family.members[Part.TANGENT].reads(point.arguments))
    ):
        return point.relative(Part.TANGENT, grad_grad=tangent)
    return point.relative(Part.FORWARD, x=tangent)


_backward = _calls(Part.BACKWARD, "grad")
_LINEAR = {
    Part.FORWARD: [Rule("x", _tangent, _backward)],
    Part.BACKWARD: [Rule("grad", _backward, _tangent)],
    Part.TANGENT: [Rule("grad_grad", _tangent, _backward)],
}


def _bend_other(point: Point, grad: Any) -> Any:
    return point.relative(Part.CURVATURE, grad_grad=point.arguments["other"], grad=grad)


def _too_deep(point: Point, _: Any) -> None:
    if not point.operation.family.is_straight(point.arguments):
        name = point.operation.relative(Part.FORWARD).name
        bad_value(name, "it has derivatives up to the second, and a higher one was asked for")


# A Hessian is symmetric, so `_bend` is its own transpose.
_bend, _weigh = _calls(Part.CURVATURE, "grad_grad"), _calls(Part.CURVATURE, "grad")
_form, _third = _calls(Part.FORM, "other"), Rule("x", _too_deep, _too_deep)
_CURVED = _LINEAR | {
    Part.BACKWARD: [*_LINEAR[Part.BACKWARD], Rule("x", _bend, _bend)],
    Part.TANGENT: [*_LINEAR[Part.TANGENT], Rule("x", _form, _weigh)],
    Part.CURVATURE: [Rule("grad_grad", _bend, _bend), Rule("grad", _weigh, _form), _third],
    Part.FORM: [
        Rule("grad_grad", _calls(Part.FORM, "grad_grad"), _bend_other),
        Rule("other", _form, _weigh),
        _third,
    ],
}


def _gradient_in(own: str, result: int = 0) -> list[Rule]:
    """`sum(grad * f(x, weight))` is trilinear, and each member is its gradient in one array."""
    parts = {"grad": Part.FORWARD, "x": Part.BACKWARD_INPUT, "weight": Part.BACKWARD_WEIGHT}
    return [
        Rule(
            other,
            _calls(parts[own], other, bias=None),
            _calls(parts[other], own, bias=None),
            result,
        )
        for other in parts
        if other != own
    ]


_spread, _sum = _calls(Part.BIAS_TANGENT, "grad_grad"), _calls(Part.BACKWARD_BIAS, "grad")
_BILINEAR = {
    Part.FORWARD: [*_gradient_in("grad"), Rule("bias", _spread, _sum)],
    Part.BACKWARD: [*_gradient_in("x"), *_gradient_in("weight", 1), Rule("grad", _sum, _spread, 2)],
    Part.BACKWARD_INPUT: _gradient_in("x"),
    Part.BACKWARD_WEIGHT: _gradient_in("weight"),
    Part.BACKWARD_BIAS: [Rule("grad", _sum, _spread)],
    Part.BIAS_TANGENT: [Rule("grad_grad", _spread, _sum)],
}


_TANGENTS = {"x": Part.TANGENT, "weight": Part.WEIGHT_TANGENT, "bias": Part.BIAS_TANGENT}
_GRADIENTS = {"x": Part.BACKWARD_INPUT, "weight": Part.BACKWARD_WEIGHT, "bias": Part.BACKWARD_BIAS}
_NO_DIRECTION = {"along_x": None, "along_weight": None}


def _first_order(rule: Map) -> Map:
    """For a member that is not already a derivative along something."""

    def checked(point: Point, value: Any) -> Any:
        is_second = any(point.arguments.get(key) is not None for key in _NO_DIRECTION)
        return (_too_deep if is_second else rule)(point, value)

    return checked


def _own_rules(own: str, others: tuple[str, ...], is_tangent: bool, result: int = 0) -> list[Rule]:
    """Of a tangent or a gradient in the operand `own`, which depends on some `others`.

    Its second derivatives are those of `sum(grad * y)` along two operands, in either order.
    """
    parts = [(_GRADIENTS[own], "grad"), (_TANGENTS[own], "grad_grad")]
    (part, linear), relative = parts[::-1] if is_tangent else parts
    rules = [Rule(linear, _calls(part, linear), _calls(*relative), result)]
    for other in others:

        def pull(point: Point, value: Any, other: str = other) -> Any:
            known = point.arguments[linear]
            grad, along = (value, known) if is_tangent else (known, value)
            directions = _NO_DIRECTION | {f"along_{own}": along}
            return point.relative(_GRADIENTS[other], grad=grad, **directions)

        push = _calls(part, f"along_{other}")
        rules.append(Rule(other, _first_order(push), _first_order(pull), result))
        rules.append(Rule(f"along_{other}", push, pull, result))
    return rules


def _directed(**others: tuple[str, ...]) -> dict[Part, list[Rule]]:
    """`others` has for each operand those with which it has a second derivative."""
    rules = {Part.FORWARD: [], Part.BACKWARD: list[Rule]()}
    for n, (name, part) in enumerate(_GRADIENTS.items()):
        rules[Part.FORWARD] += [
            Rule(name, _calls(_TANGENTS[name], "grad_grad"), _calls(part, "grad"))
        ]
        rules[Part.BACKWARD] += _own_rules(name, others[name], False, n)
        rules[part] = _own_rules(name, others[name], False)
        rules[_TANGENTS[name]] = _own_rules(name, others[name], True)
    return rules


def _same(point: Point, value: Any) -> Any:
    return value


_RULES: dict[Linearity, dict[Part, list[Rule]]] = {
    Linearity.LINEAR: _LINEAR,
    Linearity.CURVED: _CURVED,
    Linearity.BILINEAR: _BILINEAR,
    Linearity.NORMALISING: _directed(x=("x", "weight"), weight=("x",), bias=()),
    Linearity.WEIGHED: _directed(x=("weight",), weight=("x", "weight"), bias=()),
    Linearity.SUM: {Part.FORWARD: [Rule("x", _same, _same), Rule("other", _same, _same)]},
    Linearity.CONSTANT: {Part.FORWARD: []},
}


def rules_of(operation: Operation) -> list[Rule]:
    return _RULES[operation.family.linearity][operation.part]
