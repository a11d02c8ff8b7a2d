"""Run a call on large host arrays block by block, so that no copy or temporary is of their size."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._geometry.arguments import Shape
from .._geometry.dtypes import FLOAT32, FLOAT64, is_half
from .._geometry.rounding import ceil_div
from .._ops.call import Call
from .._ops.family import PLANES, Chunking, Options, Part, Role
from .blocks import (
    Blocks,
    Stretch,
    along_channels,
    at_cells,
    bias_gradient,
    haloed_axes,
    is_on_windows,
    leading_axes,
    plain_stretches,
    runs_of,
    settings_of,
)
from .totals import Finish, RoundedOnce, Total, slices_of

Cuts: TypeAlias = dict[int, list[Stretch]]
Execute: TypeAlias = Callable[..., Any]

BLOCK_BYTES = 2**23


def _places(call: Call, role: Role, ndim: int) -> dict[int, int]:
    """For each axis of an array that may be cut, that axis of `x`."""
    own, x = leading_axes(call, role, ndim), leading_axes(call, Role.INPUT, len(call["x"].shape))
    spatial = haloed_axes(call) if role in PLANES else ()
    return dict(zip(own, x, strict=False)) | {place: place for place in spatial}


def cuts_for(call: Call, arrays: Options, nbytes: int) -> Cuts:
    """Blocks of `nbytes` in all. Each is as much in one piece as may be, in the largest input."""
    roles, axes, shape = call.operation.roles, haloed_axes(call), call["x"].shape
    key = max(arrays, key=lambda key: (roles[key] in PLANES, arrays[key].size))
    lead, wanted, cuts = arrays[key], ceil_div(nbytes, BLOCK_BYTES), {}
    steps = {x: abs(lead.strides[n]) for n, x in _places(call, roles[key], lead.ndim).items()}
    if call.given.get("return_indices"):  # whole rows first, whose indices are quick to move
        steps |= {place: -n for n, place in enumerate(axes, 1)}
    for place in sorted(_places(call, Role.INPUT, len(shape)), key=lambda n: -steps.get(n, 0)):
        size, least = axes[place].size if place in axes else shape[place], 1
        if place in axes and call.operation.family.chunking is not Chunking.SUMMED:
            least = (axes[place].kernel - 1) * axes[place].dilation + 1
        parts = max(min(wanted, size // least), 1)
        edges = [size * n // parts for n in range(parts + 1)]
        cuts[place] = (
            at_cells(call, axes[place], edges) if place in axes else plain_stretches(edges)
        )
        wanted = ceil_div(wanted, len(cuts[place]))
    return cuts


def _runs(call: Call, blocks: Blocks, mine: dict[int, Stretch], role: Role, shape: Shape) -> Any:
    """A block's runs along each axis of an array."""
    places = _places(call, role, len(shape))
    return [
        runs_of(blocks.side(role, mine[places[n]]) if n in places else range(size), size)
        for n, size in enumerate(shape)
    ]


def _take(array: Any, runs: list[list[range]]) -> Any:
    def nested(chosen: tuple[range, ...]) -> Any:
        if len(chosen) == len(runs):
            return array[slices_of(chosen)]
        return [nested((*chosen, run)) for run in runs[len(chosen)]]

    is_whole = all(len(own) == 1 for own in runs)
    return array[slices_of(own[0] for own in runs)] if is_whole else np.block(nested(()))


def _is_summed(call: Call, cuts: Cuts, role: Role) -> bool:
    """Whether blocks add to a result of this role, rather than each overwrite its own part."""
    operation, is_cut = call.operation, any(len(cuts[place]) > 1 for place in haloed_axes(call))
    is_shared = operation.family.chunking is Chunking.SUMMED or not is_on_windows(operation, role)
    return is_cut and is_shared


def _finish(call: Call, late: Options, sums: Any, where: tuple[Any, ...]) -> None:
    """What happens once to each cell waits until the blocks are summed."""
    if "bias" in late:
        sums += np.broadcast_to(along_channels(call, late["bias"]), call.result.shape)[where]
    if "add" in late:
        sums += late["add"][where]
    if "clip" in late:
        np.clip(sums, *late["clip"], out=sums)


def _total_for(call: Call, blocks: Blocks, role: Role, result: Any, finish: Finish) -> Any:
    if not is_half(result.dtype):
        return Total(result, finish)
    sides = {
        place: [
            run
            for part in blocks.cuts[place]
            for run in runs_of(blocks.side(role, part), result.shape[place])
        ]
        for place in haloed_axes(call)
    }
    return RoundedOnce(result, finish, sides)


def _run_each(
    call: Call, blocks: Blocks, arrays: Options, results: Options, execute: Execute
) -> None:
    """A result is an array that blocks overwrite their parts of, a total, or `None`."""
    operation, first = call.operation, call.operation.arrays[0]
    roles = {key: operation.result_role(key) for key in results if results[key] is not None}
    totals = {key for key in roles if not isinstance(results[key], np.ndarray)}
    is_widened = bool(totals) and is_half(call.result.dtype)  # so that parts are not rounded
    for chosen in itertools.product(*blocks.cuts.values()):
        mine = dict(zip(blocks.cuts, chosen, strict=True))
        runs = functools.partial(_runs, call, blocks, mine)
        parts = {key: _take(a, runs(operation.roles[key], a.shape)) for key, a in arrays.items()}
        shapes: Options = dict(zip(results, call.results, strict=True))
        own = {key: runs(role, shapes[key].shape) for key, role in roles.items()}
        kept = {key: _take(results[key], own[key]) for key in roles.keys() - totals}
        if is_widened:
            parts[first] = parts[first].astype(FLOAT32)
        outs = [None if is_widened else kept.get(key) for key in results]
        computed = blocks.run(execute, mine, parts | {"out": tuple(outs) if outs[1:] else outs[0]})
        for key, part in zip(results, computed if outs[1:] else [computed], strict=True):
            if key in totals:
                results[key].add(own[key], part)
            elif key in kept and is_widened:
                kept[key][...] = part
    for key in totals:
        results[key].close()


@np.errstate(all="ignore")
def run_blocks(call: Call, cuts: Cuts, arrays: Options, results: Options, execute: Execute) -> None:
    """`arrays` are those that are read."""
    operation, settings = call.operation, settings_of(call)
    if operation.part is Part.BIAS_TANGENT:  # blocks that overlap would each add it
        results["y"][...] = along_channels(call, arrays["grad_grad"])
        return
    arrays, wanted, first = dict(arrays), dict(results), next(iter(results))
    for key in [key for key in arrays if operation.roles[key] is Role.PER_PLANE]:
        others = call.frame.others(call["x"].shape)
        arrays[key] = np.broadcast_to(arrays[key], (*others, call.frame.rank))
    if results.get("bias") is not None:
        results["bias"][...], settings["bias"] = bias_gradient(call, arrays["grad"]), None
        wanted["bias"] = None
    if first == "bias":
        return
    if "weight" in results:
        wanted["weight"] = Total(np.empty(results["weight"].shape, FLOAT64), lambda *_: None)
    role, late = operation.result_role(first), dict[str, Any]()
    if is_summed := role in PLANES and _is_summed(call, cuts, role):
        late = {key: arrays.pop(key) for key in ("bias", "add") if key in arrays}
        late |= {"clip": call["clip"]} if "clip" in settings else {}
        settings |= {key: operation.defaults[key] for key in late}
    blocks = Blocks(operation, call.frame, settings, cuts)
    if is_summed:
        finish = functools.partial(_finish, call, late)
        wanted[first] = _total_for(call, blocks, role, results[first], finish)
    _run_each(call, blocks, arrays, wanted, execute)
    if "weight" in results:
        results["weight"][...] = wanted["weight"].result
