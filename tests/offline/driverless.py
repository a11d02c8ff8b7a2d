"""Everything a call does on a GPU, up to the driver: compiling, linking and packing arguments.

Arrays are addresses that are never read, and launches are recorded instead of run.
"""

import contextlib
import itertools
import math
import re
import subprocess
from types import SimpleNamespace
from unittest import mock

import numpy as np

from numbapool._cuda.runtime import session, toolkit

_compiled = toolkit.compiled
_addresses = itertools.count(2**40, 2**40)


class Unbacked:
    """An object with the CUDA Array Interface, and no memory."""

    def __init__(self, shape, dtype, stream=None, strides=None):
        self.shape, self.size = shape, math.prod(shape)
        self.__cuda_array_interface__ = {
            "shape": shape,
            "typestr": np.dtype(dtype).str,
            "data": (next(_addresses), False),
            "strides": strides,
            "version": 3,
        }


def unbacked(value):
    return Unbacked(value.shape, value.dtype) if isinstance(value, np.ndarray) else value


def _forget():
    session._kernel.cache_clear()
    _compiled.cache_clear()


@contextlib.contextmanager
def no_hardware():
    with (
        mock.patch.multiple(
            toolkit, device_of=lambda _: 0, entered=contextlib.nullcontext, read=lambda *_: 0
        ),
        mock.patch.object(toolkit.cuda, "device_array", Unbacked),
    ):
        _forget()
        yield
        _forget()


@contextlib.contextmanager
def collecting():
    """Yield the set of `(kernel, signature, threads)` that calls would have compiled."""
    found = set()
    with (
        no_hardware(),
        mock.patch.multiple(
            toolkit, compiled=lambda *key: found.add(key[:3]), launch=lambda *_: None
        ),
    ):
        yield found


@contextlib.contextmanager
def compiling_for(capability):
    """Yield the list of launches, as the driver would get them."""
    from numba.cuda import dispatcher
    from numba.cuda.codegen import CUDACodeLibrary

    launches, device = [], SimpleNamespace(compute_capability=capability)
    function = mock.Mock()
    with (
        no_hardware(),
        mock.patch.multiple(
            dispatcher,
            get_current_device=lambda: device,
            launch=lambda *args: launches.append(args),
        ),
        mock.patch.multiple(
            CUDACodeLibrary,
            _ensure_cc=lambda _, cc: cc or capability,
            get_cufunc=lambda _: function,
        ),
        mock.patch.object(dispatcher.driver, "_to_core_stream", lambda stream: stream),
    ):
        yield launches


def inspect_kernel(kernel, signature, threads, capability, folder):
    """Build a kernel as a launch would, and return its PTX and what ptxas says of it."""
    with compiling_for(capability):
        (built,) = toolkit.compiled(kernel, signature, threads, 0).overloads.values()
        assert built.library.get_cubin().code
        ptx = built.library.get_asm_str()
    (folder / "kernel.ptx").write_text(ptx)
    command = [
        "ptxas",
        "-v",
        "-arch=sm_{}{}".format(*capability),
        "kernel.ptx",
        "-o",
        "kernel.cubin",
    ]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    patterns = {
        "registers": r"Used (\d+) registers",
        "spills": r"(\d+) bytes spill stores",
        "stack": r"(\d+) bytes stack frame",
    }
    return ptx, SimpleNamespace(
        **{key: max(map(int, re.findall(p, report))) for key, p in patterns.items()}
    )
