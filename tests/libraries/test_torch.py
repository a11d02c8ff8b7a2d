"""CPU tensors: no copies, memory formats, and PyTorch's own gradient checkers."""

import tracemalloc

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck

import numbapool

from ..checks import as_list
from ..operations import OPERATIONS, calls_of, random_cases

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=str)
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")


def leaves(arrays):
    return [torch.tensor(array, requires_grad=array.dtype.kind == "f") for array in arrays]


@every_operation
@pytest.mark.parametrize("requires_grad", [False, True])
def test_tensors_give_tensors(operation, requires_grad):
    for case in random_cases(operation, 6, 4):
        for name, args, options in calls_of(case):
            function = getattr(numbapool, name)
            results = function(
                *(leaves(args) if requires_grad else map(torch.tensor, args)), **options
            )
            assert as_list(results)[0].requires_grad == requires_grad
            for actual, expected in zip(
                as_list(results), as_list(function(*args, **options)), strict=True
            ):
                np.testing.assert_array_equal(actual.detach().numpy(), expected, strict=True)


@every_operation
def test_gradcheck_and_gradgradcheck(operation):
    for case in random_cases(operation, 6, seed=1):
        for name, args, options in calls_of(case):

            def function(*tensors, name=name, options=options):
                return tuple(as_list(getattr(numbapool, name)(*tensors, **options)))

            assert gradcheck(function, leaves(args), fast_mode=True, check_forward_ad=True), case
            if not operation.is_curved or "backward" not in name:
                assert gradgradcheck(function, leaves(args), fast_mode=True), case


def test_unpooling_repeated_indices_where_pytorchs_own_fails():
    x, indices = leaves([np.array([[10.0, 20.0]]), np.array([[1, 1]])])
    assert gradcheck(numbapool.max_unpool1d, (x, indices, 2, 1))
    assert gradgradcheck(numbapool.max_unpool1d, (x, indices, 2, 1))
    assert not gradcheck(
        torch.nn.functional.max_unpool1d, (x, indices, 2, 1), raise_exception=False
    )


def test_third_order_of_a_network():
    def penalty(x, weight):
        y, indices = numbapool.max_pool2d(
            numbapool.conv2d(x, weight, None, 2, 1), 2, 1, return_indices=True
        )
        loss = numbapool.max_unpool2d(y**2, indices, 2, 1).pow(2).sum()
        return torch.autograd.grad(loss, x, create_graph=True)[0]

    rng = np.random.default_rng(0)
    assert gradgradcheck(
        penalty, leaves([rng.normal(size=(2, 6, 6)), rng.normal(size=(2, 2, 3, 3))]), fast_mode=True
    )


def test_lp_stops_at_the_second_order():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    value = numbapool.lp_pool1d(x, 3, 2)
    for _ in range(2):
        (value,) = torch.autograd.grad(value.pow(2).sum(), x, create_graph=True)
    with pytest.raises(ValueError, match="up to the second"):
        value.sum().backward()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_neither_memory_format_is_copied(layout):
    x = torch.randn(8, 32, 64, 64).contiguous(memory_format=layout)
    numbapool.max_pool2d(x, 4)
    tracemalloc.start()
    y = numbapool.max_pool2d(x, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes  # it sees what NumPy allocates
    assert y.is_contiguous(memory_format=layout)
    assert torch.equal(y, torch.nn.functional.max_pool2d(x, 4))


@every_operation
def test_the_channels_last_memory_format_changes_no_value(operation):
    def turned(array):
        tensor = torch.tensor(array)
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.ndim > 1 else tensor

    for case in random_cases(operation, 24, 4)[::2]:
        for name, args, options in calls_of(case):
            function = getattr(numbapool, name)
            results = as_list(function(*map(turned, args), **options))
            for actual, expected in zip(results, as_list(function(*args, **options)), strict=True):
                np.testing.assert_allclose(actual.numpy(), expected, atol=1e-12, strict=True)


def test_indices_as_nested_tuples_beside_a_channels_last_tensor():
    x = torch.tensor([[[1.0, 3.0], [2.0, 4.0]]]).transpose(1, 2)
    y = numbapool.max_unpool1d(x, (((0, 1), (2, 3)),), 2)
    assert y.tolist() == [[[1, 2, 0, 0], [0, 0, 3, 4]]]


def test_a_differentiable_argument_in_any_position():
    x, (weight,) = np.ones((1, 4)), leaves([np.ones((1, 1, 2))])
    numbapool.conv1d(x, weight).sum().backward()
    assert weight.grad.tolist() == [[[3, 3]]]
    assert isinstance(numbapool.conv1d(x, weight.detach()), np.ndarray)


def test_out():
    x, out = torch.arange(4.0), torch.empty(2)
    assert numbapool.max_pool1d(x, 2, out=out) is out
    assert out.tolist() == [1, 3]
    with pytest.raises(ValueError, match="share memory"):
        numbapool.max_pool1d(x, 2, out=x[:2])
    with pytest.raises(ValueError, match="require grad"):
        numbapool.max_pool1d(x.requires_grad_(), 2, out=out)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.complex64])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match=f"max_pool1d: x must have dtype .* {str(dtype)[6:]}"):
        numbapool.max_pool1d(torch.ones(4).to(dtype), 2)


def test_bfloat16():
    x = torch.tensor([1, 3, 2, 8], dtype=torch.bfloat16, requires_grad=True)
    y = numbapool.avg_pool1d(x, 2, 1)
    y.sum().backward()
    assert (y.dtype, y.tolist(), x.grad.tolist()) == (x.dtype, [2, 2.5, 5], [0.5, 1, 1, 0.5])
    out = torch.empty(2, dtype=torch.bfloat16)
    assert numbapool.avg_pool1d(torch.ones(4), 2, dtype=out.dtype, out=out).tolist() == [1, 1]


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize(
    ("x", "error", "text"),
    [
        (np.ma.masked_less(np.eye(3), 1), TypeError, "must not be a masked array"),
        (np.eye(3).astype(object), TypeError, "must have dtype"),
        ([[1.0, 2.0], [3.0]], ValueError, "must be an array"),
    ],
    ids=["masked", "object", "ragged"],
)
def test_host_arrays_beside_a_tensor_are_checked(x, error, text, tracked):
    with pytest.raises(error, match=f"^conv2d: x {text}"):
        numbapool.conv2d(x, torch.ones((2, 2), requires_grad=tracked))


def test_the_negative_bit():
    def negated(*values):
        return torch.complex(torch.zeros(len(values)), -torch.tensor(values)).conj().imag

    x, out = negated(1.0, 2.0, 4.0, 3.0), negated(0.0, 0.0)
    assert out.is_neg()
    assert numbapool.max_pool1d(x, 2, out=out).tolist() == out.tolist() == [2, 4]
    for overlapping in x[:2], torch._neg_view(x)[:2]:
        with pytest.raises(ValueError, match="share memory"):
            numbapool.max_pool1d(x, 2, out=overlapping)
    with pytest.raises(ValueError, match="a cell of its own"):
        numbapool.max_pool1d(x, 2, out=out[:1].expand(2))


def test_a_channels_last_result_is_no_view():
    x = torch.ones(1, 2, 3, 3).contiguous(memory_format=torch.channels_last)
    weight, bias = torch.ones(2, 2, 2, 2), torch.ones(2)
    with forward_ad.dual_level():
        y = numbapool.conv2d(x, weight, forward_ad.make_dual(bias, torch.tensor([1.0, 2.0])))
        assert forward_ad.unpack_dual(y).tangent[0, :, 1, 1].tolist() == [1, 2]
    numbapool.conv2d(x.requires_grad_(), weight).relu_().sum().backward()
    assert x.grad[0, 0, 1].tolist() == [4, 8, 4]


def test_gradients_that_pytorch_knows_to_be_zero():
    x = torch.tensor([1.0, 2.0, -3.0, -4.0], requires_grad=True)
    numbapool.avg_pool1d(x, 2).sgn().sum().backward()
    assert x.grad.tolist() == [0] * 4
    (slope,) = torch.autograd.grad(numbapool.avg_pool1d(x * x, 2).abs().sum(), x, create_graph=True)
    assert torch.autograd.grad(slope.pow(2).sum(), x)[0].tolist() == [2, 4, -6, -8]


def test_sizes_given_as_tensors():
    assert numbapool.max_pool1d(torch.arange(4.0), torch.tensor([2])).tolist() == [1, 3]


def test_axes_nodata_and_dtype():
    x = (
        torch.arange(8.0)
        .reshape(1, 2, 2, 2)
        .contiguous(memory_format=torch.channels_last)
        .requires_grad_()
    )
    y = numbapool.avg_pool2d(x, (2, 1), axes=(1, 2), nodata=1, dtype=torch.float64)
    y.sum().backward()
    assert (y.dtype, y.flatten().tolist()) == (torch.float64, [2, 5, 4, 5])
    assert x.grad.flatten().tolist() == [0.5, 0, 0.5, 0.5, 0.5, 1, 0.5, 0.5]
    rounded = numbapool.avg_pool2d(x, 2, dtype=torch.uint8)
    assert (rounded.flatten().tolist(), rounded.requires_grad) == ([2, 6], False)


def test_storage_can_still_be_resized():
    x = torch.ones(1, 2, 6, requires_grad=True)
    (y := numbapool.max_pool1d(x, 2)).sum().backward()
    for tensor in x, y, x.grad:
        assert tensor.untyped_storage().resize_(0).nbytes() == 0
