"""Large filters by transform: right at tile edges, and with errors that stay local."""

import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest

import numbapool as nbp
from numbapool._cpu.convolve.fourier import plan

from . import reference
from .checks import assert_close, check
from .operations import BY_NAME, Case, Dice
from .plans import kernel_name, program_of, unmade, watched
from .thresholds import small_transforms

CELL_BOUND = {"f4": 1e-4, "f8": 1e-12}


@pytest.fixture(autouse=True)
def _no_separable_filters(monkeypatch):
    monkeypatch.setattr("numbapool._dispatch.filters.LEAST_CELLS", np.inf)


@contextlib.contextmanager
def transformed():
    with small_transforms() as kernels:
        yield
    assert kernels & {"results.correlate_pairs", "gradient.weight_gradient_part"}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_at_tile_edges(host, dtype):
    dice = Dice(0)
    with transformed():
        for number in range(45):
            rank, groups = number % 3 + 1, dice.one_of(1, 3)
            kernel = tuple(dice.one_of(1, 2, 5, (130, 17, 6)[rank - 1]) for _ in range(rank))
            dilation = dice.one_of(1, 1, 2)
            sizes = [dilation * k + dice.integer(0, (900, 60, 20)[rank - 1]) for k in kernel]
            weight = dice.one_of(kernel, (groups, 1, *kernel))
            shapes = (dice.integer(1, 2), groups, *sizes), weight, weight[: len(weight) > rank]
            settings = {
                "padding": dice.one_of(0, "same", "full", 9),
                "dilation": dilation,
                "groups": groups if len(weight) > rank else 1,
            }
            name = dice.one_of("conv", "conv", "conv_transpose")
            settings |= (
                {"padding_mode": dice.modes(rank, "zeros")}
                if name == "conv"
                else {"padding": 0, "stride": 2}
            )
            arrays = [dice.normal(*shape).astype(dtype) for shape in shapes]
            check(host, Case(BY_NAME[name], rank, arrays, settings, dice.one_of(False, True)))


@pytest.mark.parametrize("last", [False, True], ids=["first", "last"])
def test_strides_and_several_channels_are_sums_of_terms(host, last):
    dice = Dice(1)
    with transformed():
        for rank in 1, 2, 1, 2, 1, 2, 2, 3:
            kernel = dice.per_axis(rank, 6, (40, 11, 7)[rank - 1])
            settings = {
                "stride": dice.per_axis(rank, 1, 3),
                "dilation": dice.one_of(1, 1, 2),
                "padding": dice.one_of(0, "same", "full"),
                "padding_mode": dice.modes(rank, "zeros"),
                "groups": 2,
            }
            channels, filters = dice.per_axis(2, 1, 3 if rank < 3 else 1)
            x = 2, 2 * channels, *(2 * k + dice.integer(0, (700, 40, 4)[rank - 1]) for k in kernel)
            arrays = [
                np.float32(dice.normal(*s))
                for s in (x, (2 * filters, channels, *kernel), [2 * filters])
            ]
            case = Case(BY_NAME["conv"], rank, arrays, settings, last)
            check(host, case)
            layer = nbp.prepare(case.function(), *arrays[1:], **case.options, clip=(-5, 5))
            add = case.expected()
            assert_close(layer(case.args[0], add=add), np.clip(2 * add, -5, 5), case, abs(add) + 5)


def test_a_weight_gradient_in_several_rounds(host):
    arrays = [np.float32(Dice(0).normal(*shape)) for shape in ((7, 3, 2000), (3, 1, 100))]
    with transformed(), mock.patch.multiple(plan, PARTIALS_BYTES=0, TASK_CYCLES=0):
        case = Case(BY_NAME["conv"], 1, arrays, {"groups": 3})
        with watched() as kernels:
            check(host, case)
    assert kernels.count("gradient.weight_gradient_part") > 2


def awkward(rng, shape):
    """Cells as they come in images and recordings, and worse."""
    noise, place = rng.standard_normal(shape), np.indices(shape).sum(0) / sum(shape)
    rim = np.pad(np.zeros([n - 4 for n in shape]), 2, constant_values=1)
    sparse = rng.random(shape) < 3 / noise.size
    return {
        "offset": 1000 + noise,
        "black": noise * (abs(place - 0.5) < 0.15),
        "stars": noise + 1e7 * sparse,
        "impulses": 1.0 * sparse,
        "fill": np.where(place > 0.6, 1e30, noise),
        "frame": noise + 1e4 * rim,
        "frame alone": rim,
        "decay": noise * 10 ** (-30 * place),
        "tone": np.cos(0.3 * np.indices(shape).sum(0)) * np.where(place > 0.5, 1, 1 / 120),
        "tiny": noise * 1e-30,
    }


def filters(rng, kernel):
    distance = sum(np.square(np.indices(kernel)[n] / (k - 1) - 0.5) for n, k in enumerate(kernel))
    corner = np.zeros(kernel)
    corner.flat[0] = 1
    return np.ones(kernel), np.exp(-80 * distance), rng.standard_normal(kernel), corner


SHAPES = [((700,), (70,)), ((45, 50), (9, 11)), ((18, 17, 20), (4, 5, 6))]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("shape", "kernel"), SHAPES, ids=["1d", "2d", "3d"])
def test_every_cell_and_the_norm_are_within_their_bounds(shape, kernel, dtype):
    rng, rank = np.random.default_rng(0), len(shape)
    conv = getattr(nbp, f"conv{rank}d")
    with transformed():
        for (name, x), weight, padding in itertools.product(
            awkward(rng, shape).items(), filters(rng, kernel), ("valid", "full")
        ):
            x, weight = x.astype(dtype), weight.astype(dtype)
            expected, scale = (
                reference.conv(rank, a, b, padding=padding)[0]
                for a, b in ((x, weight), (abs(x), abs(weight)))
            )
            y = conv(x, weight, padding=padding)
            room = CELL_BOUND[dtype] * scale + np.finfo(dtype).smallest_normal * (scale > 0)
            assert (abs(y - expected) <= room).all(), (name, padding)
            assert_close(y, expected, (name, padding), scale)


@pytest.mark.parametrize(("shape", "kernel"), SHAPES, ids=["1d", "2d", "3d"])
def test_the_weight_gradient_is_within_its_bound(shape, kernel):
    rng, rank = np.random.default_rng(0), len(shape)
    cells, function = awkward(rng, shape), getattr(nbp, f"conv{rank}d_backward_weight")
    with transformed():
        for name, other in itertools.product(cells, ["offset", "black", "impulses", "frame alone"]):
            x, grad = cells[name].astype("f4"), cells[other].astype("f4")
            expected, scale = (
                reference.conv(rank, a, np.ones(kernel), padding="same")[1](b.astype("f8"))[1]
                for a, b in ((x, grad), (abs(x), abs(grad)))
            )
            assert_close(function(grad, x, kernel, padding="same"), expected, (name, other), scale)


@pytest.mark.parametrize("algorithm", ["auto", "fast"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_stay_local(host, algorithm, bad):
    dice = Dice(0)
    x, weight, grad = (np.float32(dice.normal(*s)) for s in ((2, 40, 45), (7, 7), (2, 34, 39)))
    with transformed():
        clean = nbp.conv2d(x, weight, algorithm=algorithm)
        x[1, 2, 3] = grad[1, 30, 30] = bad
        y, pull = reference.conv(2, x, weight)
        actual = nbp.conv2d(x, weight, algorithm=algorithm)
        assert_close(actual, y)
        np.testing.assert_array_equal(actual[0], clean[0])
        for grads in grad, np.nan_to_num(grad, posinf=0):
            with np.errstate(invalid="ignore"):
                expected = pull(grads.astype("f8"))
            for part, wanted in zip(
                nbp.conv2d_backward(grads, x, weight, algorithm=algorithm)[:2],
                expected,
                strict=False,
            ):
                assert_close(part, wanted)
        weight[1, 1] = bad
        assert_close(
            nbp.conv2d(x[0], weight, algorithm=algorithm), reference.conv(2, x[0], weight)[0]
        )


def test_silence_gives_exactly_the_bias_and_a_layer_finishes():
    rng = np.random.default_rng(0)
    x, weight = np.float32(rng.standard_normal(3000)), np.float32(rng.standard_normal(100))
    x[1000:1500] = 0
    with transformed():
        y = nbp.conv1d(x, weight, 0.1)
        assert (y[1000:1401] == np.float32(0.1)).all()
        layer = nbp.prepare(nbp.conv1d, weight, 0.1, clip=(0, 3))
        for _ in range(2):
            assert_close(layer(x, add=y), np.clip(y + y, 0, 3))


@pytest.mark.parametrize(
    ("x", "weight", "options", "takes"),
    [
        (unmade(2000, 2000), unmade(65, 65), {}, True),
        (unmade(2000, 2000, dtype="u2"), unmade(31, 31), {}, True),
        (unmade(8, 500, 500), unmade(8, 1, 31, 31), {"groups": 8}, True),
        (unmade(2000, 2000), unmade(3, 3), {}, False),
        (unmade(2000, 2000), unmade(65, 65), {"algorithm": "direct"}, False),
        (unmade(2000, 2000, dtype="u1"), unmade(65, 65, dtype="i4"), {}, True),
    ],
)
def test_the_cost_model_chooses_it_in_all_directions(x, weight, options, takes):
    grad = unmade(*nbp.output_shape(nbp.conv2d, x, weight, **options), dtype=weight.dtype)
    programs = (
        program_of(nbp.conv2d, x, weight, **options),
        program_of(nbp.conv2d_backward, grad, x, weight, **options),
    )
    names = [kernel_name(step.kernel) for program in programs for step in program.launches]
    assert names.count("results.correlate_pairs") == 2 * takes
    assert (takes and weight.dtype.kind == "f") == any(
        "fourier.gradient" in s.kernel.__module__ for s in programs[1].launches
    )
