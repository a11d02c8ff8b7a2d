"""What it takes to compute a call piece by piece, in memory and as Dask's tasks alike.

A piece is a smaller call: some windows, and the cells under them. Each array lies on one of those
two sides. An input gives a piece its part, and a result is the sum of the pieces' parts, since
neighbours may share cells. So derivatives and transposes are cut just as the forward function is.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._geometry.arguments import Shape
from .._geometry.cuts import Cut, cuts_near_cells, cuts_through_windows, plain_cuts
from .._geometry.dtypes import FLOAT32, is_half
from .._geometry.errors import bad_index
from .._ops.call import Call, Outline
from .._ops.family import PLANES, Chunking, Options, Part, Role

Cuts: TypeAlias = dict[int, list[Cut]]
"""For each axis of `x` that may be cut."""


def cuts_near(call: Call, place: int, edges: Sequence[int]) -> list[Cut]:
    """Of one axis, as near to some cells as its windows allow."""
    if (axis := call.window_axes.get(place)) is None:
        return plain_cuts(edges)
    if call.operation.family.chunking is Chunking.SUMMED and axis.kernel > max(np.diff(edges)):
        return cuts_through_windows(axis, edges)
    return cuts_near_cells(axis, edges)


def along_channels(call: Call, bias: Any) -> Any:
    """A bias, shaped to be added to the result."""
    ndim = len(call.fit.y)
    later = [None] * (ndim - 1 - call.frame.channel_axis(ndim))
    return bias[(slice(None), *later)] if bias.ndim else bias


def without_windows(call: Call, arrays: Options) -> Options:
    """A bias's gradient or tangent, to be broadcast. Pieces would count shared cells twice."""
    if not call.has_plain_bias:
        return {}
    if call.operation.part is Part.BIAS_TANGENT:
        return {"y": along_channels(call, arrays["grad_grad"])}
    if "bias" not in call.result_names or call["bias"] is None:
        return {}
    grad = arrays["grad"]
    kept = call.frame.channel_axis(grad.ndim) if call["bias"].shape else None
    return {"bias": grad.sum(tuple(axis for axis in range(grad.ndim) if axis != kept), np.float64)}


def _reindexed(indices: Any, old: Shape, lows: Sequence[int], sizes: Shape, new: Shape) -> Any:
    """Flat indices from planes of one shape to another, each axis moved on around its size.

    One that is outside either plane becomes -1.
    """
    rest, moved, step = indices.astype(np.int64), 0, 1
    is_inside = (rest >= 0) & (rest < math.prod(old))
    for before, low, size, after in reversed([*zip(old, lows, sizes, new, strict=True)]):
        rest, place = np.divmod(rest, before)
        place = (place + low) % size
        moved, is_inside, step = moved + place * step, is_inside & (place < after), step * after
    return np.where(is_inside, moved, -1)


class Pieces:
    """A cut call. Its pieces are those of `call`, which leaves out what must happen only once.

    The `late` arrays, and a clip, wait until the pieces are summed. Parts of a sum of halves are
    float32, so that it is rounded once.
    """

    def __init__(self, whole: Call, cuts: Cuts) -> None:
        self.whole, self.cuts, operation = whole, cuts, whole.operation
        roles = [operation.result_role(key) for key in whole.result_names]
        self.is_late = roles[0] in PLANES and self.is_summed(roles[0])
        self.late = [key for key in ("bias", "add") if self.is_late and key in whole.reads]
        changes: Options = {
            k: Outline(whole[k].shape) for k in whole.arrays if k not in whole.reads
        }
        changes |= dict.fromkeys(self.late)
        if "bias" in whole.result_names and whole.has_plain_bias:
            changes["bias"] = None  # see `without_windows`
        if self.is_late and "clip" in whole.given:
            changes["clip"] = operation.defaults["clip"]
        self.is_widened = is_half(whole.result.dtype) and any(map(self.is_summed, roles))
        if self.is_widened:
            changes[operation.arrays[0]] = Outline(whole[operation.arrays[0]].shape, FLOAT32)
        for key in (key for key in whole.reads if whole.roles[key] is Role.PER_PLANE):
            shape = *whole.frame.others(whole["x"].shape), whole.frame.rank
            changes[key] = Outline(shape, whole[key].dtype)
        self.call = whole.but(**changes)

    def sides(self, role: Role, place: int) -> list[range]:
        return [self.whole.side(role, cut) for cut in self.cuts[place]]

    def is_summed(self, role: Role) -> bool:
        """Whether pieces add to a result of this role, rather than each overwrite its own part."""
        if role is Role.PER_CHANNEL:
            return len(self.cuts) > len(self.whole.places(role, 1))
        on_windows = self.whole.is_on_windows(role)
        return role is Role.SHARED or any(
            sum(map(len, self.sides(role, place))) > (axis.windows if on_windows else axis.size)
            for place, axis in self.whole.window_axes.items()
        )

    def run(
        self, compute: Callable[[Call, Options], Any], mine: dict[int, Cut], arrays: Options
    ) -> Any:
        """One piece's results, from its parts of the arrays. Indices count in whole planes."""
        call, piece, first = self.call, self.call.piece(mine), self.call.operation.arrays[0]
        if self.is_widened:
            arrays = arrays | {first: arrays[first].astype(FLOAT32)}
        if all(len(self.cuts[place]) == 1 for place in call.window_axes):
            return compute(piece, arrays)
        whole, part = (tuple(c["x"].shape[n] for n in call.window_axes) for c in (call, piece))
        lows = [mine[place].cells.start for place in call.window_axes]
        if (indices := arrays.get("indices")) is not None:
            is_bad = (indices < 0) | (indices >= math.prod(whole))
            own = _reindexed(indices, whole, [-low for low in lows], whole, part)
            # No piece could honour an index that is in the plane, but outside its own cells.
            if (is_refused := (own < 0) & (~is_bad | call["check_indices"])).any():
                bad_index(call.frame.name, math.prod(whole), indices[is_refused][0])
            piece = piece.but(indices=Outline(own.shape, own.dtype), check_indices=False)
            arrays = arrays | {"indices": own}
        results = compute(piece, arrays)
        if "indices" in call.result_names:
            if part[1:] == whole[1:] and not any(lows[1:]) and 0 <= lows[0] <= whole[0] - part[0]:
                np.add(results[1], lows[0] * math.prod(whole[1:]), results[1])  # whole rows
            else:
                results[1][...] = _reindexed(results[1], part, lows, whole, whole)
        return results
