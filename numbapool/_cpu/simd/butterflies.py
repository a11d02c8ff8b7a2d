"""A few complex vectors at a time, for Fourier transforms: a tuple of `(real, imaginary)` pairs.

In memory the imaginary parts are `apart` elements after the real ones.
"""

import math
from typing import Any, TypeAlias, cast

from numba import types

from .buffers import Buffer, check_range, pointer
from .elements import constant
from .instruction import I64, Ints, Llvm, Operand, Site, instruction
from .vectors import Vector, broadcast

Complex: TypeAlias = tuple[tuple[Vector, Vector], ...]
_Complex: TypeAlias = tuple[Llvm, Llvm]
_FUSED = ("contract",)


def _unpack(site: Site, values: Any) -> list[Any]:
    return [tuple(part.llvm for part in site.members(pair)) for pair in site.members(values)]


def _pack(site: Site, values: list[_Complex]) -> Llvm:
    return site.pack(
        [site.context.make_tuple(site.builder, site.result[0], pair) for pair in values]
    )


def _places(site: Site, buffer: Operand, at: Any, step: Any, apart: Any, values: Any) -> list[Any]:
    """For a tuple of type `values`. The offsets stay apart from `at`, so that loops hoist them."""
    builder, kind, places = site.builder, values[0][0], []
    for n in range(len(values)):
        offset = builder.mul(site.index(step), I64(n))
        starts = site.index(at), builder.add(site.index(at), site.index(apart))
        for start in starts:
            check_range(site, buffer, builder.add(start, offset), I64(kind.lanes))
        places.append(
            [
                builder.bitcast(pointer(site, buffer, start, offset), kind.llvm.as_pointer())
                for start in starts
            ]
        )
    return places


def _times(builder: Any, value: _Complex, factor: _Complex) -> _Complex:
    ac, ad, bc, bd = (builder.fmul(one, other, flags=_FUSED) for one in value for other in factor)
    return builder.fsub(ac, bd, flags=_FUSED), builder.fadd(ad, bc, flags=_FUSED)


def _transform(builder: Any, values: list[_Complex]) -> list[_Complex]:
    count = len(values)
    if count == 1:
        return values
    halves = zip(_transform(builder, values[::2]), _transform(builder, values[1::2]), strict=True)
    lows, highs = [], []
    for n, (even, (real, imaginary)) in enumerate(halves):
        if 8 * n % count == 0 and 8 * n // count % 2:  # an eighth of a turn
            root = constant(real.type, math.sqrt(0.5))
            sums = builder.fadd(real, imaginary), builder.fsub(imaginary, real)
            real, imaginary = (builder.fmul(part, root, flags=_FUSED) for part in sums)
        odd = (imaginary, builder.fneg(real)) if 4 * n >= count else (real, imaginary)
        lows.append(tuple(builder.fadd(a, b, flags=_FUSED) for a, b in zip(even, odd, strict=True)))
        highs.append(
            tuple(builder.fsub(a, b, flags=_FUSED) for a, b in zip(even, odd, strict=True))
        )
    return [*lows, *highs]


@instruction(
    lambda buffer, at, step, apart, radix, like: types.UniTuple(types.UniTuple(like, 2), len(radix))
)
def load_complex(
    site: Site, buffer: Buffer, at: int, step: int, apart: int, radix: Ints, like: Vector
) -> Complex:
    """As many as the tuple `radix` is long, `step` apart."""
    places = _places(site, buffer, at, step, apart, site.result)
    return _pack(
        site, [(site.builder.load(a, align=1), site.builder.load(b, align=1)) for a, b in places]
    )


@instruction(lambda buffer, at, step, apart, values: types.none)
def store_complex(
    site: Site, buffer: Buffer, at: int, step: int, apart: int, values: Complex
) -> None:
    places = _places(site, buffer, at, step, apart, cast(Operand, values).type)
    for pair, value in zip(places, _unpack(site, values), strict=True):
        for place, part in zip(pair, value, strict=True):
            site.builder.store(part, place, align=1)


@instruction(lambda values: values)
def butterfly(site: Site, values: Complex) -> Complex:
    """The discrete Fourier transform of up to eight."""
    return _pack(site, _transform(site.builder, _unpack(site, values)))


@instruction(lambda values, roots, step: values)
def twiddled(site: Site, values: Complex, roots: Buffer, step: int) -> Complex:
    """Value `n` times the complex scalar whose parts are at `roots[n * step]` and after it."""
    builder, (first, *others), turned = site.builder, _unpack(site, values), []
    for n, value in enumerate(others, 1):
        at = builder.mul(site.index(step), I64(n))
        check_range(site, roots, at, I64(2))
        parts = (builder.load(pointer(site, roots, at, I64(part))) for part in (0, 1))
        real, imaginary = (broadcast(builder, part, site.result[0][0].lanes) for part in parts)
        turned.append(_times(builder, value, (real, imaginary)))
    return _pack(site, [first, *turned])
