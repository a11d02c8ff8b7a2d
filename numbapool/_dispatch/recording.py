"""Record a call's launches: one kernel if there is one, or else its member's, piece by piece."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._backend import ADD, COPY, MASK, Backend, Pooling
from .._geometry.arguments import Shape
from .._geometry.axes import each_axis, extent, with_copies, with_fewer_copies, within_period
from .._geometry.cuts import Cut, cuts_at_windows
from .._geometry.dtypes import FLOAT32, floating, is_half, precise
from .._geometry.rounding import ceil_div
from .._geometry.spans import section
from .._geometry.views import arranged, dense_strides
from .._ops.arithmetic import Arithmetic
from .._ops.call import Call
from .._ops.family import Holds, Options, Part, Role
from .._ops.gaps import fill_hollows, hollow_value
from .by_axis import ByAxis, is_mostly_copies, padded_size
from .counting import least_cells, short_windows


def pool_at_once(
    backend: Backend, call: Call, read: Options, results: Options, *strides: Shape
) -> bool:
    """Tells whether the backend did. `strides` are those of `x` and `y`, in elements."""
    describe, frame = call.operation.member.pooling, call.frame
    if not (how := describe and describe(call)) or "indices" in results or 0 in call.fit.y:
        return False
    shapes: Any = call["x"].shape, call.fit.y
    if frame.is_shuffled and not strides:  # they have been moved
        shapes = [tuple(shape[n] for n in frame.order(len(shape))) for shape in shapes]
        frame = frame._replace(axes=None)
    both = arranged(call.geometry, frame, *shapes, *strides or map(dense_strides, shapes))
    pooling = Pooling(*how, call.gaps(read.get("mask")), results.get("hollow"))
    return both is not None and backend.pool_at_once(read["x"], results["y"], both, pooling)


def record(backend: Backend, call: Call, read: Options, results: Options) -> None:
    """Both have spans, by name. Windows with too few cells give a gap, and pass no gradient."""
    if not least_cells(call):
        _record(backend, call, read, results)
        return
    short = short_windows(backend, call, read, record)
    if grad := read.get("grad"):
        read = read | {"grad": Arithmetic(backend, floating(grad.dtype)).without(grad, short)}
    own = {
        key: y for key, y in results.items() if key != "hollow" or not call.operation.member.is_bare
    }
    _record(backend, call, read, own)
    if (y := results.get("y")) and call.operation.part is Part.FORWARD:
        fill_hollows(backend, short, y, hollow_value(y, call.nodata), results.get("hollow"))
    elif y:
        backend.combine(y, short, y, MASK)


def _record(backend: Backend, call: Call, read: Options, results: Options) -> None:
    if pool_at_once(backend, call, read, results):
        return
    # Saved indices point to the cells themselves.
    if call.is_padded and not ("indices" in read or call.operation.member.is_bare):
        _on_padded_copies(backend, call, read, results)
    else:
        _in_pieces(backend, call, read, results)


def _on_padded_copies(backend: Backend, call: Call, read: Options, results: Options) -> None:
    """Padding that repeats cells is a copy before the member, and its transpose after."""
    operation, axes = call.operation, call.geometry.axes
    axes = each_axis(with_fewer_copies, axes) if operation.family.picks else axes
    window = call.geometry._replace(axes=each_axis(within_period, axes))
    if operation.member.is_separable and is_mostly_copies(window):
        _by_member(ByAxis(backend), call.over(window), read, results)
        return
    padded = call.over(window._replace(axes=with_copies(window.axes)))
    shape = (padded_size(window),)
    for key, array in read.items():
        if call.roles[key] is Role.INPUT:
            read[key] = backend.empty(shape, array.dtype)
            backend.pad(array, read[key], window)
    if "x" in results:
        grad = backend.empty(shape, precise(results["x"].dtype))
        _in_pieces(backend, padded, read, {"x": grad})
        backend.pad_adjoint(grad, results["x"], window)
        return
    _in_pieces(backend, padded, read, results)
    if "indices" in results:
        backend.unpad_indices(results["indices"], window)


def _by_member(backend: Any, call: Call, read: Options, results: Options) -> None:
    ordinary = [array for key, array in results.items() if key != "hollow"]
    hollow = {"hollow": results["hollow"]} if "hollow" in results else {}
    call.operation.member.compute(backend, call, *ordinary, **read, **hollow)


class _Piece(NamedTuple):
    """Some whole planes, or some rows of one. Either way it is one stretch of each array."""

    geometry: Any
    bounds: dict[Role, tuple[int, int]]


def _row_cuts(call: Call, number: int, most: int, held: int) -> list[Cut]:
    """Of a plane that holds `held` elements in each channel, along its first axis with any length.

    It stays whole if its cuts would share more than that saves. A cut is at least a quarter as long
    as what it shares, so that few cells are visited many times.
    """
    axis, planes = call.geometry.axes[number], call.geometry.planes
    if call.window_axes:
        shared = 1 if axis.adaptive else extent(axis) - axis.stride
        if shared * (planes.cells // axis.size) < 2 * held:
            step = axis.windows // ceil_div(held * planes.inner, most)
            starts = range(0, axis.windows, max(step, shared // 4 // max(axis.stride, 1), 1))
            if "indices" not in call.reads:
                return cuts_at_windows(axis, starts)
            # Saved indices count in whole planes, so each cut has all cells.
            runs = itertools.starmap(range, itertools.pairwise([*starts, axis.windows]))
            return [Cut(run, range(axis.size), axis._replace(windows=len(run))) for run in runs]
    return [Cut(range(axis.windows), range(axis.size), axis)]


def _pieces(call: Call, most: int, holds: Holds) -> Iterator[_Piece]:
    """Each holds about `most` elements."""
    window, (outer, inner, picks, cells) = call.geometry, call.geometry.planes
    if outer * inner == 0:
        return
    held = max(picks, cells) if holds is Holds.CELLS else picks
    number = next((n for n in (0, 1) if window.axes[n][:2] != (1, 1)), 2)
    axis, step = window.axes[number], max(most // (held * inner), 1)
    row_picks, row_cells = picks // axis.windows * inner, cells // axis.size * inner
    for first, cut in itertools.product(range(0, outer, step), _row_cuts(call, number, most, held)):
        last = min(first + step, outer) - 1
        axes = *window.axes[:number], cut.axis, *window.axes[number + 1 :]
        bounds = {
            role: ((first * rows + side.start) * row, (last * rows + side.stop) * row)
            for role, side, rows, row in (
                (Role.RESULT, cut.windows, axis.windows, row_picks),
                (Role.INPUT, cut.cells, axis.size, row_cells),
            )
        }
        yield _Piece(window.on_planes(last + 1 - first, inner, first)._replace(axes=axes), bounds)


def _in_pieces(backend: Backend, call: Call, read: Options, results: Options) -> None:
    """These stay in the program, so they serve the GPU and `@njit` too."""
    holds = call.operation.member.holds(call.given)
    if holds is Holds.NOTHING:
        _by_member(backend, call, read, results)
        return
    ((name, whole),), pieces = results.items(), [*_pieces(call, backend.piece_elements(), holds)]
    role, end = call.operation.result_role(name), 0
    overlap = any(a.bounds[role][1] > b.bounds[role][0] for a, b in itertools.pairwise(pieces))
    sums: Any = None
    for geometry, bounds in pieces:
        parts = {
            key: section(array, bounds[call.roles[key]]) if call.roles[key] in bounds else array
            for key, array in read.items()
        }
        part, shared, end = section(whole, bounds[role]), end - bounds[role][0], bounds[role][1]
        if shared:  # set the last piece's sums aside, since a member overwrites its result
            tail = section(sums, (sums.size - shared, sums.size))
            backend.combine(
                tail, tail, earlier := backend.empty((shared,), precise(whole.dtype)), COPY
            )
        sums = backend.empty(part.shape, FLOAT32) if overlap and is_half(whole.dtype) else part
        _by_member(backend, call.over(geometry), parts, {name: sums})
        if shared:
            backend.combine(head := section(sums, (0, shared)), earlier, head, ADD)
        if sums is not part:
            backend.combine(sums, sums, part, COPY)
