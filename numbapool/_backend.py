"""What a device must provide: a few array helpers, and the primitives that operations are made of.

A primitive's arrays are C-contiguous, and only their dtype and size matter: the geometry record
gives the shape. Any supported dtype may come in, and is converted cell by cell. `out` is
overwritten whole, and may be empty. Arguments are checked before a primitive is called.

A primitive returns nothing: it records launches, which are run later and may be run again.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, NoReturn, Protocol, TypeAlias

from ._geometry.arguments import Shape
from ._geometry.banded import Banded
from ._geometry.convolution import Conv
from ._geometry.dtypes import Dtype
from ._geometry.fractional import Fractional
from ._geometry.norms import Norm
from ._geometry.programs import Slot
from ._geometry.resizing import Scale
from ._geometry.spans import Span
from ._geometry.views import Arranged
from ._geometry.windows import Divisor, Planes, Window

Array: TypeAlias = Span
Results: TypeAlias = tuple[Array, Array | None, Array | None]  # values, indices and `hollow`

Refusal: TypeAlias = Callable[[Any], NoReturn] | None
"""Raises for a bad element that a kernel found, perhaps after later primitives were called."""

MAXIMUM, MINIMUM, MAGNITUDE, SUM = range(4)
KEEP_NAN, SKIP_NAN, DIVISORS = range(3)
ADD, SUBTRACT, MULTIPLY, DIVIDE, MASK, SIGN, COPY = range(7)
SINGLE_POWERS = 0.25, 16.0  # beyond these, Lp in float32 misses the promised accuracy


class Finish(NamedTuple):
    """Add an array of the result's shape and dtype, and then clip. NaN passes through."""

    add: Array | None = None
    low: float = -math.inf
    high: float = math.inf


class Gaps(NamedTuple):
    """The cells that leave their windows: masked ones, `nodata`, and with `skipna` NaN."""

    mask: Array | None
    nodata: float | None
    skipna: bool


class Pooling(NamedTuple):
    """All that a forward pooling without indices does, beside its windows."""

    kind: int
    divisor: Divisor
    gaps: Gaps
    hollow: Array | None = None  # bools like the result: whether a window has no cell left


class Backend(Protocol):
    def recording(
        self, name: str, slots: Sequence[Slot], **traits: bool
    ) -> AbstractContextManager[Any]:
        """Yield the program that primitives add their launches to. Errors go by its `name`.

        `traits` are those of the devices that it is for.
        """

    def empty(self, shape: Shape, dtype: Dtype) -> Array:
        """A temporary."""

    def scalar(self, value: float, dtype: Dtype) -> Array:
        """A temporary with no axes."""

    def piece_elements(self) -> int:
        """How many elements' worth of temporaries a derivative should hold at a time."""

    def pool_at_once(self, x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> bool:
        """Pool with all options in one kernel, if there is one for this call, and tell whether.

        Only here may arrays have strides, and `x` the other byte order. All other pooling
        primitives but `scatter_add` and the statistics take no padding that repeats cells.
        """

    def pad(self, x: Array, out: Array, window: Window) -> None:
        """Copy planes, with the padding that repeats their cells."""

    def pad_adjoint(self, grad: Array, out: Array, window: Window) -> None:
        """The transpose of `pad`."""

    def unpad_indices(self, indices: Array, window: Window) -> None:
        """Change indices into what `pad` gave to those of the cells that were copied."""

    def mark(self, x: Array, gaps: Gaps, out: Array) -> None:
        """NaN at each of the gaps of `x`, and 0 elsewhere."""

    def clear_gaps(self, x: Array, gaps: Gaps, out: Array) -> None:
        """0 at each of the gaps of `x`. The other cells of `out` stay as they are."""

    def choose(self, marks: Array, kept: Array, other: Array, out: Array) -> None:
        """`other` where `marks` are NaN, or else `kept`. Each is a scalar, or like `out`."""

    def mark_below(self, x: Array, least: float, out: Array) -> None:
        """NaN where the floats of `x` are below `least`, and 0 elsewhere."""

    def avoid(self, sums: Array, divisors: Array | None, out: Array, value: float) -> None:
        """Where `out` is `value`, put the other one of its dtype that is nearest the quotient."""

    def split_whole(self, x: Array, high: Array, low: Array) -> None:
        """Into the two float64 of `_geometry.limbs`."""

    def join_whole(self, high: Array, low: Array, out: Array, finish: Finish) -> None:
        """The way back, to 64-bit integers: clipped, and rounded as by `combine` but exactly."""

    def divide_exactly(self, sums: Array, divisors: Array, out: Array) -> None:
        """int64 sums over whole float64 divisors, rounded as by `combine`. 0 always gives 0."""

    def window_extreme(
        self, x: Array, out: Array, indices: Array | None, window: Window, kind: int, skipna: bool
    ) -> None:
        """Each window's `MAXIMUM`, `MINIMUM` or greatest `MAGNITUDE`, and where it is.

        The first in row-major order wins a tie. NaN beats numbers, or loses to them with
        `skipna`, and the last NaN beats the others.
        """

    def window_sum(self, x: Array, out: Array, window: Window, divisor: Divisor, nan: int) -> None:
        """Each window's sum over its divisor. If it divides, the sum itself cannot overflow.

        With `SKIP_NAN`, NaN cells leave the window. `DIVISORS` gives the divisor that this
        leaves, or infinity for a window with no cell left.
        """

    def extreme_among_gaps(
        self, x: Array, gaps: Gaps, results: Results, window: Window, kind: int
    ) -> bool:
        """`window_extreme` without copies of `x`, if there is a kernel for that. Tells whether.

        A window with no cell left gives `nodata`, and the index of its last gap.
        """

    def sum_among_gaps(
        self, x: Array, gaps: Gaps, out: Array, window: Window, divisor: Divisor, nan: int
    ) -> bool:
        """Likewise `window_sum`, with `DIVISORS`; or with `SKIP_NAN` and a divisor that is fixed,
        and then a window with no cell left gives 0."""

    def window_spread(self, grad: Array, out: Array, window: Window, divisor: Divisor) -> None:
        """The transpose of `window_sum` with `KEEP_NAN`."""

    def window_median(self, x: Array, marks: Array | None, out: Array, window: Window) -> None:
        """Of the cells that are not marked. NaN among them, or no cell, gives NaN, or an integer 0.

        This and the next three take padding that repeats cells.
        """

    def window_middles(
        self, x: Array, marks: Array | None, lower: Array, upper: Array, window: Window
    ) -> None:
        """The indices of a median's two cells: or of the last NaN, or -1 if there is no cell."""

    def window_mode(self, x: Array, marks: Array | None, out: Array, window: Window) -> None:
        """As `window_median`."""

    def window_variance(
        self, x: Array, marks: Array | None, out: Array, window: Window, ddof: float
    ) -> None:
        """Likewise, and NaN for `ddof` cells or fewer."""

    def check_windows(self, indices: Array, window: Window, refuse: Refusal) -> None:
        """Refuse one that is not on a tap of its own window, before any later primitive runs."""

    def check_range(self, values: Array, end: float, refuse: Refusal) -> None:
        """Refuse one that is not in `[0, end)`, before any later primitive runs."""

    def fractional_max(
        self,
        x: Array,
        samples: Array,
        out: Array,
        indices: Array | None,
        pooling: Fractional,
        skipna: bool,
    ) -> None:
        """As `window_extreme` for a `MAXIMUM`."""

    def scatter_add(
        self, grad: Array, indices: Array, out: Array, window: Window, fixed: bool, refuse: Refusal
    ) -> None:
        """Add each window's `grad` to the cell it indexes, in a `fixed` order if asked.

        Here and in `scatter` and `gather`, an index outside its plane is skipped, or refused. Here,
        a GPU may treat one outside its window likewise.
        """

    def scatter(
        self,
        x: Array,
        indices: Array,
        out: Array,
        planes: Planes,
        terms: int,
        fixed: bool,
        refuse: Refusal,
    ) -> None:
        """Write `x` to the cells indexed, and 0 elsewhere.

        Up to `terms` values add up in a cell. With 1, the last stays.
        """

    def gather(
        self, x: Array, indices: Array, out: Array, planes: Planes, last_only: bool, refuse: Refusal
    ) -> None:
        """Read `x` at the indices. With `last_only`, an index that recurs later reads 0."""

    def lp_dtype(self, dtype: Dtype, power: float) -> Dtype:
        """The dtype of the norms behind a result of `dtype`: a power magnifies their rounding."""

    def lp_norm(self, x: Array, out: Array, window: Window, power: float) -> None:
        """Each window's norm, for a finite `power`."""

    def lp_slope(
        self, x: Array, norms: Array, tangent: Array, out: Array, window: Window, power: float
    ) -> None:
        """Each window's sum of `tangent * sign(x) * (abs(x) / norm) ** (power - 1)`."""

    def lp_spread(
        self,
        x: Array,
        norms: Array,
        grad: Array,
        out: Array,
        window: Window,
        exponent: float,
        factor: float,
        signed: bool,
    ) -> None:
        """Each cell's sum of `factor * grad * (abs(x) / norm) ** exponent` over its windows.

        `signed` multiplies it by `sign(x)`. A zero norm adds nothing, and a zero cell gets 0
        unless `exponent` is 0.
        """

    def unfold(self, x: Array, out: Array, conv: Conv) -> None:
        """Copy each window's taps out, with 0 for padding."""

    def fold(self, x: Array, out: Array, conv: Conv) -> None:
        """The transpose of `unfold`."""

    def conv(
        self, x: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
    ) -> None:
        """Cross-correlate. `bias` has the dtype of `out`, a floating one.

        With a `conv.filtering`, which only the host gets, neither need, and `weight` is its table.
        """

    def conv_grad_input(
        self, grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
    ) -> None:
        """The transpose of `conv` in `x`, plus a bias for each of its channels."""

    def conv_grad_weight(self, grad: Array, x: Array, out: Array, conv: Conv) -> None:
        """The transpose of `conv` in `weight`."""

    def normalise(self, x: Array, affine: Array, table: Array, out: Array, norm: Norm) -> None:
        """`affine` has each channel's weight and then its bias, in float64. `x` is not empty.

        `table` starts as zeros, but for statistics that are not to be found, and ends with them.
        """

    def normalise_backward(
        self,
        grad: Array,
        x: Array,
        affine: Array,
        table: Array,
        out: Array | None,
        sums: Array,
        norm: Norm,
    ) -> None:
        """`sums` is float64 `(2, samples, channels)`: gradients for the bias, and the weight."""

    def resizing_matrix(self, scale: Scale, dtype: Dtype) -> Banded:
        """With weights of that dtype."""

    def transposed_matrix(self, matrix: Banded) -> Banded: ...

    def apply_matrices(
        self, x: Array, out: Array, shape: Shape, matrices: dict[int, Banded]
    ) -> None:
        """Multiply `x`, of that shape, along some axes, in the dtype of the matrices' weights.

        `out` is not empty. An integer one is rounded as by `combine`.
        """

    def channel_sum(self, x: Array, out: Array, planes: Planes) -> None:
        """Sum `(outer, cells, inner)` to `(cells,)`."""

    def channel_fill(self, values: Array | None, out: Array, planes: Planes) -> None:
        """The transpose of `channel_sum`. `None` stands for zeros."""

    def combine(self, first: Array, second: Array, out: Array, operation: int) -> None:
        """Cell by cell, in floating point, into an `out` that may be an operand.

        For an integer `out` the result is rounded half to even and clipped, and NaN gives 0.
        `COPY` gives `first`, and `MASK` the same but 0 where `second` is NaN. `SIGN` gives
        `first * sign(second)`, and 0 where `second` is 0.
        """
