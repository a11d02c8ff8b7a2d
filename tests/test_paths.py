"""Each fast path, forced or at sizes that straddle its tile edges, against the reference."""

import contextlib
import importlib
import itertools
from unittest import mock

import numpy as np
import pytest

from numbapool import _cpu
from numbapool._cpu import convolve, lp, pool, sizes
from numbapool._cpu.convolve import clipped, folded, gemm, stencil, strips, tasks, winograd
from numbapool._geometry.padding import repeats
from numbapool._jit.target import VECTOR_BYTES

from .checks import as_list, assert_close, check, check_backward, check_forward, random_like
from .operations import BY_NAME, OPERATIONS, Case, Dice, calls_of, random_cases
from .plans import program_of, replanned
from .test_derivatives import check_products
from .test_reference import with_gaps

LANES = VECTOR_BYTES // 4
PATHS = {
    "gemm": (gemm, "gemm.correlate_box"),
    "stencil": (stencil, "stencil.correlate_box"),
    "winograd": (winograd, "results.correlate_tiles"),
    "clipped": (clipped, "clipped.sum_terms"),
    "folded": (folded, "patches.fold_box"),
}
WINDOWS = [
    (2, 2, 0),
    (3, 2, 1),
    (3, 1, 1),
    (3, 3, 1),
    (4, 4, 0),
    (5, 3, 2),
    (sizes.SLIDE_OVERLAP, 1, 3),
]
layouts = pytest.mark.parametrize("last", [False, True], ids=["first", "last"])


def around(*edges):
    return sorted({max(edge + step, 1) for edge in edges for step in (-1, 0, 1)})


@contextlib.contextmanager
def forced(name, pair=-1):
    """Take this path wherever it applies. `pair` picks a transform's axes: by default, all."""
    (wanted, kernel), cheapest = PATHS[name], convolve._cheapest

    def choose(problem, work, weights):
        fits = wanted is gemm or wanted is stencil or winograd.fits(problem, work, weights)
        own = fits and hasattr(wanted, "correlate") and not problem.bare
        return (1.0, wanted) if own else cheapest(problem, work, weights)

    choices = {
        "_cheapest": choose,
        "_clipping_pays": lambda conv, *_: wanted is clipped and not repeats(conv.axes),
        "_folding_pays": lambda conv, cost, _: wanted is folded and cost < np.inf,
    }

    def forms(problem, *_):
        pairs = winograd.pairs_of(problem)
        return pairs[pair % len(pairs)] if pairs else None

    patches = mock.patch.multiple(convolve, **choices), mock.patch.object(winograd, "_forms", forms)
    with replanned(*patches) as kernels:
        yield name
    assert kernel in kernels


@pytest.fixture(params=["gemm", "stencil", "winograd"])
def path(request):
    with forced(request.param):
        yield


def conv_case(dice, x, weight, last, dtype="f4", **settings):
    arrays = [dice.normal(*shape).astype(dtype) for shape in (x, weight, weight[:1])]
    return Case(BY_NAME["conv"], len(weight) - 2, arrays, settings, last)


@layouts
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_convolution_at_tile_edges(host, path, last, dtype):
    dice = Dice(0)
    counts = around(2, 4, LANES, 2 * LANES, 64, 128)
    for _ in range(40):
        rank, groups = dice.one_of(1, 2, 2, 2, 3), dice.one_of(1, 1, 2)
        channels, filters = dice.one_of(*counts), dice.one_of(*counts)
        width = dice.one_of(*around(4, sizes.TILE_ROWS, LANES, 3 * LANES, 64))
        shape = (*dice.per_axis(rank - 1, 1, 18 // rank), width)
        x, weight = (dice.integer(1, 3), groups * channels, *shape), (groups * filters, channels)
        settings = {"padding": 1, "groups": groups, "stride": dice.one_of(1, 1, 1, 2)}
        check(host, conv_case(dice, x, (*weight, *[3] * rank), last, dtype, **settings))


@layouts
@pytest.mark.parametrize(
    ("x", "weight"),
    [
        ((2, 3, 150, 170), (5, 3, 3, 3)),
        ((1, 300, 6, 7), (270, 300, 3, 3)),
        ((1, 2, 20, 19, 21), (3, 2, 3, 3, 3)),
    ],
    ids=["many boxes", "many blocks of channels", "many slices"],
)
def test_convolution_over_several_blocks(host, path, x, weight, last):
    check(host, conv_case(Dice(0), x, weight, last, padding=1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_weight_gradient_in_several_rounds(host, path, dtype):
    case = conv_case(Dice(0), (5, 3, 90, 100), (5, 3, 3, 3), False, dtype)
    with replanned(mock.patch.multiple(tasks, TASK_CYCLES=1000, PARTIALS_BYTES=1200)) as kernels:
        check(host, case)
    assert "elementwise.combine_cells" in kernels


def transform_cases(count, dtype="f4"):
    """Every form of the transform: 2 to 5 taps, several sheets of them, strides and dilations."""
    dice = Dice(3)
    for _ in range(count):
        rank, name = dice.one_of(1, 2, 2, 2, 3), dice.one_of("conv", "conv", "conv_transpose")
        kernel = dice.per_axis(rank, 1, (13, 7, 4)[rank - 1])
        stride, dilation = (tuple(dice.one_of(1, 1, 1, 2, 2, 3) for _ in kernel) for _ in range(2))
        reach = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
        shape = [n + dice.integer(1, (150, 20, 7)[rank - 1]) for n in reach]
        padding = tuple(dice.per_axis(2, 0, n if name == "conv" else n // 2) for n in reach)
        channels, filters = (dice.one_of(1, 3, LANES + 1, 2 * LANES) for _ in range(2))
        settings = {"stride": stride, "dilation": dilation, "padding": padding}
        if name == "conv":
            weight = filters, channels, *kernel
            settings["padding_mode"] = dice.one_of("zeros", "zeros", "replicate")
        else:
            weight = channels, filters, *kernel
        arrays = [
            dice.normal(*s).astype(dtype) for s in [(2, channels, *shape), weight, (filters,)]
        ]
        yield Case(BY_NAME[name], rank, arrays, settings, dice.one_of(False, True))


@pytest.mark.parametrize(("dtype", "pair"), [("f4", 0), ("f4", 1), ("f4", -1), ("f8", -1)])
def test_each_form_of_the_transform_at_tile_edges(host, dtype, pair):
    with (
        forced("winograd", pair),
        mock.patch.object(winograd, "_plan", wraps=winograd._plan) as plan,
    ):
        for case in transform_cases(40, dtype):
            check(host, case)
        forms = [f for (problem, *_), _ in plan.call_args_list for f in winograd._forms(problem)]
    assert {form.taps for form in forms} == {1, 2, 3, 4, 5}
    assert max(form.period for form in forms) == max(form.shift for form in forms) == 3
    assert any(form.sure < form.taps for form in forms)


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_zones_that_skip_padding(host, name):
    with (
        replanned(mock.patch.object(convolve, "_ZONE_CYCLES", -1e6)) as kernels,
        mock.patch.object(convolve, "_clipping_pays", return_value=False),
    ):
        for case in random_cases(BY_NAME[name], 60, 6, seed=19):
            check(host, case.with_floats(np.float32))
    assert "borders.place_taps" in kernels


def depthwise_cases(dtype):
    dice = Dice(0)
    for groups in (
        around(LANES + 1, 2 * LANES, sizes.DEPTHWISE_BYTES // 8, sizes.DEPTHWISE_BYTES // 4) * 2
    ):
        rank = dice.integer(1, 3)
        x, kernel = dice.per_axis(rank, 5, 40 // rank**2 + 4), dice.per_axis(rank, 1, 4)
        settings = {"padding": dice.integer(0, 2), "stride": dice.integer(1, 2), "groups": groups}
        last = rank > 1 or dice.one_of(False, True)
        yield conv_case(dice, (2, groups, *x), (groups, 1, *kernel), last, dtype, **settings)
    for kernel, stride, dilation, width in itertools.product((3, 5), (1, 2), (1, 2), (30, 41)):
        groups = dice.one_of(LANES, 2 * LANES + 1)  # wide enough to be read in place
        settings = {
            "padding": kernel // 2,
            "stride": stride,
            "dilation": dilation,
            "groups": groups,
        }
        yield conv_case(
            dice, (2, groups, 9, width), (groups, 1, kernel, kernel), True, dtype, **settings
        )
    yield conv_case(
        dice, (1, LANES, 20, 21), (LANES, 1, 19, 19), False, dtype, padding=9, groups=LANES
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_depthwise_at_tile_edges(host, dtype):
    for case in depthwise_cases(dtype):
        with replanned(mock.patch.object(strips, "fits", return_value=False)) as kernels:
            check(host, case)
        assert {"rows.correlate_box", "taps.weight_gradient_part"} <= kernels


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
@pytest.mark.parametrize("way", ["clipped", "folded"])
def test_the_ways_around_wasted_taps(host, name, way):
    for most in sizes.PIECE_ELEMENTS, 30:
        with forced(way), mock.patch.object(sizes, "PIECE_ELEMENTS", most):
            for case in random_cases(BY_NAME[name], 40, 6, seed=18):
                check(host, case.with_floats(np.float32))


@pytest.mark.parametrize(
    "cells", around(sizes.DIRECT_LANES, 49, sizes.DIRECT_LANES * sizes.SINGLE_TERMS)
)
def test_sums_of_blocks_at_tile_edges(host, cells):
    x = Dice(0).normal(5, 4 * cells).astype("f4")
    x[1, cells - 1] = np.nan
    with replanned() as kernels:
        check(host, Case(BY_NAME["avg_pool"], 1, [x], {"kernel_size": cells}))
    assert ("consecutive.sum_consecutive" in kernels) == (cells >= sizes.DIRECT_LANES)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("adaptive_avg_pool", {"output_size": 7}),
        ("avg_pool", {"kernel_size": 200, "stride": 120, "padding": 70, "ceil_mode": True}),
        ("avg_pool", {"kernel_size": 101, "padding": 50, "count_include_pad": False}),
        ("sum_pool", {"kernel_size": 999}),
    ],
)
def test_long_windows_of_signals_at_tile_edges(host, name, settings):
    for size, dtype in (1000, "f4"), (sizes.STREAM_CELLS + 77, "f8"):
        with replanned() as kernels:
            check(host, Case(BY_NAME[name], 1, [Dice(0).normal(3, size).astype(dtype)], settings))
        assert "runs.spread_runs" in kernels


@layouts
@pytest.mark.parametrize(("kernel", "stride", "groups"), [(4, 4, 1), (7, 3, 2), (3, 4, 1)])
def test_an_input_gradient_through_patches(host, kernel, stride, groups, last):
    settings = {"stride": stride, "padding": 1, "groups": groups}
    case = conv_case(
        Dice(0), (5, 3 * groups, 17, 22), (16 * groups, 3, kernel, kernel), last, **settings
    )
    with forced("folded"), mock.patch.object(sizes, "PIECE_ELEMENTS", 2000):
        check(host, case)


def recorded_in_pieces(api, most):
    backend = _cpu if api.is_host else importlib.import_module("numbapool._cuda")
    return replanned(mock.patch.object(backend, "piece_elements", return_value=most))


@pytest.mark.parametrize("most", [1, 40])
@pytest.mark.parametrize(
    "operation",
    [op for op in OPERATIONS if op.skips_nan or op.name in ("lp_pool", "conv")],
    ids=str,
)
def test_derivatives_in_pieces(api, operation, most):
    for case in random_cases(operation, 3 * api.effort, min(api.scale, 4), seed=15):
        case = with_gaps(case, 0.3).with_options(skipna=True) if operation.skips_nan else case
        calls = [*calls_of(case)]
        if operation.name == "max_pool":
            indices = case.with_options(return_indices=True).expected()[1]
            calls.append((*calls[-1][:2], case.options | {"indices": indices}))
        for name, args, options in calls:
            whole = as_list(getattr(api, name)(*args, **options))
            with recorded_in_pieces(api, most), mock.patch.object(sizes, "PIECE_ELEMENTS", most):
                assert_close(as_list(getattr(api, name)(*args, **options))[0], whole[0], case)


@pytest.mark.parametrize("name", ["avg_pool", "adaptive_avg_pool", "lp_pool"])
def test_tangents_in_pieces(api, name):
    for case in random_cases(BY_NAME[name], 3 * api.effort, min(api.scale, 4), seed=16):
        case = case if name == "lp_pool" else with_gaps(case, 0.3).with_options(skipna=True)
        for call in calls_of(case.with_floats(np.float64)):
            with recorded_in_pieces(api, 20):
                check_products(api, *call)


@pytest.mark.parametrize("name", ["adaptive_max_pool", "adaptive_avg_pool"])
@pytest.mark.parametrize(("size", "windows"), [(23, 22), (23, 5), (7, 30), (12, 8)])
def test_uneven_adaptive_windows_in_pieces(api, name, size, windows):
    x = np.round(2 * Dice(0).normal(1, size, 3))
    case = with_gaps(Case(BY_NAME[name], 2, [x], {"output_size": (windows, 2)}), 0.2)
    for most in (1, 5, 9):
        with recorded_in_pieces(api, most):
            check(api, case.with_options(skipna=True))


@pytest.mark.parametrize("path", ["summed", "scaled"])
def test_each_path_of_lp(host, path):
    """Zeros, as after a ReLU, are no reason to leave the fast one."""
    other = {"_scaled": lambda *_: None} if path == "summed" else {"_is_fast": lambda *_: False}
    for case in random_cases(BY_NAME["lp_pool"], 40, 12, seed=17):
        case.arrays[0][abs(case.arrays[0]) < 0.7] = 0
        with replanned(mock.patch.multiple(lp, **other)):
            check(host, case.with_floats(np.float32))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_stays_local(host, path, value):
    case = conv_case(Dice(0), (2, 8, 14, 14), (8, 8, 3, 3), False)
    grad = random_like(check_forward(host, case))
    grad[1, 2, 5, 6] = value
    check_backward(host, case, grad)
    case.arrays[0][1, 3, 7, 8] = value
    check(host, case)


@pytest.mark.parametrize(("dtype", "batch"), [("f4", 256), ("f8", 64)])
def test_a_weight_gradient_over_a_large_constant_batch(host, path, dtype, batch):
    x, grad = np.full((batch, 4, 66, 66), 0.1, dtype), np.full((batch, 4, 64, 64), 0.7, dtype)
    _, grad_weight, grad_bias = host.conv2d_backward(grad, x, np.ones((4, 4, 3, 3), dtype), (4,))
    total = float(grad.flat[0]) * batch * 64 * 64
    assert_close(grad_weight, np.full((4, 4, 3, 3), total * float(x.flat[0])))
    assert_close(grad_bias, np.full(4, total))


def test_direct_and_integers_never_take_a_transform(host):
    x, weight = np.ones((4, 64, 16, 16), "f4"), np.ones((64, 64, 3, 3), "f4")
    for dtype, algorithm in ("f4", "direct"), ("u1", "fast"), ("f4", "auto"), ("f4", "fast"):
        with replanned() as kernels:
            host.conv2d(x.astype(dtype), weight, algorithm=algorithm)
        assert ("results.correlate_tiles" in kernels) == (dtype == "f4" and algorithm != "direct")


@layouts
@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
@pytest.mark.parametrize(("kernel", "stride", "padding"), WINDOWS)
def test_pooling_at_tile_edges(host, name, kernel, stride, padding, last):
    dice, taken = Dice(kernel), set()
    for width in around(4, 8, 16, 4 * LANES):
        rank, channels = dice.integer(1, 3), dice.one_of(*around(2, LANES, 4 * LANES))
        rank, channels = (min(rank, 2), channels) if kernel > 3 else (rank, channels)
        x = dice.normal(
            channels,
            *dice.per_axis(rank - 1, kernel, kernel + 3),
            (width - 1) * stride + kernel + dice.integer(0, 1),
        )
        settings = {"kernel_size": kernel, "stride": stride, "padding": padding}
        with replanned() as kernels:
            check(host, Case(BY_NAME[name], rank, [np.round(2 * x).astype("f4")], settings, last))
        taken |= kernels
    assert ("direct.pool_rows" if kernel <= 3 else "box.pool_box") in taken


@pytest.mark.parametrize("name", ["max_pool", "min_pool", "avg_pool"])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (2, 2)])
def test_three_rows_at_stride_one_share_their_ties_and_nan(host, name, kernel, stride):
    x = np.round(Dice(0).normal(4, 9, 37)).astype("f4")
    x[1, 3:5, 4:6], x[2, :5, :5] = np.nan, -np.inf
    settings = {"kernel_size": (3, kernel), "stride": (1, stride), "padding": 1}
    case = Case(BY_NAME[name], 2, [x], settings)
    assert program_of(case.function(), x, **settings).launches[0].job.variant.slides
    check(host, case)


@layouts
@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "lp_pool"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "dilation"),
    [
        ((1, 70_000), 3, 2, 1),
        ((1, 9000), 40, 3, 1),
        ((1, 300, 520), 3, 3, 1),
        ((2, 40, 1300), 2, 3, 20),
        ((300, 9, 40), 3, 2, 1),
    ],
)
@pytest.mark.sampled
def test_pooling_over_several_boxes(host, name, shape, kernel, stride, dilation, last):
    settings = {"kernel_size": kernel, "stride": stride, "dilation": dilation, "padding": 1}
    settings |= {"norm_type": 2} if name == "lp_pool" else {}
    x = np.round(2 * Dice(0).normal(*shape)).astype("f4")
    patches = (mock.patch.object(at, "fills_lanes", return_value=False) for at in (pool, pool.rows))
    with replanned(*patches) as kernels:
        check(host, Case(BY_NAME[name], len(shape) - 1, [x], settings, last))
    assert "box.pool_box" in kernels
    check(host, Case(BY_NAME[name], len(shape) - 1, [x], settings, last))


@pytest.mark.parametrize("duplicates", ["last", "sum"])
def test_unpooling_a_plane_that_is_cut_into_bands(host, duplicates):
    rng, settings = np.random.default_rng(0), {"output_size": (1800, 1300), "kernel_size": 10}
    arrays = [rng.normal(size=(1, 180, 130)), rng.integers(0, 23_400, (1, 180, 130)) * 100]
    check(host, Case(BY_NAME["max_unpool"], 2, arrays, settings | {"duplicates": duplicates}))
