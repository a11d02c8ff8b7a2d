"""Arrays that follow the CUDA Array Interface as CuPy and PyTorch do, over host memory."""

import contextlib
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from numbapool._cuda.runtime import toolkit


class Exporter:
    """Any object with the interface, at version 3."""

    def __init__(self, host, stream=None, device=0):
        self.host, self.stream, self.number = host, stream, device

    @property
    def __cuda_array_interface__(self):
        given = self.host.__array_interface__
        data = given["data"] if self.host.size else (0, False)
        keys = {key: given[key] for key in ("shape", "typestr", "strides")}
        return keys | {"data": data, "version": 3, "stream": self.stream}


class CuPyArray(Exporter):
    __module__ = "cupy"

    @property
    def device(self):
        return SimpleNamespace(id=self.number)


@contextlib.contextmanager
def watched():
    """Yield the device and stream of each launch, and the pairs of streams that were ordered."""
    seen, launch = SimpleNamespace(launches=set(), orders=[], device=None), toolkit.launch

    def record(kernel, blocks, threads, stream, *rest):
        seen.launches.add((seen.device, stream))
        launch(kernel, blocks, threads, stream, *rest)

    def enter(number):
        seen.device = number
        return np.errstate(all="ignore")

    with mock.patch.multiple(
        toolkit,
        launch=record,
        entered=enter,
        stream_of=lambda handle, _: handle,
        order=lambda *pair: seen.orders.append(pair),
    ):
        yield seen


@contextlib.contextmanager
def cupy(stream):
    """Its allocator and its current stream belong to the current device."""
    current = [0]

    @contextlib.contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    module = SimpleNamespace(
        empty=lambda shape, dtype: CuPyArray(np.empty(shape, dtype), stream, current[-1]),
        cuda=SimpleNamespace(
            Device=device, get_current_stream=lambda: SimpleNamespace(ptr=stream + current[-1])
        ),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", module)
        yield lambda host, device=0: CuPyArray(host, stream + device, device)


@contextlib.contextmanager
def pytorch(stream):
    """Real tensors that claim to be on a GPU. As there, they export no stream."""
    import torch

    class CudaTensor(torch.Tensor):
        is_cuda, number, __torch_function__ = True, 0, torch._C._disabled_torch_function_impl

        def detach(self):
            return upload(self.host, self.number)

        @property
        def device(self):
            return torch.device("cuda", self.number)

        @property
        def host(self):
            return torch.Tensor.detach(self).numpy()

        @property
        def __cuda_array_interface__(self):
            if self.requires_grad:
                raise RuntimeError("the interface of a tensor that requires grad")
            interface = Exporter(self.host).__cuda_array_interface__
            return {key: value for key, value in interface.items() if key != "stream"}

    def upload(host, device=0):
        tensor = torch.from_numpy(host).as_subclass(CudaTensor)
        tensor.number = device
        return tensor

    def empty(shape, dtype, device):
        return upload(np.empty(shape, str(dtype).removeprefix("torch.")), device.index)

    with (
        mock.patch.object(torch, "empty", empty),
        mock.patch.object(
            torch.cuda,
            "current_stream",
            lambda device: SimpleNamespace(cuda_stream=stream + device.index),
        ),
    ):
        yield upload
