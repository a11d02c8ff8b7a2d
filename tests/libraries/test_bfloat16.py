"""bfloat16 is kept, and computed in float32."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ..checks import as_list
from ..operations import OPERATIONS, random_cases


def assert_near(actual, expected):
    assert actual.dtype == bfloat16
    error = np.linalg.norm(actual.astype("f8") - expected)
    assert error <= 8e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_values_and_gradients(api, operation):
    for case in random_cases(operation, 2, 4):
        case = case.with_floats(lambda a: a.astype(bfloat16).astype("f8"))
        args = [a.astype(bfloat16) if a.dtype.kind == "f" else a for a in case.args]
        assert_near(y := case.function("", api)(*args, **case.options), case.expected())
        grad = np.random.default_rng(0).normal(size=y.shape).astype(bfloat16)
        gradients = as_list(case.function("_backward", api)(grad, *args, **case.options))
        for pair in zip(gradients, case.expected_gradients(grad), strict=False):
            assert_near(*pair)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_value_is_read_and_rounded_as_ml_dtypes_does(api):
    high = np.arange(2**16, dtype="u4") << 16
    singles = (high + np.array([[0], [0x7FFF], [0x8000], [0x8001]], "u4")).view("f4").ravel()
    rounded = api.avg_pool1d(singles, 1, dtype=bfloat16)
    np.testing.assert_array_equal(rounded.astype("f4"), singles.astype(bfloat16).astype("f4"))
    np.testing.assert_array_equal(api.avg_pool1d(rounded, 1, dtype="f4"), rounded.astype("f4"))


def test_long_sums_do_not_stall(api):
    ones = np.ones((1, 4096), bfloat16)
    assert api.sum_pool1d(ones, 4096).item() == 4096
    assert api.max_unpool1d(ones, np.zeros((1, 4096), int), 1, duplicates="sum")[0, 0] == 4096
    assert api.conv1d_backward_weight(ones, ones, (1, 1, 1)).item() == 4096


def test_gaps(api):
    x = np.array([1, np.nan, 3, 5, -9, -9], bfloat16)
    assert api.avg_pool1d(x, 2, skipna=True, nodata=-9).astype("f4").tolist() == [1, 4, -9]
    assert api.max_pool1d(x, 2, skipna=True).astype("f4").tolist() == [1, 5, -9]


def test_with_float16_it_gives_float32(api):
    y = api.conv1d(np.array([2.0**20], bfloat16), np.array([1 + 2.0**-10], "f2"))
    assert (y.dtype, y.item()) == ("f4", 2**20 + 2**10)
