"""View a shape of any rank and layout as `(outer, depth, height, width, inner)`, and back."""

import math
from typing import Any, NamedTuple

from .._jit.compiler import inlined
from .arguments import Shape, Triple
from .errors import bad_value


class Frame(NamedTuple):
    """What a call's shapes are read with. Errors go by its `name`."""

    name: str
    rank: int
    channels_last: bool

    def spatial_axes(self, ndim: int) -> range:
        return range(ndim - self.channels_last - self.rank, ndim - self.channels_last)

    def channel_axis(self, ndim: int) -> int:
        return ndim - 1 if self.channels_last else ndim - 1 - self.rank

    def sizes(self, shape: Shape) -> Triple:
        return lifted(tuple(shape[axis] for axis in self.spatial_axes(len(shape))))

    def others(self, shape: Shape) -> Shape:
        """The sizes of the axes that are not spatial."""
        axes = self.spatial_axes(len(shape))
        return shape[: axes.start] + shape[axes.stop :]

    def with_sizes(self, shape: Shape, sizes: Triple) -> Shape:
        axes = self.spatial_axes(len(shape))
        return (*shape[: axes.start], *sizes[-self.rank :], *shape[axes.stop :])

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
        return math.prod(shape[:-needed]), self.sizes(shape), shape[-1] if self.channels_last else 1

    def images(self, shape: Shape) -> tuple[int, int]:
        """The number of images, and their channels."""
        if len(shape) <= self.rank:
            rule = "x must have a channel axis and {} spatial axes, got shape {}"
            bad_value(self.name, rule, self.rank, shape)
        return math.prod(shape[: -self.rank - 1]), shape[self.channel_axis(len(shape))]

    def hint(self, shape: Shape) -> str:
        """The end of an error that the other layout might explain."""
        if self.channels_last or len(shape) <= self.rank:
            return ""
        return ". If the last axis is channels, pass channels_last=True"


def lifted(sizes: Shape) -> Any:
    """Three sizes, with unit axes in front."""
    return (1,) * (3 - len(sizes)) + sizes


@inlined
def volume(sizes: Triple) -> int:
    return sizes[0] * sizes[1] * sizes[2]
