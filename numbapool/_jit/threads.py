"""How many of Numba's threads a launch may use."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numba

from . import private

_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


def _was_forked_beside_openmp() -> bool:
    """Whether a parent, which may never have imported us, can have left us dead OpenMP threads."""
    with contextlib.suppress(OSError):
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        forked = bool(flags & _FORKED_WITHOUT_EXEC)
        return forked and b"libgomp" in Path("/proc/self/maps").read_bytes()
    return False


# GNU OpenMP does not survive a fork.
_forks = [True] * _was_forked_beside_openmp()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=functools.partial(_forks.append, True))

_most = ContextVar("most_threads", default=sys.maxsize)


def within_threads(most: int, function: Callable[..., Any], *args: Any) -> Any:
    """Call with no more than `most` threads."""
    token = _most.set(min(most, _most.get()))
    try:
        return function(*args)
    finally:
        _most.reset(token)


def thread_count(start: Callable[[], Any] = private.start_threads) -> int:
    """The threads that a large launch would get now, once started. No result may depend on it."""
    most = _most.get()
    if _forks or most <= 1 or numba.config.NUMBA_NUM_THREADS <= 1:
        return 1
    start()
    return min(numba.get_num_threads(), most)
