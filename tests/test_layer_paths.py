"""The paths of 1x1, depthwise and small layers, forced, at sizes that straddle their tiles."""

import contextlib
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import numbapool as nbp
from numbapool._cpu import arrays, convolve
from numbapool._cpu.convolve import pointwise, strips
from numbapool._cpu.convolve.pointwise import plan as products
from numbapool._cpu.sizes import SINGLE_TERMS

from .checks import assert_close, check, check_backward, check_forward, random_like
from .operations import BY_NAME, Case, Dice, random_cases
from .plans import replanned
from .test_paths import LANES, around, conv_case, forced, layouts
from .thresholds import small_transforms

STRIPS = {"results.correlate_strips", "gradient.weight_gradient_part"}


@contextlib.contextmanager
def cheapest(path, planner=None, **sizes):
    """Take a path wherever it fits, with other sizes. Yields the kernels that are planned."""
    patches = (
        mock.patch.object(path, "cost", return_value=1e-3),
        *(mock.patch.object(planner or path, name, size) for name, size in sizes.items()),
        mock.patch.object(convolve, "_clipping_pays", return_value=False),
    )
    with replanned(*patches) as kernels:
        yield kernels


def depthwise_case(dice, side, stride, last, dtype="f4"):
    groups = (
        dice.one_of(*around(LANES // 2 + 1, LANES + 1, 2 * LANES)) if last else dice.integer(1, 4)
    )
    sizes = [dice.one_of(side, *around(LANES, 2 * LANES, 4 * LANES + 3)) for _ in range(2)]
    padding = tuple(dice.per_axis(2, 0, side) for _ in range(2))
    settings = {"stride": stride, "padding": padding, "groups": groups}
    x = dice.integer(1, 3), groups, *(max(size, side) for size in sizes)
    return conv_case(dice, x, (groups, 1, side, side), last, dtype, **settings)


@layouts
@pytest.mark.parametrize(("side", "stride", "dtype"), [(3, 1, "f4"), (3, 2, "f4"), (4, 2, "f8")])
def test_strips_at_tile_edges(host, side, stride, dtype, last):
    dice = Dice(side)
    for small in {}, {"_BOX_BYTES": 64, "_LEAST_LINES": 3, "_MOST_GROUPS": LANES}:
        with cheapest(strips, **small) as kernels:
            for _ in range(15):
                check(host, depthwise_case(dice, side, stride, last, dtype))
        assert kernels >= STRIPS | ({"results.spread_strips"} if stride == 2 else set())


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_strips_at_tile_edges_on_repeated_cells(host, mode, stride):
    dice = Dice(0)
    with cheapest(strips, _BOX_BYTES=64, _LEAST_LINES=5) as kernels:
        for width in around(5, 2 * LANES, 5 * LANES):
            given = [dice.normal(*shape).astype("f4") for shape in [(2, 23, width), (3, 3), ()]]
            settings = {"stride": stride, "padding": ((2, 1), (1, 2)), "padding_mode": mode}
            check(host, Case(BY_NAME["conv"], 2, given, settings))
    assert kernels >= STRIPS


@layouts
@pytest.mark.parametrize("stride", [1, 2])
def test_strips_keep_an_infinite_cell_to_its_own_windows(host, stride, last):
    """Masked lanes hold the next row's cells, and the first lines lack some results."""
    for place in (0, 0), (0, 8), (4, 0), (8, 8):
        x, weight = (2, LANES, 9, 9), (LANES, 1, 3, 3)
        case = conv_case(Dice(0), x, weight, last, stride=stride, groups=LANES)
        with cheapest(strips):
            grad = random_like(check_forward(host, case))
            case.arrays[0][(1, 2, *place)] = np.inf
            check_forward(host, case)
            check_backward(host, case, grad)


@layouts
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_products_at_tile_edges(host, dtype, last):
    dice, counts = (
        Dice(0),
        around(2, products.TILE_HEIGHT, LANES, 3 * LANES, 4 * LANES, SINGLE_TERMS),
    )
    small = {"_PANELS_BYTES": 1, "_LEFT_BYTES": 1, "_WEIGHT_TASKS": 64}
    for sizes in {}, small:
        with cheapest(pointwise, products, **sizes) as kernels:
            for _ in range(30):
                groups, (channels, filters) = (
                    dice.one_of(1, 1, 2),
                    (dice.one_of(*counts) for _ in "ck"),
                )
                x = dice.integer(1, 3), groups * channels, dice.one_of(1, 1, *counts)
                settings = {"groups": groups, "stride": dice.one_of(1, 1, 1, 2)}
                check(
                    host,
                    conv_case(dice, x, (groups * filters, channels, 1), last, dtype, **settings),
                )
        assert "product.multiply_block" in kernels


@pytest.mark.parametrize("channels", around(4 * LANES))
def test_dot_products_at_tile_edges(host, channels):
    with cheapest(pointwise, _DOT_CYCLES=0) as kernels:
        for filters in around(8, 600):
            check(
                host,
                conv_case(
                    Dice(0), (3, 2 * channels, 1), (2 * filters, channels, 1), False, groups=2
                ),
            )
    assert "dots.dot_block" in kernels


@layouts
@pytest.mark.parametrize(
    ("path", "name", "weight", "options"),
    [
        (pointwise, "conv2d", (4 * LANES + 3, LANES + 1, 1, 1), {}),
        (strips, "conv2d", (LANES + 1, 1, 3, 3), {"groups": LANES + 1}),
        (strips, "conv_transpose2d", (LANES + 1, 1, 3, 3), {"groups": LANES + 1, "stride": 2}),
    ],
    ids=["pointwise", "strips", "spread"],
)
def test_a_layer_adds_and_clips_at_tile_edges(host, path, name, weight, options, last):
    dice, function = Dice(0), getattr(nbp, name)
    weight, bias = (dice.normal(*shape).astype("f4") for shape in (weight, weight[:1]))
    for width in 3, 5, 4 * LANES + 3:
        x = dice.normal(*((2, 3, width, LANES + 1) if last else (2, LANES + 1, 3, width))).astype(
            "f4"
        )
        y = function(x, weight, bias, **options, channels_last=last)
        with cheapest(path):
            layer = nbp.prepare(function, weight, bias, **options, channels_last=last, clip=(-1, 2))
            assert_close(layer(x, add=(add := random_like(y))), np.clip(y + add, -1, 2))


def with_last_weight(case):
    """It lies as in PyTorch's `channels_last` format."""
    x, weight, *rest = case.arrays
    return replace(case, arrays=[x, np.moveaxis(np.moveaxis(weight, 1, -1).copy(), -1, 1), *rest])


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
@pytest.mark.parametrize("way", ["gemm", "stencil", "winograd", "clipped", "folded"])
def test_a_weight_is_read_with_its_channels_last(host, name, way):
    with forced(way), mock.patch.object(arrays, "copy", wraps=arrays.copy) as copy:
        for case in random_cases(BY_NAME[name], 25, 8, seed=21):
            if case.arrays[1].ndim > case.rank:
                check(host, with_last_weight(case.with_floats(np.float32)))
    assert not copy.called


def test_a_large_filter_is_read_with_its_channels_last(host):
    with small_transforms() as kernels:
        check(host, with_last_weight(conv_case(Dice(0), (1, 3, 20, 21), (2, 3, 4, 5), False)))
    assert "weights.transform_filter" in kernels


@layouts
def test_tasks_pack_their_own_panels_at_tile_edges(host, last):
    with forced("gemm"), replanned() as kernels:
        for filters, padding in zip(around(8 * LANES + 1), (0, 1, 2), strict=True):
            x, weight = (2, 2 * 30, 5, 6), (2 * filters, 30, 3, 3)
            check_forward(host, conv_case(Dice(0), x, weight, last, padding=padding, groups=2))
    assert kernels == {"gemm.correlate_box"}
