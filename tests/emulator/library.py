"""Build and load the stand-in driver, and the twins of kernels."""

import ctypes
import functools
import os
import subprocess
from pathlib import Path

import numpy as np

from numbapool._jit import stamps
from numbapool._jit.store import folder

from .ptx import translate

HERE = Path(__file__).parent
SOURCES = b"".join((HERE / name).read_bytes() for name in ("device.h", "ptx.py"))
PARTS = "memory", "traffic", "threads", "warps", "driver"
GCC = "gcc -Og -march=native -w -fwrapv -fno-strict-aliasing -ffp-contract=off -U_FORTIFY_SOURCE"


def build(source, library, *options):
    unfinished = library.with_suffix(f".{os.getpid()}")
    command = [*GCC.split(), "-shared", "-fPIC", f"-I{HERE}", "-include", "device.h", *options]
    subprocess.run(
        [*command, "-xc", "-", "-o", unfinished, "-lm"], input=source.encode(), check=True
    )
    return unfinished.replace(library)


FOLDER = folder() / f"emulated-{stamps.digest(SOURCES, stamps.SHARED, stamps.sources('_cuda'))}"
FOLDER.mkdir(parents=True, exist_ok=True)


def ptx_file(name):
    return FOLDER / f"{stamps.digest(name)}.ptx"


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
@functools.cache
def find_kernel(name):
    """A twin is built when its kernel first runs: many are only disassembled."""
    ptx = ptx_file(name.decode())
    twin = ptx.with_suffix(".so")
    if not twin.exists():
        build(translate(ptx.read_text()), twin)
    return ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(twin), "kernel"))


driver = ctypes.CDLL(
    build(
        "".join(f'#include "{name}.c"\n' for name in PARTS),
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
