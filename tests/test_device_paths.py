"""Each CUDA path, at sizes that straddle its tile edges. These run only with `--device`."""

import dataclasses
import importlib
import itertools
from unittest import mock

import numpy as np
import pytest
from numpy.linalg import norm

import numbapool
from numbapool._geometry.dtypes import dtype_named

from .checks import assert_close, check, random_like
from .operations import BY_NAME, Case, Dice, random_cases
from .plans import replanned
from .test_paths import conv_case, layouts
from .test_reference import with_gaps


@pytest.fixture
def kernels(api):
    """The planned kernels and their modules, with every array large enough to be unrolled."""
    backend, names = importlib.import_module("numbapool._cuda"), set()
    launch = backend.runtime.program.Launch

    def noted(kernel, *fields):
        names.update(kernel.factory.__module__.split("."), [kernel.factory.__name__])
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


def coarse_errors(api, case, dtype, **options):
    """Of the result and each gradient, relative to their norms, for operands in `dtype`."""
    arrays = [array.astype(dtype) for array in case.arrays]
    case = dataclasses.replace(case, arrays=[array.astype("f8") for array in arrays])
    y = case.function("", api)(
        *dataclasses.replace(case, arrays=arrays).args, **case.options, **options
    )
    grad = random_like(y)
    args = grad, *dataclasses.replace(case, arrays=arrays).args
    results = y, *case.function("_backward", api)(*args, **case.options, **options)
    right = case.expected(), *case.expected_gradients(grad.astype("f8"))
    assert all(result.dtype == dtype for result in results)
    return [norm(a.astype("f8") - b) / norm(b) for a, b in zip(results, right, strict=True)]


@pytest.mark.parametrize(
    ("dtype", "algorithm", "bound"),
    [("float16", "auto", 5e-4), ("bfloat16", "auto", 4e-3), ("float32", "tf32", 5e-4)],
)
@pytest.mark.parametrize(("channels", "filters"), [(17, 32), (40, 57), (72, 129)])
def test_tensor_cores(api, kernels, dtype, algorithm, bound, channels, filters):
    dice, dtype = Dice(filters), dtype_named(dtype)
    for number in range(12):
        rank, groups = 1 + number % 3, dice.integer(1, 2)
        sizes = (*dice.per_axis(rank - 1, 3, 5), dice.integer(5, 150 // rank**2))
        weight = (groups * filters, channels, *dice.per_axis(rank, 1, 3))
        settings = {"padding": dice.integer(0, 2), "stride": dice.integer(1, 2), "groups": groups}
        settings["padding_mode"] = "reflect" if number == 7 else "zeros"
        case = conv_case(dice, (2, groups * channels, *sizes), weight, number % 2 == 1, **settings)
        assert max(coarse_errors(api, case, dtype, algorithm=algorithm)) < bound, case
    assert "tensor" in kernels
    assert "gemm" not in kernels


@layouts
def test_on_tensor_cores_a_nan_reaches_only_its_own_windows(api, kernels, last):
    case = conv_case(Dice(0), (2, 17, 9, 9), (32, 17, 3, 3), last, "f2", padding=1)
    case.arrays[0].flat[[0, -1]] = np.nan, np.inf
    check(api, case)
    assert "tensor" in kernels


def test_tf32_keeps_a_fill_value_finite(api):
    x, weight = np.zeros((16, 3), "f4"), np.full((32, 16, 1), 0.25, "f4")
    x[0], weight[1:] = (np.finfo("f4").min, np.inf, np.nan), 0
    y = api.conv1d(x, weight, algorithm="tf32")
    np.testing.assert_allclose(y[:2], [x[0] / 4, [0, np.nan, np.nan]], 1e-3)


def test_tensor_cores_keep_a_long_sum_precise(api, kernels):
    """They truncate, so over these 2**18 terms one sum would lose 5e-4."""
    x, weight = np.full((2**10, 2**8), 1.3125, "f4"), np.full((32, 2**10, 2**8), 1.1005859375, "f4")
    with mock.patch("numbapool._cuda.sizes.BUSY_BLOCKS", 1):
        y = api.conv1d(x, weight, algorithm="tf32")
    np.testing.assert_allclose(y, 2**18 * 1.3125 * 1.1005859375, 1e-4)


@pytest.mark.parametrize(
    ("channels", "filters", "kernel", "options"),
    [
        (1, 1, (3, 3), {}),
        (1, 1, (3, 3), {"stride": 2}),
        (4, 4, (3, 3), {"dilation": 2}),
        (4, 4, (3, 3), {}),
        (7, 3, (3,), {}),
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


@layouts
@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (3, 2), (1, 2)])
def test_a_split_sum_is_finished_once(api, dtype, taps, stride, last):
    """With a stride, the phases have different numbers of terms, and some results have none."""
    dice, options = Dice(0), {"stride": stride, "channels_last": last}
    x, weight = dice.normal(*((5, 300) if last else (300, 5))), dice.normal(300, 32, taps) / 20
    x, weight, bias = (array.astype(dtype) for array in (x, weight, dice.normal(32)))
    right = numbapool.conv_transpose1d(x.astype("f8"), weight, bias, **options)
    added = dice.normal(*right.shape).astype(dtype)
    layer = numbapool.prepare(numbapool.conv_transpose1d, weight, bias, **options, clip=(0, 2))
    for _ in range(2):
        assert_close(api.get(layer(api.put(x), add=api.put(added))), np.clip(right + added, 0, 2))


@layouts
@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(("kernel", "stride", "padding"), [(2, 2, 0), (3, 2, 1), (4, 4, 0)])
def test_windows_that_are_read_and_written_in_runs(
    api, kernels, kernel, stride, padding, dtype, last
):
    x = np.round(2 * Dice(0).normal(2, 1, 9, 24)).astype(dtype)
    settings = {"kernel_size": kernel, "stride": stride, "padding": padding}
    for name in "max_pool", "avg_pool":
        check(api, with_gaps(Case(BY_NAME[name], 2, [x], settings, last), 0.02))


def test_arrays_that_start_between_two_runs(api, kernels):
    def shifted(array):
        return api.put(np.append(array.flat[0], array))[1:].reshape(*array.shape)

    x, weight = (Dice(0).normal(*shape).astype("f2") for shape in ((6, 16), (32, 16, 3)))
    assert_close(api.get(numbapool.max_pool1d(shifted(x), 2)), numbapool.max_pool1d(x, 2))
    out = shifted(np.zeros((6, 32), "f2"))
    numbapool.avg_pool1d_backward(shifted(x), out.shape, 2, out=out)
    assert_close(api.get(out), np.repeat(x / 2, 2, 1))
    y = numbapool.conv1d(shifted(x), shifted(weight), channels_last=True)
    assert_close(api.get(y), numbapool.conv1d(x.astype("f8"), weight, channels_last=True))


def test_axes_in_any_order_go_through_tiles(api, kernels):
    for shape in (70, 3, 45), (2, 33, 31), (31, 65, 2):
        x = Dice(0).normal(*shape).astype("f4")
        for axes in itertools.permutations(range(3), 2):
            assert_close(
                api.max_pool2d(x, (1, 2), axes=axes), numbapool.max_pool2d(x, (1, 2), axes=axes)
            )
    assert "_turning_kernel" in kernels


@layouts
@pytest.mark.parametrize(
    "options", [{}, {"padding": 1}, {"stride": 5, "padding": 1}, {"stride": 4, "dilation": 3}]
)
def test_disjoint_windows_write_each_cell_once(api, kernels, options, last):
    x = np.round(Dice(0).normal(2, 3, 7, 9, 12)).astype("f4")
    check(api, Case(BY_NAME["max_pool"], 3, [x], {"kernel_size": 2} | options, last))
    assert "_disjoint_kernel" in kernels
    assert not {"_clear_kernel", "_pick_kernel"} & kernels


def test_disjoint_windows_refuse_an_index_of_another_window(api):
    with pytest.raises(IndexError):
        api.max_pool1d_backward(np.ones(2, "f4"), (4,), 2, indices=np.array([0, 1]))


def test_atomic_sums_keep_subnormals(api):
    least = np.finfo("f4").smallest_subnormal
    for terms in [1, 2, 4], [5, 0, 0], [2**23 + 7, -(2**23), 0]:
        grad, right = np.float32(terms) * least, [0, 0, sum(terms) * least, 0, 0]
        y = api.max_pool1d_backward(grad, np.float32([0, 0, 1, 0, 0]), 3, 1)
        np.testing.assert_array_equal(y, np.float32(right))
        y = api.max_unpool1d(grad, np.full(3, 2), 3, 1, duplicates="sum")
        np.testing.assert_array_equal(y, np.float32(right))
