"""Like `reference`, for the operations without windows: norms, and resizing by dense matrices."""

import math
from fractions import Fraction

import numpy as np

from .reference import each_axis


def _norm(rank, x, view, axes, mean, var, weight, bias, eps, clip, return_stats):
    """`x` in the shape `view` has each statistic along `axes`."""
    x, along = x.astype(np.float64), (-1, *[1] * rank)
    cells, is_constant = x.reshape(view), mean is not None
    count = max(math.prod(view[axis] for axis in axes), 1)

    def mean_of(array):
        return array.sum(axes, keepdims=True) / count

    if is_constant:
        mean, var = mean[:, None], var[:, None]
    else:
        mean = mean_of(cells)
        var = mean_of((cells - mean) ** 2)
    deviation = np.sqrt(var + eps)
    n = ((cells - mean) / deviation).reshape(x.shape)
    factor = 1 if weight is None else weight.reshape(along)
    y = n * factor + (0 if bias is None else bias.reshape(along))
    low, high = (np.nan if bound is None else bound for bound in clip or (None, None))

    def pull(grad):
        grad = np.where((y <= low) | (y >= high), 0, grad)
        others = tuple(axis for axis in range(x.ndim) if axis != x.ndim - rank - 1)
        for_n, offsets = (grad * factor).reshape(view), cells - mean
        for_x = for_n / deviation
        if not is_constant:  # the chain rule, through the mean and through the variance
            for_x = for_x - mean_of(for_x)
            for_x = for_x - offsets * mean_of(for_n * offsets) / deviation**3
        return [for_x.reshape(x.shape), (grad * n).sum(others), grad.sum(others)]

    clipped = np.where(y < low, low, np.where(y > high, high, y))
    shape = (view[1],) if 0 in axes else (*x.shape[: -rank - 1], view[1])
    return (clipped, mean.reshape(shape), var.reshape(shape)) if return_stats else clipped, pull


def batch_norm(
    rank, x, mean=None, var=None, weight=None, bias=None, eps=1e-5, clip=None, return_stats=False
):
    view = math.prod(x.shape[: -rank - 1]), x.shape[-rank - 1], math.prod(x.shape[-rank:])
    return _norm(rank, x, view, (0, 2), mean, var, weight, bias, eps, clip, return_stats)


def group_norm(
    rank, x, weight=None, bias=None, *, num_groups, eps=1e-5, clip=None, return_stats=False
):
    view = (
        math.prod(x.shape[: -rank - 1]),
        num_groups,
        math.prod(x.shape[-rank - 1 :]) // num_groups,
    )
    return _norm(rank, x, view, (2,), None, None, weight, bias, eps, clip, return_stats)


def _keys(distance, a):
    near = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return near if distance < 1 else far if distance < 2 else 0


def resizing_matrix(n, m, factor, mode, align_corners, antialias):
    matrix, is_cubic = np.zeros((m, n)), "cubic" in mode
    step = Fraction(1 / factor) if factor and "area" not in mode else Fraction(n, m)
    if align_corners:
        step = Fraction(n - 1, m - 1) if m > 1 else 0
    if n == m and ("linear" in mode or antialias):
        step = 1
    for i, row in enumerate(matrix):
        centre = i * step if align_corners else (i + Fraction(1, 2)) * step - Fraction(1, 2)
        if "nearest" in mode:
            place = np.float32((i + 0.5 * (mode != "nearest")) * float(np.float32(step)))
            row[min(int(place), n - 1)] = 1
        elif "area" in mode:
            overlaps = [max(min((i + 1) * step, j + 1) - max(i * step, j), 0) for j in range(n)]
            row[:] = overlaps if mode == "area-exact" else np.array(overlaps) > 0
        elif antialias:
            distances = (abs(j + 0.5 - (i + 0.5) * step) / max(step, 1) for j in range(n))
            row[:] = [_keys(d, -0.5) if is_cubic else max(1 - d, 0) for d in distances]
        else:
            for j in range(math.floor(centre) - 2, math.floor(centre) + 4):
                d = abs(j - centre)
                row[min(max(j, 0), n - 1)] += _keys(d, -0.75) if is_cubic else max(1 - d, 0)
    return matrix / matrix.sum(1, keepdims=True)


def _multiply(array, matrices):
    """Along the last axes. A weight of 0 is no tap."""
    for axis, matrix in enumerate(matrices, -len(matrices)):
        cells = np.moveaxis(array, axis, -1)[..., None, :]
        with np.errstate(invalid="ignore"):
            array = np.moveaxis(np.where(matrix == 0, 0, cells * matrix).sum(-1), -1, axis)
    return array


def interpolate(
    rank, x, size=None, scale_factor=None, mode="nearest", align_corners=None, antialias=False
):
    factors = each_axis(scale_factor, rank)
    axes = zip(x.shape[-rank:], each_axis(size, rank), factors, strict=True)
    matrices = [
        resizing_matrix(n, m or int(n * f), f, mode, align_corners, antialias) for n, m, f in axes
    ]
    if "nearest" in mode:  # integers must stay exact
        y = x[(..., *np.ix_(*(matrix.argmax(1) for matrix in matrices)))]
    else:
        y = _multiply(x.astype(np.float64), matrices)
    return y, lambda grad: [_multiply(grad, [matrix.T for matrix in matrices])]
