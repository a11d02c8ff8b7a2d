"""Files of compiled code that can be trusted: whole, or as good as missing."""

import hashlib
import os
import threading
from pathlib import Path

_SUM_BYTES = hashlib.sha256().digest_size


def read(path: Path) -> bytes | None:
    """`None` if the file is damaged."""
    content = path.read_bytes()
    checksum, entry = content[:_SUM_BYTES], content[_SUM_BYTES:]
    return entry if hashlib.sha256(entry).digest() == checksum else None


def write(path: Path, entry: bytes) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    unfinished.write_bytes(hashlib.sha256(entry).digest() + entry)
    unfinished.replace(path)
