"""A call that has been checked, on the shapes and dtypes of its arrays alone."""

import copy
import functools
import math
from typing import Any, NamedTuple

from .._backend import Array, Gaps, Refusal
from .._geometry.arguments import Shape, integer
from .._geometry.cuts import Cut
from .._geometry.dtypes import check_nodata, is_float, is_integer
from .._geometry.errors import bad_index, bad_type, bad_value, needs_values
from .._geometry.padding import repeats
from .._geometry.shapes import Frame, frame_of
from .._geometry.spans import on_first_use
from .._geometry.windows import Planes, Window
from .family import PLANES, Chunking, Fit, Linearity, Operation, Options, Part, Role


class Outline(NamedTuple):
    """An array without its values. Where a shape stands in for it, there is no dtype either."""

    shape: Shape
    dtype: Any = None


def parsed(operation: Operation, given: Options) -> "Call":
    """Check a caller's arguments. `given` has an `Outline` or `None` for each array."""
    family, name = operation.family, operation.name
    shapes = {key: given[key].shape for key in operation.arrays if given[key] is not None}
    for key, shape in shapes.items():
        if min(shape, default=0) < 0:
            bad_value(name, "the shape given for {} must have no negative size, got {}", key, shape)
    frame = frame_of(name, operation.rank, given["channels_last"], given.get("axes"), shapes["x"])
    known = given | shapes
    fit = family.settle(frame, **{key: known[key] for key in family.parameters if key in known})
    return Call(operation, given, frame, fit)


class Call:
    """`arrays` are those that are more than a shape, and it `reads` the values of some of them.

    Its geometry is settled once. Any call that is made from it gets that, and is not parsed.
    """

    is_piece = False  # its options then describe the whole, and only its geometry itself

    def __init__(self, operation: Operation, given: Options, frame: Frame, fit: Fit) -> None:
        self.operation, self.given, self.frame, self.fit = operation, given, frame, fit
        self.geometry, self.setting = fit.geometry, fit.setting
        self.roles = operation.roles | {"mask": Role.INPUT, "factors": Role.SHARED}
        outlines = {
            key: given[key] for key in (*operation.arrays, "mask", "factors") if given.get(key)
        }
        self.arrays = {key: array for key, array in outlines.items() if array.dtype is not None}
        needed, operands = operation.member.reads(given), operation.family.operands
        self.reads = [key for key in outlines if key in needed or key not in operands]
        for key in self.reads:
            self._check_array(key, outlines[key])
        shapes = {key: array.shape for key, array in outlines.items()}
        shapes |= dict.fromkeys(operation.family.saved, fit.stats)
        shapes |= dict.fromkeys(("y", "indices", "hollow"), fit.y)
        self.result_names = operation.results(given)
        self.results: list[Any] = [
            Outline(shapes[key], operation.result_dtype(key, given)) if key in shapes else None
            for key in self.result_names
        ]
        self.result: Any = self.results[0]
        self.nodata = given.get("nodata")
        if self.nodata is not None:
            check_nodata(frame.name, self.nodata, given["x"].dtype, "x")
            if operation.part is Part.FORWARD:
                check_nodata(frame.name, self.nodata, self.result.dtype, "the result")
        self.skipna = given.get("skipna", False) or self.nodata != self.nodata
        if (least := given.get("min_count")) is not None:
            if not 0 <= integer(frame.name, "min_count", least) < 2**53:
                bad_value(frame.name, "min_count must be at least 0 and below 2**53, got {}", least)
            if not self.skipna:  # or else it may yet get a mask
                self.check_gaps_show()

    @property
    def hides_gaps(self) -> bool:
        """Whether `min_count` could leave a gap that its result has no way to show."""
        can_show = is_float(self.result.dtype) or self.nodata is not None or "mask" in self.arrays
        return bool(self.given.get("min_count")) and not can_show

    def check_gaps_show(self) -> None:
        if self.hides_gaps:
            rule = "min_count needs a result that can show a gap: floats, nodata or a mask, got {}"
            bad_value(self.frame.name, rule, self.result.dtype)

    def _check_array(self, key: str, array: Outline) -> None:
        name = self.frame.name
        if key == "indices" and not is_integer(array.dtype):
            bad_type(name, "indices must have an integer dtype, got {}", array.dtype)
        expected = {Role.INPUT: self["x"].shape, Role.RESULT: self.fit.y}.get(self.roles[key])
        shown = key
        if self.operation.pair and key in self.operation.family.saved:
            expected, shown = self.fit.stats, f"each of {self.operation.pair}"
        if expected not in (None, array.shape):
            bad_value(name, "{} must have shape {}, got {}", shown, expected, array.shape)
        if array.dtype is None:
            needs_values(name, key, array.shape)

    def __getitem__(self, option: str) -> Any:
        return self.given[option]

    @on_first_use
    def _key(self) -> Any:
        return self.operation, self.frame, self.fit, repr(self.given)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self._key == other._key

    @property
    def is_padded(self) -> bool:
        """Whether it is a pooling whose padding repeats cells."""
        return isinstance(self.geometry, Window) and repeats(self.geometry.axes)

    @property
    def has_plain_bias(self) -> bool:
        """Whether every cell of the result has it, so that its derivatives need no windows."""
        is_bilinear = self.operation.family.linearity is Linearity.BILINEAR
        return is_bilinear and "x" not in self.operation.family.members[Part.BACKWARD_BIAS].reads(
            self.given
        )

    def gaps(self, mask: Array | None) -> Gaps:
        return Gaps(mask, self.nodata, self.skipna)

    def refusal(self, planes: Planes) -> Refusal:
        """For an index outside its plane."""
        refuse = functools.partial(bad_index, self.frame.name, planes.cells)
        return refuse if self["check_indices"] else None

    def but(self, fit: Fit | None = None, /, **changes: Any) -> "Call":
        """With other outlines, or with options that leave the windows alone."""
        call = Call(self.operation, self.given | changes, self.frame, fit or self.fit)
        call.is_piece = self.is_piece
        return call

    def over(self, geometry: Any) -> "Call":
        """For a member, which goes by the geometry alone."""
        call = copy.copy(self)
        call.geometry = geometry
        return call

    @on_first_use
    def window_axes(self) -> dict[int, Any]:
        """The spatial axes that may be cut, by their places in `x`."""
        if self.operation.family.chunking in (Chunking.NONE, Chunking.SCATTERED):
            return {}
        places = self.frame.spatial_axes(len(self.fit.y))
        return dict(zip(places, self.geometry.axes[-self.frame.rank :], strict=True))

    def _leading_axes(self, role: Role, ndim: int) -> list[int]:
        """Those along which an array of this role holds independent planes."""
        if role is self.operation.family.patches:
            return [*range(ndim - 2)]
        if role not in PLANES:
            return [*range(ndim - 1)] if role is Role.PER_PLANE else []
        channel = self.frame.channel_axis(ndim) if self.fit.owns_channels else None
        return [n for n in range(ndim) if n != channel and n not in self.frame.spatial_axes(ndim)]

    def places(self, role: Role, ndim: int) -> dict[int, int]:
        """For each axis of an array that may be cut, that axis of `x`."""
        if (free := self.fit.free_axes) is not None:
            if role is not Role.PER_CHANNEL:
                return {place: place for place in free}
            channels = self.frame.channel_axis(len(self.fit.y))
            return {0: channels} if channels in free else {}
        leading = (
            self._leading_axes(role, ndim),
            self._leading_axes(Role.INPUT, len(self["x"].shape)),
        )
        spatial = self.window_axes if role in PLANES else ()
        return dict(zip(*leading, strict=False)) | {place: place for place in spatial}

    def is_on_windows(self, role: Role) -> bool:
        """Whether an array of this role has an element for each window, or for each cell."""
        return (role is Role.RESULT) != (self.operation.family.chunking is Chunking.TRANSPOSED)

    def side(self, role: Role, cut: Cut) -> range:
        return cut.windows if self.is_on_windows(role) else cut.cells

    def box(self, role: Role, shape: Shape, cuts: dict[int, Cut]) -> list[range]:
        """What a piece has of each axis of an array."""
        own = {
            n: self.side(role, cuts[place]) for n, place in self.places(role, len(shape)).items()
        }
        return [own.get(axis, range(size)) for axis, size in enumerate(shape)]

    def piece(self, cuts: dict[int, Cut]) -> "Call":
        """The smaller call of one cut of each of the `places` of `x`."""

        def shape_of(role: Role, whole: Shape) -> Shape:
            return tuple(map(len, self.box(role, whole, cuts)))

        outlines = {
            key: Outline(shape_of(role, array.shape), array.dtype)
            for key, role in self.roles.items()
            if (array := self.given.get(key))
        }
        geometry, x = self.geometry, outlines["x"].shape
        if self.window_axes:
            own = (cuts[place].axis for place in self.window_axes)
            geometry = geometry._replace(axes=(*geometry.axes[: -self.frame.rank], *own))
        if self.fit.owns_channels:
            leading = self._leading_axes(Role.INPUT, len(x))
            geometry = geometry._replace(batch=math.prod(x[axis] for axis in leading))
        elif geometry:
            outer, _, inner = self.frame.split(x)
            geometry = geometry.on_planes(outer, inner)
        fit = self.fit._replace(geometry=geometry, y=shape_of(Role.RESULT, self.fit.y))
        for role in {*self.operation.family.saved.values()} - {Role.RESULT}:
            fit = fit._replace(stats=shape_of(role, self.fit.stats))
        piece = self.but(fit, **outlines)
        piece.is_piece = True
        return piece
