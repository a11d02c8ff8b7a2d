"""How many of Numba's threads a launch may use."""

import contextlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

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
    os.register_at_fork(after_in_child=lambda: _forks.append(True))

_serial = ContextVar("serial", default=False)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For callers that already run on every core."""
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


def thread_count() -> int:
    """The threads that a large launch would get now. No result may depend on it."""
    if _forks or _serial.get():
        return 1
    private.start_threads()
    return numba.get_num_threads()
