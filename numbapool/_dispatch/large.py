"""Run a call on large host arrays block by block, so that no copy or temporary is of their size."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._geometry.dtypes import FLOAT64
from .._geometry.rounding import ceil_div
from .._ops.call import Call
from .._ops.family import PLANES, Chunking, Options, Role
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


def _runs(call: Call, blocks: Blocks, mine: dict[int, Stretch], role: Role, array: Any) -> Any:
    """A block's runs along each axis of an array."""
    places = _places(call, role, array.ndim)
    return [
        runs_of(blocks.side(role, mine[places[n]]) if n in places else range(size), size)
        for n, size in enumerate(array.shape)
    ]


def _slices(runs: Any) -> tuple[Any, ...]:
    return ..., *(slice(run.start, run.stop) for run in runs)


def _take(array: Any, runs: list[list[range]]) -> Any:
    def nested(chosen: tuple[range, ...]) -> Any:
        if len(chosen) == len(runs):
            return array[_slices(chosen)]
        return [nested((*chosen, run)) for run in runs[len(chosen)]]

    is_whole = all(len(own) == 1 for own in runs)
    return array[_slices(own[0] for own in runs)] if is_whole else np.block(nested(()))


def _add(array: Any, runs: list[list[range]], part: Any) -> None:
    ends = ([*itertools.accumulate(map(len, own), initial=0)] for own in runs)
    sources = itertools.product(*([*map(range, own, own[1:])] for own in ends))
    for target, source in zip(itertools.product(*runs), sources, strict=True):
        array[_slices(target)] += part[_slices(source)]


def _is_summed(call: Call, cuts: Cuts, role: Role) -> bool:
    """Whether blocks add to a result of this role, rather than each overwrite its own part."""
    operation, is_cut = call.operation, any(len(cuts[place]) > 1 for place in haloed_axes(call))
    is_shared = operation.family.chunking is Chunking.SUMMED or not is_on_windows(operation, role)
    return role is Role.SHARED or (is_cut and is_shared)


def _run_each(
    call: Call, blocks: Blocks, arrays: Options, results: Options, execute: Execute
) -> None:
    operation = call.operation
    roles = {key: operation.result_role(key) for key in results if results[key] is not None}
    summed = {key for key, role in roles.items() if _is_summed(call, blocks.cuts, role)}
    for key in summed:
        results[key][...] = 0
    for chosen in itertools.product(*blocks.cuts.values()):
        mine = dict(zip(blocks.cuts, chosen, strict=True))
        runs = functools.partial(_runs, call, blocks, mine)
        parts = {key: _take(a, runs(operation.roles[key], a)) for key, a in arrays.items()}
        own = {key: runs(role, results[key]) for key, role in roles.items()}
        outs = [
            _take(a, own[key]) if key in roles.keys() - summed else None
            for key, a in results.items()
        ]
        computed = blocks.run(execute, mine, parts | {"out": tuple(outs) if outs[1:] else outs[0]})
        for key, part in zip(results, computed if outs[1:] else [computed], strict=True):
            if key in summed:
                _add(results[key], own[key], part)


@np.errstate(all="ignore")
def run_blocks(call: Call, cuts: Cuts, arrays: Options, results: Options, execute: Execute) -> None:
    """`arrays` are those that are read."""
    operation = call.operation
    settings = settings_of(call)
    arrays = dict(arrays)
    first = next(iter(results))
    for key in [key for key in arrays if operation.roles[key] is Role.PER_PLANE]:
        others = call.frame.others(call["x"].shape)
        arrays[key] = np.broadcast_to(arrays[key], (*others, call.frame.rank))
    if results.get("bias") is not None:
        results["bias"][...], settings["bias"] = bias_gradient(call, arrays["grad"]), None
    if first == "bias":
        return
    late = {}  # what happens once to each cell waits until the blocks are summed
    if _is_summed(call, cuts, operation.result_role(first)):
        late = {key: arrays.pop(key) for key in ("bias", "add") if key in arrays}
        settings |= {k: operation.defaults[k] for k in ("bias", "add", "clip") if k in settings}
    totals = {"weight": np.empty(results["weight"].shape, FLOAT64)} if "weight" in results else {}
    wanted = results | totals | ({"bias": None} if "bias" in results else {})
    _run_each(call, Blocks(operation, call.frame, settings, cuts), arrays, wanted, execute)
    for key, total in totals.items():
        results[key][...] = total
    for key, array in late.items():
        results[first] += along_channels(call, array) if key == "bias" else array
    if settings.get("clip") != call.given.get("clip"):
        np.clip(results[first], *call["clip"], out=results[first])
