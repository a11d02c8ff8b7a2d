"""The public functions inside a caller's own compiled code."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from numba import njit, prange
from numba.core.errors import TypingError

import numbapool
from numbapool import conv2d, max_pool2d
from numbapool._cpu.runtime import table
from numbapool._interop.njit import callback

from ..operations import OPERATIONS, calls_of, random_cases
from ..test_arrays import poisoned
from ..test_errors import REFUSED

X = np.random.default_rng(0).normal(size=(4, 3, 8, 8)).astype("f4")
WEIGHT = X[:2, :, :3, :3].copy()


def compiled(name, args, options):
    """A caller of that function. Only `return_indices` is a constant there."""
    flag = ", return_indices=True" * options.pop("return_indices", False)
    places = [f"a{n}" for n in range(len(args))]
    given = ", ".join([*places, *(f"{key}={key}" for key in options)])
    caller = eval(f"lambda {', '.join([*places, *options])}: numbapool.{name}({given}{flag})")
    return njit(caller)


def jitted(name, *args, **options):
    return compiled(name, args, options)(*args, **options)


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_the_same_bits_as_from_python_and_then_without_it(operation):
    for case in random_cases(operation, 6, 4):
        renewed = calls_of(case.with_floats(lambda a: a * a - 2))
        for (name, args, options), (_, others, _) in zip(calls_of(case), renewed, strict=True):
            expected = [getattr(numbapool, name)(*given, **options) for given in (args, others)]
            caller = compiled(name, args, options)
            np.testing.assert_equal(caller(*args, **options), expected[0])
            with mock.patch.multiple(callback, _plan=None, _run=None):
                np.testing.assert_equal(caller(*others, **options), expected[1])


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("max_pool2d", (X[..., ::2], 3, (2, 1), "same"), {"return_indices": True}),
        ("max_pool2d_backward", (X, X.shape, 1), {"indices": np.zeros(X.shape, "i4")}),
        ("sum_pool1d", (X.astype("u1"), 3, 2, ((1, 2),)), {}),
        ("conv2d_backward", (X[:, :2], X, WEIGHT, (2,), 1, "same"), {}),
        ("conv2d_backward_input", (X[:, :2], X.shape, WEIGHT, None, 1, 1), {}),
        ("conv_transpose2d_backward_weight", (X, X, (3, 3), 0.5, 1, 1), {}),
        ("adaptive_avg_pool2d", (X, (None, 3)), {"skipna": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_out_and_other_spellings(name, args, options):
    expected = getattr(numbapool, name)(*args, **options)
    out = poisoned(expected)
    np.testing.assert_equal(jitted(name, *args, **options, out=out), expected)
    np.testing.assert_equal(out, expected)


def test_in_a_prange_loop():
    @njit(parallel=True)
    def features(images, weight, out):
        for n in prange(len(images)):
            max_pool2d(conv2d(images[n], weight, padding="same"), 2, out=out[n])

    out = np.empty((4, 2, 4, 4), "f4")
    features(X, WEIGHT, out)
    np.testing.assert_allclose(out, max_pool2d(conv2d(X, WEIGHT, padding=1), 2), atol=1e-5)


@pytest.mark.filterwarnings("ignore::numba.NumbaPendingDeprecationWarning")  # for a list
@pytest.mark.parametrize(
    ("error", "name", "args", "options", "text"),
    [row for row in REFUSED if "stride must be below" not in row.id],  # that is no int64
)
def test_the_same_errors(error, name, args, options, text):
    with pytest.raises(error, match=f"^{name}: {text}"):
        jitted(name, *args, **options)


def test_bad_indices_and_a_shared_out():
    with pytest.raises(IndexError, match=r"max_unpool1d: .* below 2, the size of a plane, got 5"):
        jitted("max_unpool1d", np.ones(1), np.array([5]), 2)
    x = np.arange(8.0)
    with pytest.raises(ValueError, match="share memory"):
        jitted("max_pool1d", x[::2], 1, out=x[6::-2])
    jitted("max_pool1d", x[::2], 1, out=x[1::2])
    assert x.tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


def test_lists_and_scalars_for_arrays_and_options():
    @njit
    def calls(x, mode):
        pooled = numbapool.max_pool1d([1.0, 4.0, 2.0], [2], np.array([1]), [(0, 1)])
        return pooled, numbapool.conv1d(x, (1, 2), 0.5, padding=mode[1:])

    pooled, filtered = calls(np.arange(3), "_same")
    assert (pooled.tolist(), filtered.tolist()) == ([4, 4, 2], [2.5, 5.5, 2.5])


def test_an_error_can_be_caught_in_compiled_code():
    @njit
    def fits(x, kernel):
        try:
            max_pool2d(x, kernel)
        except Exception:
            return False
        return True

    assert [fits(X, kernel) for kernel in (8, 9, 2)] == [True, False, True]


def test_values_that_the_fast_kernels_cannot_take():
    x = np.array([3e200, 4e200, 3.0, 4.0])
    np.testing.assert_allclose(jitted("lp_pool1d", x, 2, 2), [5e200, 5], 1e-14)


def test_a_divisor_beyond_int64():
    assert jitted("avg_pool3d", np.ones((2, 2, 2)), 2**21, padding=2**20).item() == 2.0**-60


def test_threads_that_meet_more_shapes_than_are_kept():
    @njit(parallel=True)
    def totals(x, count):
        found = np.empty(count)
        for n in prange(count):
            found[n] = numbapool.sum_pool1d(x[: n % 3000 + 1], 1).sum()
        return found

    np.testing.assert_array_equal(totals(np.ones(3000), 12_000), np.arange(12_000) % 3000 + 1)
    assert len(table._entries) + len(table._retired) < 3000


@njit
def unpooled(x, indices):
    return numbapool.max_unpool1d(x, indices, 2).sum()


@njit
def unpooled_or_less(x, indices):
    try:
        return unpooled(x, indices)
    except Exception:
        return -1.0


@njit(parallel=True)
def in_the_loop(x, indices):
    totals = np.zeros(len(x))
    for n in prange(len(x)):
        totals[n] = numbapool.max_unpool1d(x[n], indices[n], 2).sum()
    return totals, totals + 1


@njit(parallel=True)
def in_a_helper(x, indices):
    total = 0.0
    for n in prange(len(x)):
        total += unpooled(x[n], indices[n])
    return total


@njit(parallel=True)
def caught(x, indices):
    totals = np.zeros(len(x))
    for n in prange(len(x)):
        totals[n] = unpooled_or_less(x[n], indices[n])
    return totals


@njit(nogil=True)
def without_the_gil(x, indices):
    return numbapool.max_unpool1d(x, indices, 2)


@pytest.mark.parametrize("function", [in_the_loop, in_a_helper, without_the_gil])
@pytest.mark.parametrize("bad", [0, 7, slice(None)], ids=["first", "last", "all"])
def test_an_error_in_a_prange_loop_is_raised_when_it_returns(function, bad):
    x, indices = np.ones((8, 2)), np.zeros((8, 2), int)
    wrong = indices.copy()
    wrong[bad] = 99
    with ThreadPoolExecutor(1) as pool:
        for _ in range(20):
            with pytest.raises(IndexError, match="got 99"):
                function(x[:, ::-1], wrong)  # a view, so every call goes back to Python
            if function is not in_the_loop:  # whose result is a tuple
                assert isinstance(pool.submit(function, x, wrong).exception(), IndexError)
            function(x, indices)


def test_the_main_thread_gets_an_error_that_the_loops_own_cannot():
    x, indices = np.ones((8, 2)), np.zeros((8, 2), int)
    in_the_loop(x, indices)
    indices[7] = 99
    with ThreadPoolExecutor(1) as pool, pytest.raises(IndexError, match="got 99"):
        pool.submit(in_the_loop, x, indices).result()


def test_an_error_that_the_loop_catches_is_not_raised():
    indices = np.zeros((4, 2), int)
    indices[::3] = 99
    assert caught(np.ones((4, 2)), indices).tolist() == [-1, 1, 1, -1]


def test_return_indices_must_be_a_constant():
    with pytest.raises(TypingError, match="return_indices must be a constant"):
        njit(lambda x, flag: max_pool2d(x, 2, return_indices=flag))(X, True)


CACHED = """
import numpy as np
from numba import njit, prange
from numbapool import conv2d, max_pool2d

@njit(cache=True, parallel=True)
def total(x):
    value = 0.0
    for n in prange(len(x)):
        value += max_pool2d(conv2d(x[n], np.ones((2, 2))), 2).sum()
    return value

print(total(np.ones((3, 5, 5))), sum(total.stats.cache_hits.values()))
"""


def test_a_callers_cached_function_works_on_its_second_run(tmp_path):
    (tmp_path / "caller.py").write_text(CACHED)
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    for hits in 0, 1:
        printed = subprocess.check_output(
            [sys.executable, tmp_path / "caller.py"], env=environment, text=True
        )
        assert printed == f"48.0 {hits}\n"


def test_axes_modes_nodata_and_dtype():
    def calls(x, image, axes, nodata):
        return (
            numbapool.avg_pool2d(
                image, 2, padding=1, padding_mode=("circular", None), nodata=nodata, dtype=np.uint8
            ),
            numbapool.avg_pool2d(image, 2, dtype=image.dtype),
            numbapool.conv1d(x, np.ones(2), padding="full", axes=0, dtype="float32"),
            numbapool.max_pool2d(x, (2, 1), axes=axes),
            numbapool.avg_pool2d_backward(x, x, 1, axes=axes, nodata=nodata, dtype=np.uint8),
        )

    args = (np.arange(24.0).reshape(2, 3, 4), np.arange(16, dtype="u1").reshape(4, 4), (2, 0), 5)
    compiled = njit(calls)
    for _ in range(2):
        for pair in zip(compiled(*args), calls(*args), strict=True):
            np.testing.assert_array_equal(*pair, strict=True)
