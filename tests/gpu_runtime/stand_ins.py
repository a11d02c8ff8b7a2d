"""Arrays that behave as other libraries' do, over host memory that the emulated devices borrow."""

import contextlib
import ctypes
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ..emulator.library import address_of


class Exporter:
    """Any object with the CUDA Array Interface, at version 3."""

    def __init__(self, host, stream=None, device=0, **fields):
        self.host, self.stream, self.number, self.fields = host, stream, device, fields

    @property
    def __cuda_array_interface__(self):
        given = self.host.__array_interface__
        data = address_of(self.host, self.number), given["data"][1]
        keys = {key: given[key] for key in ("shape", "typestr", "strides")}
        return keys | {"data": data, "version": 3, "stream": self.stream} | self.fields


class Lender:
    """An array with DLPack alone. `asked` lists the streams that it was told to get ready for."""

    def __init__(self, host):
        self.host, self.asked = host, []

    def __array__(self, dtype=None, copy=None):
        raise AssertionError("a GPU array was copied to the host")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None, **_):
        self.asked.append(stream)
        capsule, unwrap = self.host.__dlpack__(), ctypes.pythonapi["PyCapsule_GetPointer"]
        unwrap.argtypes, unwrap.restype = (ctypes.py_object, ctypes.c_char_p), ctypes.c_void_p
        head = (ctypes.c_uint64 * 2).from_address(unwrap(capsule, b"dltensor"))
        head[:] = address_of(self.host, 0), self.__dlpack_device__()[0]
        return capsule


class JaxArray(Lender):
    """Its interface names no stream, though work may be pending."""

    @property
    def __cuda_array_interface__(self):
        return Exporter(self.host).__cuda_array_interface__


class CuPyArray:
    __module__ = "cupy"

    def __init__(self, host, device=0):
        self.host, self.number, self.device = host, device, SimpleNamespace(id=device)
        self.shape, self.dtype, self.strides = host.shape, host.dtype, host.strides
        self.data = SimpleNamespace(ptr=address_of(host, device))


@contextlib.contextmanager
def cupy(stream):
    """Its allocator belongs to the current device. Device `n` has the stream `stream + n`."""
    current = [0]

    @contextlib.contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    module = SimpleNamespace(
        empty=lambda shape, dtype: CuPyArray(np.empty(shape, dtype), current[-1]),
        cuda=SimpleNamespace(
            Device=device, get_current_stream=lambda number: SimpleNamespace(ptr=stream + number)
        ),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", module)
        yield CuPyArray


@contextlib.contextmanager
def pytorch(stream):
    """Real tensors that claim to be on a GPU. Their interface ignores the negative bit too."""
    import torch

    allocate, negated = torch.empty, torch._neg_view

    class CudaTensor(torch.Tensor):
        is_cuda, number, __torch_function__ = True, 0, torch._C._disabled_torch_function_impl

        def detach(self):
            return placed(torch.Tensor.detach(self), self.number)

        def clone(self):
            return placed(torch.Tensor.clone(self), self.number)

        def data_ptr(self):
            return address_of(self.host, self.number)

        @property
        def device(self):
            return torch.device("cuda", self.number)

        @property
        def host(self):
            plain = torch.Tensor.detach(self)
            if plain.dtype == torch.bfloat16:
                return plain.view(torch.int16).numpy().view(bfloat16)
            return (negated(plain) if self.is_neg() else plain).numpy()

        @property
        def __cuda_array_interface__(self):
            if self.requires_grad:
                raise RuntimeError("the interface of a tensor that requires grad")
            interface = Exporter(self.host, None, self.number).__cuda_array_interface__
            return {key: value for key, value in interface.items() if key != "stream"}

    def placed(tensor, device):
        tensor = tensor.as_subclass(CudaTensor)
        tensor.number = device
        return tensor

    def upload(host, device=0):
        return placed(torch.as_tensor(host), device)

    def empty(shape, dtype, device):
        return upload(allocate(shape, dtype=dtype), device.index)

    with (
        mock.patch.multiple(torch, empty=empty, _neg_view=lambda t: placed(negated(t), t.number)),
        mock.patch.object(
            torch.cuda,
            "current_stream",
            lambda device: SimpleNamespace(cuda_stream=stream + device.index),
        ),
    ):
        yield upload
