"""Each CUDA path, at sizes that straddle its tile edges. These run only with `--device`."""

import importlib
from unittest import mock

import numpy as np
import pytest

from .checks import assert_close, check
from .operations import BY_NAME, Case, Dice, random_cases
from .plans import replanned
from .test_paths import conv_case, layouts
from .test_reference import with_gaps


@pytest.fixture
def kernels(api):
    """The modules whose kernels were planned, with every array large enough to be unrolled."""
    backend, names = importlib.import_module("numbapool._cuda"), set()
    launch = backend.runtime.program.Launch

    def noted(kernel, *fields):
        names.add(kernel.factory.__module__.rpartition(".")[2])
        return launch(kernel, *fields)

    unrolled = mock.patch.object(backend.sizes, "UNROLLED_CELLS", 0)
    with replanned(unrolled, mock.patch.object(backend.runtime.program, "Launch", noted)):
        yield names


@pytest.mark.parametrize(
    ("name", "rank", "kernel", "stride", "options"),
    [
        ("max_pool", 1, 4, 4, {}),
        ("max_pool", 2, 3, 2, {}),
        ("max_pool", 3, 2, 2, {}),
        ("min_pool", 2, 3, 1, {"skipna": True}),
        ("avg_pool", 1, 5, 3, {}),
        ("avg_pool", 2, 3, 1, {"count_include_pad": False}),
        ("avg_pool", 2, 3, 2, {"ceil_mode": True}),
        ("avg_pool", 2, 2, 2, {"skipna": True}),
        ("avg_pool", 3, 3, 2, {"divisor_override": -7}),
    ],
)
def test_tiles(api, kernels, name, rank, kernel, stride, options):
    dice = Dice(rank)
    for number in range(24):
        x = np.round(
            2 * dice.normal(dice.integer(1, 3), 3, *dice.per_axis(rank, kernel + 1, 60 // rank))
        )
        padding = [(dice.integer(0, kernel - 1), dice.integer(0, kernel - 1)) for _ in range(rank)]
        settings = {"kernel_size": kernel, "stride": stride, "padding": padding} | options
        case = Case(BY_NAME[name], rank, [x.astype("f4")], settings, number % 2 == 1)
        check(api, with_gaps(case, 0.02 * (number % 3)))
    assert "tiles" in kernels
    assert "sweeps" not in kernels


@layouts
@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "lp_pool"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride"),
    [((3, 20_000), 9000, 5000), ((40, 70, 90), (33, 65), 19), ((2, 30, 9, 50), (30, 1, 50), 1)],
)
def test_sweeps_by_teams_and_in_parts(api, kernels, name, shape, kernel, stride, last):
    settings = {"kernel_size": kernel, "stride": stride} | (
        {"norm_type": 3} if name == "lp_pool" else {}
    )
    x = np.round(2 * Dice(0).normal(*shape)).astype("f4")
    check(api, Case(BY_NAME[name], len(shape) - 1, [x], settings, last))
    assert "sweeps" in kernels


@layouts
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_products(api, kernels, dtype, last):
    dice = Dice(0)
    for channels, filters in (9, 32), (33, 64), (65, 31), (16, 129):
        for rank, width in (1, 257), (2, 15), (3, 6):
            groups, sizes = dice.integer(1, 2), (*dice.per_axis(rank - 1, 3, 9), width)
            weight = (groups * filters, channels, *dice.per_axis(rank, 1, 3))
            settings = {
                "padding": dice.integer(0, 2),
                "stride": dice.integer(1, 2),
                "groups": groups,
            }
            check(
                api,
                conv_case(dice, (2, groups * channels, *sizes), weight, last, dtype, **settings),
            )
    assert "gemm" in kernels
    assert "stencil" not in kernels


@pytest.mark.parametrize(
    ("channels", "filters", "kernel", "options"),
    [
        (1, 1, (3, 3), {}),
        (1, 1, (3, 3), {"stride": 2}),
        (4, 4, (3, 3), {"dilation": 2}),
        (2, 6, (5, 5), {}),
        (1, 1, (19, 17), {}),
        (1, 2, (3,), {}),
        (1, 1, (11,), {}),
        (1, 1, (2, 3, 3), {}),
    ],
)
def test_stencils(api, kernels, channels, filters, kernel, options):
    dice = Dice(0)
    for number in range(8):
        sizes = [2 * taps + dice.integer(5, 20) for taps in kernel]
        x, weight = (3, 2 * channels, *sizes), (2 * filters, channels, *kernel)
        padding = [(dice.integer(0, 3), dice.integer(0, 3)) for _ in kernel]
        case = conv_case(dice, x, weight, number % 2 == 1, groups=2, padding=padding, **options)
        case.arrays[0].flat[-1] = np.nan if number > 3 else 0
        check(api, case)
    assert "stencil" in kernels


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_an_input_gradient_of_many_phases(api, kernels, name):
    with mock.patch.multiple("numbapool._cuda.sizes", MOST_PHASES=0, UNROLLED_CELLS=2**30):
        for case in random_cases(BY_NAME[name], 40, 6, seed=18):
            check(api, case.with_floats(np.float32))
    assert "clipped" in kernels


@pytest.mark.parametrize("deterministic", [False, True])
def test_a_long_float64_scatter_is_compensated(api, deterministic):
    values, indices = np.full(300_000, 0.1), np.arange(300_000) // 299_999
    values[-1], options = np.inf, {"duplicates": "sum", "deterministic": deterministic}
    y = api.max_unpool1d(values, indices, 1, 1, [(299_998, 0)], **options)
    assert_close(y, [0.1 * 299_999, np.inf])
