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
