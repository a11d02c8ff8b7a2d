"""Powers of float64 vectors. LLVM's own `pow` calls the C library once for each lane.

A scaled number is a value and a scale, and stands for `value * 2 ** scale`. It cannot overflow.
"""

import math

from llvmlite import ir

from ..._jit.compiler import inlined
from .elements import constant
from .instruction import I64, Site, instruction
from .vectors import Vector, is_nan, larger, magnitude, nan_where, rounded, splat, where

_FRACTION_BITS, _BIAS = 52, 1023
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS  # adding it leaves the nearest integer in the lowest bits
_ROOT_TWO = math.sqrt(2)
_FARTHEST = 1000.0
NO_SCALE = -1e300  # that of zero

# Series, highest term first: log2((1 + s) / (1 - s)) / s in powers of s * s, and 2 ** f.
_LOGARITHM = tuple(2 / math.log(2) / (2 * n + 1) for n in range(9, -1, -1))
_EXPONENTIAL = tuple(math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1))


@instruction(lambda vector: vector)
def _exponent_of(site: Site, vector: Vector) -> Vector:
    """`floor(log2(vector))`, for positive normal numbers."""
    builder, floats = site.builder, vector.llvm.type
    ints = ir.VectorType(I64, floats.count)
    biased = builder.lshr(builder.bitcast(vector.llvm, ints), constant(ints, _FRACTION_BITS))
    marked = builder.or_(biased, builder.bitcast(constant(floats, _ROUNDER), ints))
    return builder.fsub(builder.bitcast(marked, floats), constant(floats, _ROUNDER + _BIAS))


@instruction(lambda vector: vector)
def _two_to(site: Site, vector: Vector) -> Vector:
    """`2 ** vector`, for whole numbers that give a normal one."""
    builder, floats = site.builder, vector.llvm.type
    ints = ir.VectorType(I64, floats.count)
    biased = builder.bitcast(builder.fadd(vector.llvm, constant(floats, _ROUNDER + _BIAS)), ints)
    return builder.bitcast(builder.shl(biased, constant(ints, _FRACTION_BITS)), floats)


@inlined
def _series(terms: tuple[float, ...], at: Vector) -> Vector:
    total = splat(terms[0], at)
    for term in terms[1:]:
        total = total * at + splat(term, at)
    return total


@inlined
def _clipped(value: Vector, bound: float) -> Vector:
    return larger(
        where(value < splat(bound, value), value, splat(bound, value)), splat(-bound, value)
    )


@inlined
def _split(size: Vector) -> tuple[Vector, Vector]:
    """A normal number as a factor near 1, and an exponent."""
    whole = _exponent_of(size * splat(_ROOT_TWO, size))
    return size * _two_to(splat(0, size) - whole), whole


@inlined
def _logarithm(near_one: Vector) -> Vector:
    s = (near_one - splat(1, near_one)) / (near_one + splat(1, near_one))
    return s * _series(_LOGARITHM, s * s)


@inlined
def normal_power(base: Vector, exponent: float) -> Vector:
    """For a `base` within `2 ** -1000` to `2 ** 1000`. The result is clipped to that range too."""
    near_one, whole = _split(base)
    logarithm = _clipped(splat(exponent, base) * (whole + _logarithm(near_one)), _FARTHEST)
    whole = (logarithm + splat(_ROUNDER, base)) - splat(_ROUNDER, base)
    return nan_where(is_nan(base), _two_to(whole) * _series(_EXPONENTIAL, logarithm - whole))


@inlined
def _split_any(value: Vector) -> tuple[Vector, Vector]:
    """`_split` for any number. One that is zero or not finite is its own factor."""
    size, zero = magnitude(value), splat(0, value)
    shift = where(size < splat(1, size), splat(100, size), splat(-100, size))
    whole = _split(size * _two_to(shift))[1]
    is_ordinary = (size > zero) & (size < splat(math.inf, size))
    near_one = value * _two_to(shift) * _two_to(zero - whole)
    return where(is_ordinary, near_one, value), where(is_ordinary, whole - shift, zero)


@inlined
def _halves(number: float) -> tuple[float, float]:
    """Two terms, of which the first can be multiplied by any exponent without rounding."""
    spread = number * (2.0**27 + 1)
    high = spread - (spread - number)
    return high, number - high


@inlined
def scaled_power(size: Vector, exponent: float, weight: Vector) -> tuple[Vector, Vector]:
    """`weight * size ** exponent` as a scaled number, or zero where `size` is."""
    (near_one, whole), (factor, scale) = _split_any(size), _split_any(weight)
    (high, low) = _halves(exponent)
    zero, product = splat(0, size), splat(high, size) * whole
    rest = splat(low, size) * whole + splat(exponent, size) * _logarithm(near_one)
    rest = rest + (product - rounded(product))
    value = factor * _series(_EXPONENTIAL, rest - rounded(rest))
    scale = scale + (rounded(product) + rounded(rest))
    is_finite, is_zero = size < splat(math.inf, size), (size == zero) | (value == zero)
    value, scale = where(is_finite, value, size), where(is_finite, scale, zero)
    return where(is_zero, zero, value), where(is_zero, splat(NO_SCALE, size), scale)


@inlined
def shrinking(scale: Vector) -> Vector:
    """`2 ** scale` for a scale of at most 0. It never vanishes, so infinity stays infinite."""
    return _two_to(larger(scale, splat(-_FARTHEST / 2, scale)))


@inlined
def unscaled(value: Vector, scale: Vector) -> Vector:
    first = _clipped(scale, _FARTHEST)
    return value * _two_to(_clipped(scale - first, _FARTHEST)) * _two_to(first)


@inlined
def scaled_root(value: Vector, scale: Vector, degree: float) -> Vector:
    """The root of a scaled number that is not negative."""
    (near_one, whole), (high, low) = _split_any(value), _halves(degree)
    divisor = splat(degree, value)
    quotient = _clipped(rounded((scale + whole) / divisor), 4 * _FARTHEST)
    rest = (scale - quotient * splat(high, value)) - quotient * splat(low, value)
    rest = _clipped((rest + whole + _logarithm(near_one)) / divisor, 8 * _FARTHEST)
    root = unscaled(_series(_EXPONENTIAL, rest - rounded(rest)), quotient + rounded(rest))
    return where((value > splat(0, value)) & (value < splat(math.inf, value)), root, value)
