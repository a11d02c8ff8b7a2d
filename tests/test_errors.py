"""Bad input gets the promised error, which names the function, argument, rule and value."""

import itertools

import numpy as np
import pytest

import numbapool

from . import reference

X, W, Y = np.ones((2, 4, 6, 6)), np.ones((4, 2, 3, 3)), np.ones((2, 4, 3, 3))
INDICES, HALF = np.zeros(Y.shape, int), {"samples": 0.5}

BAD_VALUES = [
    ("max_pool2d", (X, 2, (2, 0)), {}, r"stride must be at least 1 on every axis, got \(2, 0\)$"),
    ("max_pool2d", (X, 2.0), {}, "kernel_size must be an int.*got 2.0"),
    ("max_pool2d", (X, (2, True)), {}, "kernel_size must be an int"),
    ("max_pool2d", (X, (2, 2, 2)), {}, "kernel_size .* 1 or 2 ints"),
    ("max_pool2d", (X, ()), {}, "kernel_size must be an int"),
    ("max_pool2d", (X, 2**31), {}, r"kernel_size must be below 2\*\*31"),
    ("max_pool2d", (X, 2, 2**70), {}, r"stride must be below 2\*\*31"),
    ("max_pool2d", (X, 2), {"dilation": 0}, "dilation must be at least 1"),
    ("max_pool2d", (X, 2), {"padding": -1}, "padding must be at least 0"),
    ("max_pool2d", (X, 2), {"padding": [(0, 2**31)]}, r"padding must be below 2\*\*31"),
    ("max_pool2d", (X, 2), {"padding": "half"}, "padding must be 'valid'.*got 'half'"),
    ("max_pool2d", (X, 2), {"padding": 2}, "padding must leave an input cell"),
    ("max_pool1d", (X, 3), {"padding": (1, 2)}, "padding must be"),
    ("max_pool2d", (X, 7), {}, r"a kernel of size \(7, 7\) .* got size \(6, 6\)"),
    ("max_pool2d", (np.ones(4), 2), {}, r"x must have at least 2 axes, got shape \(4,\)"),
    ("max_pool2d", (np.ones((4, 4)), 2), {"channels_last": True}, "x must have at least 3 axes"),
    ("max_pool2d", (np.ones((4, 0)), 1), {}, "x must have 2 spatial axes that are not empty"),
    ("max_pool2d_backward", (Y, (2, -4, 6, 6), 2), {}, "the shape given for x"),
    ("max_pool2d_double_backward", (Y, X, 2), {}, "grad_grad must have shape"),
    ("avg_pool2d", (X, 2), {"divisor_override": 0}, "divisor_override must be non-zero"),
    ("avg_pool2d", (X, 2), {"divisor_override": 2.0}, "divisor_override must be an int"),
    ("avg_pool2d_backward", (X, X, 2), {}, r"grad must have shape \(2, 4, 3, 3\), got"),
    ("lp_pool2d", (X, 0, 2), {}, "norm_type must be above 0, got 0"),
    ("lp_pool2d", (X, np.nan, 2), {}, "norm_type must be above 0"),
    ("lp_pool2d", (X, "2", 2), {}, "norm_type must be a number"),
    ("adaptive_avg_pool2d", (X, (0, 1)), {}, "output_size must be at least 1"),
    ("adaptive_max_pool2d", (X, 1.5), {}, "output_size must be an int"),
    ("fractional_max_pool2d", (X, 2), HALF, "exactly one of output_size and output_ratio"),
    ("fractional_max_pool2d", (X, 2, 3, 0.5), HALF, "exactly one of output_size"),
    ("fractional_max_pool2d", (X, 2, None, 1.5), HALF, "output_ratio must be above 0"),
    ("fractional_max_pool2d", (X, 2, None, 0.1), HALF, "the output size must be at least 1"),
    ("fractional_max_pool2d", (X, 2, 6), HALF, r"the output size \(6, 6\) plus kernel_size"),
    ("fractional_max_pool2d", (X, 2, 3), {"samples": np.zeros(3)}, r"samples .* \(2, 4, 2\)"),
    ("fractional_max_pool2d", (X, 2, 3), {"samples": np.arange(2.0)}, "samples .* below 1, got 1"),
    ("fractional_max_pool2d", (X, 2, 3), {"samples": np.nan}, "samples must be at least 0"),
    (
        "conv1d",
        (X, W[0, 0, 0]),
        {"padding": (2, 0)},
        r"padding .* of one int .* write \[\(2, 0\)\]",
    ),
    (
        "conv2d",
        (X[..., :2], W),
        {"padding": 1},
        "x must have 2 channels .* pass channels_last=True",
    ),
    ("max_pool2d", (X[..., :1], 2), {}, "a kernel .* pass channels_last=True"),
    ("max_unpool2d", (Y, INDICES[:1], 2), {}, "indices must have shape"),
    ("max_unpool2d", (Y, INDICES, 2), {"output_size": 8}, r"output_size must differ from \(6, 6\)"),
    ("max_unpool2d", (Y, INDICES, 2), {"output_size": (1, 4, 6, 6)}, "output_size must keep"),
    ("max_unpool2d", (Y, INDICES, 2, 2, "same"), {}, "output_size is needed"),
    ("max_unpool2d", (Y, INDICES, 2, 2, "same", 7), {}, r"output_size must pool to \(3, 3\)"),
    ("max_unpool2d", (Y, INDICES, 2), {"duplicates": "first"}, "duplicates must be one of"),
    ("conv2d", (X, W), {}, "x must have 2 channels"),
    ("conv2d", (X, W[0]), {}, "weight must have 4 axes, or 2 for a bare filter"),
    ("conv2d", (X, W), {"groups": 3}, "groups must divide"),
    ("conv2d", (X, W), {"groups": 0}, "groups must be at least 1"),
    ("conv2d", (X, W), {"groups": 2.0}, "groups must be an int"),
    ("conv2d", (X, W[0, 0]), {"groups": 2}, "groups must be 1 for a bare filter"),
    ("conv2d", (X, W[0, 0], np.ones(1)), {}, r"bias must have shape \(\)"),
    ("conv2d", (X, W, np.ones(3)), {"groups": 2}, r"bias must have shape \(4,\), got \(3,\)"),
    ("conv2d", (X, W[..., :0]), {"groups": 2}, "the kernel size of weight must be at least 1"),
    ("conv2d", (X, W, None, None), {"groups": 2}, "stride must be an int"),
    ("conv2d", (X[0, 0], W), {}, "x must have a channel axis"),
    ("conv2d", (X, W[0, 0]), {"padding_mode": "wrap"}, "padding_mode must be one of"),
    ("conv2d", (X, W[0, 0]), {"algorithm": "fft"}, "algorithm must be one of"),
    ("conv_transpose2d", (X, W), {"output_padding": 1}, "output_padding must be below"),
    ("conv_transpose2d", (X, W, None, 2, "same", 1), {}, "output_padding must be 0"),
    ("conv_transpose2d", (X, W), {"padding": 4}, "the output size must be at least 1"),
    ("unfold2d", (X[0, 0], 2), {}, "x must have a channel axis"),
    ("fold2d", (X, 3, 2), {}, "x must hold 4 patches of a multiple of 4 values"),
    ("max_pool2d", (X, 2), {"out": X.copy()}, r"out must have shape \(2, 4, 3, 3\)"),
    ("max_pool2d", (X, 2), {"out": Y.astype("f4")}, "out must have .* dtype float64"),
    ("max_pool2d", (X, 2), {"out": Y.copy(), "return_indices": True}, "out must be a tuple of 2"),
]
BAD_TYPES = [
    ("max_pool2d", (X.astype(complex), 2), {}, "x must have dtype .* got complex128"),
    ("conv2d", (X, W[0, 0].astype("c8")), {}, "weight must have dtype"),
    ("max_unpool2d", (Y, Y, 2), {}, "indices must have an integer dtype, got float64"),
    ("max_pool2d_backward", (Y, X, 2), {"indices": Y > 0}, "indices must have an integer dtype"),
    ("max_pool2d_backward", (Y, X.shape, 2), {}, "the values of x are needed"),
    ("max_pool2d_backward", (Y, X.shape, 2), {"indices": INDICES, "skipna": True}, "the values"),
    ("avg_pool2d_backward", (Y, X.shape, 2), {"skipna": True}, "the values of x are needed"),
    ("lp_pool2d_backward", (Y, X.shape, 2, 2), {}, "the values of x are needed"),
    ("conv2d_backward_input", (X, X, (1, 1)), {}, "the values of weight are needed"),
    ("conv2d_backward_weight", (X, X.shape, (1, 1)), {}, "the values of x are needed"),
]
TOO_LARGE = [
    ("adaptive_avg_pool2d", (X, 2**30), {}, "cannot allocate"),
    ("conv2d", (X, W[0, 0]), {"padding": 2**29}, "cannot allocate"),
    ("max_unpool2d", (Y, INDICES, 2**24), {}, "cannot allocate"),
]
REFUSED = [
    pytest.param(error, *row, id=f"{row[0]}-{row[3][:30]}")
    for error, rows in [(ValueError, BAD_VALUES), (TypeError, BAD_TYPES), (MemoryError, TOO_LARGE)]
    for row in rows
]


@pytest.mark.parametrize(("error", "name", "args", "options", "text"), REFUSED)
def test_message(api, error, name, args, options, text):
    with pytest.raises(error, match=f"^{name}: {text}"):
        getattr(api, name)(*args, **options)


@pytest.mark.parametrize(
    ("x", "error", "text"),
    [
        (np.ma.masked_array(X, X > 0), TypeError, "must not be a masked array"),
        (X.astype(object), TypeError, "got object"),
        pytest.param(
            X.astype(np.longdouble),
            TypeError,
            "x must have dtype",
            marks=pytest.mark.skipif(np.longdouble().nbytes == 8, reason="it is float64 here"),
        ),
        ("text", TypeError, "x must have dtype"),
        (None, TypeError, "x must have dtype"),
        ([[1, 2], [3]], ValueError, "x must be an array"),
    ],
    ids=["masked", "object", "long double", "text", "None", "ragged"],
)
def test_host_objects_that_are_not_plain_arrays(x, error, text):
    with pytest.raises(error, match=f"^max_pool2d: .*{text}"):
        numbapool.max_pool2d(x, 2)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("x", lambda f, x, ragged: numbapool.output_shape(f, ragged, 1)),
        ("grad", lambda f, x, ragged: numbapool.vjp(f, x, 1)[1](ragged)),
        ("the tangent of x", lambda f, x, ragged: numbapool.jvp(f, (x, 1), (ragged, None))),
    ],
    ids=["output_shape", "vjp", "jvp"],
)
def test_ragged_lists_are_named_everywhere(argument, call):
    with pytest.raises(ValueError, match=f"^avg_pool2d: {argument} must be an array"):
        call(numbapool.avg_pool2d, np.ones((2, 2)), [[1.0, 2.0], [3.0]])


def test_a_remembered_geometry_does_not_excuse_equal_floats():
    numbapool.max_pool2d(X, (2, 1))
    for kernel in (2.0, 1), (2, True):
        with pytest.raises(ValueError, match="kernel_size"):
            numbapool.max_pool2d(X, kernel)


def test_accepted_spellings(api):
    x = np.random.default_rng(0).normal(size=(6, 6))
    expected = api.max_pool2d(x, 3, 3, 1)
    for kernel, stride, padding in [
        (np.int32(3), (), [1]),
        ([3], None, [(1, 1)]),
        ((np.uint8(3), 3), [], (1, [1, 1])),
    ]:
        np.testing.assert_array_equal(api.max_pool2d(x, kernel, stride, padding), expected)


def test_an_unknown_keyword_names_the_function():
    with pytest.raises(TypeError, match=r"max_pool2d.*strides"):
        numbapool.max_pool2d(X, 2, strides=2)


def test_empty_windows_are_found_exactly():
    for size, kernel, stride, dilation in itertools.product(
        range(1, 6), (2, 4), range(1, 9), range(1, 8)
    ):
        for before in range(0, kernel * dilation, 2):
            window = kernel, stride, [(before, (kernel - 1) * dilation)], dilation
            try:
                accepted = bool(numbapool.output_shape(numbapool.max_pool1d, (size,), *window))
            except ValueError:
                accepted = False
            assert accepted == (reference.sliding((size,), *window)[1] >= 0).any(1).all()


def test_an_empty_window_among_a_billion_is_found_without_visiting_them():
    with pytest.raises(ValueError, match="input cell in every window"):
        numbapool.output_shape(numbapool.max_pool1d, (10**9,), 2, 1, 10**9 + 1, 10**9 + 1)
