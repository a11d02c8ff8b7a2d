"""Run a call on large host arrays piece by piece, so that no copy or temporary is of their size."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._geometry.arguments import Shape
from .._geometry.axes import extent
from .._geometry.cuts import Cut, cuts_at_windows, runs_of
from .._geometry.dtypes import FLOAT64, is_half
from .._geometry.resizing import Scale
from .._geometry.rounding import ceil_div
from .._ops.call import Call
from .._ops.family import PLANES, Chunking, Options, Role
from .pieces import Cuts, Pieces, along_channels, cuts_near, without_windows
from .totals import RoundedOnce, Runs, Total, slices_of

Run: TypeAlias = Callable[[Call, Options, Options], None]
"""Takes a piece, its arrays, and those to overwrite with its results."""

PIECE_BYTES = 2**23  # of all its arrays and temporaries: well under the bound on scratch


def cuts_for(call: Call, arrays: Options, nbytes: int) -> Cuts:
    """For arrays of `nbytes` in all. The largest input is cut along its slowest axes first."""
    axes, shape = call.window_axes, call["x"].shape
    key = max(arrays, key=lambda key: (call.roles[key] in PLANES, arrays[key].size))
    lead, wanted, cuts = arrays[key], ceil_div(nbytes, PIECE_BYTES), {}
    steps = {x: abs(lead.strides[n]) for n, x in call.places(call.roles[key], lead.ndim).items()}
    if call.given.get("return_indices"):  # whole rows first, whose indices are quick to move
        steps |= {place: -n for n, place in enumerate(axes, 1)}
    for place in sorted(call.places(Role.INPUT, len(shape)), key=lambda n: -steps.get(n, 0)):
        size, least = axes[place].size if place in axes else shape[place], 1
        if place in axes and call.operation.family.chunking is not Chunking.SUMMED:
            least = axes[place].kernel if isinstance(axes[place], Scale) else extent(axes[place])
        is_enlarged = isinstance(axes.get(place), Scale) and axes[place].windows > size
        size = axes[place].windows if is_enlarged else size
        parts = max(min(wanted, size // least), 1)
        edges = [size * n // parts for n in range(parts + 1)]
        cuts[place] = (
            cuts_at_windows(axes[place], edges) if is_enlarged else cuts_near(call, place, edges)
        )
        wanted = ceil_div(wanted, len(cuts[place]))
    return cuts


def _take(array: Any, runs: Runs) -> Any:
    """A view, unless the padding wraps around."""

    def nested(chosen: tuple[range, ...]) -> Any:
        if len(chosen) == len(runs):
            return array[slices_of(chosen)]
        return [nested((*chosen, run)) for run in runs[len(chosen)]]

    is_whole = all(len(own) == 1 for own in runs)
    return array[slices_of(own[0] for own in runs)] if is_whole else np.block(nested(()))


def _finish(call: Call, late: Options, sums: Any, where: tuple[Any, ...]) -> None:
    if "bias" in late:
        sums += np.broadcast_to(along_channels(call, late["bias"]), call.result.shape)[where]
    if "add" in late:
        sums += late["add"][where]
    if "clip" in call.given:
        np.clip(sums, *call["clip"], out=sums)


def _total_for(pieces: Pieces, role: Role, result: Any, arrays: Options) -> Any:
    if role not in PLANES:
        sums = np.empty(result.shape, FLOAT64)
        return Total(sums, lambda *_: np.copyto(result, sums, "unsafe"))
    finish = functools.partial(_finish, pieces.whole, {key: arrays[key] for key in pieces.late})
    if not is_half(result.dtype):
        return Total(result, finish)
    sides = {
        place: [
            run for side in pieces.sides(role, place) for run in runs_of(side, result.shape[place])
        ]
        for place in pieces.whole.window_axes
    }
    return RoundedOnce(result, finish, sides)


def _run_one(
    pieces: Pieces, mine: dict[int, Cut], arrays: Options, results: Options, run: Run
) -> None:
    """A result is a total, or an array that pieces overwrite their parts of."""
    call = pieces.call

    def runs(role: Role, shape: Shape) -> Runs:
        return [*map(runs_of, call.box(role, shape, mine), shape)]

    def compute(piece: Call, parts: Options) -> list[Any]:
        outlines: Options = dict(zip(piece.result_names, piece.results, strict=True))
        outs = {
            key: views[key] if key in views and not pieces.is_widened else np.empty(*outlines[key])
            for key in results
        }
        run(piece, parts, outs)
        return [*outs.values()]

    named = zip(call.result_names, call.results, strict=True)
    own = {key: runs(call.operation.result_role(key), y.shape) for key, y in named if y}
    views = {key: _take(y, own[key]) for key, y in results.items() if isinstance(y, np.ndarray)}
    parts = {key: _take(array, runs(call.roles[key], array.shape)) for key, array in arrays.items()}
    for key, part in zip(results, pieces.run(compute, mine, parts), strict=True):
        if key not in views:
            results[key].add(own[key], part)
        elif pieces.is_widened:
            views[key][...] = part


@np.errstate(all="ignore")
def run_pieces(call: Call, cuts: Cuts, arrays: Options, results: Options, run: Run) -> None:
    """`arrays` are those that are read."""
    results = dict(results)
    for key, values in without_windows(call, arrays).items():
        results.pop(key)[...] = values
    if not results:
        return
    pieces, roles = Pieces(call, cuts), {key: call.operation.result_role(key) for key in results}
    summed = [key for key, role in roles.items() if pieces.is_summed(role)]
    totals = {key: _total_for(pieces, roles[key], results[key], arrays) for key in summed}
    arrays = {
        key: np.broadcast_to(arrays[key], pieces.call[key].shape) for key in pieces.call.reads
    }
    for chosen in itertools.product(*cuts.values()):
        _run_one(pieces, dict(zip(cuts, chosen, strict=True)), arrays, results | totals, run)
    for total in totals.values():
        total.close()
