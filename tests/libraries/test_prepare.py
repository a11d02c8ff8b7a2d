"""Prepared layers on other packages' arrays."""

import autograd
import dask.array as da
import numpy as np
import pytest
import torch

import numbapool as nbp


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_tensors_give_tensors_in_their_memory_format(layout):
    torch.manual_seed(0)
    module = torch.nn.Conv2d(5, 7, 3)
    x, y = (torch.randn(s).contiguous(memory_format=layout) for s in [(2, 5, 8, 9), (2, 7, 6, 7)])
    with torch.no_grad():
        layer = nbp.prepare(nbp.conv2d, module.weight, module.bias, clip=(0, None))
        back = nbp.prepare(nbp.conv2d_backward_input, x, module.weight)
        expected = (module(x) + y).relu(), torch.conv_transpose2d(y, module.weight) + x
    for actual, wanted in zip((layer(x, add=y), back(y, add=x)), expected, strict=True):
        torch.testing.assert_close(actual, wanted)
        assert actual.is_contiguous(memory_format=layout)
    assert layer(x, out=y) is y


@pytest.mark.parametrize("array", [torch.ones(3, requires_grad=True), da.ones(3)])
def test_a_differentiable_or_lazy_array_is_refused(array):
    layer, refused = nbp.prepare(nbp.conv1d, np.ones(1)), "has no derivative"
    with pytest.raises(TypeError, match=refused):
        nbp.prepare(nbp.conv1d, array)
    with pytest.raises(TypeError, match=refused):
        layer(array)
    with pytest.raises(TypeError, match=refused):
        layer(np.ones(3), add=array)


def test_autograds_box_is_refused():
    with pytest.raises(TypeError, match="has no derivative"):
        autograd.grad(lambda x: nbp.prepare(nbp.conv1d, np.ones(3))(x)[0])(np.ones(3))
