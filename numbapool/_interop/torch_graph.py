"""One `torch.autograd.Function` for all operations.

Its derivatives are the rules' calls of public functions. Those come back here when a graph is
being recorded, which gives every order.
"""

from typing import Any

import numpy as np
import torch

from .. import _cpu
from .._autodiff.chain import (
    differentiable,
    evaluate,
    or_zeros,
    outlines_of,
    pull_back,
    push_forward,
)
from .._autodiff.point import Point
from .._dispatch import Options, Public
from .._ops.shapes_only import ARRAYS


def _point(context: Any) -> Point:
    tensors = dict(zip(context.saved_names, context.saved_tensors, strict=True))
    return Point(context.function, context.constants | tensors, context.results)


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, function: Public, arguments: Options, names: list[str], *tensors: Any
    ) -> Any:
        arguments = arguments | {
            name: tensor.detach() for name, tensor in zip(names, tensors, strict=True)
        }
        result, saved = evaluate(function, arguments)
        kept = dict(zip(names, tensors, strict=True)) | saved
        context.saved_names = [
            name for name, value in kept.items() if isinstance(value, torch.Tensor)
        ]
        context.constants = {
            k: v for k, v in (arguments | saved).items() if k not in context.saved_names
        }
        context.function, context.names = function, names
        context.results = outlines_of(differentiable(function, result))
        context.outputs = len(result) if isinstance(result, tuple) else 1
        context.set_materialize_grads(False)
        context.save_for_backward(*map(kept.get, context.saved_names))
        context.save_for_forward(*map(kept.get, context.saved_names))
        if context.outputs > len(context.results):
            context.mark_non_differentiable(result[1])
        return result

    @staticmethod
    def backward(context: Any, *grads: Any) -> Any:
        needed = [
            name
            for name, needs in zip(context.names, context.needs_input_grad[3:], strict=True)
            if needs
        ]
        gradients = pull_back(_point(context), list(grads[: len(context.results)]), needed)
        return None, None, None, *map(gradients.get, context.names)

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        given = {
            name: t for name, t in zip(context.names, tangents[3:], strict=True) if t is not None
        }
        pairs = zip(push_forward(_point(context), given), context.results, strict=True)
        moves = [
            shaped and or_zeros(move, next(iter(given.values())), *shaped) for move, shaped in pairs
        ]
        return (*moves, None)[: context.outputs] if context.outputs > 1 else moves[0]


def record(function: Public, arguments: Options) -> Any:
    """Call `function` as a node of the graph. The other arrays become tensors too."""
    first = next(iter(arguments))
    for name, value in arguments.items():
        if (name in ARRAYS and isinstance(value, np.ndarray)) or (
            name == first and not torch.is_tensor(value)
        ):
            array = _cpu.accept(function.__name__, name, value)
            arguments[name] = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    names = [name for name, value in arguments.items() if isinstance(value, torch.Tensor)]
    return _Operation.apply(function, arguments, names, *map(arguments.get, names))
