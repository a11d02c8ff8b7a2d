"""View a shape of any rank and layout as `(outer, depth, height, width, inner)`, and back."""

import itertools
import math
from typing import Any, NamedTuple

from .._jit.compiler import inlined
from .arguments import Shape, Triple, entries_of, is_int
from .errors import bad_value


class Frame(NamedTuple):
    """What a call's shapes are read with. Errors go by its `name`."""

    name: str
    rank: int
    channels_last: bool
    axes: Shape | None = None  # the spatial ones, if the caller named them

    @property
    def is_shuffled(self) -> bool:
        """Whether the geometry is that of arrays whose spatial axes were first moved to the end."""
        return self.axes is not None and any(b != a + 1 for a, b in itertools.pairwise(self.axes))

    def spatial_axes(self, ndim: int) -> Shape:
        end = ndim - self.channels_last
        return self.axes or tuple(range(end - self.rank, end))

    def order(self, ndim: int) -> Shape:
        """Of all axes, once the spatial ones are moved to the end."""
        axes = self.spatial_axes(ndim)
        return *(axis for axis in range(ndim) if axis not in axes), *axes

    def channel_axis(self, ndim: int) -> int:
        return ndim - 1 if self.channels_last else ndim - 1 - self.rank

    def sizes(self, shape: Shape) -> Triple:
        return lifted(tuple(shape[axis] for axis in self.spatial_axes(len(shape))))

    def others(self, shape: Shape) -> Shape:
        """The sizes of the axes that are not spatial."""
        axes = self.spatial_axes(len(shape))
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)

    def with_sizes(self, shape: Shape, sizes: Triple) -> Shape:
        new = dict(zip(self.spatial_axes(len(shape)), sizes[3 - self.rank :], strict=True))
        return tuple(new.get(axis, size) for axis, size in enumerate(shape))

    def with_channels(self, shape: Shape, channels: int) -> Shape:
        axis = self.channel_axis(len(shape))
        return (*shape[:axis], channels, *shape[axis + 1 :])

    def split(self, shape: Shape) -> tuple[int, Triple, int]:
        """The planes before the spatial axes, their sizes, and the channels after them."""
        needed = self.rank + self.channels_last
        if len(shape) < needed:
            bad_value(self.name, "x must have at least {} axes, got shape {}", needed, shape)
        if 0 in self.sizes(shape):
            rule = "x must have {} spatial axes that are not empty, got shape {}"
            bad_value(self.name, rule, self.rank, shape)
        if self.is_shuffled:
            return math.prod(self.others(shape)), self.sizes(shape), 1
        axes = self.spatial_axes(len(shape))
        return math.prod(shape[: axes[0]]), self.sizes(shape), math.prod(shape[axes[-1] + 1 :])

    def images(self, shape: Shape) -> tuple[int, int]:
        """The number of images, and their channels."""
        if len(shape) <= self.rank:
            rule = "x must have a channel axis and {} spatial axes, got shape {}"
            bad_value(self.name, rule, self.rank, shape)
        return math.prod(shape[: -self.rank - 1]), shape[self.channel_axis(len(shape))]

    def hint(self, shape: Shape) -> str:
        """The end of an error that the other layout might explain."""
        if self.channels_last or self.axes or len(shape) <= self.rank:
            return ""
        return ". If the last axis is channels, pass channels_last=True"


def frame_of(name: str, rank: int, channels_last: bool, axes: Any, shape: Shape) -> Frame:
    if axes is None:
        return Frame(name, rank, channels_last)
    if channels_last:
        bad_value(name, "axes cannot be given with channels_last=True, got {!r}", axes)
    entries, ndim = entries_of(axes), len(shape)
    places = [int(n) % ndim for n in entries if is_int(n) and -ndim <= n < ndim]
    if not len({*places}) == len(entries) == rank:
        rule = "axes must name {} of the axes of x, each once, got {!r} for shape {}"
        if any(isinstance(entry, str) for entry in entries):
            rule += ". Names are for an xarray.DataArray"
        bad_value(name, rule, rank, axes, shape)
    return Frame(name, rank, False, tuple(places))


def lifted(sizes: Shape) -> Any:
    """Three sizes, with unit axes in front."""
    return (1,) * (3 - len(sizes)) + sizes


@inlined
def volume(sizes: Triple) -> int:
    return sizes[0] * sizes[1] * sizes[2]


@inlined
def dot(place: Triple, steps: Triple) -> int:
    """The offset of a place."""
    return place[0] * steps[0] + place[1] * steps[1] + place[2] * steps[2]
