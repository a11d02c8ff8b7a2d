"""Hashes of what compiled code is made from. None holds a path, a time or a processor's model."""

import hashlib
import importlib.resources
import os
import sys
from collections.abc import Iterator
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba

from .target import CHECKED, LEVEL

_BYTECODE_HEADER = 16  # bytes, which hold the source's time

# Numba's settings that change the code that it emits
_SETTINGS = (
    "BOUNDSCHECK", "DEBUG_ARRAY_OPT_RUNTIME", "DEBUG_JIT", "DEBUG_NRT", "DEBUGINFO_DEFAULT",
    "EXTEND_VARIABLE_LIFETIMES", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE", "CUDA_DEBUGINFO_DEFAULT",
)  # fmt: skip


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _texts(place: Any) -> Iterator[bytes]:
    if place.name.endswith(".py"):
        yield place.read_bytes()
    elif place.name.endswith(".pyc"):  # where only bytecode is installed
        yield place.read_bytes()[_BYTECODE_HEADER:]
    elif not place.name.startswith((".", "__")) and place.is_dir():
        for member in sorted(place.iterdir(), key=lambda member: member.name):
            yield from _texts(member)


def sources(*names: str) -> str:
    """Of these modules and folders of the package. Call it on import: the files may change later.

    Where there are no files, as in a frozen program, no two processes agree.
    """
    members = importlib.resources.files(__name__.rsplit(".", 2)[0]).iterdir()
    chosen = sorted(
        (m for m in members if m.name.partition(".")[0] in names), key=lambda member: member.name
    )
    text = b"\0".join(text for member in chosen for text in _texts(member))
    return hashlib.sha256(text or os.urandom(16)).hexdigest()


SHARED = digest(
    sources("_backend", "_geometry", "_jit"),
    numba.__version__,
    llvmlite.__version__,
    [str(getattr(numba.config, name, None)) for name in _SETTINGS],
)
# The rest of LLVM's triple has its vendor, and on macOS the kernel's release.
_SYSTEM = llvm.get_process_triple().partition("-")[0], sys.platform
CPU = digest(SHARED, sources("_cpu"), _SYSTEM, object.__basicsize__, LEVEL.name, CHECKED)
CALLERS = digest(CPU, sources("_dispatch", "_interop", "_ops"))  # a user's compiled calls
