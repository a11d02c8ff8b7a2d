"""A slow, independent definition of every operation, on channels-first float64 arrays.

Each returns its result and a function from a gradient to the arguments' gradients. All rest on
one table, `taps`, of the cell under each tap of each window.
"""

import itertools
import math

import numpy as np

PADDING, OVERHANG = -1, -2


def each_axis(value, rank):
    values = list(value) if isinstance(value, tuple | list) else [value]
    return values * rank if len(values) == 1 else values


def pads(padding, sizes, kernel, stride, dilation):
    if not isinstance(padding, str):
        return [
            p if isinstance(p, tuple | list) else (p, p) for p in each_axis(padding, len(sizes))
        ]
    pairs = []
    for n, k, s, d in zip(sizes, kernel, stride, dilation, strict=True):
        total = 2 * d * (k - 1) if padding == "full" else 0
        while padding != "valid" and (n + total - d * (k - 1) - 1) // s + 1 < math.ceil(n / s):
            total += 1
        pair = total // 2, total - total // 2
        pairs.append(pair[::-1] if padding == "same_lower" else pair)
    return pairs


def padded_cells(n, pad, mode):
    """The cell that each place of a padded axis holds, as `np.pad` has it."""
    if mode in (None, "zeros"):
        return np.pad(np.arange(n), pad, constant_values=PADDING)
    return np.pad(np.arange(n), pad, {"replicate": "edge", "circular": "wrap"}.get(mode, mode))


def axis_windows(n, k, s, d, pad, mode, ceil_mode):
    end = n + pad[1]
    starts = list(range(-pad[0], end - d * (k - 1), s))
    following = starts[-1] + s if starts else -pad[0]
    overhang = following + d * (k - 1) - (end - 1)
    if ceil_mode and overhang < s and following < n:
        starts.append(following)
    cells = [[start + t * d for t in range(k)] for start in starts]
    held = padded_cells(n, pad, mode).tolist()
    return [[held[c + pad[0]] if c < end else OVERHANG for c in row] for row in cells]


def combine(per_axis, sizes):
    """From each axis's windows to the pooled size, and a `(windows, taps)` table of flat cells."""
    rows = [
        [
            min(cell) if min(cell) < 0 else np.ravel_multi_index(cell, sizes)
            for cell in itertools.product(*window)
        ]
        for window in itertools.product(*per_axis)
    ]
    longest = max(map(len, rows), default=0)
    table = np.array([row + [OVERHANG] * (longest - len(row)) for row in rows], np.int64)
    return tuple(map(len, per_axis)), table


def sliding(
    sizes, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, padding_mode=None
):
    rank = len(sizes)
    kernel, dilation = each_axis(kernel_size, rank), each_axis(dilation, rank)
    stride = each_axis(stride or kernel, rank)
    pairs = pads(padding, sizes, kernel, stride, dilation)
    axes = zip(sizes, kernel, stride, dilation, pairs, each_axis(padding_mode, rank), strict=True)
    return combine([axis_windows(*axis, ceil_mode) for axis in axes], sizes)


def adaptive(sizes, output_size):
    counts = [m or n for m, n in zip(each_axis(output_size, len(sizes)), sizes, strict=True)]
    per_axis = [
        [list(range(i * n // m, -(-(i + 1) * n // m))) for i in range(m)]
        for n, m in zip(sizes, counts, strict=True)
    ]
    return combine(per_axis, sizes)


def fractional(sizes, kernel_size, counts, sample):
    per_axis = []
    for n, k, m, u in zip(sizes, each_axis(kernel_size, len(sizes)), counts, sample, strict=True):
        pace = (n - k) / max(m - 1, 1)
        starts = [*(int((i + u) * pace) - int(u * pace) for i in range(m - 1)), n - k]
        per_axis.append([list(range(start, start + k)) for start in starts])
    return combine(per_axis, sizes)


class View:
    """`x` as `(planes, windows, taps)`, and the way back."""

    def __init__(self, rank, x, windows=None, min_count=None, **window):
        self.min_count = min_count or 0
        self.shape, self.lead, sizes = x.shape, x.shape[:-rank], x.shape[-rank:]
        windows = windows or (adaptive if "output_size" in window else sliding)
        self.size, self.table = windows(sizes, **window)
        self.cells, self.real = math.prod(sizes), self.table >= 0
        flat = x.reshape(math.prod(self.lead), self.cells)
        self.taps = np.where(self.real, flat[:, np.maximum(self.table, 0)], x.dtype.type(0))

    def kept(self, skipna, least=0):
        """The taps that count, and the windows that have too few of them. Those keep none."""
        kept = self.real & ((self.taps == self.taps) | (not skipna))
        is_short = kept.sum(-1) < max(self.min_count, least)
        return kept & ~is_short[..., None], is_short

    def pooled(self, values):
        return values.reshape(*self.lead, *self.size)

    def per_window(self, grad):
        return grad.reshape(*self.taps.shape[:2], 1)

    def spread(self, per_tap):
        total = np.zeros((len(per_tap), self.cells), per_tap.dtype)
        np.add.at(total, (slice(None), self.table[self.real]), per_tap[:, self.real])
        return total.reshape(self.shape)


def with_gaps(y, is_gap):
    return np.where(is_gap, np.nan, y) if is_gap.any() else y


def winning_taps(view, keys, best, skipna):
    chosen = np.zeros(view.taps.shape[:2], np.int64)
    for plane, window in np.ndindex(chosen.shape):
        row, taps = keys[plane, window].tolist(), np.flatnonzero(view.real[window]).tolist()
        numbers, nans = [t for t in taps if row[t] == row[t]], [t for t in taps if row[t] != row[t]]
        use_nan = not numbers or (nans and not skipna)
        chosen[plane, window] = nans[-1] if use_nan else best(numbers, key=row.__getitem__)
    return chosen[..., None] == np.arange(view.table.shape[1])


def extreme(best, rank, x, skipna=False, return_indices=False, **window):
    view = View(rank, x, **window)
    won = winning_taps(view, view.taps, best, skipna)
    kept, is_short = view.kept(skipna)
    y = view.pooled(with_gaps(view.taps[won].reshape(is_short.shape), is_short))
    indices = view.pooled(np.broadcast_to(view.table, won.shape)[won])
    gets = won & kept
    return (y, indices) if return_indices else y, lambda g: [
        view.spread(np.where(gets, view.per_window(g), 0))
    ]


def max_pool(rank, x, **options):
    return extreme(max, rank, x, **options)


def min_pool(rank, x, **options):
    return extreme(min, rank, x, **options)


def fractional_max_pool(
    rank, x, samples, output_size=None, output_ratio=None, return_indices=False, **options
):
    lead, sizes = x.shape[:-rank], x.shape[-rank:]
    counts = each_axis(output_size, rank) if output_size else [int(n * output_ratio) for n in sizes]
    y, indices, pulls = np.zeros((*lead, *counts), x.dtype), np.zeros((*lead, *counts), int), {}
    for plane in np.ndindex(lead):
        sample = np.broadcast_to(samples, (*lead, rank))[plane].tolist()
        (y[plane], indices[plane]), pulls[plane] = max_pool(
            rank,
            x[plane],
            return_indices=True,
            windows=fractional,
            counts=counts,
            sample=sample,
            **options,
        )
    return (y, indices) if return_indices else y, lambda g: [
        np.reshape([pull(g[plane])[0] for plane, pull in pulls.items()], x.shape)
    ]


def sum_pool(rank, x, skipna=False, **window):
    view = View(rank, x, **window)
    kept, is_short = view.kept(skipna)
    y = with_gaps(np.where(kept, view.taps, x.dtype.type(0)).sum(-1), is_short)
    return view.pooled(y), lambda g: [view.spread(np.where(kept, view.per_window(g), 0))]


def avg_pool(rank, x, skipna=False, count_include_pad=True, divisor_override=None, **window):
    view = View(rank, x, **window)
    kept, _ = view.kept(skipna)
    counted = kept | (view.table == PADDING) if count_include_pad else kept
    divisor = divisor_override or np.maximum(counted.sum(-1, keepdims=True), 1)
    y = np.where(kept.any(-1), np.where(kept, view.taps / divisor, 0).sum(-1), np.nan)
    return view.pooled(y), lambda g: [view.spread(np.where(kept, view.per_window(g) / divisor, 0))]


def lp_pool(rank, x, norm_type, **window):
    view = View(rank, x.astype(np.float64), **window)
    size = np.abs(view.taps)
    if norm_type == math.inf:
        y, shares = size.max(-1, initial=0), winning_taps(view, size, max, False)
    else:
        y = (size**norm_type).sum(-1) ** (1 / norm_type)
        shares = np.divide(size, y[..., None], out=np.ones_like(size), where=size > 0) ** (
            norm_type - 1
        )
    return view.pooled(y), lambda g: [view.spread(view.per_window(g) * shares * np.sign(view.taps))]


def max_unpool(rank, x, indices, output_size, duplicates="last", **window):
    count = math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:])
    values, cells = x.reshape(count), indices.reshape(count)
    dtype = x.dtype if duplicates == "last" else x.sum().dtype
    y, writer = np.zeros((count[0], math.prod(output_size)), dtype), {}
    for plane, pick in np.ndindex(count):
        place = plane, int(cells[plane, pick])
        y[place] = values[plane, pick] + y[place] if duplicates == "sum" else values[plane, pick]
        writer[place] = pick

    def pull(grad):
        read = np.take_along_axis(grad.reshape(y.shape), cells.astype(np.int64), 1)
        for plane, pick in np.ndindex(count):
            if duplicates == "last" and writer[plane, int(cells[plane, pick])] != pick:
                read[plane, pick] = 0
        return [read.reshape(x.shape)]

    return y.reshape(*x.shape[:-rank], *output_size), pull


def unfold(rank, x, stride=1, **window):
    view = View(rank, x, stride=stride, **window)
    windows, taps = view.table.shape
    y = view.taps.swapaxes(1, 2).reshape(*view.lead[:-1], view.lead[-1] * taps, windows)
    return y, lambda g: [view.spread(g.reshape(len(view.taps), taps, windows).swapaxes(1, 2))]


def fold(rank, x, output_size, kernel_size, **window):
    channels = x.shape[-2] // math.prod(each_axis(kernel_size, rank))
    blank = np.zeros((*x.shape[:-2], channels, *output_size))
    y = unfold(rank, blank, kernel_size=kernel_size, **window)[1](x.astype(x.sum().dtype))[0]
    return y, lambda g: [unfold(rank, g, kernel_size=kernel_size, **window)[0]]


def _padded(x, cells):
    """`x` with these `padded_cells` along its last axes, and the transpose of that."""
    axes, padded = range(-len(cells), 0), x
    for axis, own in zip(axes, cells, strict=True):
        zeros = np.zeros_like(padded.take([0], axis))  # which `PADDING` indexes
        padded = np.concatenate([padded, zeros], axis).take(own, axis)

    def unpad(grad):
        for axis, own in zip(axes, cells, strict=True):
            moved = np.moveaxis(grad, axis, 0)
            total = np.zeros((x.shape[axis] + 1, *moved.shape[1:]))
            np.add.at(total, own, moved)
            grad = np.moveaxis(total[:-1], 0, axis)
        return grad

    return padded, unpad


def conv(
    rank,
    x,
    weight,
    bias=None,
    stride=1,
    padding=0,
    dilation=1,
    groups=1,
    padding_mode="zeros",
    windows=None,
):
    """One tap at a time, on slices of the padded input. `windows` fixes the result's size."""
    if weight.ndim == rank:
        planes = np.expand_dims(x, -rank - 1)
        options = stride, padding, dilation, 1, padding_mode, windows
        y, pull = conv(
            rank, planes, weight[None, None], None if bias is None else bias[None], *options
        )
        shapes = x.shape, weight.shape, ()
        return y.squeeze(-rank - 1), lambda g: [
            part.reshape(shape)
            for part, shape in zip(pull(g.reshape(y.shape)), shapes, strict=True)
        ]
    kernel, stride, dilation = weight.shape[2:], each_axis(stride, rank), each_axis(dilation, rank)
    lead = x.shape[: -rank - 1]
    sizes = x.shape[-rank:]
    pairs = pads(padding, x.shape[-rank:], kernel, stride, dilation)
    padded, unpad = _padded(x, [*map(padded_cells, sizes, pairs, each_axis(padding_mode, rank))])
    axes = list(zip(padded.shape[-rank:], kernel, stride, dilation, strict=True))
    windows = windows or [len(range(0, n - d * (k - 1), s)) for n, k, s, d in axes]
    batch, channels, filters = math.prod(lead), weight.shape[1], len(weight) // groups
    cells = padded.reshape(batch, groups, channels, *padded.shape[-rank:]).astype(np.float64)
    bank = weight.reshape(groups, filters, channels, *kernel).astype(np.float64)

    def under(tap):
        ranges = zip(tap, windows, stride, dilation, strict=True)
        return (..., *(slice(t * d, t * d + (m - 1) * s + 1, s) for t, m, s, d in ranges))

    def columns(tap):
        return cells[under(tap)].reshape(batch, groups, channels, math.prod(windows))

    y = sum(bank[(..., *tap)] @ columns(tap) for tap in np.ndindex(kernel))
    y = y if bias is None else y + np.reshape(bias, (groups, filters, 1))

    def pull(grad):
        grad = grad.reshape(y.shape)
        grad_cells = np.zeros_like(cells)
        grad_bank = np.zeros_like(bank)
        for tap in np.ndindex(kernel):
            moved = bank[(..., *tap)].swapaxes(1, 2) @ grad
            grad_cells[under(tap)] += moved.reshape(batch, groups, channels, *windows)
            grad_bank[(..., *tap)] = (grad @ columns(tap).swapaxes(2, 3)).sum(0)
        return [
            unpad(grad_cells.reshape(padded.shape)),
            grad_bank.reshape(weight.shape),
            grad.sum((0, 3)).ravel(),
        ]

    return y.reshape(*lead, len(weight), *windows), pull


def conv_transpose(
    rank, x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    windows, kernel = x.shape[-rank:], weight.shape[-rank:]
    stride, dilation = each_axis(stride, rank), each_axis(dilation, rank)
    if padding in ("same", "same_lower"):
        sizes = [m * s for m, s in zip(windows, stride, strict=True)]
    else:
        pairs = pads(padding, windows, kernel, stride, dilation)
        extra = each_axis(output_padding, rank)
        axes = zip(windows, kernel, stride, dilation, pairs, extra, strict=True)
        sizes = [(m - 1) * s + d * (k - 1) + 1 - sum(pair) + e for m, k, s, d, pair, e in axes]
    if min(sizes) < 1:
        raise ValueError("no result")
    bare = weight.ndim == rank
    lead = x.shape[:-rank] if bare else (*x.shape[: -rank - 1], weight.shape[1] * groups)
    options = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "windows": windows,
    }
    y = conv(rank, np.zeros((*lead, *sizes)), weight, **options)[1](x.astype(np.float64))[0]

    def pull(grad):
        grad_x, onward = conv(rank, grad, weight, **options)
        others = tuple(axis for axis in range(grad.ndim) if bare or axis != grad.ndim - rank - 1)
        return [grad_x, onward(x)[1], grad.sum(others)]

    return y if bias is None else y + np.reshape(bias, (*np.shape(bias), *[1] * rank)), pull
