"""PyTorch's own OpInfo samples: values, indices and gradients."""

import re
import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import numbapool

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from torch.testing._internal.common_methods_invocations import op_db

PATTERN = r"nn\.functional\.(\w*pool\dd|conv\w*\dd|unfold)"
INFOS = [i for i in op_db if re.fullmatch(PATTERN, i.name)]
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def ours(name):
    return getattr(numbapool, "unfold2d" if name == "unfold" else name)


def plain(value):
    return value.detach().numpy() if isinstance(value, torch.Tensor) else value


def compare(name, theirs, args, options):
    """Returns whether the sample is one that both libraries take."""
    arrays, settings = [*map(plain, args)], {key: plain(value) for key, value in options.items()}
    if "_random_samples" in settings:  # in 2-D they have the width first
        samples = settings.pop("_random_samples")
        settings["samples"] = samples[..., ::-1] if samples.shape[-1] == 2 else samples
    try:
        result = ours(name)(*arrays, **settings)
    except ValueError as error:
        # Refused on purpose. PyTorch's backward corrupts the heap on an empty window.
        assert re.search("input cell in every window|output_size must be at least 1", str(error))  # noqa: PT017
        return False
    y = theirs(*args, **options)
    if isinstance(y, tuple):
        assert_array_equal(result[1], y[1])
        y, result = y[0], result[0]
    assert_allclose(result, plain(y), 1e-10, 1e-10, strict=True)
    grad = torch.randn_like(y)
    leaves = [a for a in (*args, options.get("bias")) if getattr(a, "requires_grad", False)]
    expected = [*map(plain, torch.autograd.grad(y, leaves, grad))]
    settings.pop("return_indices", None)
    if name.startswith("adaptive_max"):
        arrays = arrays[:2]
    if name.startswith("max_unpool"):  # PyTorch gives gradient to overwritten values too
        settings["duplicates"] = "sum"
    actual = getattr(numbapool, f"{ours(name).__name__}_backward")(plain(grad), *arrays, **settings)
    for gradient, wanted in zip(
        actual if isinstance(actual, tuple) else [actual], expected, strict=False
    ):
        assert_allclose(gradient, wanted, 1e-10, 1e-10, strict=True)
    return True


def seeded(name, sample):
    """Its keywords. Fractional pooling would draw its own samples, or has some outside [0, 1)."""
    if "fractional" not in name:
        return sample.kwargs
    rank = int(name[-2])
    lead = sample.input.shape[:-rank]
    drawn = torch.rand(*[1] * (2 - len(lead)), *lead, rank, dtype=torch.float64)
    return sample.kwargs | {"_random_samples": sample.kwargs.get("_random_samples", drawn) % 1}


@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_samples(info):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # its unpooling races on repeated indices
    samples = info.sample_inputs("cpu", torch.float64, requires_grad=True)
    name = info.name.rpartition(".")[2]
    taken = [compare(name, info.op, (s.input, *s.args), seeded(name, s)) for s in samples]
    assert sum(taken) > 0.7 * len(taken)


def test_every_operation_that_has_samples_is_covered():
    families = {re.sub(r"\dd$", "", info.name.rpartition(".")[2]) for info in INFOS}
    assert families >= {
        "max_pool",
        "avg_pool",
        "adaptive_max_pool",
        "adaptive_avg_pool",
        "fractional_max_pool",
        "max_unpool",
        "conv",
        "conv_transpose",
        "unfold",
    }


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_lp_pool_and_fold_which_have_none(rank):
    x = torch.tensor(
        np.random.default_rng(0).uniform(0.5, 2, (2, 4, *[6] * rank)), requires_grad=True
    )
    functional = torch.nn.functional
    assert compare(f"lp_pool{rank}d", getattr(functional, f"lp_pool{rank}d"), (x, 2.5, 3, 2), {})
    patches = functional.unfold(x.reshape(2, 4, 6, -1), (3, 1), padding=1).detach().requires_grad_()
    assert compare("fold2d", functional.fold, (patches, (6, 6 ** (rank - 1)), (3, 1), 1, 1), {})


def arguments_of(name, sample):
    """Our function's name and arguments, and PyTorch's operands. `None` if we have no such call."""
    x, args, options = sample.input, sample.args, dict(sample.kwargs)
    if name == "interpolate":
        if options.pop("recompute_scale_factor", False) and options.get("scale_factor"):
            sizes = np.multiply(x.shape[2:], options.pop("scale_factor")).astype(int)
            options["size"] = tuple(sizes.tolist())
        return f"interpolate{x.ndim - 2}d", [x, *args], options, [x]
    cells = x.reshape(*x.shape, *[1] * (3 - x.ndim))
    if name == "batch_norm":
        options.pop("momentum", None)
        if options.pop("training", False):
            args = None, None, *args[2:]
        options |= dict(zip(("mean", "var", "weight", "bias"), args, strict=False))
    else:
        options |= dict(zip(("num_groups", "weight", "bias"), args, strict=False))
    operands = [x, options.get("weight"), options.get("bias")]
    return f"{name}{cells.ndim - 2}d", [cells], options, operands


LAYERS = [
    info
    for info in op_db
    if re.fullmatch(r"nn\.functional\.(batch_norm|group_norm|interpolate)", info.name)
    and info.variant_test_name not in ("without_cudnn", "lanczos")
]


@pytest.mark.parametrize("info", LAYERS, ids=lambda info: info.full_name)
def test_norms_and_resizing_to_the_second_order(info):
    torch.manual_seed(0)
    samples, taken = [*info.sample_inputs("cpu", torch.float64, requires_grad=True)], 0
    for sample in samples:
        name, args, options, operands = arguments_of(info.name.rpartition(".")[2], sample)
        if 0 in sample.input.shape or options.get("eps", 0) < 0:  # we refuse some of these
            continue
        leaves = [a for a in operands if a is not None and a.requires_grad]
        y = getattr(numbapool, name)(*args, **options)
        theirs = info.op(sample.input, *sample.args, **sample.kwargs)
        grad, results = torch.randn_like(theirs, requires_grad=True), []
        for result in y.reshape(theirs.shape), theirs:
            first = torch.autograd.grad(result, leaves, grad, create_graph=True)
            loss = sum(torch.sin(part).sum() for part in first)
            second = torch.autograd.grad(loss, [grad, *leaves], materialize_grads=True)
            results.append([result, *first, *second])
        for actual, expected in zip(*results, strict=True):
            assert_allclose(plain(actual), plain(expected), 1e-7, 1e-7, strict=True)
        taken += 1
    assert taken >= 0.6 * len(samples)
