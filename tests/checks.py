"""Compare the library with the reference."""

import numpy as np

TOLERANCE = {np.dtype("f2"): 1e-3, np.dtype("f4"): 1e-5, np.dtype("f8"): 1e-12}


def assert_close(actual, expected, context=None, scale=None):
    """The same shape and non-finite cells, and an error within the dtype's promised bound.

    `scale` is the operation's result on absolute values. Without it the bound is on the result's
    own norm, or on that of ones if that is greater.
    """
    expected = np.asarray(expected)
    assert actual.shape == expected.shape, context
    if actual.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, err_msg=repr(context))
        return
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite], err_msg=repr(context))
    size = np.maximum(np.abs(expected), 1) if scale is None else np.asarray(scale)
    error = np.linalg.norm(actual[finite].astype(np.float64) - expected[finite])
    assert error <= TOLERANCE[actual.dtype] * np.linalg.norm(size[finite]), context


def as_list(result):
    return [part for part in result if part is not None] if isinstance(result, tuple) else [result]


def check_forward(api, case, dtype=None):
    if case.operation.has_indices:
        indexed = case.with_options(return_indices=True)
        y, indices = indexed.function("", api)(*indexed.args, **indexed.options)
        assert indices.dtype == np.int64
        for actual, expected in zip((y, indices), indexed.expected(), strict=True):
            np.testing.assert_array_equal(actual, expected, err_msg=repr(case))
    y = case.function("", api)(*case.args, **case.options)
    assert y.dtype == (dtype or case.arrays[0].dtype), case
    assert_close(y, case.expected(), case)
    return y


def check_backward(api, case, grad, **options):
    actual = as_list(case.function("_backward", api)(grad, *case.args, **case.options, **options))
    for gradient, expected in zip(actual, case.expected_gradients(grad), strict=True):
        assert gradient.dtype == (grad.dtype if grad.dtype.kind == "f" else np.float64), case
        assert_close(gradient, expected, case)


def random_like(array, seed=1):
    return np.asarray(np.random.default_rng(seed).standard_normal(array.shape)).astype(array.dtype)


def check(api, case):
    """Forward, and backward with a random gradient."""
    check_backward(api, case, random_like(check_forward(api, case)))
