"""Copies of a convolution's arrays in the order that a kernel reads them, and their geometry."""

from typing import NamedTuple

from ..._backend import Array
from ..._geometry.axes import kernel_of, sizes_of, windows_of
from ..._geometry.convolution import Conv
from ..._geometry.correlation import Correlation, Weights, forward, phases_cover, phases_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import round_up
from ..._geometry.shapes import volume
from ..._geometry.spans import empty, made_from
from .. import sizes
from ..arrays import c_strides
from ..memory.copying import copy_box
from ..runtime.program import aligned


class Direction(NamedTuple):
    """A convolution or its input gradient, which each sum over `channels` for some `filters`."""

    conv: Conv
    is_backward: bool

    @property
    def channels(self) -> int:
        return self.conv.filters if self.is_backward else self.conv.channels

    @property
    def filters(self) -> int:
        return self.reversed.channels

    @property
    def reversed(self) -> "Direction":
        return Direction(self.conv, not self.is_backward)

    @property
    def source_shape(self) -> tuple[int, int, int, int]:
        """Images, groups, channels and cells, however they lie."""
        cells = volume((windows_of if self.is_backward else sizes_of)(self.conv.axes))
        return self.conv.batch, self.conv.groups, self.channels, cells

    @property
    def source_steps(self) -> tuple[int, ...]:
        _, groups, channels, cells = self.source_shape
        if self.conv.channels_last:
            return groups * channels * cells, channels, 1, groups * channels
        return c_strides(self.source_shape, 1)

    @property
    def covers(self) -> bool:
        """Whether every result has a tap. Others hold the bias."""
        return not self.is_backward or phases_cover(self.conv)

    def channels_last(self, channels: int) -> "Direction":
        """For a source in that layout, with so many channels a group."""
        name = "filters" if self.is_backward else "channels"
        return self._replace(conv=self.conv._replace(channels_last=True, **{name: channels}))  # type: ignore[arg-type]

    def problems(self) -> list[Correlation]:
        return phases_of(self.conv) if self.is_backward else [forward(self.conv)]


def with_result_of(problem: Correlation, other: Correlation) -> Correlation:
    pairs = zip(problem.walks, other.walks, strict=True)
    deep, down, across = (own._replace(result_step=theirs.result_step) for own, theirs in pairs)
    return problem._replace(walks=(deep, down, across), result=other.result)


def in_runs(way: Direction, source: Array) -> tuple[Direction, Array]:
    """The source channels-last, with zeros to fill each group's channels up to aligned runs."""
    channels = round_up(way.channels, sizes.RUN_BYTES // source.dtype.itemsize)
    if way.conv.channels_last and channels == way.channels and aligned(source):
        return way, source
    new = way.channels_last(channels)
    copy = empty(new.source_shape, source.dtype)
    copy_box(
        (source, 0, way.source_steps), (copy, 0, new.source_steps), copy.shape, way.source_shape
    )
    return new, copy


def in_planes(way: Direction, source: Array) -> tuple[list[Correlation], Array]:
    """A channels-first copy of the source, and the problems that read it."""
    new = way._replace(conv=way.conv._replace(channels_last=False))
    copy = empty(way.source_shape, source.dtype)
    copy_box((source, 0, way.source_steps), (copy, 0, new.source_steps), copy.shape)
    return [*map(with_result_of, new.problems(), way.problems())], copy


class Packing(NamedTuple):
    """A weight as a kernel reads it, with the steps of its four axes."""

    array: Array
    group: int
    filter: int
    channel: int
    tap: int

    def of(self, problem: Correlation) -> Correlation:
        """The problem that reads this copy."""
        deep, down, across = (
            w._replace(weight_step=w.weight_step * self.tap) for w in problem.walks
        )
        weights = Weights(problem.weights.at * self.tap, self.group, self.filter, self.channel)
        return problem._replace(walks=(deep, down, across), weights=weights)


def packed(way: Direction, weight: Array, order: str, dtype: Dtype, channels: int = 0) -> Packing:
    """`order` has the initials of the axes, the slowest first. Any further `channels` are zeros."""
    conv = way.conv
    held = conv.groups, conv.filters, conv.channels, volume(kernel_of(conv.axes))
    names = "gcft" if way.is_backward else "gfct"  # as the weight lies
    counts = dict(zip(names, held, strict=True)) | {"c": channels or way.channels}
    shape = tuple(counts[name] for name in order)
    steps = dict(zip(order, c_strides(shape, 1), strict=True))
    copy = made_from(weight, empty(shape, dtype))
    trips, pitches = (tuple(table[name] for name in names) for table in (counts, steps))
    copy_box((weight, 0, c_strides(held, 1)), (copy, 0, pitches), trips, held)
    return Packing(copy, *(steps[name] for name in "gfct"))
