"""Maxima, minima and sums over windows, and the transpose of the sum.

`costs` chooses among the paths. `box` serves every call; `direct` and `repeat` are for small
windows, and `blocks` for sums of consecutive cells.
"""

from ..._backend import DIVISORS, KEEP_NAN, MAGNITUDE, MINIMUM, Array
from ..._geometry.axes import block_cells, flipped, sizes_of
from ..._geometry.portable import portable, remembered
from ..._geometry.shapes import volume
from ..._geometry.windows import BY_NOTHING, FIXED, UNDIVIDED, Divisor, Window, common_divisor
from ..costs import BLOCKS, BOX, DIRECT, REPEAT, choose_pooling
from ..jobs import HALF, INT32, ITEMSIZES, code_of, work_for
from ..launch import run
from .blocks import plan_blocks, spread_blocks, sum_blocks
from .box import pool_box
from .direct import pool_rows
from .plan import plan_boxes
from .repeat import repeat_rows
from .rows import plan_rows
from .rules import ABSOLUTE, DIVIDES_APART, LOWEST, PAIRED, SKIPS_NAN, SUMS, WIDE_INDICES


@remembered
def _for_extremes(
    window: Window, result: int, kind: int, skipna: bool, indexed: bool
) -> tuple[int, int, int]:
    """The path, the dtype to work in, and the variant."""
    work = work_for(result)
    variant = LOWEST if kind == MINIMUM else ABSOLUTE if kind == MAGNITUDE else 0
    if skipna and result >= HALF:
        variant |= SKIPS_NAN
    if indexed:
        work = max(work, INT32)  # as wide as an index, so that their lanes match
        variant |= PAIRED
    if indexed and (ITEMSIZES[work] == 8 or volume(sizes_of(window.axes)) >= 2**31):
        variant |= WIDE_INDICES
    is_plain = not variant & (ABSOLUTE | SKIPS_NAN)
    return choose_pooling(window, work, False, False, indexed) if is_plain else BOX, work, variant


@portable
def window_extreme(
    x: Array, out: Array, indices: Array | None, window: Window, kind: int, skipna: bool
) -> None:
    if out.size == 0:
        return
    path, work, variant = _for_extremes(window, code_of(out), kind, skipna, indices is not None)
    if path == DIRECT:
        job, rows = plan_rows(window, work, variant, 1, False)
        run(pool_rows, job, rows, x, out, indices, None)
    else:
        job, boxes = plan_boxes(window, work, variant, False, BY_NOTHING, False)
        run(pool_box, job, boxes, x, out, indices, None)


@remembered
def _for_sums(
    window: Window, work: int, divisor: Divisor, nan: int, spreads: bool
) -> tuple[int, int, Divisor]:
    """The path, the variant, and the divisor, which is fixed if all windows have the same."""
    common = common_divisor(window.axes, divisor)
    if nan == KEEP_NAN and common:
        return choose_pooling(window, work, True, spreads, False), SUMS, Divisor(FIXED, common)
    if nan == KEEP_NAN:
        return BOX, SUMS | DIVIDES_APART, divisor
    counts = 0 if divisor.kind == UNDIVIDED else PAIRED | DIVIDES_APART
    return BOX, SUMS | SKIPS_NAN | counts, divisor


@portable
def _sums(x: Array, out: Array, window: Window, given: Divisor, nan: int, spreads: bool) -> None:
    if out.size == 0:
        return
    work = work_for(code_of(out))
    path, variant, divisor = _for_sums(window, work, given, nan, spreads)
    if path == BOX:
        job, boxes = plan_boxes(window, work, variant, spreads, divisor, nan == DIVISORS)
        run(pool_box, job, boxes, x, out, None, None)
    elif path == BLOCKS:
        job, blocks = plan_blocks(
            min(x.size, out.size), block_cells(window.axes), work, divisor.value
        )
        if spreads:
            run(spread_blocks, job, blocks, x, out, None, None)
        else:
            run(sum_blocks, job, blocks, x, out, None, None)
    elif path == REPEAT:
        job, rows = plan_rows(window, work, variant, divisor.value, True)
        run(repeat_rows, job, rows, x, out, None, None)
    else:  # at stride 1, the transpose of a sum is the sum over flipped windows
        window = Window(window.outer, window.inner, flipped(window.axes)) if spreads else window
        job, rows = plan_rows(window, work, variant, divisor.value, False)
        run(pool_rows, job, rows, x, out, None, None)


@portable
def window_sum(x: Array, out: Array, window: Window, divisor: Divisor, nan: int) -> None:
    _sums(x, out, window, divisor, nan, False)


@portable
def window_spread(grad: Array, out: Array, window: Window, divisor: Divisor) -> None:
    _sums(grad, out, window, divisor, KEEP_NAN, True)
