"""The instruction-set level that kernels are compiled for. Its processors all run the same code."""

import os
from typing import NamedTuple

from . import private


class Level(NamedTuple):
    name: str  # LLVM's
    vector_bytes: int
    needs: str


_V2 = "+cx16 +popcnt +sse4.2 +ssse3"
_V3 = f"{_V2} +avx +avx2 +bmi +bmi2 +f16c +fma +lzcnt +movbe"
_LEVELS = (
    Level("x86-64-v4", 64, f"{_V3} +avx512bw +avx512cd +avx512dq +avx512f +avx512vl"),
    Level("x86-64-v3", 32, _V3),
    Level("x86-64-v2", 16, _V2),
    Level("generic", 16, ""),
)


def _level() -> Level:
    if width := os.environ.get("_NUMBAPOOL_VECTOR_BYTES"):  # for the tests, and for a wheel
        return next(level for level in _LEVELS if level.vector_bytes == int(width))
    features = set(private.cpu_features().split(","))
    return next(level for level in _LEVELS if features.issuperset(level.needs.split()))


LEVEL = _level()
VECTOR_BYTES = LEVEL.vector_bytes
CHECKED = bool(os.environ.get("_NUMBAPOOL_CHECKED"))  # for the tests: check every access
