"""The geometry of fractional pooling, whose windows start where each plane's samples say."""

import itertools
import math
from typing import Any, NamedTuple

from .._jit.compiler import inlined
from .arguments import Shape, Triple, entries_of, number, per_axis, positive
from .axes import each_axis
from .errors import bad_value
from .shapes import Frame, lifted
from .windows import Planes, check_output_size


class Fraction(NamedTuple):
    """One axis. Its windows start about `pace` apart, as `window_start` says."""

    size: int
    windows: int
    kernel: int
    pace: float


class Fractional(NamedTuple):
    """Pools `(outer, *sizes, inner)` to `(outer, *windows, inner)`.

    Each plane and channel takes the next `rank` samples, from `first` on, and they repeat.
    """

    outer: int
    inner: int
    axes: tuple[Fraction, Fraction, Fraction]
    rank: int
    first: int = 0

    @property
    def planes(self) -> Planes:
        picks, cells = math.prod(a.windows for a in self.axes), math.prod(a.size for a in self.axes)
        return Planes(self.outer, self.inner, picks, cells)

    def on_planes(self, outer: int, inner: int, first: int = 0) -> "Fractional":
        return self._replace(outer=outer, inner=inner, first=first * inner * self.rank)

    @property
    def most_windows(self) -> int:
        """An upper bound on those that hold one cell."""
        return math.prod(min(a.kernel // max(int(a.pace), 1) + 2, a.windows) for a in self.axes)


@inlined
def window_start(axis: Fraction, window: int, sample: float) -> int:
    """For kernels. The last window's start also bounds the others, whatever the sample."""
    last = axis.size - axis.kernel
    if window == axis.windows - 1:
        return last
    return max(min(int((window + sample) * axis.pace) - int(sample * axis.pace), last), 0)


def _window_counts(frame: Frame, sizes: Triple, output_size: Any, output_ratio: Any) -> Triple:
    name, rank = frame.name, frame.rank
    if (output_size is None) == (output_ratio is None):
        rule = "exactly one of output_size and output_ratio must be given, got {!r} and {!r}"
        bad_value(name, rule, output_size, output_ratio)
    if output_ratio is None:
        return per_axis(name, "output_size", output_size, rank, 1)
    ratios = [number(name, "output_ratio", entry) for entry in entries_of(output_ratio)]
    if len(ratios) not in (1, rank) or not all(0 < ratio <= 1 for ratio in ratios):
        rule = "output_ratio must be above 0 and at most 1, for all axes or for each, got {!r}"
        bad_value(name, rule, output_ratio)
    return lifted(tuple(int(n * r) for n, r in zip(sizes[-rank:], itertools.cycle(ratios))))


def fractional_pooling(
    frame: Frame, shape: Shape, kernel_size: Any, output_size: Any, output_ratio: Any
) -> tuple[Fractional, Shape]:
    """The windows over an array of `shape`, and the pooled shape."""
    (name, rank, *_), (outer, sizes, inner) = frame, frame.split(shape)
    kernel = positive(name, "kernel_size", kernel_size, rank)
    windows = _window_counts(frame, sizes, output_size, output_ratio)
    check_output_size(name, rank, windows)
    if any(m + k - 1 > n for n, m, k in zip(sizes, windows, kernel, strict=True)):
        rule = "the output size {} plus kernel_size {} less 1 must fit the input, got size {}"
        bad_value(name, rule + frame.hint(shape), windows[-rank:], kernel[-rank:], sizes[-rank:])
    axes = each_axis(
        lambda n, m, k: Fraction(n, m, k, (n - k) / max(m - 1, 1)), sizes, windows, kernel
    )
    return Fractional(outer, inner, axes, rank), frame.with_sizes(shape, windows)
