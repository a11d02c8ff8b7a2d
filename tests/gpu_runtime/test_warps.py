"""The emulator's matrix instructions and traces: against Triton's code, and with planted faults."""

import ctypes
import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numba import cuda

from .. import emulator
from ..emulator.library import address_of, driver, last_fault, ptx_file


class Config(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_uint32 * 7), ("stream", ctypes.c_uint64))


@pytest.fixture(scope="module")
def triton_ptx(tmp_path_factory):
    environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path_factory.mktemp("triton"))}

    @functools.cache
    def compiled(name):
        command = [sys.executable, Path(__file__).with_name("triton_product.py"), name]
        return subprocess.check_output(command, env=environment, text=True)

    return compiled


def product_by(ptx, dtype):
    """Whether that kernel's product is right, and its fault. Small whole numbers are exact."""
    rng, out = np.random.default_rng(0), np.zeros((32, 64), "f4")
    left, right = rng.integers(-9, 9, (32, 96)), rng.integers(-9, 9, (96, 64))
    arrays = left.astype(dtype), right.astype(dtype), out
    words = np.uint64([*(address_of(array, 0) for array in arrays), 0, 0])
    parameters = np.uint64(words.ctypes.data + 8 * np.arange(len(words)))
    ptx_file(name := hashlib.sha256(ptx.encode()).hexdigest()).write_text(ptx)
    with cuda.gpus[0]:
        config = Config((1, 1, 1, 128, 1, 1, 0))
        driver.cuLaunchKernelEx(ctypes.byref(config), name.encode(), parameters.ctypes)
    return np.array_equal(out, left @ right), last_fault().partition(":")[0]


@pytest.mark.parametrize(("name", "dtype"), [("fp16", "f2"), ("bf16", bfloat16), ("fp32", "f4")])
def test_tritons_product_is_right(triton_ptx, name, dtype):
    ptx = triton_ptx(name)
    assert all(word in ptx for word in ("mma.sync", "ldmatrix", "cp.async"))
    assert product_by(ptx, dtype) == (True, "")


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        (".trans", "", ""),
        ("cp.async.wait_group", "cp.async.wait_group 9; //", ""),
        ("cp.async.commit_group;", "", ""),
        ("bar.sync", "// ", "unwritten shared memory"),
        ("mma.sync", "setp.lt.u32 %few, %tid.x, 9; @%few mma.sync", "divided warp"),
    ],
)
def test_a_fault_that_is_planted_in_it_shows(triton_ptx, right, wrong, fault):
    ptx = triton_ptx("fp16").replace(right, wrong)
    assert product_by(ptx, "f2") == (False, fault)


def strided(out, x, step):
    tile, me = cuda.shared.array(1024, np.float32), cuda.threadIdx.x
    total = np.float32(0)
    for n in range(me % 2, 3):  # the even lanes make one more turn, and the warp then rejoins
        total += x[n * 1024 + (me // 2) * step]
    tile[me * step] = total
    cuda.syncthreads()
    out[me * step + 1] = tile[(31 - me) * step]


@pytest.mark.parametrize(
    ("step", "stores", "conflicts"), [(1, 4 / 5, 0), (2, 1 / 2, 2), (8, 1 / 8, 14), (9, 1 / 8, 0)]
)
def test_a_trace_counts_sectors_and_bank_conflicts(step, stores, conflicts):
    with emulator.traced(), pytest.warns(Warning, match="Grid size"):
        cuda.jit(strided)[1, 32](*(cuda.device_array(4096, "f4") for _ in range(2)), step)
    trace = emulator.last_trace()
    assert trace.stores.wanted / trace.stores.moved == stores
    assert trace.loads.wanted / trace.loads.moved == 1 / min(step, 8)
    assert trace.bank_conflicts == conflicts
