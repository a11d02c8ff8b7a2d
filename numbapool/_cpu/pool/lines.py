"""Images and signals a line at a time, with gaps, padding modes and rounding in the same pass.

A task has a strip of columns. It reduces the rows under a window to one line in scratch, then
that line along itself, and stores the results. Channels stay interleaved, so any number of them
fills the lanes. Nothing is ever subtracted, so NaN stays local and sums of integers are exact.

If there may be gaps, each line has a second half, which reduces 1 for a cell and 0 for a gap or
padding; a minimum has them the other way round.
"""

from typing import Any, NamedTuple

from ..._geometry.axes import cells_in, padded_taps
from ..._geometry.padding import repeated_cell
from ..._geometry.windows import CELLS, PADDED
from ..._jit.compiler import inlined, routine
from ..memory.copy import copy_box
from ..runtime.jobs import Variant, count_to, only_with, read_plan, region
from ..simd.buffers import (
    ALIGNMENT,
    Buffer,
    aligned,
    as_bytes,
    as_ints,
    keep_loops,
    length,
    prefetch,
    section,
)
from ..simd.spaced import load_windows, picked
from ..simd.vectors import (
    Vector,
    converted,
    is_nan,
    lanes,
    lanes_like,
    load,
    nan_where,
    splat,
    store,
    store_some,
    where,
    zero_lanes,
    zeros,
)
from ..sizes import DIRECT_STRIDE, LINE_RADIX, LINE_REGISTERS, POOL_REGISTERS, take_block
from .reductions import neutral
from .strips import BOX, COLUMNS, LINES, ROWS, LinePlan, for_quotients


class _Ahead(NamedTuple):
    """The rows of `x` that later lines will be the first to read.

    They are prefetched in both halves of the work on a line, or memory would idle in one.
    """

    x: Buffer
    at: int
    step: int
    rows: int


@inlined
def _bring(ahead: _Ahead, first: int, count: int) -> None:
    item = length(as_bytes(section(ahead.x, 0, 1)))
    for row in range(ahead.rows):
        for n in range(0, count * item, ALIGNMENT):
            prefetch(ahead.x, (ahead.at + row * ahead.step + first) * item + n)


@inlined
def _ahead_of(plan: LinePlan, x: Buffer, start: int, h: int, lines: int) -> _Ahead:
    """`start` is of the strip, in the first row of its slice."""
    (_, down, across), step = plan.window.axes, plan.source.steps[2]
    if plan.height == 1:
        return _Ahead(
            x,
            start + h * down.stride * step + plan.width * across.stride * plan.window.inner,
            step,
            1,
        )
    rows, last = (
        min(down.stride, down.kernel),
        (h + plan.group) * down.stride + (down.kernel - 1) * down.dilation,
    )
    return _Ahead(
        x, start + (last - down.before - rows + 1) * step, step, min(rows, DIRECT_STRIDE) * lines
    )


@inlined
def _merged(old: Vector, new: Vector, variant: Variant) -> Vector:
    if variant.sums:
        return old + new
    return nan_where(is_nan(new), where(new < old if variant.lowest else new > old, new, old))


@inlined
def _nothing(like: Vector, counts: bool, variant: Variant) -> Vector:
    return splat(int(variant.lowest), like) if counts else neutral(like, variant)


@inlined
def _cells(
    x: Buffer, row: int, at: int, nodata: Vector, nothing: Vector, counts: bool, variant: Variant
) -> Vector:
    """`row` is negative on padding."""
    if row < 0:
        return nothing
    cells = load(x, row + at, nodata)
    value = converted(cells, nothing)
    if variant.skips_nan or variant.has_nodata:
        gaps = is_nan(cells) if variant.skips_nan else cells == nodata
        gaps = gaps | (cells == nodata) if variant.has_nodata else gaps
        value = where(gaps, nothing, splat(1 - int(variant.lowest), value) if counts else value)
    return value


@inlined
def _reduce_columns(
    x: Buffer,
    at: int,
    rows: Buffer,
    group: int,
    nodata: Vector,
    lines: Buffer,
    to: int,
    pitch: int,
    nothing: Vector,
    counts: bool,
    variant: Variant,
) -> None:
    """Some columns of a `group` of lines, each a row below the last. They share their middle rows."""
    taps = length(rows) - group + 1
    state = _cells(x, rows[group - 1], at, nodata, nothing, counts, variant)
    for n in range(group, taps):
        state = _merged(state, _cells(x, rows[n], at, nodata, nothing, counts, variant), variant)
    store(lines, to + (group - 1) * pitch, state)
    for n in range(group - 2, -1, -1):
        state = _merged(_cells(x, rows[n], at, nodata, nothing, counts, variant), state, variant)
        store(lines, to + n * pitch, state)
    state = nothing
    for n in range(1, group):
        late = _cells(x, rows[taps + n - 1], at, nodata, nothing, counts, variant)
        state = _merged(state, late, variant)
        store(lines, to + n * pitch, _merged(load(lines, to + n * pitch, state), state, variant))


@routine
def _reduce_rows(
    scratch: Buffer,
    x: Buffer,
    at: int,
    rows: Buffer,
    group: int,
    nodata: Buffer,
    ahead: _Ahead,
    to: int,
    count: int,
    variant: Variant,
) -> None:
    """Overwrite `count` elements of each line from `to` on. With `at` below 0 they are padding."""
    keep_loops()
    plan, lines = read_plan(scratch, LinePlan), region(scratch, LINES)
    wide, one = zeros(scratch, LINE_REGISTERS), zero_lanes(scratch, 1)
    fills, single = lanes_like(wide, x), lanes_like(one, x)
    if variant.has_nodata:
        fills, single = splat(nodata[0], fills), splat(nodata[0], single)
    for half in range(1 + (variant.skips_nan or variant.has_nodata)):
        own, nothing = to + half * plan.half, _nothing(wide, half > 0, variant)
        if at < 0:
            for line in range(group):
                for n in range(count):
                    store(lines, own + line * plan.pitch + n, _nothing(one, half > 0, variant))
        elif count >= lanes(wide):
            for n in range(0, count, lanes(wide)):
                n = min(n, count - lanes(wide))
                _bring(ahead, to + n, 0 if half else lanes(wide))
                _reduce_columns(
                    x,
                    at + n,
                    rows,
                    group,
                    fills,
                    lines,
                    own + n,
                    plan.pitch,
                    nothing,
                    half > 0,
                    variant,
                )
        else:
            none = _nothing(one, half > 0, variant)
            for n in range(count):
                _reduce_columns(
                    x,
                    at + n,
                    rows,
                    group,
                    single,
                    lines,
                    own + n,
                    plan.pitch,
                    none,
                    half > 0,
                    variant,
                )


@inlined
def _fill_lines(
    scratch: Buffer,
    x: Buffer,
    rows: Buffer,
    group: int,
    low: int,
    places: int,
    nodata: Buffer,
    ahead: _Ahead,
    variant: Variant,
) -> None:
    """For `places` cells of the padded axis from `low` on."""
    plan, place = read_plan(scratch, LinePlan), 0
    across, inner = plan.window.axes[2], plan.window.inner
    while place < places:
        cell, count = low + place, 1
        source = repeated_cell(
            cell, across.size, across.mode if cell < across.size + across.after else 0
        )
        if source == cell and cell >= 0:
            count = min(across.size - cell, places - place)
        elif source < 0:
            count = min(-cell, places - place) if cell < 0 else places - place
        _reduce_rows(
            scratch,
            x,
            source * inner,
            rows,
            group,
            nodata,
            ahead,
            place * inner,
            count * inner,
            variant,
        )
        place += count


@routine
def _list_rows(plan: LinePlan, at: int, d: int, h: int, group: int, rows: Buffer) -> Buffer:
    """Where the rows under a group of windows start, or -1 for padding."""
    keep_loops()
    (deep, down, _), steps, count = plan.window.axes, plan.source.steps, 0
    for i in range(deep.kernel):
        cell = d * deep.stride + i * deep.dilation - deep.before
        front = repeated_cell(cell, deep.size, deep.mode if cell < deep.size + deep.after else 0)
        for j in range(down.kernel + group - 1):
            cell = h * down.stride + j * down.dilation - down.before
            top = repeated_cell(cell, down.size, down.mode if cell < down.size + down.after else 0)
            rows[count] = at + front * steps[1] + top * steps[2] if min(front, top) >= 0 else -1
            count += 1
    return section(rows, 0, count)


@routine
def _widen(scratch: Buffer, line: int, count: int, taps: Buffer, variant: Variant) -> Buffer:
    """Reduce ever longer runs of a line. Gives the few places whose reduction is its first window.

    Each pass joins `LINE_RADIX` runs. A sum adds single cells for the remainder, and an extreme
    lets its last run overlap.
    """
    keep_loops()
    plan, lines, like = (
        read_plan(scratch, LinePlan),
        region(scratch, LINES),
        zeros(scratch, POOL_REGISTERS),
    )
    kernel, cell = plan.window.axes[2].kernel, plan.window.axes[2].dilation * plan.window.inner
    source, target, run, scale = line, plan.spare, 1, plan.scale
    while True:
        longer = kernel // scale if variant.sums else -(-kernel // scale)
        runs = longer // run if variant.sums else -(-longer // run)
        for n in range(runs):
            taps[n] = source + min(n * run, longer - run) * cell
        size = runs + max(longer - runs * run, 0)
        for n in range(runs, size):
            taps[n] = line + (runs * run + n - runs) * cell
        if scale == 1 and not plan.packs:
            return section(taps, 0, size)
        for half in range(0, plan.pitch, plan.half):
            for at in range(half, half + count - (longer - 1) * cell, lanes(like)):
                state = load(lines, taps[0] + at, like)
                for n in range(1, size):
                    state = _merged(state, load(lines, taps[n] + at, like), variant)
                store(lines, target + at, state)
        source, run = target, longer  # from now on in place, since it only reads ahead
        if scale == 1:
            break
        scale //= LINE_RADIX
    target += plan.pitch
    inner, stride, one = plan.window.inner, plan.window.axes[2].stride, zeros(scratch, 1)
    for half in range(0, plan.pitch, plan.half):  # a window's last vector runs into the next
        to = target + half
        for at in range(source + half, source + half + count - (kernel - 1) * cell, stride * inner):
            for n in range(0, inner, lanes(one)):
                store(lines, to + n, load(lines, at + n, one))
            to += inner
    taps[0] = target
    return section(taps, 0, 1)


@inlined
def _windows(lines: Buffer, taps: Buffer, at: int, like: Vector, variant: Variant) -> Vector:
    spacing, inner = count_to(variant, "spacing"), count_to(variant, "inner")
    state = load_windows(lines, taps[0] + at * len(spacing), spacing, like)
    for n in range(1, length(taps)):
        state = _merged(
            state, load_windows(lines, taps[n] + at * len(spacing), spacing, like), variant
        )
    return picked(state, spacing, inner, like)


@inlined
def _counts(axis: Any, window: int) -> tuple[int, int]:
    """A window's cells and their copies, and all its taps."""
    taps = padded_taps(axis, window)
    return taps if axis.mode else cells_in(axis, window)[1], taps


@routine
def _list_columns(
    plan: LinePlan, first: int, windows: int, columns: Buffer, variant: Variant
) -> bool:
    """The `_counts` for each element of a strip, unless they are all the kernel's size."""
    if variant is None:
        return False
    keep_loops()
    across, inner, half = plan.window.axes[2], plan.window.inner, length(columns) // 2
    if min(_counts(across, first)[0], _counts(across, first + windows - 1)[0]) == across.kernel:
        return False
    for window in range(windows):
        cells, taps = _counts(across, first + window)
        for at in range(window * inner, (window + 1) * inner):
            columns[at], columns[half + at] = cells, taps
    return True


@routine
def _store_line(
    scratch: Buffer,
    taps: Buffer,
    row: tuple[int, int],
    listed: bool,
    ahead: _Ahead,
    fill: Buffer,
    out: Buffer,
    to: int,
    count: int,
    variant: Variant,
) -> None:
    """`row` has the `_counts` of the first two axes, and `fill` is for windows with no cell left."""
    keep_loops()
    plan, lines, like = (
        read_plan(scratch, LinePlan),
        region(scratch, LINES),
        zeros(scratch, LINE_REGISTERS),
    )
    columns, kind = for_quotients(region(scratch, COLUMNS), variant), plan.divisor.kind
    zero, has_gaps = lanes_like(like, columns), variant.skips_nan or variant.has_nodata
    nothing, fills = _nothing(like, True, variant), lanes_like(like, out)
    fills = splat(fill[0], fills) if has_gaps else fills
    for at in range(0, count, lanes(like) - lanes(like) % variant.inner):
        _bring(ahead, at * variant.spacing, lanes(like) * variant.spacing)
        value, left = _windows(lines, taps, at, like, variant), like
        if has_gaps:
            left = _windows(
                section(lines, plan.half, length(lines) - plan.half), taps, at, like, variant
            )
        result = converted(value, fills)
        if variant.divides:
            divisor = splat(plan.divisor.value, zero)
            if variant.divides_apart and kind <= PADDED:
                cells = all_taps = splat(plan.window.axes[2].kernel, zero)
                if listed:
                    cells, all_taps = (
                        load(columns, at, zero),
                        load(columns, length(columns) // 2 + at, zero),
                    )
                cells, all_taps = cells * splat(row[0], zero), all_taps * splat(row[1], zero)
                divisor = converted(left, zero) if has_gaps else cells
                divisor = divisor if kind == CELLS else divisor + (all_taps - cells)
            result = converted(converted(value, zero) / divisor, fills)
        if has_gaps:
            result = where(left == nothing, fills, result)
        if at + lanes(like) <= count:
            store(out, to + at, result)
        else:
            store_some(out, to + at, count - at, result)


def pool_lines(
    task: int,
    scratch: Buffer,
    x: Buffer,
    nodata: Buffer,
    fill: Buffer,
    out: Buffer,
    variant: Variant,
) -> int:
    """Overwrite some rows of one strip of `out`. If its rows are not contiguous, they wait in a box."""
    keep_loops()
    plan, tables = read_plan(scratch, LinePlan), as_ints(region(scratch, ROWS))
    (deep, down, across), inner, pitches = plan.window.axes, plan.window.inner, plan.result.steps
    rest, w, windows = take_block(task, across.windows, plan.width)
    rest, top, height = take_block(rest, down.windows, plan.height)
    plane, d = divmod(rest, deep.windows)
    places = (windows - 1) * across.stride + (across.kernel - 1) * across.dilation + 1
    columns, box = (
        for_quotients(region(scratch, COLUMNS), variant),
        aligned(region(scratch, BOX), out),
    )
    listed = _list_columns(plan, w, windows, columns, only_with(variant, "divides_apart"))
    to = plan.result.at + plane * pitches[0] + d * pitches[1] + top * pitches[2] + w * pitches[3]
    target, first, pitch = (box, 0, plan.box_pitch) if plan.box_pitch else (out, to, pitches[2])
    low, front = w * across.stride - across.before, plan.source.at + plane * plan.source.steps[0]
    start = front + d * deep.stride * plan.source.steps[1] + low * inner
    for h in range(top, top + height, plan.group):
        group = min(plan.group, top + height - h)
        rows = _list_rows(plan, front, d, h, group, tables)
        _fill_lines(
            scratch,
            x,
            rows,
            group,
            low,
            places,
            nodata,
            _ahead_of(plan, x, start, h, group),
            variant,
        )
        for line in range(group):
            taps = _widen(scratch, line * plan.pitch, places * inner, tables, variant)
            slices, counts = _counts(deep, d), _counts(down, h + line)
            row, at = (
                (slices[0] * counts[0], slices[1] * counts[1]),
                first + (h + line - top) * pitch,
            )
            ahead = _ahead_of(plan, x, start, h + line, 1)
            _store_line(
                scratch, taps, row, listed, ahead, fill, target, at, windows * inner, variant
            )
    if plan.box_pitch:
        copy_box(box, 0, (0, 0, pitch, inner, 1), out, to, pitches, (1, 1, height, windows, inner))
    return 0
