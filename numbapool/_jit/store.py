"""The disk cache. An entry is whole and under its own name, or as good as missing."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import time
from pathlib import Path

import numba

from . import private

_PACKAGE = Path(__file__).parents[1]
_SUM_BYTES = hashlib.sha256().digest_size

BUNDLED = _PACKAGE / "kernels"  # a wheel may bring this
_BESIDE = _PACKAGE / "__pycache__" / "kernels"

_MOST_STAMPS, _MOST_IDLE_SECONDS = 8, 30 * 24 * 3600


def folder() -> Path:
    """Entries are code, so the user's own folder is not read where the package's will do."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "numbapool")
    return _BESIDE if _is_writable(_BESIDE) else private.user_cache_folder() / "numbapool"


def _is_writable(place: Path) -> bool:
    nearest = next(path for path in (place, *place.parents) if os.path.exists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


@functools.cache
def _note_use(place: Path) -> None:
    """A folder's time says when a process last began to use it."""
    with contextlib.suppress(OSError):
        os.utime(place)


def _prune(root: Path) -> None:
    """Remove the entries of the versions and settings that have been out of use for longest."""
    stamps = [path for path in root.iterdir() if re.fullmatch("[0-9a-f]{24}", path.name)]
    by_use = sorted(((path.stat().st_mtime, path) for path in stamps), reverse=True)
    for number, (used, path) in enumerate(by_use):
        if number >= _MOST_STAMPS or time.time() - used > _MOST_IDLE_SECONDS:
            shutil.rmtree(path, ignore_errors=True)


def _checksum(stamp: str, name: str, entry: bytes) -> bytes:
    return hashlib.sha256(f"{stamp}/{name}".encode() + entry).digest()


def read(stamp: str, name: str) -> bytes | None:
    # A read-only installation may have been filled ahead of time.
    for root in BUNDLED, *[_BESIDE] * (not numba.config.CACHE_DIR), folder():
        with contextlib.suppress(OSError):
            content = (root / stamp / name).read_bytes()
            if _checksum(stamp, name, content[_SUM_BYTES:]) == content[:_SUM_BYTES]:
                _note_use(root / stamp)
                return content[_SUM_BYTES:]
    return None


def write(stamp: str, name: str, entry: bytes) -> None:
    """A full or read-only disk only costs the next process a compilation."""
    place = folder() / stamp
    unfinished, is_new = place / f".{os.urandom(8).hex()}", not os.path.exists(place)
    with contextlib.suppress(OSError):
        place.mkdir(parents=True, exist_ok=True)
        try:
            unfinished.write_bytes(_checksum(stamp, name, entry) + entry)
            unfinished.replace(place / name)
        finally:
            unfinished.unlink(missing_ok=True)
        if is_new:
            _prune(place.parent)
