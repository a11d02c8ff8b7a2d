"""One `torch.autograd.Function` for all operations.

Its derivatives are the rules' calls of other operations. Those come back here when a graph is
being recorded, which gives every order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._C import _functorch
from torch.autograd import forward_ad

from ..._autodiff.chain import as_asked, or_zeros, point_at, pull_back, push_forward, with_saving
from ..._autodiff.rules import Point
from ..._dispatch.execution import members_of
from ..._dispatch.functions import uncompiled
from ..._dispatch.routing import dispatch
from ..._ops.family import Operation, Options
from ..flat import batched
from .views import with_tensors


@dataclass(slots=True)
class _Site:
    """A call, but for the tensors of these `names`."""

    operation: Operation
    rest: Options
    names: list[str]
    compute: Callable[[Operation, Options], Any]

    def arguments(self, tensors: Any) -> Options:
        return self.rest | dict(zip(self.names, tensors, strict=True))


def is_tracked(tensors: list[Any]) -> bool:
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        return True
    return forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors
    )


def is_transformed() -> bool:
    """By `torch.func`, which takes derivatives of a `Function`, but not of an operator."""
    transform = _functorch.peek_interpreter_stack()
    return transform is not None and transform.key() != _functorch.TransformType.Functionalize


def mapped(operation: Operation, arguments: Options, dims: Options, size: int) -> Any:
    """The rule for `vmap`. Each result has the mapped axis in front."""
    stacks = {key: arguments[key].movedim(dim, 0) for key, dim in dims.items() if dim is not None}

    def loop(call: Any) -> Any:
        results = [call({key: a[n] for key, a in stacks.items()}) for n in range(size)]
        if not isinstance(results[0], tuple):
            return torch.stack(results)
        return tuple(p[0] if p[0] is None else torch.stack(p) for p in zip(*results, strict=True))

    return batched(operation, arguments, stacks, size, lambda a: a.expand(size, *a.shape), loop)


def _remember(context: Any, site: _Site, tensors: Any, result: Any) -> None:
    point = point_at(site.operation, site.arguments(tensors), result)
    names = [
        *site.names,
        *(
            key
            for key in point.arguments
            if key not in site.rest and key in site.operation.family.saved
        ),
    ]
    kept = [point.arguments[name] for name in names]
    context.point = point._replace(arguments=point.arguments | dict.fromkeys(names))
    context.names, context.saved_names = site.names, names
    context.outputs = len(members_of(result))
    context.set_materialize_grads(False)
    context.save_for_backward(*kept)
    context.save_for_forward(*kept)
    context.mark_non_differentiable(*members_of(result)[len(point.results) :])


def _point(context: Any, saved: Any) -> Point:
    tensors = dict(zip(context.saved_names, saved, strict=True))
    return context.point._replace(arguments=context.point.arguments | tensors)


class NumbapoolNode(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, site: _Site, *tensors: Any) -> Any:
        result = site.compute(site.operation, site.arguments(tensors))
        _remember(context, site, tensors, result)
        return result

    @staticmethod
    @uncompiled
    def backward(context: Any, *grads: Any) -> Any:
        needs = zip(context.names, context.needs_input_grad[1:], strict=True)
        point, needed = _point(context, context.saved_tensors), [name for name, n in needs if n]
        gradients = pull_back(point, grads[: len(point.results)], needed)
        return None, *map(gradients.get, context.names)

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Any) -> Any:
        given = {name: t for name, t in zip(context.names, tangents, strict=True) if t is not None}
        # PyTorch turns forward mode off here, and an outer `jvp` would then silently see zeros.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = (forward_ad.unpack_dual(tensor).primal for tensor in context.saved_tensors)
            point, like = _point(context, primals), next(iter(given.values()))
            pairs = zip(push_forward(point, given), point.results, strict=True)
            moves = [shaped and or_zeros(move, like, *shaped) for move, shaped in pairs]
        return (*moves, None, None)[: context.outputs] if context.outputs > 1 else moves[0]


class NumbapoolTransformed(NumbapoolNode):
    """The form that `torch.func` needs. PyTorch takes several times as long to call it."""

    @staticmethod
    def forward(site: _Site, *tensors: Any) -> Any:  # type: ignore[override]
        return dispatch(site.operation, site.arguments(tensors))

    @staticmethod
    def setup_context(context: Any, inputs: Any, result: Any) -> None:
        _remember(context, inputs[0], inputs[1:], result)

    @staticmethod
    def vmap(info: Any, dims: Any, site: _Site, *tensors: Any) -> Any:
        named = dict(zip(site.names, dims[1:], strict=True))
        return mapped(site.operation, site.arguments(tensors), named, info.batch_size), 0


def record(operation: Operation, arguments: Options, compute: Any = dispatch) -> Any:
    """Call as a node of the graph."""
    full = with_saving(operation, with_tensors(operation, arguments))
    names = [name for name in operation.arrays if isinstance(full[name], torch.Tensor)]
    node = NumbapoolTransformed if is_transformed() else NumbapoolNode
    site = _Site(operation, full | dict.fromkeys(names), names, compute)
    return as_asked(operation, arguments, node.apply(site, *map(full.get, names)))
