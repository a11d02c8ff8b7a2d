"""The members of a family that picks a winner in each window."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._backend import MINIMUM, Array, Backend, Gaps, Refusal
from .._geometry.dtypes import INT64, computed_as, is_float
from .._geometry.pieces import Piece, cut
from .._geometry.windows import BY_NOTHING, Divisor, Planes
from .call import Call
from .family import Family, Fit, Member, Options, Part, reading
from .gaps import drop_gaps, fill_hollows, filled, has_gaps, marks_of
from .piecewise import adding


class Search:
    """How one call finds its winners and adds to them. The setting is the kind of extreme."""

    def __init__(self, backend: Backend, call: Call, x: Array = None, mask: Array = None) -> None:
        self.backend, self.call, self.x, self.mask = backend, call, x, mask
        self.has_gaps = call.skipna or call.nodata is not None

    def pieces(self) -> Iterator[Piece]:
        return cut(self.call.geometry, self.backend.piece_elements(), False)

    def find(self, x: Array, y: Array, indices: Array | None, window: Any, skipna: bool) -> None:
        self.backend.window_extreme(x, y, indices, window, self.call.setting, skipna)

    def add(self, grad: Array, indices: Array, out: Array, window: Any, refuse: Refusal) -> None:
        self.backend.scatter_add(grad, indices, out, window, self.call["deterministic"], refuse)

    def find_among_gaps(self, x: Array, gaps: Gaps, results: Any, window: Any) -> bool:
        return self.backend.extreme_among_gaps(x, gaps, results, window, self.call.setting)

    def _part(self, cells: tuple[int, int]) -> tuple[Array, Array]:
        """Of `x` and of its mask."""
        return self.backend.section(self.x, cells), self.mask and self.backend.section(
            self.mask, cells
        )

    def _locate(
        self, cells: tuple[int, int], y: Array, indices: Array, window: Any, hollow: Array = None
    ) -> None:
        """Among some cells of `x`."""
        call, (x, mask) = self.call, self._part(cells)
        if call.nodata is None and mask is None:
            self.find(x, y, indices, window, call.skipna)
        elif not self.find_among_gaps(x, call.gaps(mask), (y, indices, hollow), window):
            marks = marks_of(self.backend, call, x, mask)
            hollows = self._find_by_marks(x, marks, y, indices, window)
            fill_hollows(self.backend, hollows, y, call.nodata, hollow)

    def _find_by_marks(
        self, x: Array, marks: Array, y: Array, indices: Array, window: Any
    ) -> Array:
        """Gives the windows' marks."""
        backend, lowest = self.backend, self.call.setting == MINIMUM
        loser = math.inf if lowest else -math.inf
        if not is_float(x.dtype):
            limits = np.iinfo(computed_as(x.dtype))
            loser = limits.max if lowest else limits.min
        hollows = backend.empty(y.shape, marks.dtype)
        firsts = indices and backend.empty(y.shape, INT64)
        self.find(filled(backend, marks, x, loser), y, indices, window, False)
        self.find(marks, hollows, firsts, window, True)
        if indices:
            # A gap wins only by a tie with every cell that is left, so the first of those should.
            won = backend.empty(y.shape, marks.dtype)
            backend.gather(marks, indices, won, window.planes, False, None)
            backend.choose(won, indices, firsts, indices)
        return hollows

    def _found(self, piece: Piece) -> Array:
        y, indices = (self.backend.empty(piece.pooled, dtype) for dtype in (self.x.dtype, INT64))
        self._locate(piece.cells, y, indices, piece.window)
        return indices

    def forward(self, y: Array, indices: Array = None, hollow: Array = None) -> None:
        self._locate((0, self.x.size), y, indices, self.call.geometry, hollow)

    def backward(self, grad_x: Array, grad: Array, indices: Array = None) -> None:
        backend, window = self.backend, self.call.geometry
        if indices is not None:
            self.add(grad, indices, grad_x, window, self.call.refusal(window.planes))
        for piece, sums in adding(backend, self.pieces() if indices is None else (), grad_x):
            grads = backend.section(grad, piece.picks)
            self.add(grads, self._found(piece), sums, piece.window, None)
        if self.has_gaps:  # a window of gaps alone has a winner, but that gets no gradient
            drop_gaps(backend, self.call, grad_x, self.x, self.mask)

    def _mask_gaps(
        self, picked: Array, cells: tuple[int, int], indices: Array, planes: Planes
    ) -> None:
        def at_winners(array: Array) -> Array:
            found = self.backend.empty(picked.shape, array.dtype)
            self.backend.gather(array, indices, found, planes, False, None)
            return found

        x, mask = self._part(cells)
        drop_gaps(self.backend, self.call, picked, at_winners(x), mask and at_winners(mask))

    def tangent(self, y: Array, grad_grad: Array, indices: Array = None) -> None:
        backend, section, whole = self.backend, self.backend.section, self.call.geometry.planes
        if indices is not None:
            backend.gather(grad_grad, indices, y, whole, False, self.call.refusal(whole))
        if self.has_gaps and indices and self.call.is_padded:  # which `pieces` cannot cut
            self._mask_gaps(y, (0, self.x.size), indices, whole)
            return
        for piece in self.pieces() if self.x is not None else ():
            part, planes, cells = section(y, piece.picks), piece.window.planes, piece.cells
            if indices is None:
                chosen = self._found(piece)
                backend.gather(section(grad_grad, cells), chosen, part, planes, False, None)
            else:  # saved indices count in whole planes
                chosen, size = section(indices, piece.picks), whole.cells * whole.inner
                first = cells[0] // size * size
                planes = planes._replace(cells=whole.cells)
                cells = first, first + planes.outer * size
            if self.has_gaps:
                self._mask_gaps(part, cells, chosen, planes)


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

    def member(method: Callable[..., None], reads: Any, doc: str) -> Member:
        def compute(backend: Backend, call: Call, *results: Array, **arrays: Array) -> None:
            own = {key: arrays.pop(key, None) for key in (*call.operation.family.arrays, "mask")}
            method(search(backend, call, **own), *results, **arrays)

        return Member(compute, reads, doc)

    members = {
        Part.FORWARD: member(search.forward, reading("x"), docs[0]),
        Part.BACKWARD: member(search.backward, _searched, docs[1]),
        Part.TANGENT: member(search.tangent, _searched, "".join(docs[2:])),
    }
    if search is Search:
        members[Part.FORWARD] = members[Part.FORWARD]._replace(pooling=_pooling)
    return Family(name, settle, members, lambda given: given["x"].dtype, picks=True, **fields)
