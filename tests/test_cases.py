"""Small cases with known answers. Each is a kind of fault that some library has shipped."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from numbapool.testing import gradcheck

NAN, ONES = np.nan, np.ones((2, 2))
NEUTRAL = {"padding": 0, "output_padding": 0}
PER_AXIS = {"kernel_size", "stride", "dilation", "output_size", *NEUTRAL}


class Lifted:
    """Calls on single planes, run in three channels with unit axes before and after theirs."""

    def __init__(self, api, before, after, last):
        self.api, self.before, self.after, self.last = api, before, after, last

    def _spatial(self, entries, unit):
        return (*[unit] * self.before, *entries, *[unit] * self.after)

    def _planes(self, plane):
        planes = np.stack([np.asarray(plane)] * 3).reshape(3, *self._spatial(np.shape(plane), 1))
        return np.moveaxis(planes, 0, -1).copy() if self.last else planes

    def _plane(self, planes, rank):
        first, *others = np.moveaxis(planes, -1, 0) if self.last else planes
        assert_array_equal(others, [first, first])
        return first.reshape(first.shape[self.before : self.before + rank])

    def __call__(self, name, *planes, **options):
        rank = np.ndim(planes[0])
        for key, value in options.items():
            if key in PER_AXIS and not isinstance(value, str):
                options[key] = self._spatial([value] * rank, NEUTRAL.get(key, 1))
            elif key == "weight":
                options[key] = np.reshape(value, self._spatial(np.shape(value), 1))
            elif key == "indices":
                options[key] = self._planes(value)
        function = getattr(self.api, name.replace("Nd", f"{self.before + rank + self.after}d"))
        result = function(*map(self._planes, planes), **options, channels_last=self.last)
        if isinstance(result, tuple):
            return tuple(self._plane(part, rank) for part in result)
        return self._plane(result, rank)


def lifting(*units):
    @pytest.fixture(params=[(*u, last) for u in units for last in (False, True)], ids=str)
    def fixture(api, request):
        return Lifted(api, *request.param)

    return fixture


line = lifting((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
square = lifting((0, 0), (1, 0), (0, 1))
layouts = pytest.mark.parametrize("last", [False, True])

FORWARD = {
    "NaN stays local": ("avg", [1, NAN, 1, 1, 1, 1, 1], 3, 1, {}, [NAN, NAN, 1, 1, 1]),
    "overhang": ("avg", [1, 2, 3, 4], 3, 2, {"padding": 1, "ceil_mode": True}, [1, 3, 2]),
    "late start": ("max", [1, 2, 3, 4, 5], 2, 2, {"padding": 1, "ceil_mode": True}, [1, 3, 5]),
    "partial block": ("avg", [4, 4, 4], 2, 2, {"ceil_mode": True}, [4, 4]),
    "long window": ("max", [1, 2, 3, 4], 3, 2, {"dilation": 2, "ceil_mode": True}, [3]),
    "wide padding": ("max", [1, 2, 3, 4, 5], 3, 1, {"padding": 2, "dilation": 2}, [3, 4, 5, 4, 5]),
}  # fmt: skip


@pytest.mark.parametrize("kind", FORWARD)
def test_window_edges(line, kind):
    name, x, kernel, stride, options, expected = FORWARD[kind]
    y = line(f"{name}_poolNd", np.array(x, float), kernel_size=kernel, stride=stride, **options)
    assert_array_equal(y, expected)


def test_overlap_accumulates(line):
    grad_x = line("max_poolNd_backward", [1.0, 1], [1.0, 3, 2], kernel_size=2, stride=1)
    assert_array_equal(grad_x, [0, 2, 0])


def test_ties_pick_one_in_row_major_order(square):
    grad_x = square("max_poolNd_backward", [[1.0]], ONES, kernel_size=2)
    assert_array_equal(grad_x, [[1, 0], [0, 0]])
    assert square("max_poolNd", [[0.0, 1], [1, 0]], kernel_size=2, return_indices=True)[1] == 1
    assert square("max_poolNd_double_backward", [[1.0, 2], [3, 4]], ONES, kernel_size=2) == 1


@pytest.mark.parametrize(
    ("duplicates", "y", "grad_x"), [("last", [0, 20, 0], [0, 1]), ("sum", [0, 30, 0], [1, 1])]
)
def test_repeated_unpool_index(line, duplicates, y, grad_x):
    options = {"indices": [1, 1], "kernel_size": 2, "stride": 1, "duplicates": duplicates}
    assert_array_equal(line("max_unpoolNd", [10.0, 20], **options), y)
    assert_array_equal(line("max_unpoolNd_backward", np.ones(3), [10.0, 20], **options), grad_x)


def test_pool_then_unpool(line):
    x, window = [1.0, 3, 2], {"kernel_size": 2, "stride": 1}
    y, indices = line("max_poolNd", x, return_indices=True, **window)
    grad = line("max_unpoolNd_backward", np.ones(3), y, indices=indices, **window)
    assert_array_equal(line("max_poolNd_backward", grad, x, **window), [0, 1, 0])


def test_dilated_unpool(line):
    window = {"kernel_size": 2, "stride": 1, "dilation": 3}
    y, indices = line("max_poolNd", [1.0, 2, 3, 4, 5], return_indices=True, **window)
    assert_array_equal(line("max_unpoolNd", y, indices, **window), [0, 0, 0, 4, 5])


@layouts
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [((3, 3), 2, 1), ((3, 3), 3, 0), ((3, 3), 2, 2), ((1, 1), 2, 0), ((2, 3), 2, 1)],
)
def test_strided_convolution_gradients(api, kernel, stride, padding, groups, last):
    rng, side = np.random.default_rng(0), 8
    x = rng.normal(size=(side, side, 2) if last else (2, side, side))
    weight, options = rng.normal(size=(2, 2 // groups, *kernel)), (stride, padding, 1, groups)
    gradcheck(api.conv2d, api.conv2d_backward, x, weight, np.ones(2), *options, channels_last=last)


def test_windows_that_hold_no_cell(line):
    with pytest.raises(ValueError, match="input cell in every window"):
        line("max_poolNd", [1.0], kernel_size=2, stride=1, padding=1, dilation=2)
    with pytest.raises(ValueError, match="must fit"):
        line("max_poolNd", [1.0, 2, 3, 4], kernel_size=3, stride=2, dilation=2)


@layouts
def test_padding_never_wins(api, last):
    x = np.full((4, 2, 2, 2) if last else (2, 4, 2, 2), -np.inf)
    indices = api.max_pool3d(x, 2, return_indices=True, channels_last=last)[1].reshape(2, 2)
    assert_array_equal(indices.T if last else indices, [[0, 8], [0, 8]])
    y, indices = api.max_pool3d(x, 2, 2, 1, return_indices=True, channels_last=last)
    assert (y == -np.inf).all()
    assert set(indices.ravel()) == {*range(8), *range(12, 16)}


@pytest.mark.parametrize("index", [5, 4, -1, 2**32 + 3])
def test_index_outside_the_plane(square, index):
    calls = {
        "max_poolNd_backward": ([[1.0]], ONES),
        "max_poolNd_double_backward": (ONES, ONES),
        "max_unpoolNd": ([[1.0]],),
        "max_unpoolNd_backward": (ONES, [[1.0]]),
    }
    for name, planes in calls.items():
        with pytest.raises(IndexError, match=f"below 4, the size of a plane, got {index}$"):
            square(name, *planes, kernel_size=2, indices=[[index]])
        assert not square(
            name, *planes, kernel_size=2, indices=[[index]], check_indices=False
        ).any()


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("lead", [(2, 2), (0, 3)])
@layouts
def test_mismatched_backward(api, rank, lead, last):
    def shaped(batch, channels, size):
        return (batch, *[size] * rank, channels) if last else (batch, channels, *[size] * rank)

    backward = getattr(api, f"max_pool{rank}d_backward")
    x, good, bad = np.ones(shaped(2, 3, 2)), shaped(2, 3, 1), shaped(*lead, 1)
    for argument, grad, indices in ("grad", bad, good), ("indices", good, bad):
        with pytest.raises(ValueError, match=f"{argument} must have shape"):
            backward(np.ones(grad), x, 2, indices=np.zeros(indices, int), channels_last=last)


@layouts
def test_half_precision_sums_do_not_stall(api, last):
    x = np.ones((32, 16, 16, 1) if last else (32, 16, 16), np.float16)
    assert_array_equal(api.adaptive_avg_pool3d(x, (2, 1, 1), channels_last=last).ravel(), [1, 1])


def test_long_sums_do_not_drift(line):
    size = 10**6
    assert_allclose(line("avg_poolNd", np.full(size, 0.1, "f4"), kernel_size=size), [0.1], 1e-5)


@layouts
@pytest.mark.parametrize("channels", [3, 9])
def test_nan_in_any_vector_lane(api, channels, last):
    for place in range(4):
        x = np.tile(np.roll(np.array([NAN, 1, 2, 3], "f4"), place), (channels, 1))
        assert np.isnan(api.max_pool1d(x.T.copy() if last else x, 4, channels_last=last)).all()


def test_strided_same(line):
    y = line("convNd", [1.0, 2, 3, 4], weight=np.ones(3), stride=2, padding="same")
    assert_array_equal(y, [6, 7])


def test_output_padding_with_dilation(line):
    y = line("conv_transposeNd", [1.0], weight=[1.0, 2, 3], dilation=2, output_padding=1)
    assert_array_equal(y, [1, 0, 2, 0, 3, 0])


def test_adaptive_windows_overlap(line):
    assert_array_equal(line("adaptive_max_poolNd", np.arange(5.0), output_size=3), [1, 3, 4])
    assert_array_equal(line("adaptive_avg_poolNd", np.arange(5.0), output_size=3), [0.5, 2, 3.5])


def test_lp_is_a_norm(line):
    assert_allclose(line("lp_poolNd", [-1.0, -2], norm_type=3, kernel_size=2), [math.cbrt(9)])
    for scale in 1, 1e-3:
        x = np.array([3 * scale, 4 * scale], "f4")
        assert_allclose(line("lp_poolNd", x, norm_type=100, kernel_size=2), [4 * scale], 1e-6)


@layouts
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_empty_batch(api, rank, last):
    x = np.ones((0, *[4] * rank, 3) if last else (0, 3, *[4] * rank))
    args = x, np.ones((2, 3, *[3] * rank)), np.ones(2)
    y = getattr(api, f"conv{rank}d")(*args, channels_last=last)
    gradients = getattr(api, f"conv{rank}d_backward")(y, *args, channels_last=last)
    for gradient, operand in zip(gradients, args, strict=True):
        assert_array_equal(gradient, 0 * operand, strict=True)


def test_huge_dilation(square):
    x = [[1.0, 2], [3, 4]]
    assert_array_equal(square("max_poolNd", x, kernel_size=1, dilation=2**31 - 1), x)


@layouts
def test_sizes_are_not_computed_in_floating_point(api, last):
    size = 2**24 + 1
    x = np.ones((size, 1) if last else size, "f4")
    assert_array_equal(api.max_pool1d(x, 3, 1, 1, channels_last=last), x, strict=True)


def test_two_cells_each_win_two_windows(square):
    x = np.array(
        [
            [-1.4727, 0.9768, -0.3311, 0.8737, 0.0744, -2.0515, 0.7500],
            [1.3699, 1.1092, 0.1827, 0.6149, -1.2941, -0.8750, -0.8603],
            [-0.0599, -0.6267, 0.7734, -0.3923, -0.9799, 0.6560, -0.9698],
            [-1.7298, -2.7498, 0.0206, 2.0452, 0.3059, -1.3612, -0.2122],
            [0.6241, 3.4831, -0.0442, 1.9328, -0.3648, 2.7771, -0.1683],
            [0.0857, -0.2046, 2.1729, -1.7988, -2.1140, -0.4294, 1.2538],
            [-0.4254, -2.8631, 0.6067, 1.1106, -1.0001, -0.3954, 0.6482],
        ]
    )
    pooled = [[1.3699, 0.8737, 0.75], [3.4831, 2.0452, 2.7771], [3.4831, 2.1729, 2.7771]]
    assert_array_equal(square("max_poolNd", x, kernel_size=3, stride=2), pooled)
    wins = np.zeros((7, 7))
    wins[(4, 4, 0, 0, 1, 3, 5), (1, 5, 3, 6, 0, 3, 2)] = 2, 2, 1, 1, 1, 1, 1
    grad_x = square("max_poolNd_backward", np.full((3, 3), 1 / 27), x, kernel_size=3, stride=2)
    assert_allclose(grad_x, wins / 27)
