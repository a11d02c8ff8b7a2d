"""Like `reference`, for medians, modes and variances, and for filters over gaps."""

import collections

import numpy as np

from . import reference
from .reference import View, each_axis, with_gaps


def _each_window(view, kept):
    """Its place, and the taps and cells that are left in it."""
    for place in np.ndindex(kept.shape[:2]):
        taps = np.flatnonzero(kept[place]).tolist()
        yield place, taps, view.taps[place][taps].tolist()


def median_pool(rank, x, skipna=False, **window):
    view = View(rank, x, **window)
    y, shares = np.full(view.taps.shape[:2], np.nan), np.zeros(view.taps.shape)
    for place, taps, cells in _each_window(view, view.kept(skipna)[0]):
        order = sorted(range(len(cells)), key=cells.__getitem__)
        middles = [order[(len(order) - 1) // 2], order[len(order) // 2]] if order else []
        middles = [n for n, cell in enumerate(cells) if cell != cell][-1:] * 2 or middles
        for n in middles:
            shares[place][taps[n]] += 0.5
            y[place] = cells[middles[0]] / 2 + cells[middles[1]] / 2
    return view.pooled(y), lambda g: [view.spread(np.where(shares, shares * view.per_window(g), 0))]


def mode_pool(rank, x, skipna=False, **window):
    view = View(rank, x, **window)
    y, is_gap = np.zeros(view.taps.shape[:2], x.dtype), np.zeros(view.taps.shape[:2], bool)
    for place, _, cells in _each_window(view, view.kept(skipna)[0]):
        counts = collections.Counter(cells)
        is_gap[place] = not cells or any(cell != cell for cell in cells)
        y[place] = 0 if is_gap[place] else min(counts, key=lambda cell: (-counts[cell], cell))
    return view.pooled(with_gaps(y, is_gap)), None


def var_pool(rank, x, skipna=False, ddof=0, **window):
    view = View(rank, x.astype(np.longdouble), **window)
    kept, is_short = view.kept(skipna, ddof + 1)
    counts = np.maximum(kept.sum(-1, keepdims=True), ddof + 1)
    offsets = np.where(kept, view.taps, 0)
    offsets = np.where(kept, offsets - offsets.sum(-1, keepdims=True) / counts, 0)
    y = with_gaps((offsets**2 / (counts - ddof)).sum(-1).astype(float), is_short)
    slopes = (2 * offsets / (counts - ddof)).astype(float)
    return view.pooled(y), lambda g: [view.spread(np.where(kept, slopes * view.per_window(g), 0))]


def conv(rank, x, weight, bias=None, skipna=False, min_count=None, **options):
    """The plain convolution, unless it may have gaps."""
    modes = each_axis(options.get("padding_mode", "zeros"), rank)
    if not (skipna or min_count or None in modes):
        return reference.conv(rank, x, weight, bias, **options)
    window = {"stride": 1} | {key: options[key] for key in options.keys() - {"groups"}}
    view = View(rank, x.astype(float), kernel_size=weight.shape, **window)
    # Where the padding of an open axis is, "replicate" on the others would still give no cell.
    window["padding_mode"] = [mode and "replicate" for mode in modes]
    is_cell = View(rank, x, kernel_size=weight.shape, **window).real
    kept = is_cell & ((view.taps == view.taps) | (not skipna))
    cells, taps, whole = np.where(kept, view.taps, 0), kept * weight.ravel(), weight.sum()
    is_gap = (taps.sum(-1) == 0) | (kept.sum(-1) < (min_count or 0))
    left = np.where(is_gap, 1, taps.sum(-1))[..., None]
    mean = (cells * taps).sum(-1, keepdims=True) / left

    def pull(grad):
        grad = np.where(is_gap[..., None], 0, view.per_window(grad))
        for_weight = grad * (mean + whole * kept * (cells - mean) / left)
        for_x = view.spread(grad * whole * taps / left)
        return [for_x, for_weight.sum((0, 1)).reshape(weight.shape), grad.sum()]

    y = whole * mean[..., 0] + (0 if bias is None else bias)
    return view.pooled(with_gaps(y, is_gap)), pull
