"""Lp pooling and its derivatives, as reductions of terms `weight * scale ** exponent`.

A state keeps the scale whose power is greatest, and the sum of all terms over that power. So no
power is taken of anything but a ratio, and none overflows.
"""

from typing import Any, NamedTuple

from .._backend import SINGLE_POWERS, Array
from .._geometry.dtypes import FLOAT64, Dtype, precise
from .._geometry.windows import UNDIVIDED, Window
from .numbers import reader, scalar_type, signed_by, writer
from .pool import reduce
from .pool.reductions import Arrays, Numbers, Steps, numbers_of
from .runtime.toolkit import device

_NORM, _SLOPE, _SPREAD, _SIGNED_SPREAD = range(4)


class _Powers(NamedTuple):
    work: Dtype
    kind: int
    idempotent: bool = False
    shares: int = UNDIVIDED

    def companion(self, wide: bool) -> Dtype:
        return self.work

    def steps(self, wide: bool, dtypes: tuple[Dtype, ...]) -> Steps:
        work, kind, write = scalar_type(self.work), self.kind, writer(dtypes[3])
        read, read_weight, read_base = (reader(dtype, work) for dtype in dtypes[:3])
        zero, one = work(0), work(1)

        @device
        def raised(base: Any, exponent: Any) -> Any:
            if exponent == one:
                return base
            return base * base if exponent == work(2) else work(base**exponent)

        @device
        def leaf(source: Any, weights: Any, at: int, cell: int) -> Any:
            value = read(source, at)
            weight = one if kind == _NORM else read_weight(weights, at)
            return abs(value), signed_by(weight, value, zero) if kind != _NORM else weight

        @device
        def merge(numbers: Numbers, first: Any, second: Any) -> Any:
            if first[0] == zero or second[0] == zero:
                return second if first[0] == zero else first
            if (second[0] > first[0]) == (numbers.exponent > zero):
                first, second = second, first
            ratio = second[0] / first[0] if numbers.exponent > zero else first[0] / second[0]
            share = one if first[0] == second[0] else raised(ratio, abs(numbers.exponent))
            return first[0], first[1] + second[1] * share

        @device
        def finish(n: Numbers, pointers: Any, at: int, state: Any, axes: Any, place: Any) -> None:
            scale, value = state
            if scale == zero:
                value = zero
            elif kind == _NORM:
                value = scale * raised(value, one / n.exponent)
            elif kind == _SLOPE:
                value *= raised(scale / read_base(pointers[2], at), n.exponent)
            else:
                cell = read_base(pointers[2], at)
                value *= n.factor * raised(abs(cell) / scale, -n.exponent)
                value = signed_by(value, cell, zero) if kind == _SIGNED_SPREAD else value
                value = zero if cell == zero and n.exponent != zero else value
            write(pointers[3], at, value)

        return Steps(leaf, merge, merge, finish)


def lp_dtype(dtype: Dtype, power: float) -> Dtype:
    return precise(dtype) if SINGLE_POWERS[0] <= power <= SINGLE_POWERS[1] else FLOAT64


def lp_norm(x: Array, out: Array, window: Window, power: float) -> None:
    work = lp_dtype(out.dtype, power)
    reduce(window, False, _Powers(work, _NORM), numbers_of(work, 1, power), Arrays(x, out=out))


def lp_slope(
    x: Array, norms: Array, tangent: Array, out: Array, window: Window, power: float
) -> None:
    numbers = numbers_of(norms.dtype, 1, power - 1)
    reduce(window, False, _Powers(norms.dtype, _SLOPE), numbers, Arrays(x, tangent, norms, out))


def lp_spread(
    x: Array,
    norms: Array,
    grad: Array,
    out: Array,
    window: Window,
    exponent: float,
    factor: float,
    signed: bool,
) -> None:
    powers = _Powers(norms.dtype, _SIGNED_SPREAD if signed else _SPREAD)
    numbers = numbers_of(norms.dtype, 1, -exponent, factor)
    reduce(window, True, powers, numbers, Arrays(norms, grad, x, out))
