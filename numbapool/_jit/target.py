"""The instruction-set level that kernels are compiled for. Its processors all run the same code."""

import os
import re
from typing import NamedTuple

import llvmlite.binding as llvm
from numba import config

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


_PROBE = """define <64 x i8> @twice(<64 x i8> %a, <64 x i8> %b) {
  %sum = add <64 x i8> %a, %b
  ret <64 x i8> %sum
}"""


def _widest_vector(name: str, features: str) -> int:
    """The bytes that LLVM adds at once on such a processor. Its name and features imply others."""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    code = target.create_target_machine(name, features).emit_assembly(llvm.parse_assembly(_PROBE))
    return 64 if re.search("vpaddb.*zmm", code) else 32 if re.search("vpaddb.*ymm", code) else 16


def _level() -> Level:
    if width := os.environ.get("_NUMBAPOOL_VECTOR_BYTES"):  # for the tests, and for a wheel
        return next(level for level in _LEVELS if level.vector_bytes == int(width))
    features, most = private.host_features(), 64
    if (given := config.CPU_FEATURES) is not None:
        lacked = {f"+{name[1:]}" for name in given.split(",") if name.startswith("-")}
        features = {*features, *given.split(",")} - lacked
        most = _widest_vector(config.CPU_NAME or "generic", given)
    usable = (level for level in _LEVELS if features.issuperset(level.needs.split()))
    return next(level for level in usable if level.vector_bytes <= most)


LEVEL = _level()
VECTOR_BYTES = LEVEL.vector_bytes
HAS_MASKS = VECTOR_BYTES == 64  # in registers of their own, which make masked moves cheap
CHECKED = bool(os.environ.get("_NUMBAPOOL_CHECKED"))  # for the tests: check every access
