"""The members of a family that picks a winner in each window."""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from .._backend import MINIMUM, Array, Backend, Refusal
from .._geometry.dtypes import INT64, computed_as, is_float
from .._geometry.windows import BY_NOTHING, Divisor
from .call import Call
from .family import INDICES, Family, Fit, Holds, Member, Options, Part, reading
from .gaps import fill_hollows, filled, has_gaps, marks_of


class Search:
    """How one call finds its winners and adds to them. The setting is the kind of extreme."""

    def __init__(
        self, backend: Backend, call: Call, x: Array | None = None, mask: Array | None = None
    ) -> None:
        self.backend, self.call, self.mask = backend, call, mask
        self.x = cast(Array, x)  # derivatives that lack it have saved indices and no gaps

    def find(self, x: Array, y: Array, indices: Array | None, skipna: bool) -> None:
        self.backend.window_extreme(x, y, indices, self.call.geometry, self.call.setting, skipna)

    def add(self, grad: Array, indices: Array, out: Array, refuse: Refusal) -> None:
        fixed = self.call["deterministic"]
        self.backend.scatter_add(grad, indices, out, self.call.geometry, fixed, refuse)

    def find_among_gaps(self, *results: Any) -> bool:
        gaps, window, kind = self.call.gaps(self.mask), self.call.geometry, self.call.setting
        return self.backend.extreme_among_gaps(self.x, gaps, results, window, kind)

    def _at(self, array: Array, indices: Array) -> Array:
        found = self.backend.empty(indices.shape, array.dtype)
        self.backend.gather(array, indices, found, self.call.geometry.planes, False, None)
        return found

    def _find_by_marks(self, marks: Array, y: Array, indices: Array | None) -> Array:
        """Gives the windows' marks."""
        backend, lowest = self.backend, self.call.setting == MINIMUM
        loser = math.inf if lowest else -math.inf
        if not is_float(self.x.dtype):
            limits = np.iinfo(computed_as(self.x.dtype))
            loser = limits.max if lowest else limits.min
        hollows = backend.empty(y.shape, marks.dtype)
        firsts = indices and backend.empty(y.shape, INT64)
        self.find(filled(backend, marks, self.x, loser), y, indices, False)
        self.find(marks, hollows, firsts, True)
        if indices and firsts:
            # A gap wins only by a tie with every cell that is left, so the first of those should.
            backend.choose(self._at(marks, indices), indices, firsts, indices)
        return hollows

    def forward(self, y: Array, indices: Array | None = None, hollow: Array | None = None) -> None:
        call = self.call
        if call.nodata is None and self.mask is None:
            self.find(self.x, y, indices, call.skipna)
        elif not self.find_among_gaps(y, indices, hollow):
            hollows = self._find_by_marks(
                marks_of(self.backend, call, self.x, self.mask), y, indices
            )
            fill_hollows(self.backend, hollows, y, call.nodata, hollow)

    def _winners(self, saved: Array | None, pooled: Array) -> tuple[Array, Refusal]:
        """Saved indices must be checked. Without any, the winners are found again."""
        if saved:
            return saved, self.call.refusal(self.call.geometry.planes)
        y, indices = (self.backend.empty(pooled.shape, dtype) for dtype in (self.x.dtype, INT64))
        self.forward(y, indices)
        return indices, None

    def backward(self, grad_x: Array, grad: Array, indices: Array | None = None) -> None:
        winners, refuse = self._winners(indices, grad)
        self.add(grad, winners, grad_x, refuse)
        if has_gaps(self.call.given):  # a window of gaps alone has a winner, but no gradient
            self.backend.clear_gaps(self.x, self.call.gaps(self.mask), grad_x)

    def tangent(self, y: Array, grad_grad: Array, indices: Array | None = None) -> None:
        winners, refuse = self._winners(indices, y)
        self.backend.gather(grad_grad, winners, y, self.call.geometry.planes, False, refuse)
        if has_gaps(self.call.given):
            gaps = self.call.gaps(self.mask and self._at(self.mask, winners))
            self.backend.clear_gaps(self._at(self.x, winners), gaps, y)


def _winners_held(given: Options) -> Holds:
    return Holds.WINDOWS if given["indices"] is None else Holds.NOTHING


def _picks_held(given: Options) -> Holds:
    return Holds.WINDOWS if has_gaps(given) else _winners_held(given)


def _searched(given: Options) -> tuple[str, ...]:
    return ("x",) if given["indices"] is None or has_gaps(given) else ()


def _pooling(call: Call) -> tuple[int, Divisor]:
    return call.setting, BY_NOTHING


def picking(
    name: str,
    settle: Callable[..., Fit],
    docs: Sequence[str],
    search: type[Search] = Search,
    **fields: Any,
) -> Family:
    """`docs` are those of the forward function, and of as many derivatives as are public."""

    def member(method: Callable[..., None], reads: Any, doc: str, **more: Any) -> Member:
        def compute(backend: Backend, call: Call, *results: Array, **arrays: Array) -> None:
            own = {key: arrays.pop(key, None) for key in (*call.operation.family.arrays, "mask")}
            method(search(backend, call, **own), *results, **arrays)

        return Member(compute, reads, doc, **more)

    members = {
        Part.FORWARD: member(search.forward, reading("x"), docs[0]),
        Part.BACKWARD: member(search.backward, _searched, docs[1], holds=_winners_held),
        Part.TANGENT: member(search.tangent, _searched, "".join(docs[2:]), holds=_picks_held),
    }
    if search is Search:
        members[Part.FORWARD] = members[Part.FORWARD]._replace(pooling=_pooling)
    return Family(name, settle, members, lambda given: given["x"].dtype, saves=INDICES, **fields)
