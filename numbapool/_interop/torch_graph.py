"""One `torch.autograd.Function` for all operations.

Its derivatives are the rules' calls of other operations. Those come back here when a graph is
being recorded, which gives every order.
"""

from typing import Any

import numpy as np
import torch

from .._autodiff.chain import evaluate, or_zeros, pull_back, push_forward
from .._autodiff.rules import Point
from .._cpu.arrays import accept, dense
from .._dispatch.routing import members_of
from .._ops.family import Operation, Options


def _point(context: Any) -> Point:
    tensors = dict(zip(context.saved_names, context.saved_tensors, strict=True))
    return context.point._replace(arguments=context.point.arguments | tensors)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, operation: Operation, arguments: Options, names: list[str], *tensors: Any
    ) -> Any:
        given = dict(zip(names, tensors, strict=True))
        result, point = evaluate(
            operation, arguments | {key: t.detach() for key, t in given.items()}
        )
        kept = {
            key: value for key, value in (point.arguments | given).items() if torch.is_tensor(value)
        }
        context.point = point._replace(arguments=point.arguments | dict.fromkeys(kept))
        context.names, context.saved_names = names, [*kept]
        context.outputs = len(members_of(result))
        context.set_materialize_grads(False)
        context.save_for_backward(*kept.values())
        context.save_for_forward(*kept.values())
        context.mark_non_differentiable(*members_of(result)[len(point.results) :])
        return result

    @staticmethod
    def backward(context: Any, *grads: Any) -> Any:
        needed = [
            name
            for name, needs in zip(context.names, context.needs_input_grad[3:], strict=True)
            if needs
        ]
        gradients = pull_back(_point(context), list(grads[: len(context.point.results)]), needed)
        return None, None, None, *map(gradients.get, context.names)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        given = {
            name: t for name, t in zip(context.names, tangents[3:], strict=True) if t is not None
        }
        pairs = zip(push_forward(_point(context), given), context.point.results, strict=True)
        moves = [
            shaped and or_zeros(move, next(iter(given.values())), *shaped) for move, shaped in pairs
        ]
        return (*moves, None)[: context.outputs] if context.outputs > 1 else moves[0]


def record(operation: Operation, arguments: Options) -> Any:
    """Call as a node of the graph. The first array and any NumPy ones become tensors too."""
    arguments = dict(arguments)
    for name in operation.arrays:
        value = arguments[name]
        if isinstance(value, np.ndarray) or (
            name == operation.arrays[0] and not torch.is_tensor(value)
        ):
            array = dense(accept(operation.name, name, value))
            arguments[name] = torch.from_numpy(np.require(array, requirements="W"))
    names = [name for name in operation.arrays if torch.is_tensor(arguments[name])]
    return _Node.apply(operation, arguments, names, *map(arguments.get, names))
