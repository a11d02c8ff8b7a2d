"""The members of a bare filter over gaps, which scales the weights that are left up to the whole.

With `C(a, w)` for the plain filter, `v` for 1 at each cell and 0 at each gap, and `S = sum(w)`:

    y = S * R + bias,  where  R = C(v * x, w) / D  and  D = C(v, w)

Along a weight `u`, `R` changes by `(C(v * x, u) - R * C(v, u)) / D`, and the gain `S / D` by
`(sum(u) - gain * C(v, u)) / D`. As in `normalising`, a member that gets `along_x` or `along_weight`
gives its own derivative along that array.
"""

import functools
import math
from typing import Any

from .._backend import Array, Backend, Finish, Gaps
from .._geometry.axes import Axis, each_axis, make_axis, padded_axis
from .._geometry.convolution import Conv
from .._geometry.dtypes import FLOAT32, FLOAT64, is_float, joint, precise
from .._geometry.errors import bad_value
from .._geometry.spans import on_first_use
from .._geometry.views import each_cell
from .._geometry.windows import Planes
from .arithmetic import Arithmetic, copy
from .call import Call
from .family import Options, Part
from .gaps import fill_hollows, filled, hollow_value, marks_if_any

_NEGATIVE = "a filter that skips gaps must have finite weights of at least 0, got {}"


def is_among_gaps(given: Options) -> bool:
    if "skipna" not in given:
        return False
    modes = given["padding_mode"]
    is_open = modes is None or (isinstance(modes, tuple | list) and None in modes)
    return bool(given["skipna"] or given["nodata"] is not None or given["min_count"] or is_open)


def _with_padding(axis: Axis) -> Axis:
    """A tap on each place of the padded axis."""
    size = axis.before + axis.size + axis.after
    return make_axis(axis.size, size, 1, 1, 1, axis.before, axis.after)


class _Filter(Arithmetic):
    def __init__(
        self,
        backend: Backend,
        call: Call,
        x: Array,
        weight: Array,
        mask: Array | None = None,
        factors: Array | None = None,
    ) -> None:
        self.call, self.conv, result = call, call.geometry, call.result.dtype
        if self.conv.algorithm == "fast":  # only the check keeps a window of gaps exactly 0
            self.conv = self.conv._replace(algorithm="auto")
        work = precise(joint(x.dtype, weight.dtype, result))
        work = FLOAT64 if not is_float(result) and result.itemsize >= 4 else work
        super().__init__(backend, self.conv.filtering.work if self.conv.filtering else work)
        backend.check_range(
            weight, math.inf, functools.partial(bad_value, call.frame.name, _NEGATIVE)
        )
        self.x, self.weight, self.factors = x, weight, factors
        self.marks = marks_if_any(backend, call, x, mask)
        self.y = backend.empty(call.fit.y, self.work)  # for its shape

    def _for(self, weight: Array, conv: Conv) -> tuple[Array, Conv]:
        """Only the call's own weight may have been factored."""
        return (
            (self.factors, conv)
            if self.factors and weight is self.weight
            else (weight, conv._replace(filtering=None))
        )

    def filtered(self, cells: Array, weight: Array, conv: Conv | None = None) -> Array:
        weight, conv = self._for(weight, conv or self.conv)
        self.backend.conv(cells, weight, None, out := self.like(self.y), conv, Finish())
        return out

    def spread(self, grad: Array, weight: Array) -> Array:
        weight, conv = self._for(weight, self.conv)
        self.backend.conv_grad_input(grad, weight, None, out := self.like(self.x), conv, Finish())
        return out

    def matched(self, grad: Array, cells: Array, conv: Conv) -> Array:
        self.backend.conv_grad_weight(
            grad, cells, out := self.like(self.weight), conv._replace(filtering=None)
        )
        return out

    def total(self, array: Array) -> Array:
        out = self.backend.empty((1,), FLOAT64)
        self.backend.channel_sum(array, out, Planes(1, array.size, 0, 1))
        return out

    def finish(
        self, values: Array, gain: Array, bias: Array | None, add: Array | None, out: Array
    ) -> None:
        """Scale, add and clip, as a filter of one tap does."""
        unit, clip = each_cell(1), self.call.given.get("clip", ())
        scaling = Conv(1, 1, 1, 1, False, (unit, unit, each_cell(out.size)), bare=True)
        bias, add = (array and self.without(array, None) for array in (bias, add))
        self.backend.conv(values, gain, bias, out, scaling, Finish(add, *clip))

    def cells(self, array: Array) -> Array:
        return filled(self.backend, self.marks, array, 0) if self.marks else array

    @on_first_use
    def present(self) -> tuple[Array, Conv]:
        """`v`, with 1 on the padding that counts as cells, and the geometry of a filter on that."""
        conv, ones = self.conv, self.presence(self.x, self.marks)
        pads = [
            not (a.mode or is_open) and a.before + a.after > 0
            for a, is_open in zip(conv.axes, conv.open_axes, strict=True)
        ]
        if not any(pads):
            return ones, conv
        axes = each_axis(
            lambda a, pad: _with_padding(a) if pad else each_cell(a.size), conv.axes, pads
        )
        size = conv.batch * conv.groups * math.prod(axis.windows for axis in axes)
        gaps = self.minus(self.full(ones, 1), ones)
        minus, one = (self.backend.scalar(n, self.work) for n in (-1, 1))
        padded = self.backend.empty((size,), self.work)
        self.backend.conv(
            gaps, minus, one, padded, conv._replace(axes=axes, filtering=None), Finish()
        )
        return padded, conv._replace(
            axes=each_axis(lambda a, pad: padded_axis(a) if pad else a, conv.axes, pads)
        )

    def left(self, weight: Array) -> Array:
        """`C(v, weight)`"""
        return self.filtered(self.present[0], weight, self.present[1])

    divisor = on_first_use(lambda self: self.left(self.weight))

    @on_first_use
    def hollows(self) -> Array:
        """Marks of the windows with no weight left, or too few cells."""
        self.backend.mark(
            self.divisor, Gaps(None, 0, False), marks := self.backend.empty(self.y.shape, FLOAT32)
        )
        if least := self.call["min_count"]:
            self.backend.mark_below(
                self.left(self.full(self.weight, 1)), least - 0.5, few := self.like(marks)
            )
            marks = self.plus(marks, few)
        return marks

    def kept(self, values: Array) -> Array:
        return self.without(values, self.hollows)

    def shared(self, values: Array) -> Array:
        return self.kept(self.over(values, self.divisor))

    @on_first_use
    def gain(self) -> Array:
        return self.shared(self.full(self.y, self.total(self.weight)))

    def gain_along(self, u: Array) -> Array:
        return self.shared(
            self.minus(self.full(self.y, self.total(u)), self.times(self.gain, self.left(u)))
        )

    def ratio(self, cells: Array) -> Array:
        return self.shared(self.filtered(cells, self.weight))

    def ratio_along(self, cells: Array, ratio: Array, u: Array) -> Array:
        return self.shared(self.minus(self.filtered(cells, u), self.times(ratio, self.left(u))))


def forward(
    backend: Backend,
    call: Call,
    y: Array,
    bias: Array | None = None,
    add: Array | None = None,
    hollow: Array | None = None,
    **arrays: Array,
) -> None:
    do = _Filter(backend, call, **arrays)
    if y.size == 0:
        return
    ratio = do.over(do.filtered(do.cells(do.x), do.weight), do.divisor)  # NaN with no weight left
    exact = y if y.dtype == do.work else do.like(y)
    do.finish(ratio, do.total(do.weight), bias, add, exact)
    if exact is not y:
        copy(backend, exact, y)
    if call.nodata is not None:
        backend.avoid(exact, None, y, call.nodata)
    if call.nodata is not None or hollow or call["min_count"]:
        fill_hollows(backend, do.hollows, y, hollow_value(y, call.nodata), hollow)


def _for_input(do: _Filter, grad: Array, along_weight: Array | None = None) -> Array:
    pulled = do.spread(do.kept(do.times(grad, do.gain)), along_weight or do.weight)
    if along_weight:
        moved = do.kept(do.times(grad, do.gain_along(along_weight)))
        pulled = do.plus(pulled, do.spread(moved, do.weight))
    return do.without(pulled, do.marks)


def _for_weight(
    do: _Filter, grad: Array, along_x: Array | None = None, along_weight: Array | None = None
) -> Array:
    cells, grad = do.cells(along_x or do.x), do.kept(grad)
    ratio = do.ratio(cells)
    on_cells = do.times(grad, do.gain_along(along_weight) if along_weight else do.gain)
    on_sum = do.times(grad, do.ratio_along(cells, ratio, along_weight) if along_weight else ratio)
    on_left = do.times(on_cells, ratio)
    if along_weight:
        on_left = do.plus(on_left, do.times(on_sum, do.gain))
    matches = do.minus(do.matched(on_cells, cells, do.conv), do.matched(on_left, *do.present))
    return do.plus(matches, do.full(matches, do.total(on_sum)))


def _for_bias(do: _Filter, grad: Array) -> Array:
    return do.total(do.kept(grad))


def _input_tangent(do: _Filter, grad_grad: Array, along_weight: Array | None = None) -> Array:
    if along_weight:
        return _weight_tangent(do, along_weight, grad_grad)
    return do.kept(do.times(do.gain, do.filtered(do.cells(grad_grad), do.weight)))


def _weight_tangent(
    do: _Filter, grad_grad: Array, along_x: Array | None = None, along_weight: Array | None = None
) -> Array:
    cells, u = do.cells(along_x or do.x), grad_grad
    ratio = do.ratio(cells)
    if along_weight:
        both = [
            do.times(do.gain_along(a), do.ratio_along(cells, ratio, b))
            for a, b in ((u, along_weight), (along_weight, u))
        ]
        return do.times(do.plus(*both), do.divisor)
    moved = do.times(do.gain_along(u), do.filtered(cells, do.weight))
    return do.kept(do.plus(moved, do.times(do.gain, do.filtered(cells, u))))


def _bias_tangent(do: _Filter, grad_grad: Array) -> Array:
    return do.kept(do.full(do.y, grad_grad))


def _derivative(
    terms: list[Any], backend: Backend, call: Call, *results: Array | None, **arrays: Array
) -> None:
    own = {key: arrays.pop(key) for key in [*arrays] if key.startswith(("grad", "along"))}
    add, do = arrays.pop("add", None), _Filter(backend, call, **arrays)
    for term, out in zip(terms, results, strict=True):
        if out:
            values = term(do, **own)
            if "clip" in call.given:  # of a prepared layer
                do.finish(values, backend.scalar(1, FLOAT64), None, add, values := do.like(values))
            copy(backend, values, out)


_TERMS: dict[Part, list[Any]] = {
    Part.BACKWARD: [_for_input, _for_weight, _for_bias],
    Part.BACKWARD_INPUT: [_for_input],
    Part.BACKWARD_WEIGHT: [_for_weight],
    Part.BACKWARD_BIAS: [_for_bias],
    Part.TANGENT: [_input_tangent],
    Part.WEIGHT_TANGENT: [_weight_tangent],
    Part.BIAS_TANGENT: [_bias_tangent],
}
DERIVATIVES = {part: functools.partial(_derivative, terms) for part, terms in _TERMS.items()}
