"""Which dtype a result has, and that integers stay exact."""

import numpy as np
import pytest

from .checks import assert_close, check, check_backward, check_forward, random_like
from .operations import BY_NAME, OPERATIONS, random_cases

INTEGERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
KEEP = {"max_pool", "min_pool", "adaptive_max_pool", "fractional_max_pool", "unfold", "max_unpool"}


def is_kept(case):
    return case.operation.name in KEEP or "nearest" in case.settings.get("mode", "")


def promised(case):
    name, dtype = case.operation.name, case.arrays[0].dtype
    if name in ("sum_pool", "fold") or case.settings.get("duplicates") == "sum":
        return np.zeros(1, dtype).sum().dtype
    return dtype if is_kept(case) else np.dtype(float)


def with_integers(case, dtype):
    """Over the dtype's whole range where the result is exact, so that a float would show."""
    rng = np.random.default_rng(0)
    is_exact = is_kept(case) or case.operation.name in ("sum_pool", "fold")
    low, high = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not is_exact:
        low, high = max(low, -3), min(high, 3)
    return case.with_floats(lambda a: rng.integers(low, high, a.shape, dtype, endpoint=True))


def pytest_generate_tests(metafunc):
    if "integer" in metafunc.fixturenames:  # each pair compiles its own kernels
        pairs = [
            (operation, dtype)
            for number, operation in enumerate(OPERATIONS)
            for dtype in INTEGERS
            if metafunc.config.getoption("long")
            or dtype == INTEGERS[(number + 2) % len(INTEGERS)]
            or (operation.name == "max_pool" and dtype in ("?", "i8", "u8"))
        ]
        metafunc.parametrize(("operation", "integer"), pairs, ids=str)


def check_integers(api, case, dtype):
    case = with_integers(case, dtype)
    y = check_forward(api, case, promised(case))
    check_backward(api, case, random_like(y.astype(float)))


@pytest.mark.sampled
def test_integers(api, operation, integer):
    for case in random_cases(operation, 4, api.scale, seed=4):
        check_integers(api, case, integer)


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
@pytest.mark.sampled
def test_float16(api, operation):
    for case in random_cases(operation, 4, api.scale, seed=5):
        check(api, case.with_floats(lambda a: (np.round(4 * a) / 4).astype("f2")))


def test_every_float16_passes_through_unchanged(api):
    x = np.arange(0, 2**16, dtype="u2").view("f2")
    np.testing.assert_array_equal(api.max_pool1d(x, 1), x, strict=True)


def test_a_gradient_has_the_dtype_of_grad_or_float64(api):
    for name in "max_pool", "conv":
        (case,) = random_cases(BY_NAME[name], 1, seed=6)
        grad = np.round(3 * random_like(case.expected()))
        check_backward(api, case, grad.astype("f4"))
        check_backward(api, case, grad.astype("i8"))


@pytest.mark.parametrize(
    ("x", "weight", "result"), [("u1", "f4", "f4"), ("f4", "f8", "f8"), ("f4", "i8", "f4")]
)
def test_the_floating_operands_set_a_convolutions_dtype(api, x, weight, result):
    cells, bias = np.arange(12).reshape(1, 3, 4).astype(x), np.array([0.5])
    y = api.conv2d(cells, np.ones((1, 1, 3, 3), weight), bias)
    assert y.dtype == result
    assert_close(y, [[[45.5, 54.5]]])


@pytest.mark.parametrize("dtype", ["u1", "i4", "u8"])
def test_indices_of_any_integer_dtype(api, dtype):
    y = api.max_unpool1d(np.array([1.0, 2.0]), np.array([3, 0], dtype), 2)
    assert y.tolist() == [2, 0, 0, 1]


@pytest.mark.parametrize("name", ["avg_pool", "sum_pool", "lp_pool", "max_pool", "conv", "fold"])
def test_any_byte_but_zero_is_true(api, name):
    """Pillow gives 255 for the white cells of a 1-bit image."""
    for case in random_cases(BY_NAME[name], 3, api.scale, seed=19):
        clean = with_integers(case, "?")
        rough = [np.asarray(a * np.uint8(255 - n)).view(bool) for n, a in enumerate(clean.args)]
        actual, expected = (case.function("", api)(*a, **case.options) for a in (rough, clean.args))
        assert actual.tobytes() == expected.tobytes()


def test_a_divisor_beyond_int64(api):
    y = api.avg_pool3d(np.ones((2, 2, 2)), 2**21, padding=2**20)
    assert y.item() == 2.0**-60
    assert api.avg_pool3d_backward(y, (2, 2, 2), 2**21, padding=2**20).flat[0] == 2.0**-123
