"""PyTorch's own operator and module samples, with every call forced onto our kernels."""

import re
import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves

from ..libraries.forced import assert_alike, forced

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db

OPERATORS = [
    i
    for i in op_db
    if re.fullmatch(r"nn\.functional\.((adaptive_)?(max|avg)_pool|conv\w*)\dd", i.name)
]
MODULES = [
    i for i in module_db if re.fullmatch(r"nn\.((Adaptive)?(Max|Avg)Pool|Conv\w*)\dd", i.name)
]
TOLERANCES = {torch.float32: {"rtol": 1e-4, "atol": 2e-3}, torch.float64: {}}
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def step(function, args, options, parameters=()):
    y, *indices = tree_leaves(function(*args, **options))
    leaves = [a for a in tree_leaves((args, options)) if getattr(a, "requires_grad", False)]
    grad = torch.arange(y.numel()).reshape(y.shape).sin().to(y.dtype)
    return y, *indices, *torch.autograd.grad(y, [*leaves, *parameters], grad)


def assert_all_alike(steps, dtype):
    steps = [*steps]
    expected = [step(*each) for each in steps]
    with forced() as names:
        for each, wanted in zip(steps, expected, strict=True):
            assert_alike(step(*each), wanted, **TOLERANCES[dtype])
    # An empty batch is PyTorch's, and so is a mean, which is what it makes of a global average.
    assert len(names) > len(steps) / 2


def forms_of(x, info):
    yield x
    if x.ndim == int(info.name[-2]) + 2:
        yield x.detach().movedim(1, -1).contiguous().movedim(-1, 1).requires_grad_()


def has_empty_windows(results):
    """PyTorch's backward pass corrupts the heap on those."""
    return any(y.isinf().any() for y in tree_leaves(results))


def test_every_operator_has_samples():
    assert (len(OPERATORS), len(MODULES)) == (18, 18)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("info", OPERATORS, ids=lambda info: info.name)
def test_operator_samples(info, dtype):
    torch.manual_seed(0)
    steps = (
        (info.op, (x, *sample.args), sample.kwargs)
        for sample in info.sample_inputs("cpu", dtype, requires_grad=True)
        if not has_empty_windows(info.op(sample.input, *sample.args, **sample.kwargs))
        for x in forms_of(sample.input, info)
    )
    assert_all_alike(steps, dtype)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("info", MODULES, ids=lambda info: info.name)
def test_module_samples(info, dtype):
    torch.manual_seed(0)
    steps = []
    for sample in info.module_inputs_func(info, "cpu", dtype, True, True):
        made, (x, *rest) = sample.constructor_input, sample.forward_input.args
        module = info.module_cls(*made.args, **made.kwargs).to(dtype)
        for form in forms_of(x, info):
            steps.append(
                (module, (form, *rest), sample.forward_input.kwargs, [*module.parameters()])
            )
    assert_all_alike(steps, dtype)


@pytest.mark.parametrize(
    "info", [i for i in OPERATORS if i.error_inputs_func], ids=lambda i: i.name
)
def test_errors(info):
    for error in info.error_inputs("cpu"):
        sample = error.sample_input
        with forced(), pytest.raises(error.error_type, match=error.error_regex):
            info.op(sample.input, *sample.args, **sample.kwargs)
