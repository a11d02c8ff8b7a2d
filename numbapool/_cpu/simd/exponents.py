"""Powers of float64 vectors. LLVM's own `pow` calls the C library once for each lane."""

import math

from llvmlite import ir

from ..jit import inlined
from .elements import constant
from .instruction import I64, Llvm, Site, Value, instruction
from .vectors import Vector, splat, where

_FRACTION_BITS, _BIAS = 52, 1023
_ROUNDER = 1.5 * 2.0**_FRACTION_BITS  # adding it leaves the nearest integer in the lowest bits
_ROOT_TWO = math.sqrt(2)
_FARTHEST = 1000.0

# Series, highest term first: log2((1 + s) / (1 - s)) / s in powers of s * s, and 2 ** f.
_LOGARITHM = tuple(2 / math.log(2) / (2 * n + 1) for n in range(9, -1, -1))
_EXPONENTIAL = tuple(math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1))


@instruction(lambda vector: vector)
def _exponent_of(site: Site, vector: Value) -> Llvm:
    """`floor(log2(vector))`, for positive normal numbers."""
    builder, floats = site.builder, vector.llvm.type
    ints = ir.VectorType(I64, floats.count)
    biased = builder.lshr(builder.bitcast(vector.llvm, ints), constant(ints, _FRACTION_BITS))
    marked = builder.or_(biased, builder.bitcast(constant(floats, _ROUNDER), ints))
    return builder.fsub(builder.bitcast(marked, floats), constant(floats, _ROUNDER + _BIAS))


@instruction(lambda vector: vector)
def _two_to(site: Site, vector: Value) -> Llvm:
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
def normal_power(base: Vector, exponent: float) -> Vector:
    """For a `base` within `2 ** -1000` to `2 ** 1000`. The result is clipped to that range too."""
    one, farthest = splat(1, base), splat(_FARTHEST, base)
    whole = _exponent_of(base * splat(_ROOT_TWO, base))
    near_one = base * _two_to(splat(0, base) - whole)
    s = (near_one - one) / (near_one + one)
    logarithm = splat(exponent, base) * (whole + s * _series(_LOGARITHM, s * s))
    logarithm = where(logarithm < farthest, logarithm, farthest)
    logarithm = where(logarithm > splat(-_FARTHEST, base), logarithm, splat(-_FARTHEST, base))
    whole = (logarithm + splat(_ROUNDER, base)) - splat(_ROUNDER, base)
    return _two_to(whole) * _series(_EXPONENTIAL, logarithm - whole)
