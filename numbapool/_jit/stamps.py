"""Hashes of what compiled code is made from. None holds a path, a time or a processor's model."""

import hashlib
import importlib.resources
import os
from collections.abc import Iterator
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba

from .target import CHECKED, LEVEL


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _texts(place: Any) -> Iterator[bytes]:
    if place.name.endswith(".py"):
        yield place.read_bytes()
    elif not place.name.startswith((".", "__")) and place.is_dir():
        for member in sorted(place.iterdir(), key=lambda member: member.name):
            yield from _texts(member)


def sources(*names: str) -> str:
    """Of these modules and folders of the package. Call it on import: the files may change later.

    Where only bytecode is installed nothing vouches for the code, so no two processes agree.
    """
    members = importlib.resources.files(__name__.rsplit(".", 2)[0]).iterdir()
    chosen = sorted((m for m in members if m.name in names), key=lambda member: member.name)
    text = b"\0".join(text for member in chosen for text in _texts(member))
    return hashlib.sha256(text or os.urandom(16)).hexdigest()


SHARED = digest(
    sources("_backend.py", "_geometry", "_jit"), numba.__version__, llvmlite.__version__
)
CPU = digest(
    SHARED, sources("_cpu"), llvm.get_process_triple(), object.__basicsize__, LEVEL.name, CHECKED
)
CALLERS = digest(CPU, sources("_dispatch", "_interop", "_ops"))  # a user's compiled calls
