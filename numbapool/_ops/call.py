"""Check a call on the shapes and dtypes of its arrays alone."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._backend import Array, Backend, Gaps, Pooling, Refusal
from .._geometry.arguments import Shape
from .._geometry.axes import each_axis, with_copies, with_fewer_copies, within_period
from .._geometry.convolution import Conv
from .._geometry.dtypes import check_nodata, is_half, is_integer, precise
from .._geometry.errors import bad_index, bad_type, bad_value, needs_values
from .._geometry.padding import repeats
from .._geometry.shapes import frame_of
from .._geometry.views import arranged, dense_strides
from .._geometry.windows import Planes, Window
from .by_axis import ByAxis, is_mostly_copies, padded_size
from .family import Operation, Options, Part, Role


class Outline(NamedTuple):
    """An array without its values. Where a shape stands in for it, there is no dtype either."""

    shape: Shape
    dtype: Any = None


def _check_array(operation: Operation, name: str, array: Outline, shapes: dict[str, Any]) -> None:
    if name == "indices" and not is_integer(array.dtype):
        bad_type(operation.name, "indices must have an integer dtype, got {}", array.dtype)
    expected = {Role.INPUT: shapes["x"], Role.RESULT: shapes["y"]}.get(
        operation.roles[name], array.shape
    )
    if array.shape != expected:
        bad_value(operation.name, "{} must have shape {}, got {}", name, expected, array.shape)


class Call:
    """A checked call. `given` has its arguments, with an `Outline` or `None` for each array.

    `arrays` are those that are more than a shape, and it `reads` the values of some of them.
    """

    def __init__(self, operation: Operation, given: Options) -> None:
        family, name = operation.family, operation.name
        self.operation, self.given = operation, given
        outlines = {key: given[key] for key in operation.arrays if given[key] is not None}
        shapes = {key: outline.shape for key, outline in outlines.items()}
        for key, shape in shapes.items():
            if min(shape, default=0) < 0:
                bad_value(
                    name, "the shape given for {} must have no negative size, got {}", key, shape
                )
        layout = given["channels_last"], given.get("axes"), shapes["x"]
        self.frame, known = frame_of(name, operation.rank, *layout), given | shapes
        self.fit = family.settle(
            self.frame, **{key: known[key] for key in family.parameters if key in known}
        )
        self.geometry, self.setting, shapes["y"] = self.fit.geometry, self.fit.setting, self.fit.y
        self.arrays = {
            key: outline for key, outline in outlines.items() if outline.dtype is not None
        }
        needed = operation.member.reads(given)
        self.reads = [key for key in outlines if key in needed or key not in family.operands]
        for key in self.reads:
            _check_array(operation, key, outlines[key], shapes)
            if key not in self.arrays:
                needs_values(name, key, shapes[key])
        shapes["indices"] = shapes["hollow"] = shapes["y"]
        self.results = [
            Outline(shapes[key], operation.result_dtype(key, given)) if key in shapes else None
            for key in operation.results(given)
        ]
        self.result: Any = self.results[0]
        self.nodata = given.get("nodata")
        if self.nodata is not None:
            check_nodata(name, self.nodata, given["x"].dtype, "x")
            if operation.part is Part.FORWARD:
                check_nodata(name, self.nodata, operation.result_dtype("y", given), "the result")
        self.skipna = given.get("skipna", False) or self.nodata != self.nodata
        self.is_padded = isinstance(self.geometry, Window) and repeats(self.geometry.axes)

    def __getitem__(self, option: str) -> Any:
        return self.given[option]

    def gaps(self, mask: Array | None) -> Gaps:
        return Gaps(mask, self.nodata, self.skipna)

    def refusal(self, planes: Planes) -> Refusal:
        """For an index outside its plane."""
        return (
            functools.partial(bad_index, self.frame.name, planes.cells)
            if self["check_indices"]
            else None
        )

    @property
    def makes_copies(self) -> bool:
        """Whether its options may call for temporaries as large as its arrays."""
        is_cast = self.operation.part is Part.FORWARD and self.given.get("dtype") is not None
        has_gaps = self.nodata is not None or "mask" in self.arrays
        is_summed = isinstance(self.geometry, Conv) and is_half(self.result.dtype)  # in float32
        return bool(self.frame.rank) and (is_cast or has_gaps or is_summed or self.is_padded)

    def pool_at_once(
        self, backend: Backend, read: Options, results: Sequence[Array], *strides: Shape
    ) -> bool:
        """Tells whether the backend did. `strides` are those of `x` and `y`, in elements."""
        describe, shapes = self.operation.member.pooling, (self["x"].shape, self.fit.y)
        if describe is None or self.given.get("return_indices") or 0 in self.fit.y:
            return False
        frame = self.frame
        if frame.is_shuffled and not strides:  # they have been moved
            moved: Any = (tuple(s[n] for n in frame.order(len(s))) for s in shapes)
            frame, shapes = frame._replace(axes=None), (*moved,)
        both = arranged(self.geometry, frame, *shapes, *strides or map(dense_strides, shapes))
        pooling = Pooling(*describe(self), self.gaps(read.get("mask")), *results[1:])
        return both is not None and backend.pool_at_once(read["x"], results[0], both, pooling)

    def compute(self, backend: Backend, arrays: Sequence[Array], results: Sequence[Array]) -> None:
        read = {key: a for key, a in zip(self.arrays, arrays, strict=True) if key in self.reads}
        if self.pool_at_once(backend, read, results):
            return
        if self.is_padded and "indices" not in read:  # saved ones point to the cells themselves
            self._compute_padded(backend, read, results)
        else:
            self._compute(backend, read, results)

    def _compute(self, backend: Backend, read: Options, results: Sequence[Array]) -> None:
        if self.operation.results(self.given)[-1] == "hollow":
            *results, read["hollow"] = results
        self.operation.member.compute(backend, self, *results, **read)

    def _compute_padded(self, backend: Backend, read: Options, results: Sequence[Array]) -> None:
        """Padding that repeats cells is a copy before the member, and its transpose after."""
        padded, operation, axes = copy.copy(self), self.operation, self.geometry.axes
        axes = each_axis(with_fewer_copies, axes) if operation.family.picks else axes
        window = padded.geometry = self.geometry._replace(axes=each_axis(within_period, axes))
        if operation.member.is_separable and is_mostly_copies(window):
            by_axis: Any = ByAxis(backend)
            padded._compute(by_axis, read, results)
            return
        padded.geometry = window._replace(axes=with_copies(window.axes))
        padded.is_padded, shape = False, (padded_size(window),)
        for key, array in read.items():
            if operation.roles[key] is Role.INPUT:
                read[key] = backend.empty(shape, array.dtype)
                backend.pad(array, read[key], window)
        names = operation.results(self.given)
        if names == ["x"]:
            padded._compute(
                backend, read, [grad := backend.empty(shape, precise(results[0].dtype))]
            )
            backend.pad_adjoint(grad, results[0], window)
            return
        padded._compute(backend, read, results)
        if "indices" in names:
            backend.unpad_indices(results[1], window)
