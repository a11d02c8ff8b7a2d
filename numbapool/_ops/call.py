"""Check a call on the shapes and dtypes of its arrays alone."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._backend import Array, Backend, Refusal
from .._geometry.arguments import Shape
from .._geometry.dtypes import is_integer
from .._geometry.errors import bad_index, bad_type, bad_value
from .._geometry.shapes import Frame
from .._geometry.windows import Planes
from .family import Operation, Options, Role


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
        self.frame = Frame(name, operation.rank, given["channels_last"])
        outlines = {key: given[key] for key in operation.arrays if given[key] is not None}
        shapes = {key: outline.shape for key, outline in outlines.items()}
        for key, shape in shapes.items():
            if min(shape, default=0) < 0:
                bad_value(
                    name, "the shape given for {} must have no negative size, got {}", key, shape
                )
        known = given | shapes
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
                bad_type(
                    name, "the values of {} are needed here, got the shape {}", key, shapes[key]
                )
        shapes["indices"] = shapes["y"]
        self.results = [
            Outline(shapes[key], operation.result_dtype(key, given)) if key in shapes else None
            for key in operation.results(given)
        ]

    def __getitem__(self, option: str) -> Any:
        return self.given[option]

    def refusal(self, planes: Planes) -> Refusal:
        """For an index outside its plane."""
        return (
            functools.partial(bad_index, self.frame.name, planes.cells)
            if self["check_indices"]
            else None
        )

    def compute(self, backend: Backend, arrays: Sequence[Array], results: Sequence[Array]) -> None:
        named = zip(self.arrays, arrays, strict=True)
        self.operation.member.compute(
            backend, self, *results, **{k: a for k, a in named if k in self.reads}
        )
