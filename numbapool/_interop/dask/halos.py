"""Pooling and convolution across spatial chunks.

A block of results is the windows that start in one chunk. Its task gets the cells that those
reach, and whatever they reach of the padding.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ..._dispatch import Options, Public
from ..._geometry.axes import Axis
from ..._geometry.convolution import convolution
from ..._geometry.padding import ZEROS, repeated_cell
from ..._geometry.portable import ceil_div
from ..._geometry.windows import adaptive_pooling, pooling
from .blocks import Lazy, map_numbered, one_thread, pair_dtype, paired, take_ranges


class Piece(NamedTuple):
    """One block's share of an axis."""

    low: int
    high: int
    padding: tuple[int, int]
    windows: int


def _sliding_pieces(axis: Axis, chunks: tuple[int, ...]) -> list[Piece]:
    def reach(end: int) -> int:
        return (end - 1) * axis.stride - axis.before + (axis.kernel - 1) * axis.dilation + 1

    starts = {ceil_div(edge + axis.before, axis.stride) for edge in itertools.accumulate(chunks)}
    inner = (
        n
        for n in starts
        if n < axis.windows and reach(n) > 0 and n * axis.stride - axis.before < axis.size
    )
    pieces = []
    for first, end in itertools.pairwise([0, *sorted(inner), axis.windows]):
        low, high = first * axis.stride - axis.before, reach(end)
        if end == axis.windows:  # it keeps the remainder, which `ceil_mode` may use
            high = axis.size + axis.after
        pieces.append(
            Piece(
                max(low, 0),
                min(high, axis.size),
                (max(-low, 0), max(high - axis.size, 0)),
                end - first,
            )
        )
    return pieces


def _adaptive_pieces(axis: Axis, chunks: tuple[int, ...]) -> list[Piece]:
    """Adaptive windows can be cut only where their pattern repeats."""
    unit = axis.size // math.gcd(axis.size, axis.windows)
    edges = sorted({0, *(ceil_div(edge, unit) * unit for edge in itertools.accumulate(chunks))})
    return [
        Piece(a, b, (0, 0), (b - a) * axis.windows // axis.size)
        for a, b in itertools.pairwise(edges)
    ]


def _repeat_edges(x: Any, place: int, axis: Axis, mode: int) -> Any:
    margins = range(-axis.before, 0), range(axis.size, axis.size + axis.after)
    before, after = ([repeated_cell(cell, axis.size, mode) for cell in cells] for cells in margins)
    parts = [
        *([da.take(x, before, place)] if before else []),
        x,
        *([da.take(x, after, place)] if after else []),
    ]
    return da.concatenate(parts, place)


def _geometry(call: Lazy) -> tuple[Any, tuple[Axis, ...]]:
    """`x`, with any padding but zeros already done, and its spatial axes."""
    x = call.arrays["x"]
    given = call.settings
    head = call.function.__name__, call.rank, call.arrays["x"].shape
    if "output_size" in given:
        return x, adaptive_pooling(*head, call.last, given["output_size"])[0].axes[-call.rank :]
    if "kernel_size" in given:
        window = (
            given[key] for key in ("kernel_size", "stride", "padding", "dilation", "ceil_mode")
        )
        return x, pooling(*head, call.last, *window)[0].axes[-call.rank :]
    window = (
        given[key]
        for key in ("stride", "padding", "dilation", "groups", "padding_mode", "algorithm")
    )
    conv, _ = convolution(*head, call.arrays["weight"].shape, call.last, *window)
    axes = conv.axes[-call.rank :]
    if conv.mode == ZEROS:
        return x, axes
    for place, axis in zip(call.spatial_axes(x.ndim), axes, strict=True):
        x = _repeat_edges(x, place, axis, conv.mode)
    return x, tuple(a._replace(size=a.before + a.size + a.after, before=0, after=0) for a in axes)


@dataclass(frozen=True)
class _Task:
    function: Public
    settings: Options
    names: list[str]
    pieces: dict[int, list[Piece]]
    sizes: list[int]

    def __call__(self, numbers: tuple[int, ...], *arrays: Any) -> Any:
        mine = [pieces[numbers[place]] for place, pieces in self.pieces.items()]
        local: Options = {"padding": [piece.padding for piece in mine]}
        if "output_size" in self.settings:
            local = {"output_size": [piece.windows for piece in mine]}
        with one_thread():
            result = self.function(
                **self.settings | local | dict(zip(self.names, arrays, strict=True))
            )
        if not isinstance(result, tuple):
            return result
        cells = np.unravel_index(result[1], [piece.high - piece.low for piece in mine])
        moved = [cell + piece.low for cell, piece in zip(cells, mine, strict=True)]
        return paired(result[0], np.ravel_multi_index(moved, self.sizes))


def apply(call: Lazy) -> Any:
    (x, axes), y = _geometry(call), call.results[0]
    if call.mixes_channels:
        x = x.rechunk({call.channel_axis(x.ndim): -1})
    cut = _adaptive_pieces if "output_size" in call.settings else _sliding_pieces
    pieces = {
        place: cut(axis, x.chunks[place])
        for place, axis in zip(call.spatial_axes(x.ndim), axes, strict=True)
    }
    chunks = list(x.chunks)
    for place, line in pieces.items():
        x = take_ranges(x, place, [(piece.low, piece.high) for piece in line])
        chunks[place] = tuple(piece.windows for piece in line)
    if call.mixes_channels:
        chunks[call.channel_axis(x.ndim)] = (y.shape[call.channel_axis(x.ndim)],)
    arrays = call.arrays | {"x": x}
    dtype = y.dtype if len(call.results) == 1 else pair_dtype(y.dtype)
    task = _Task(call.function, call.settings, list(arrays), pieces, [axis.size for axis in axes])
    result = map_numbered(
        call.function.__name__, task, [x], list(arrays.values())[1:], chunks, dtype
    )
    return result if len(call.results) == 1 else (result["values"], result["indices"])
