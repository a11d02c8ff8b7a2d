"""The members of a family that picks a winner in each window."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._backend import MASK, Array, Backend, Refusal
from .._geometry.dtypes import INT64
from .._geometry.pieces import Piece, cut
from .._geometry.windows import Planes
from .call import Call
from .family import Family, Fit, Member, Options, Part, reading
from .piecewise import adding


class Search:
    """How one call finds its winners and adds to them. The setting is the kind of extreme."""

    def __init__(self, backend: Backend, call: Call) -> None:
        self.backend, self.call = backend, call

    def pieces(self) -> Iterator[Piece]:
        return cut(self.call.geometry, self.backend.piece_elements(), False)

    def find(self, x: Array, y: Array, indices: Array | None, window: Any) -> None:
        self.backend.window_extreme(x, y, indices, window, self.call.setting, self.call["skipna"])

    def add(self, grad: Array, indices: Array, out: Array, window: Any, refuse: Refusal) -> None:
        self.backend.scatter_add(grad, indices, out, window, self.call["deterministic"], refuse)

    def _found(self, x: Array, piece: Piece) -> Array:
        y, indices = (self.backend.empty(piece.pooled, dtype) for dtype in (x.dtype, INT64))
        self.find(self.backend.section(x, piece.cells), y, indices, piece.window)
        return indices

    def forward(self, y: Array, indices: Array = None, *, x: Array) -> None:
        self.find(x, y, indices, self.call.geometry)

    def backward(self, grad_x: Array, grad: Array, x: Array = None, indices: Array = None) -> None:
        backend, window = self.backend, self.call.geometry
        if indices is not None:
            self.add(grad, indices, grad_x, window, self.call.refusal(window.planes))
        for piece in self.pieces() if indices is None else ():
            with adding(backend, piece, grad_x) as sums:
                grads = backend.section(grad, piece.picks)
                self.add(grads, self._found(x, piece), sums, piece.window, None)
        if self.call["skipna"]:  # a window of NaN alone has a winner, but that gets no gradient
            backend.combine(grad_x, x, grad_x, MASK)

    def _mask_gaps(self, picked: Array, x: Array, indices: Array, planes: Planes) -> None:
        found = self.backend.empty(picked.shape, x.dtype)
        self.backend.gather(x, indices, found, planes, False, None)
        self.backend.combine(picked, found, picked, MASK)

    def tangent(self, y: Array, grad_grad: Array, x: Array = None, indices: Array = None) -> None:
        backend, section, whole = self.backend, self.backend.section, self.call.geometry.planes
        if indices is not None:
            backend.gather(grad_grad, indices, y, whole, False, self.call.refusal(whole))
        for piece in self.pieces() if x is not None else ():
            part, planes, cells = section(y, piece.picks), piece.window.planes, piece.cells
            if indices is None:
                chosen = self._found(x, piece)
                backend.gather(section(grad_grad, cells), chosen, part, planes, False, None)
            else:  # saved indices count in whole planes
                chosen, size = section(indices, piece.picks), whole.cells * whole.inner
                first = cells[0] // size * size
                planes = planes._replace(cells=whole.cells)
                cells = first, first + planes.outer * size
            if self.call["skipna"]:
                self._mask_gaps(part, section(x, cells), chosen, planes)


def _searched(given: Options) -> tuple[str, ...]:
    return ("x",) if given["indices"] is None or given["skipna"] else ()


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
            own = {key: arrays.pop(key) for key in call.operation.family.arrays if key != "x"}
            method(search(backend, call, **own), *results, **arrays)

        return Member(compute, reads, doc)

    members = {
        Part.FORWARD: member(search.forward, reading("x"), docs[0]),
        Part.BACKWARD: member(search.backward, _searched, docs[1]),
        Part.TANGENT: member(search.tangent, _searched, "".join(docs[2:])),
    }
    return Family(name, settle, members, lambda given: given["x"].dtype, picks=True, **fields)
