"""Every CUDA kernel, compiled without a GPU, and held to what a fast one must be."""

import re

import numpy as np
import pytest

import numbapool

from . import calls
from .driverless import Unbacked, collecting, compiling_for, inspect_kernel

NARROW, WIDE = 2, 2**28


def kernels_of(calling, *args):
    with collecting() as found:
        calling(*args)
    return found


def check(found, capability, folder, is_narrow):
    assert found
    for kernel, signature, threads in found:
        ptx, report = inspect_kernel(kernel, signature, threads, capability, folder)
        label = re.search(r"\.entry (\w+)", ptx)[1], signature
        assert (report.spills, report.stack) == (0, 0), label
        assert ".f64" not in ptx or "float64" in str(signature), label
        assert not is_narrow or not re.search(r"(div|rem)\.[su]64", ptx), label


@pytest.mark.parametrize("capability", [(8, 0), (9, 0)], ids=["sm_80", "sm_90"])
@pytest.mark.parametrize("batch", [NARROW, WIDE], ids=["32-bit", "64-bit"])
def test_float32(capability, batch, tmp_path):
    check(kernels_of(calls.every_kernel, "f4", batch), capability, tmp_path, batch == NARROW)


@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_other_floats(dtype, tmp_path):
    check(kernels_of(calls.every_kernel, dtype, NARROW), (9, 0), tmp_path, True)


def test_integers(tmp_path):
    check(kernels_of(calls.other_dtypes), (9, 0), tmp_path, True)


def test_a_launch_reaches_the_driver_with_the_arrays_addresses():
    x = Unbacked((4, 64, 64), np.float32)
    with compiling_for((9, 0)) as launches:
        y = numbapool.max_pool2d(x, 2)
    ((_, _, _, *arguments),) = launches
    addresses = [array.__cuda_array_interface__["data"][0] for array in (x, y)]
    assert set(addresses) <= {int(getattr(value, "value", value)) for value in arguments}
