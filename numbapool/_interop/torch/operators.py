"""Every operation as an operator of `torch.library`, so that tracers and the profiler see it.

An operator takes each array as an optional tensor, then the shapes that may stand in for some, and
the options as text. A result that a call lacks is an empty tensor.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import flop_registry

from ..._autodiff.chain import is_rounded
from ..._dispatch.execution import members_of, one_or_all
from ..._dispatch.outlines import checked, dtype_of, plain_options
from ..._ops import OPERATIONS
from ..._ops.call import Outline
from ..._ops.family import PLANES, Linearity, Operation, Options, Part, Role
from ..flat import read, written
from .graph import is_tracked, is_transformed, mapped, record
from .views import NUMBERS, keeps_channels_last, run, torch_dtype, with_tensors

_library = torch.library.Library("numbapool", "DEF")
_FRONT = "FuncTorchDynamicLayerFrontMode"
# A counter copies the formulas when it is made, and our first call may be inside one.
_COUNTERS = (getattr(mode, "counter", None) for mode in _get_current_dispatch_mode_stack())
_FLOP_COUNTS = flop_registry, *(getattr(counter, "flop_registry", {}) for counter in _COUNTERS)


def _operator(operation: Operation) -> Any:
    return getattr(torch.ops.numbapool, operation.name).default


def _result_count(operation: Operation) -> int:
    return len(operation.all_results)


def _arguments(operation: Operation, args: Sequence[Any]) -> Options:
    shapes = zip(operation.stand_ins, args[len(operation.arrays) :], strict=False)
    return (
        read(operation, args[-1])
        | dict(zip(operation.arrays, args, strict=False))
        | {key: tuple(shape) for key, shape in shapes if shape is not None}
    )


def _padded(operation: Operation, result: Any, *sizes: int) -> Any:
    results: Any = (*members_of(result), None, None)[: _result_count(operation)]
    return one_or_all(
        [results[0].new_empty((*sizes, 0), dtype=torch.int64) if y is None else y for y in results]
    )


def _compute(operation: Operation, *args: Any) -> Any:
    return _padded(operation, run(operation, _arguments(operation, args)))


def _shapes(operation: Operation, *args: Any) -> Any:
    """A symbolic batch size stays so. Any other size is pinned to its value."""
    arguments, batch = _arguments(operation, args), None
    outlines: Options = {}
    for key, role in operation.roles.items():
        if (value := arguments[key]) is None:
            continue
        is_tensor = isinstance(value, torch.Tensor)
        shape = [*(value.shape if is_tensor else value)]
        inner = 2 if role is operation.family.patches else operation.rank + 1
        is_batched = role in PLANES and len(shape) > inner and arguments.get("axes") is None
        is_batched |= role is Role.PER_GROUP and len(shape) > 1
        if is_batched and operation.rank and isinstance(shape[0], torch.SymInt):
            batch, shape[0] = shape[0], shape[0].node.hint or 1
        outlines[key] = Outline(tuple(map(int, shape)), dtype_of(value) if is_tensor else None)
    shapes = {key: a if a.dtype is not None else a.shape for key, a in outlines.items()}
    device = arguments[operation.arrays[0]].device
    results: list[Any] = []
    named = zip(
        operation.results(arguments), checked(operation, arguments | shapes).results, strict=True
    )
    for key, y in named:
        if y is None:
            results.append(None)
            continue
        role, order = operation.result_role(key), [*range(len(y.shape))]
        if role in PLANES and keeps_channels_last(operation, arguments):
            order.append(order.pop(1))
        is_batched = batch is not None and (role in PLANES or role is Role.PER_GROUP)
        size = (batch, *y.shape[1:]) if is_batched else y.shape
        results.append(torch.empty_permuted(size, order, dtype=torch_dtype(y.dtype), device=device))
    return _padded(operation, tuple(results))


def _differentiable(operation: Operation, keys: Any, *args: Any) -> Any:
    arguments = _arguments(operation, args)
    tensors = [value for value in args if isinstance(value, torch.Tensor)]
    if is_tracked(tensors) and not is_rounded(operation, arguments):
        return _padded(operation, record(operation, arguments))
    with torch._C._AutoDispatchBelowAutograd():
        return _operator(operation).redispatch(keys & torch._C._after_autograd_keyset, *args)


def _transformed(operation: Operation, otherwise: Any, keys: Any, *args: Any) -> Any:
    """Before `torch.func` sees the operator, as when a program that was exported calls it."""
    if is_transformed() and not is_rounded(operation, arguments := _arguments(operation, args)):
        return _padded(operation, record(operation, arguments))
    return otherwise.call_boxed(keys, *args)


def _flops(operation: Operation, *args: Any, **_: Any) -> int:
    """Of a convolution, as PyTorch counts them."""
    call = checked(operation, _arguments(operation, args))
    conv, products = call.geometry, len({*call.reads} & {"x", "weight"})
    pairs = math.prod(axis.windows * axis.kernel for axis in conv.axes)
    products -= operation.part is Part.FORWARD
    return 2 * products * conv.batch * conv.groups * conv.channels * conv.filters * pairs


def _mapped(operation: Operation, info: Any, dims: Any, *args: Any) -> Any:
    named = dict(zip(operation.arrays, dims, strict=False))
    result = mapped(operation, _arguments(operation, args), named, info.batch_size)
    return _padded(operation, result, info.batch_size), 0


def _register(operation: Operation) -> None:
    name, qualified = operation.name, f"numbapool::{operation.name}"
    parameters = [f"Tensor? {key}" for key in operation.arrays]
    parameters += [f"SymInt[]? {key}_shape" for key in operation.stand_ins]
    results = ", ".join(["Tensor"] * _result_count(operation))
    schema = f"{name}({', '.join(parameters)}, str options) -> ({results})"
    _library.define(schema, tags=torch.Tag.pt2_compliant_tag)
    _library.impl(name, partial(_compute, operation), "CompositeExplicitAutograd")
    _library.impl(name, partial(_differentiable, operation), "Autograd", with_keyset=True)
    otherwise = torch.library.get_kernel(qualified, _FRONT)
    _library.impl(name, partial(_transformed, operation, otherwise), _FRONT, with_keyset=True)
    _library._register_fake(name, partial(_shapes, operation))
    torch.library.register_vmap(qualified, partial(_mapped, operation), lib=_library)
    if operation.family.linearity is Linearity.BILINEAR:
        for counts in _FLOP_COUNTS:
            counts[_operator(operation).overloadpacket] = partial(_flops, operation)


for _operation in OPERATIONS.values():
    _register(_operation)


def flattened(operation: Operation, arguments: Options) -> tuple[Any, ...]:
    """The operator's arguments."""
    arguments = with_tensors(operation, arguments)
    arrays = (arguments[key] for key in operation.arrays)
    device = next(array.device for array in arrays if isinstance(array, torch.Tensor))
    for key in operation.arrays:
        if isinstance(number := arguments[key], NUMBERS):
            arguments[key] = torch.full((), float(number), dtype=torch.float64, device=device)
    options = {key: arguments[key] for key in operation.options}
    options = tree_map_only(torch.SymFloat, float, tree_map_only(torch.SymInt, int, options))
    shapes = {key: a for key in operation.stand_ins if isinstance(a := arguments[key], tuple)}
    return (
        *(None if key in shapes else arguments[key] for key in operation.arrays),
        *map(shapes.get, operation.stand_ins),
        written(operation, plain_options(operation, options)),
    )


def call(operation: Operation, arguments: Options) -> Any:
    results = members_of(_operator(operation)(*flattened(operation, arguments)))
    named = zip(operation.results(arguments), results, strict=False)
    absent = {key for key in operation.family.operands if arguments[key] is None}
    return one_or_all([None if key in absent else y for key, y in named])
