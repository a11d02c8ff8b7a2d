"""The disk cache. An entry is whole and under its own name, or as good as missing."""

import contextlib
import hashlib
import os
from pathlib import Path

import numba

from . import private

_PACKAGE = Path(__file__).parents[1]
_SUM_BYTES = hashlib.sha256().digest_size

BUNDLED = _PACKAGE / "kernels"  # a wheel may bring this


def folders() -> list[Path]:
    """Where entries are written: in the first of these that takes them."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "numbapool")]
    return [_PACKAGE / "__pycache__" / "kernels", private.user_cache_folder() / "numbapool"]


def _checksum(stamp: str, name: str, entry: bytes) -> bytes:
    return hashlib.sha256(f"{stamp}/{name}".encode() + entry).digest()


def read(stamp: str, name: str) -> bytes | None:
    for folder in BUNDLED, *folders():
        with contextlib.suppress(OSError):
            content = (folder / stamp / name).read_bytes()
            if _checksum(stamp, name, content[_SUM_BYTES:]) == content[:_SUM_BYTES]:
                return content[_SUM_BYTES:]
    return None


def write(stamp: str, name: str, entry: bytes) -> None:
    """A full or read-only disk only costs the next process a compilation."""
    for folder in folders():
        unfinished = folder / stamp / f".{os.urandom(8).hex()}"
        with contextlib.suppress(OSError):
            unfinished.parent.mkdir(parents=True, exist_ok=True)
            try:
                unfinished.write_bytes(_checksum(stamp, name, entry) + entry)
                unfinished.replace(folder / stamp / name)
            finally:
                unfinished.unlink(missing_ok=True)
            return
