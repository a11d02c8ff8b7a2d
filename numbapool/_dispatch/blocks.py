"""Cut a call into smaller calls of the same operation, for Dask and for arrays too large to copy.

A block has some windows, and the cells that they reach. Each array lies on one of those two sides.
An input gives a block its part, and a result is the sum of the blocks' parts, since neighbours
share cells. So derivatives and transposes are cut exactly as the forward function is.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._geometry.arguments import Shape, entry_count
from .._geometry.axes import Axis, cells_in
from .._geometry.errors import bad_index
from .._geometry.padding import CIRCULAR
from .._geometry.rounding import ceil_div
from .._geometry.shapes import Frame
from .._geometry.windows import BANDS
from .._ops.call import Call
from .._ops.family import Chunking, Operation, Options, Role

HALOED = Chunking.SLIDING, Chunking.TRANSPOSED, Chunking.ADAPTIVE, Chunking.SUMMED


class Stretch(NamedTuple):
    """One block's share of an axis. Its cells leave the axis only where that wraps around."""

    cells: range
    windows: range
    option: Any = None  # its padding, or its band of adaptive windows
    remainder: int = 0  # padded cells after its last window


def leading_axes(call: Call, role: Role, ndim: int) -> list[int]:
    """Those along which an array of this role holds independent planes."""
    own = {
        *call.frame.spatial_axes(ndim),
        *[call.frame.channel_axis(ndim)] * call.fit.owns_channels,
    }
    if role is call.operation.family.patches:
        own = {ndim - 2, ndim - 1}
    elif role in (Role.SHARED, Role.PER_PLANE):
        own = {*range(ndim)} if role is Role.SHARED else {ndim - 1}
    return [axis for axis in range(ndim) if axis not in own]


def haloed_axes(call: Call) -> dict[int, Axis]:
    """The spatial axes that may be cut."""
    if call.operation.family.chunking not in HALOED:
        return {}
    places = call.frame.spatial_axes(len(call.fit.y))
    return dict(zip(places, call.geometry.axes[-call.frame.rank :], strict=True))


def is_on_windows(operation: Operation, role: Role) -> bool:
    return (role is Role.RESULT) != (operation.family.chunking is Chunking.TRANSPOSED)


def along_channels(call: Call, bias: Any) -> Any:
    """A bias, shaped to be added to the result."""
    ndim = len(call.fit.y)
    return (
        bias[(slice(None), *[None] * (ndim - 1 - call.frame.channel_axis(ndim)))]
        if bias.ndim
        else bias
    )


def bias_gradient(call: Call, grad: Any) -> Any:
    """It needs no windows, and blocks would count the cells that they share again."""
    kept = call.frame.channel_axis(grad.ndim) if call["bias"].shape else None
    return grad.sum(tuple(axis for axis in range(grad.ndim) if axis != kept), np.float64)


def plain_stretches(edges: Iterable[int]) -> list[Stretch]:
    return [Stretch(range(*pair), range(*pair)) for pair in itertools.pairwise(edges)]


def _sliding(axis: Axis, starts: Iterable[int]) -> list[Stretch]:
    def bounds(first: int, end: int) -> tuple[int, int]:
        reach = (end - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1
        return first * axis.stride - axis.before, reach - axis.before

    # Every block needs a cell, and also all those that its padding reflects.
    least, most = (axis.before + 1, axis.size - axis.after - 1) if axis.mode else (0, axis.size)
    inner = sorted({n for n in starts if 0 < n < axis.windows})
    inner = [n for n in inner if bounds(n, n)[1] > least and bounds(n, n)[0] < most]
    if not inner or (axis.mode and axis.before + axis.after > axis.size):
        remainder = max(axis.size + axis.after - bounds(0, axis.windows)[1], 0)
        return [
            Stretch(range(axis.size), range(axis.windows), (axis.before, axis.after), remainder)
        ]
    stretches = []
    for first, end in itertools.pairwise([0, *inner, axis.windows]):
        low, high = bounds(first, end)
        high = min(high, axis.size + axis.after)
        cells = (
            range(low, high) if axis.mode == CIRCULAR else range(max(low, 0), min(high, axis.size))
        )
        stretches.append(Stretch(cells, range(first, end), (cells.start - low, high - cells.stop)))
    return stretches


def _cells_of(axis: Axis, first: int, end: int) -> range:
    return range(cells_in(axis, first)[0], sum(cells_in(axis, end - 1)))


def at_windows(call: Call, axis: Axis, starts: Iterable[int]) -> list[Stretch]:
    """Blocks that start at as many of these windows as may be."""
    if call.operation.family.chunking in (Chunking.SLIDING, Chunking.TRANSPOSED):
        return _sliding(axis, starts)
    return [
        Stretch(_cells_of(axis, a, b), range(a, b), (axis.size, axis.windows, a, b - a))
        for a, b in itertools.pairwise(sorted({0, *starts, axis.windows}))
    ]


def at_cells(call: Call, axis: Axis, edges: Sequence[int]) -> list[Stretch]:
    """Blocks of the windows that are about between some `edges`, which include both ends."""
    chunking = call.operation.family.chunking
    if chunking is Chunking.SUMMED and axis.kernel > max(np.diff(edges)):
        parts = []
        for n in range(axis.windows):
            cells = _cells_of(axis, n, n + 1)
            cuts = cells.start, *(e for e in edges if e in cells[1:]), cells.stop
            parts += [
                Stretch(range(a, b), range(n, n + 1), (b - a, 1, 0, 1))
                for a, b in itertools.pairwise(cuts)
            ]
        return parts
    if axis.windows == axis.size:
        return at_windows(call, axis, edges)
    if axis.adaptive:
        return at_windows(call, axis, (ceil_div(e * axis.windows, axis.size) for e in edges))
    lead = max(axis.before - (axis.kernel - 1) * axis.dilation // 2, 0)
    return at_windows(call, axis, (ceil_div(e + lead, axis.stride) for e in edges[1:]))


def runs_of(cells: range, size: int) -> list[range]:
    """The same cells in runs that are all on the axis."""
    cuts = cells.start, *(n for n in (0, size) if n in cells[1:]), cells.stop
    return (
        [range(a % size, a % size + b - a) for a, b in itertools.pairwise(cuts)]
        if size
        else [cells]
    )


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


@dataclass(frozen=True)
class Blocks:
    """A cut call. `settings` has its options and shapes, and `cuts` go by the axes of `x`."""

    operation: Operation
    frame: Frame
    settings: Options
    cuts: dict[int, list[Stretch]]

    def side(self, role: Role, stretch: Stretch) -> range:
        return stretch.windows if is_on_windows(self.operation, role) else stretch.cells

    def _options(self, spatial: list[Stretch]) -> Options:
        family, options = self.operation.family, [part.option for part in spatial]
        if family.chunking in (Chunking.ADAPTIVE, Chunking.SUMMED):
            return {"output_size": (BANDS, *options)}
        if family.chunking is Chunking.TRANSPOSED:
            return {"padding": options, "output_padding": [part.remainder for part in spatial]}
        if family.chunking is Chunking.SLIDING:
            return {"padding": options}
        whole = (k for k in family.whole_shapes if entry_count(self.settings[k]) > self.frame.rank)
        return {key: self.frame.sizes(self.settings[key])[-self.frame.rank :] for key in whole}

    def run(self, execute: Callable[..., Any], mine: dict[int, Stretch], arrays: Options) -> Any:
        """One block, on its parts of the arrays. Indices count in whole planes, both ways."""
        shape, name = self.settings["x"], self.operation.name
        places = self.frame.spatial_axes(len(shape))
        spatial = [mine[place] for place in places if self.operation.family.chunking in HALOED]
        own = tuple(
            len(self.side(Role.INPUT, mine[n])) if n in mine else s for n, s in enumerate(shape)
        )
        local: Options = self.settings | self._options(spatial) | {"x": own} | arrays
        if not spatial or not any(len(self.cuts.get(place, ())) > 1 for place in places):
            return execute(self.operation, local)
        whole, part = (tuple(sizes[place] for place in places) for sizes in (shape, own))
        lows = [stretch.cells.start for stretch in spatial]
        # In a band of whole rows that does not wrap around, indices only shift.
        is_band = part[1:] == whole[1:] and not any(lows[1:]) and 0 <= lows[0] <= whole[0] - part[0]
        shift = lows[0] * math.prod(whole[1:])
        if (indices := local.get("indices")) is not None:
            is_bad = (indices < 0) | (indices >= math.prod(whole))
            if local["check_indices"] and is_bad.any():
                bad_index(name, math.prod(whole), indices[is_bad][0])
            local["indices"] = _reindexed(indices, whole, [-low for low in lows], whole, part)
            if (is_stray := (local["indices"] < 0) & ~is_bad).any():  # no block could honour it
                bad_index(name, math.prod(whole), indices[is_stray][0])
            local["check_indices"] = False
        result = execute(self.operation, local)
        if local.get("return_indices"):
            if is_band:
                np.add(result[1], shift, result[1])
            else:
                result[1][...] = _reindexed(result[1], part, lows, whole, whole)
        return result


def settings_of(call: Call) -> Options:
    shapes = {key: call[key] and call[key].shape for key in call.operation.arrays}
    return call.given | shapes | {"out": None}
