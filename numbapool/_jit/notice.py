"""Tell someone who is waiting that the wait is for the compiler."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator

_PATIENCE_SECONDS = 2.0
_MESSAGE = (
    "numbapool is compiling kernels, which it keeps on disk for later runs. "
    "`python -m numbapool precompile` does that ahead of time."
)

_spent, _told = 0.0, False


def _is_watched() -> bool:
    with contextlib.suppress(AttributeError, ValueError):  # it may be missing or closed
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    return False


@contextlib.contextmanager
def timed() -> Iterator[None]:
    """Around each step of compiling. The time of steps inside another counts once."""
    global _spent, _told
    origin = time.perf_counter() - _spent
    yield
    _spent = time.perf_counter() - origin
    if _spent >= _PATIENCE_SECONDS and not _told:
        _told = True
        # Where nothing is configured, logging prints warnings alone.
        level = logging.WARNING if _is_watched() else logging.INFO
        logging.getLogger("numbapool").log(level, _MESSAGE)
