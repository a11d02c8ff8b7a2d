"""Other libraries' device arrays: their stream, device and allocator."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numba import cuda

import numbapool

from ..checks import as_list, assert_close
from ..emulator import traced, watched
from ..operations import OPERATIONS, calls_of, random_cases
from ..test_arrays import HOLDERS, read_only
from . import stand_ins
from .stand_ins import Exporter, JaxArray, Lender

STREAM = 70
X = np.random.default_rng(0).normal(size=(2, 4, 4))


def placed(options, upload):
    return {k: upload(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}


@pytest.fixture(params=[stand_ins.cupy, stand_ins.pytorch])
def upload(request):
    with request.param(STREAM) as function:
        yield function


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_results_are_the_librarys_own_on_its_device_and_stream(upload, operation):
    for case in random_cases(operation, 2):
        for name, args, options in calls_of(case):
            function = getattr(numbapool, name)
            with watched() as seen:
                results = function(
                    *(upload(array, 1) for array in args),
                    **placed(options, lambda array: upload(array, 1)),
                )
            assert {*seen} - {("host waits", STREAM + 1, 0)} == {("launch", STREAM + 1, 1)}
            for actual, expected in zip(
                as_list(results), as_list(function(*args, **options)), strict=True
            ):
                assert (type(actual), actual.number) == (type(upload(X)), 1)
                np.testing.assert_allclose(actual.host, expected, atol=1e-12, strict=True)


def test_mixed_devices(upload):
    for weight in X[0], upload(X[0], 1):
        with pytest.raises(TypeError, match=r"conv2d: .* same device"):
            numbapool.conv2d(upload(X), weight)
    with pytest.raises(TypeError, match="x must be on the same device"):
        numbapool.max_pool2d(X, 1, out=upload(X.copy()))
    with pytest.raises(TypeError, match="out must be on the same device"):
        numbapool.max_pool2d(upload(X), 1, out=X.copy())


def test_out(upload):
    x, out = upload(X.copy()), upload(np.zeros((2, 2, 4))[..., ::2])
    assert numbapool.max_pool2d(x, 2, out=out) is out
    np.testing.assert_array_equal(out.host, numbapool.max_pool2d(X, 2))
    with pytest.raises(ValueError, match="share memory"):
        numbapool.max_pool2d(x, 1, out=x)


def test_a_read_only_out_is_refused():
    with pytest.raises(ValueError, match="out must be writable"):
        numbapool.max_pool2d(Exporter(X), 1, out=Exporter(read_only(X)))


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
@pytest.mark.parametrize("kind", ["strided", "flipped", "Fortran", "read-only"])
def test_arrays_that_are_not_contiguous(operation, kind):
    for name, args, options in calls_of(random_cases(operation, 2)[1]):
        function = getattr(numbapool, name)
        results = function(
            *(Exporter(np.asarray(HOLDERS[kind](a))) for a in args), **placed(options, Exporter)
        )
        for actual, expected in zip(
            as_list(results), as_list(function(*args, **options)), strict=True
        ):
            np.testing.assert_allclose(actual.copy_to_host(), expected, atol=1e-12)


@pytest.mark.parametrize(("named", "used"), [(None, 0), (1, 0), (2, 2), (STREAM, STREAM)])
def test_the_stream_that_the_interface_names(named, used):
    with watched() as seen:
        y = numbapool.max_pool2d(Exporter(X, named, 1), 2)
    assert {*seen} == {("launch", used, 1)}
    assert isinstance(y, cuda.devicearray.DeviceNDArray)
    assert int(y.stream) == used


def test_another_arrays_stream_is_waited_for_and_waits():
    with watched() as seen:
        numbapool.conv2d(Exporter(X, 70), Exporter(X[0], 80))
    assert seen == [("waits for", 70, 80), ("launch", 70, 0), ("waits for", 80, 70)]


def test_a_numba_out_on_the_default_stream_is_ordered_too():
    side, out = cuda.stream(), cuda.device_array((2, 4, 2))
    x = cuda.to_device(X, side)
    with watched() as seen:
        numbapool.max_pool1d(x, 2, out=out)
    assert seen == [
        ("waits for", int(side), 0),
        ("launch", int(side), 0),
        ("waits for", 0, int(side)),
    ]


def test_the_host_waits_only_to_check_indices_and_samples(upload):
    def waits(function, *args, **options):
        with watched() as seen:
            function(*args, **options)
        return ("host waits", STREAM, 0) in seen

    x, indices = upload(X), upload(np.zeros(X.shape, int))
    assert waits(numbapool.max_unpool2d, x, indices, 1, output_size=X.shape[-2:])
    assert waits(numbapool.fractional_max_pool2d, x, 2, 2, samples=0.5)
    assert not waits(numbapool.max_unpool2d, x, indices, 2, check_indices=False)
    assert not waits(numbapool.max_pool2d_backward, x, x, 3, 1, 1)
    assert not waits(numbapool.conv2d_backward, x, x, upload(X[0, :3, :3].copy()), 1.0, padding=1)


def test_a_broadcast_numba_array():
    rows = np.broadcast_to(np.arange(8.0), (3, 8))
    y = numbapool.max_pool1d(cuda.to_device(rows), 2)
    assert y.copy_to_host().tolist() == [[1, 3, 5, 7]] * 3


@pytest.mark.parametrize("kind", [Lender, JaxArray])
def test_a_dlpack_array_gets_ready_and_is_held_until_it_has_been_read(kind):
    x = kind(X.copy()[:, ::2])
    with watched() as seen:
        y, pull = numbapool.vjp(numbapool.avg_pool1d, x, kernel_size=2)
    assert ({*x.asked}, seen[-2:]) == ({1}, [("launch", 0, 0), ("host waits", 0, 0)])
    np.testing.assert_allclose(y.copy_to_host(), numbapool.avg_pool1d(x.host, 2))
    assert pull(y)[0].shape == x.host.shape


def test_an_interface_with_a_mask_is_refused():
    with pytest.raises(TypeError, match="x must not have a mask"):
        numbapool.max_pool2d(Exporter(X, mask=Exporter(X > 0)), 2)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.complex64])
def test_a_cuda_tensor_of_another_dtype_is_refused_by_name(dtype):
    with stand_ins.pytorch(STREAM) as upload, pytest.raises(TypeError, match=str(dtype)[6:]):
        numbapool.max_pool1d(upload(torch.ones(4).to(dtype)), 2)


def test_a_bfloat16_cuda_tensor_as_input_and_as_out():
    with stand_ins.pytorch(STREAM) as upload:
        x, out = (upload(torch.tensor(a, dtype=torch.bfloat16)) for a in ([1, 2, 8], [0, 0]))
        for y in numbapool.avg_pool1d(x, 2, 1), numbapool.avg_pool1d(x, 2, 1, out=out):
            assert (y.dtype, y.host.tolist()) == (torch.bfloat16, [1.5, 5])


def test_a_cuda_tensor_with_the_negative_bit_as_input_and_as_out():
    with stand_ins.pytorch(STREAM) as upload:
        x, out = torch._neg_view(upload(np.array([1.0, 3, 2]))), upload(np.zeros(2))
        assert numbapool.max_pool1d(x, 2, 1).host.tolist() == [-1, -2]
        numbapool.max_pool1d(x, 2, 1, out=torch._neg_view(out))
        assert out.host.tolist() == [1, 2]


def test_a_cuda_out_gets_a_new_version():
    with stand_ins.pytorch(STREAM) as upload:
        out = upload(np.zeros((2, 2, 2)))
        numbapool.max_pool2d(upload(X), 2, out=out)
    assert out._version == 1


def test_numbas_simulator_gets_its_own_arrays_back():
    program = """
from numba import cuda
import numbapool, numpy
x, out = cuda.to_device(numpy.array([1.0, 3, 2])), cuda.device_array(2)
y, pull = numbapool.vjp(numbapool.max_pool1d, x, kernel_size=2, stride=1)
assert numbapool.max_pool1d(x, 2, 1, out=out) is out
print(type(y) is type(x), out.copy_to_host(), pull(y)[0].copy_to_host())
"""
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed == "True [3. 3.] [0. 6. 0.]\n"


def test_a_cuda_tensor_that_requires_grad():
    with stand_ins.pytorch(STREAM) as upload:
        x = upload(np.array([1.0, 3, 2])).requires_grad_()
        (grad,) = torch.autograd.grad(numbapool.max_pool1d(x, 2, 1), x, upload(np.ones(2)))
    assert grad.tolist() == [0, 2, 0]


def test_without_numba_cuda_the_error_names_the_extra():
    program = """
import sys, types
sys.modules["numba_cuda"] = None
import numbapool
numbapool.max_pool1d(types.SimpleNamespace(__cuda_array_interface__={}), 2)
"""
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "ImportError: numbapool needs numba-cuda" in error
    assert "numbapool[cuda13]" in error


def test_a_first_call_on_another_gpu_leaves_the_current_context():
    program = """
from tests.gpu_runtime.stand_ins import Exporter
from numbapool._cuda.runtime.toolkit import cuda, driver
import numbapool, numpy
cuda.current_context()
before = int(driver.cuCtxGetCurrent())
numbapool.max_pool1d(Exporter(numpy.ones(4), device=1), 2)
assert int(driver.cuCtxGetCurrent()) == before != 0
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def test_one_layer_serves_gpus_with_tensor_cores_and_without():
    x, weight = (
        np.random.default_rng(0).normal(size=s).astype("f2") for s in ((16, 9), (32, 16, 3))
    )
    layer = numbapool.prepare(numbapool.conv1d, weight)
    for device, path in (0, "tensor"), (2, "gemm"), (0, "tensor"):
        with traced(10**9) as traces:
            y = layer(Exporter(x, device=device))
        assert path in str(traces[-1][0])
        with cuda.gpus[device]:
            assert_close(y.copy_to_host(), layer(x))
