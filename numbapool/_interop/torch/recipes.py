"""How to compute a call of one of PyTorch's operators, into results that lie as its own would."""

import contextlib
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from ..._dispatch.addresses import Repeated
from ..._dispatch.execution import members_of
from ..._dispatch.outlines import checked, settings_of, translated_dtype
from ..._ops import OPERATIONS
from ..._ops.family import PLANES, Options
from .rivalry import is_ahead
from .views import byte_strides, channels_moved, lies_channels_last

_POOLINGS = "max_pool{}d_with_indices avg_pool{}d _adaptive_avg_pool{}d adaptive_max_pool{}d"
_FORWARD = "convolution", *(name.format(rank) for name in _POOLINGS.split() for rank in (2, 3))
OPERATORS = [name + end for name in _FORWARD for end in ("", "_backward")]
_RENAMED = {"self": "x", "input": "x", "grad_output": "grad"}
_OPTIONS = "stride", "padding", "dilation", "transposed", "output_padding", "groups"


class Recipe(NamedTuple):
    results: list[Any]  # for each, a function that allocates it, or `None`
    steps: list[Repeated]


def _view(tensors: Any, place: int, is_moved: bool) -> tuple[int, Any]:
    """The place among the arguments and results, and how that tensor lies."""
    like = tensors[place].movedim(1, -1) if is_moved else tensors[place]
    return place, ((*like.shape,), translated_dtype(like.dtype), byte_strides(like), True)


def _allocator(like: Any) -> Any:
    return partial(torch.empty_strided, like.shape, like.stride(), dtype=like.dtype, device="cpu")


def _convolution(given: Options) -> tuple[list[str], list[Any]]:
    """The operations' names, and a meta tensor for each result."""
    x, weight, lifted = given["x"], given["weight"], (1,) * (given["x"].ndim == 3)
    name = f"conv{'_transpose' * given['transposed']}{x.ndim - 2}d"
    backend = torch._C._select_conv_backend(x, weight, given.get("bias"), *map(given.get, _OPTIONS))
    if lifted:  # PyTorch makes a signal contiguous, and then an image of one row
        x, weight = (
            (x if x.is_contiguous() else x.new_empty(x.shape)).unsqueeze(2),
            weight.unsqueeze(2),
        )
    form = torch._C._conv_determine_backend_memory_format(x, weight, backend)

    def like(batch: int, channels: int, *sizes: int) -> Any:
        y = torch.empty(
            batch, channels, *lifted, *sizes, dtype=x.dtype, device="meta", memory_format=form
        )
        return y.squeeze(2) if lifted else y

    if "grad" not in given:
        return [name], [like(*checked(OPERATIONS[name], OPERATIONS[name].filled(given)).fit.y)]
    given["bias"] = x.new_empty(given["grad"].shape[1], device="meta")
    results = like(*given["x"].shape), like(*given["weight"].shape), given["bias"]
    names = [f"{name}_backward_{end}" for end in ("input", "weight", "bias")]
    return names, [
        y if wanted else None for y, wanted in zip(results, given["output_mask"], strict=True)
    ]


def _pooling(operator: Any, given: Options) -> tuple[list[str], list[Any]]:
    results = members_of(
        operator(*tree_map_only(torch.Tensor, lambda t: t.to("meta"), [*given.values()]))
    )
    name = operator.overloadpacket.__name__.strip("_").replace("_with_indices", "")
    sizes = given.get("grad", results[0]).shape[-OPERATIONS[name].rank :]
    given |= {"return_indices": len(results) > 1, "output_size": tuple(sizes)}
    return [name], [*results]


def _recipe(operator: Any, args: Any) -> Recipe | None:
    keys = [_RENAMED.get(argument.name, argument.name) for argument in operator._schema.arguments]
    given = dict(zip(keys, args, strict=False))
    dtypes = {a.dtype for key, a in given.items() if torch.is_tensor(a) and key != "indices"}
    if len(dtypes) > 1 or not given["x"].is_floating_point() or not given["x"].numel():
        return None
    names, results = _convolution(given) if "weight" in given else _pooling(operator, given)
    lead = given["x"] if results[0] is None else results[0]
    steps: list[Any] = []
    if lead.ndim != OPERATIONS[names[0]].rank + 2 and not given["x"].is_contiguous():
        return None  # without a batch, PyTorch's meta kernels have other strides than its real ones
    is_last = lead.ndim == OPERATIONS[names[0]].rank + 2 and lies_channels_last(lead)
    view, moved = partial(_view, (*args, *results)), PLANES if is_last else ()
    for place, name, y in zip(count(len(args)), names, results):
        if y is not None:
            arguments = (operation := OPERATIONS[name]).filled(given)
            call = checked(
                operation, channels_moved(operation, arguments) if is_last else arguments
            )
            if not steps and not is_ahead(call, y.dtype):
                return None
            inputs = {key: view(keys.index(key), call.roles[key] in moved) for key in call.reads}
            roles = enumerate(map(operation.result_role, call.result_names), place)
            outs = [view(n, role in moved) for n, role in roles]
            steps.append(Repeated(operation, settings_of(call), inputs, outs))
    return Recipe([None if y is None else _allocator(y) for y in results], steps)


def recipe_for(name: str, args: Any) -> Recipe | None:
    """`None` leaves the call to PyTorch, which has its own errors, and takes more."""
    with contextlib.suppress(RuntimeError, ValueError, TypeError, LookupError, AssertionError):
        return _recipe(getattr(torch.ops.aten, name).default, args)
    return None
