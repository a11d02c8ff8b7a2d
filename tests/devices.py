"""The kinds of array that the shared tests run on.

Each is a namespace of the public functions that takes and returns NumPy arrays, whatever it runs
on. `scale` bounds the sizes of random cases, and `effort` multiplies their number.
"""

import contextlib
import functools
from unittest import mock

import numpy as np

import numbapool

from .plans import replanned


class Host:
    scale, effort, is_host = 12, 4, True

    def put(self, value):
        return value

    def get(self, value):
        return value

    def __getattr__(self, name):
        return getattr(numbapool, name)


class Device:
    scale, effort, is_host = 40, 3, False

    def __init__(self, kind, upload, download):
        self._kind, self._upload, self._download = kind, upload, download

    def put(self, value):
        if isinstance(value, dict):
            return {key: self.put(member) for key, member in value.items()}
        if isinstance(value, tuple):
            return tuple(map(self.put, value))
        return self._upload(np.array(value, order="C")) if isinstance(value, np.ndarray) else value

    def get(self, value):
        if isinstance(value, tuple):
            return tuple(map(self.get, value))
        assert value is None or isinstance(value, self._kind), "a result is of its input's kind"
        return None if value is None else self._download(value)

    def _call(self, function, *args, **options):
        return self.get(function(*self.put(args), **self.put(options)))

    def __getattr__(self, name):
        return functools.partial(self._call, getattr(numbapool, name))


@contextlib.contextmanager
def numba_arrays():
    from numba import cuda

    stream = cuda.stream()

    def retyped(array, dtype):
        """Numba copies only NumPy's own dtypes, which bfloat16 is not."""
        return cuda.devicearray.DeviceNDArray(
            array.shape, array.strides, dtype, array.stream, array.gpu_data
        )

    def upload(array):
        if array.dtype.kind == "V":
            return retyped(upload(array.view("u2")), array.dtype)
        return cuda.to_device(array, stream)

    def download(array):
        if array.dtype.kind == "V":
            return download(retyped(array, np.dtype("u2"))).view(array.dtype)
        host = array.copy_to_host(stream=stream)
        stream.synchronize()
        return host

    yield Device(cuda.devicearray.DeviceNDArray, upload, download)


@contextlib.contextmanager
def emulated(**sizes):
    """Numba's arrays on `tests/emulator`, with some of the backend's sizes changed."""
    from numbapool._cuda import sizes as module

    with (
        replanned(*(mock.patch.object(module, *pair) for pair in sizes.items())),
        numba_arrays() as device,
    ):
        yield device


@contextlib.contextmanager
def cupy_arrays():
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        yield Device(cupy.ndarray, cupy.asarray, cupy.asnumpy)


@contextlib.contextmanager
def cuda_tensors():
    import torch

    def upload(array):
        if array.dtype.kind == "V":
            return upload(array.view("i2")).view(torch.bfloat16)
        return torch.from_numpy(array).cuda()

    def download(tensor):
        if tensor.dtype == torch.bfloat16:
            return download(tensor.view(torch.int16)).view("bfloat16")
        return tensor.cpu().numpy()

    with torch.cuda.stream(torch.cuda.Stream()):
        yield Device(torch.Tensor, upload, download)


# On a GPU, each works on a stream other than the default.
DEVICES = {
    "cpu": lambda: contextlib.nullcontext(Host()),
    "emulator": emulated,
    "emulator-64-bit": functools.partial(emulated, NARROW_EXTENT=0),
    "numba": numba_arrays,
    "cupy": cupy_arrays,
    "torch": cuda_tensors,
}
