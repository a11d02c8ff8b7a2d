"""What large host arrays take, on small ones: blocks, and the kernels that read any strides."""

import contextlib
import itertools
from unittest import mock

import numpy as np
import pytest

import numbapool as nbp
from numbapool._cpu import arrays
from numbapool._dispatch import execution, large

from .checks import as_list, assert_close, check_forward, random_like
from .operations import BY_NAME, OPERATIONS, Case, Dice, calls_of, random_cases
from .plans import replanned, watched
from .test_arrays import HOLDERS, poisoned
from .test_axes_and_gaps import WITH_AXES, calls_along_axes, check_gaps, holed
from .thresholds import short_lines, small_pieces


@contextlib.contextmanager
def in_pieces(nbytes=400):
    spy = mock.patch.object(large, "run_pieces", wraps=large.run_pieces)
    with small_pieces(nbytes), spy as run:
        yield
    assert run.called


def assert_same(actual, expected, context):
    for part, wanted in zip(as_list(actual), as_list(expected), strict=True):
        assert part.dtype == wanted.dtype
        assert_close(part, wanted, context)


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_blocks_give_the_whole_result(operation):
    cases = random_cases(operation, 18, 4, seed=3)
    calls = [call for case in cases for call in calls_of(case.with_floats(np.round))]
    expected = [getattr(nbp, name)(*args, **options) for name, args, options in calls]
    holders = itertools.cycle(map(HOLDERS.get, ("Fortran", "big-endian", "flipped")))
    with in_pieces():
        for (name, args, options), wanted, hold in zip(calls, expected, holders, strict=False):
            actual = getattr(nbp, name)(*map(hold, args), **options, out=poisoned(wanted))
            assert_same(actual, wanted, (name, options))


@pytest.mark.parametrize("operation", WITH_AXES, ids=str)
def test_blocks_along_any_axes(operation):
    calls = [*calls_along_axes(operation, 8, 4)]
    expected = [getattr(nbp, name)(*moved, **along) for name, _, _, moved, along, _ in calls]
    with in_pieces():
        for (name, _, _, moved, along, _), wanted in zip(calls, expected, strict=True):
            held = map(HOLDERS["flipped"], moved)
            assert_same(getattr(nbp, name)(*held, **along), wanted, (name, along))


@pytest.mark.parametrize("operation", [op for op in OPERATIONS if op.skips_nan], ids=str)
def test_blocks_with_gaps_and_saved_indices(host, operation):
    with in_pieces():
        for seed, case in enumerate(random_cases(operation, 6, 4)):
            case, x = holed(case, "u1", 255, seed)
            check_gaps(host, case, x, 255, nodata=255)
            y, hollow = check_gaps(host, case, np.ma.masked_equal(x, 255), 255)
            np.testing.assert_array_equal(np.ma.getmaskarray(y), hollow)


def test_blocks_refuse_a_bad_index_and_finish_a_layer_once():
    x, weight = random_like(np.ones((2, 30, 30))), random_like(np.ones((2, 3, 3, 3)))
    y, indices = nbp.max_pool2d(x, 2, return_indices=True)
    indices[1, -1, -1] = 900
    layer = nbp.prepare(nbp.conv_transpose2d, weight, np.arange(3.0), clip=(0, 2))
    add = random_like(layer(x))
    expected = layer(x, add=add)
    with in_pieces():
        assert_close(layer(np.asfortranarray(x), add=add), expected)
        with pytest.raises(IndexError, match=r"below 900, .* got 900"):
            nbp.max_pool2d_backward(np.asfortranarray(y), x.shape, 2, indices=indices)


def test_halves_are_rounded_once_over_all_blocks():
    x = np.ones((3000, 3000), "f2")
    grad = np.concatenate([x[:1500], -x[:1500]])
    assert nbp.conv2d_backward_weight(grad.T, x.T, (1, 1)).item() == 0
    assert nbp.conv2d_backward(grad.T, x.T, x[:1, :1], 0.0)[2] == 0


def test_blocks_that_overlap_add_a_bias_tangent_once():
    args = np.ones((20, 20)), np.ones((3, 3)), np.array(0.0)
    with in_pieces():
        moved = nbp.jvp(nbp.conv_transpose2d, args, (None, None, np.array(1.0)), axes=(1, 0))[1]
    assert (moved == 1).all()


def test_blocks_refuse_an_index_that_they_cannot_honour():
    indices = np.zeros((15, 15), int)
    with in_pieces(), pytest.raises(IndexError, match="their own window"):
        nbp.max_pool2d_backward(np.ones((15, 15)).T, (30, 30), 2, indices=indices)


def test_other_forms_of_a_call_take_no_more_passes():
    x = random_like(np.ones((2048, 2048), "f4"))
    with watched() as masked:
        nbp.avg_pool2d(np.ma.masked_greater(x, 1), 2, skipna=True)
    with watched() as transposed:
        nbp.max_pool2d(x.T, 2, return_indices=True)
    with watched() as reflected:
        nbp.max_pool2d(x, 3, 1, 1, return_indices=True, padding_mode="reflect", nodata=0)
    assert {*masked} <= {"lines.pool_lines", "channels.write_number"}
    assert "transposing.copy_part" in transposed
    assert not [name for name in reflected if name.startswith("gaps")]


VIEWS = {name: HOLDERS[name] for name in ("Fortran", "flipped", "strided")}
VIEWS["cropped"] = lambda a: np.pad(a, 1)[(slice(1, -1),) * a.ndim]


@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "adaptive_avg_pool"])
def test_small_windows_read_views_in_place(name):
    with (
        replanned(mock.patch.object(execution, "_SMALL_BYTES", 0)),
        mock.patch.object(arrays, "run", wraps=arrays.run) as run,
    ):
        for case, view in itertools.product(random_cases(BY_NAME[name], 12, 8), VIEWS.values()):
            x, out = view(case.args[0]), view(poisoned(case.expected()))
            assert_close(case.function()(x, **case.options, out=out), case.expected(), case)
    assert any(not call.args[1][0].flags.c_contiguous for call in run.mock_calls)


@contextlib.contextmanager
def by_lines():
    with short_lines() as kernels:
        yield
    assert "lines.pool_lines" in kernels


def long_rows(dice, name, stride, channels=1, **options):
    rank = dice.one_of(1, 2, 2, 3)
    kernel = *dice.per_axis(rank - 1, 1, 9 if rank == 2 else 2), dice.one_of(1, 2, 3, 7, 9, 35)
    sizes = (
        *dice.per_axis(rank - 1, 9 if rank == 2 else 2, 12 if rank == 2 else 3),
        dice.one_of(71, 130, 300),
    )
    settings = {
        "kernel_size": kernel,
        "stride": (*(dice.one_of(1, 1, 2) for _ in range(rank - 1)), stride),
        "padding": dice.one_of(0, "same", "full"),
        "dilation": (*[1] * (rank - 1), dice.one_of(1, 1, 2)),
        "ceil_mode": dice.one_of(False, True),
        "padding_mode": dice.modes(rank, None),
    }
    x = np.round(20 * dice.normal(dice.one_of(1, 2), channels, *sizes))
    return Case(BY_NAME[name], rank, [x], settings | options, channels > 1)


@pytest.mark.parametrize(
    ("name", "dtype", "stride", "channels"),
    [("max_pool", "u1", 2, 3), ("min_pool", ">f4", 1, 2), ("sum_pool", "i1", 3, 6)],
)
def test_lines(host, name, dtype, stride, channels):
    dice = Dice(0)
    with by_lines():
        for _ in range(12):
            case = long_rows(dice, name, stride, channels).with_floats(np.abs)
            (x,), expected = case.args, case.expected()
            out = VIEWS[dice.one_of("Fortran", "cropped")](
                poisoned(case.function()(x.astype(dtype), **case.options))
            )
            y = case.function()(VIEWS["cropped"](x.astype(dtype)), **case.options, out=out)
            np.testing.assert_array_equal(y, expected, repr(case))


@pytest.mark.parametrize(
    ("name", "dtype", "hole"),
    [("avg_pool", "u2", 999), ("avg_pool", "f8", np.nan), ("min_pool", "u1", 255)],
)
def test_lines_with_gaps(name, dtype, hole):
    dice, gaps = Dice(1), {} if np.isnan(hole) else {"nodata": hole}
    with by_lines():
        for seed in range(12):
            counts = {"count_include_pad": seed % 2} if name == "avg_pool" else {}
            case, x = holed(
                long_rows(dice, name, 1, dice.one_of(1, 3), **counts), dtype, hole, seed
            )
            y = case.function()(x, **case.options, **gaps)
            assert_close(y, np.nan_to_num(case.expected(), nan=hole), case)


@pytest.mark.parametrize(("dtype", "channels"), [("u1", 1), ("u1", 3), (">u2", 4)])
def test_lines_halve_an_image(dtype, channels):
    rng, native = np.random.default_rng(0), np.dtype(dtype).newbyteorder("=")
    with short_lines() as kernels:
        for width in 8, 9, 33, 70, 131, 1500:
            x = rng.integers(0, np.iinfo(native).max + 1, (2, 7, width, channels)).astype(dtype)
            x[0, :2] = np.iinfo(native).max
            blocks = x[:, :6, : width // 2 * 2].reshape(2, 3, 2, -1, 2, channels)
            y = nbp.avg_pool2d(x, 2, channels_last=True, dtype=native)
            np.testing.assert_array_equal(y, np.rint(blocks.mean((2, 4))))
    assert "halving.halve_rows" in kernels


def test_lines_keep_nan_and_infinity_local(host):
    dice = Dice(2)
    with by_lines():
        for seed in range(12):
            case = long_rows(dice, "avg_pool", 1, count_include_pad=seed % 2).with_floats(
                np.float32
            )
            case.arrays[0].flat[[50, 200 % case.arrays[0].size]] = np.nan, np.inf
            check_forward(host, case)
