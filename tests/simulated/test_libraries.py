"""Other libraries' device arrays: their stream, device and allocator."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from numba import cuda

import numbapool

from ..checks import as_list
from ..operations import OPERATIONS, calls_of, random_cases
from ..test_arrays import HOLDERS, read_only
from . import stand_ins
from .stand_ins import Exporter, watched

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
            assert (seen.launches, seen.orders) == ({(1, STREAM + 1)}, [])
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
        y = numbapool.max_pool2d(Exporter(X, named), 2)
    assert seen.launches == {(0, used)}
    assert isinstance(y, cuda.devicearray.FakeCUDAArray)


def test_another_arrays_stream_is_waited_for_and_waits():
    with watched() as seen:
        numbapool.conv2d(Exporter(X, 70), Exporter(X[0], 80))
    assert (seen.launches, seen.orders) == ({(0, 70)}, [(80, 70), (70, 80)])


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
