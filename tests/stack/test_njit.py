"""The public functions inside a caller's own compiled code."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit, prange
from numba.core.errors import TypingError

import numbapool
from numbapool import conv2d, max_pool2d

from ..operations import OPERATIONS, calls_of, random_cases
from ..test_arrays import poisoned
from ..test_errors import REFUSED

X = np.random.default_rng(0).normal(size=(4, 3, 8, 8)).astype("f4")
WEIGHT = X[:2, :, :3, :3].copy()


def jitted(name, *args, **options):
    """Call by that name from compiled code. Only `return_indices` is a constant there."""
    flag = ", return_indices=True" * options.pop("return_indices", False)
    places = [f"a{n}" for n in range(len(args))]
    given = ", ".join([*places, *(f"{key}={key}" for key in options)])
    caller = eval(f"lambda {', '.join([*places, *options])}: numbapool.{name}({given}{flag})")
    return njit(caller)(*args, **options)


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_the_same_bits_as_from_python(operation, request):
    cases = random_cases(operation, 6, 4)
    for case in (
        cases if request.config.getoption("long") else [cases[OPERATIONS.index(operation) % 6]]
    ):
        for name, args, options in calls_of(case):
            expected = getattr(numbapool, name)(*args, **options)
            np.testing.assert_equal(jitted(name, *args, **options), expected)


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


def pytest_generate_tests(metafunc):
    if "text" in metafunc.fixturenames:
        rows = [row for row in REFUSED if "stride must be below" not in row.id]  # not an int64
        step = 1 if metafunc.config.getoption("long") else 7
        metafunc.parametrize(("error", "name", "args", "options", "text"), rows[::step])


def test_the_same_errors(error, name, args, options, text):
    with pytest.raises(error, match=f"^{name}: {text}" if error is ValueError else None):
        jitted(name, *args, **options)


def test_bad_indices_and_a_shared_out():
    with pytest.raises(IndexError, match=r"max_unpool1d: .* below 2, the size of a plane, got 5"):
        jitted("max_unpool1d", np.ones(1), np.array([5]), 2)
    x = np.arange(8.0)
    with pytest.raises(ValueError, match="share memory"):
        jitted("max_pool1d", x[::2], 1, out=x[6::-2])
    jitted("max_pool1d", x[::2], 1, out=x[1::2])
    assert x.tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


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
