"""Build and load the stand-in driver, and the twins of kernels."""

import ctypes
import hashlib
import os
import subprocess
from pathlib import Path

import numpy as np

from numbapool._jit.store import folder

HERE = Path(__file__).parent
SOURCES = b"".join((HERE / name).read_bytes() for name in ("device.h", "ptx.py"))
GCC = "gcc -O1 -march=native -w -fwrapv -fno-strict-aliasing -ffp-contract=off -U_FORTIFY_SOURCE"


def build(source, library, *options):
    unfinished = library.with_suffix(f".{os.getpid()}")
    command = [*GCC.split(), "-shared", "-fPIC", f"-I{HERE}", "-include", "device.h", *options]
    subprocess.run(
        [*command, "-xc", "-", "-o", unfinished, "-lm"], input=source.encode(), check=True
    )
    return unfinished.replace(library)


# A cached kernel is of no use here without its twin, so the two have a stamp of their own.
FOLDER = folder() / f"emulated-{hashlib.sha256(SOURCES).hexdigest()[:12]}"
FOLDER.mkdir(parents=True, exist_ok=True)


def twin_of(name):
    return FOLDER / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.so"


def ptx_of(name):
    return twin_of(name).with_suffix(".ptx").read_text()


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
def find_kernel(name):
    return ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(twin_of(name.decode())), "kernel"))


driver = ctypes.CDLL(
    build(
        '#include "memory.c"\n#include "driver.c"',
        FOLDER / "libcuda.so",
        "-O2",
        "-Wl,-soname,libcuda.so.1",
    ),
    ctypes.RTLD_GLOBAL,
)
driver.borrow.restype, BORROWED = ctypes.c_uint64, {}


def variable(name, kind=ctypes.c_uint64):
    return kind.in_dll(driver, name)


def address_of(array, device):
    """Where a device sees the first element of a NumPy array, which is kept alive from now on."""
    low, high = np.lib.array_utils.byte_bounds(array)
    if (key := (low, high, device)) not in BORROWED:
        BORROWED[key] = (
            driver.borrow(ctypes.c_void_p(low), ctypes.c_uint64(high - low), device),
            array,
        )
    return BORROWED[key][0] + array.ctypes.data - low if array.size else 0


def last_fault():
    return variable("fault", ctypes.c_char * 200).value.decode()


variable("find_kernel").value = ctypes.cast(find_kernel, ctypes.c_void_p).value
