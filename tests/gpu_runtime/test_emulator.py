"""The emulator catches what it claims to, and the kernels use atomics only as promised."""

import numpy as np
import pytest
from numba import cuda

import numbapool

from ..checks import as_list, assert_close
from ..devices import emulated
from ..emulator.library import last_fault, variable
from ..operations import OPERATIONS, calls_of, random_cases


def lost_update(out):
    out[0] += 1


def two_blocks_on_a_cell(out):
    out[cuda.threadIdx.x] = 1


def read_beside_an_atomic(out):
    cuda.atomic.add(out, 0, 1 + out[0])


def unwritten_shared(out):
    tile = cuda.shared.array(4, np.float32)
    tile[cuda.threadIdx.x] = 1
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[cuda.threadIdx.x + 2]


def missing_barrier(out):
    tile = cuda.shared.array(2, np.float32)
    for _ in range(len(out)):
        tile[cuda.threadIdx.x] = out[cuda.grid(1)]
        cuda.syncthreads()
        out[cuda.grid(1)] = tile[1 - cuda.threadIdx.x]


def barrier_for_some(out):
    if cuda.threadIdx.x:
        cuda.syncthreads()


def past_the_end(out):
    out[cuda.grid(1) + 1] = 1


def sound(out):
    tile = cuda.shared.array(2, np.float32)
    tile[cuda.threadIdx.x] = cuda.grid(1)
    cuda.syncthreads()
    cuda.atomic.add(out, cuda.threadIdx.x, tile[1 - cuda.threadIdx.x])


def launched(kernel, out):
    with pytest.warns(Warning, match="Grid size"):
        configured = cuda.jit(kernel)[2, 2]
    configured(out)
    return out.copy_to_host().tolist()


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [
        (lost_update, "race"),
        (two_blocks_on_a_cell, "race"),
        (read_beside_an_atomic, "race"),
        (missing_barrier, "race"),
        (unwritten_shared, "unwritten shared memory"),
        (barrier_for_some, "missed barrier"),
        (past_the_end, "out of bounds"),
    ],
)
def test_a_planted_fault_fails_the_launch_and_spoils_no_other(kernel, fault):
    with pytest.raises(Exception, match="ILLEGAL_ADDRESS"):
        launched(kernel, cuda.to_device(np.zeros(4, "f4")))
    assert last_fault().startswith(fault)
    assert launched(sound, cuda.to_device(np.zeros(4, "f4"))) == [4, 2, 0, 0]


@pytest.mark.parametrize(
    ("offset", "device", "fault"), [(2, 0, "misaligned"), (0, 1, "another device")]
)
def test_a_bad_pointer_fails_the_launch(offset, device, fault):
    with cuda.gpus[device]:
        memory = cuda.to_device(np.zeros(8, "f4"))
    interface = memory.__cuda_array_interface__ | {"shape": (4,)}
    interface["data"] = interface["data"][0] + offset, False
    with pytest.raises(Exception, match="ILLEGAL_ADDRESS"):
        launched(sound, cuda.from_cuda_array_interface(interface))
    assert last_fault().startswith(fault)


def test_new_memory_is_nan():
    assert np.isnan(cuda.device_array(5, "f4").copy_to_host()).all()


def atomic_sums(call, *args, **options):
    before = variable("atomic_sums").value
    return as_list(call(*args, **options))[0], variable("atomic_sums").value - before


def test_one_atomic_for_each_window_that_overlaps():
    x = np.random.default_rng(0).normal(size=(6, 6))
    with emulated() as api:
        for stride, count in (2, 0), (1, 25):
            grad = api.max_pool2d(x, 2, stride)
            assert atomic_sums(api.max_pool2d_backward, grad, x, 2, stride)[1] == count


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_deterministic_adds_nothing_atomically(operation):
    with emulated() as api:
        for case in random_cases(operation, 6, 4):
            for name, args, options in calls_of(case):
                fixed, count = atomic_sums(getattr(api, name), *args, **options, deterministic=True)
                assert count == 0
                assert_close(fixed, as_list(getattr(numbapool, name)(*args, **options))[0], case)
