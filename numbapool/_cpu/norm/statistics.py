"""Between a normalisation's sweeps: from their totals to the table, and from that to factors.

`partials` is float64 `(parts, 2, samples, channels)`. A box has whole groups of channels.
"""

import math

from ..._geometry.norms import CONSTANT, MEAN, REMAINDER, SHIFT, SLOPE, VARIANCE, Norm, is_ordinary
from ..._jit.compiler import inlined, routine
from ..simd.buffers import Buffer, keep_loops, length, section
from ..simd.vectors import lanes, splat, store, zeros
from .plan import Box, NormPlan
from .sweeps import FACTOR_ROWS


@inlined
def _rows(norm: Norm, box: Box) -> tuple[int, int, int]:
    """The length of the table's rows, and the box's first statistic and number of them."""
    first = (box.sample * norm.channels + box.channel) // norm.group
    return norm.samples * norm.channels // norm.group, first, box.channels // norm.group


@inlined
def _rounded(value: float, work: Buffer) -> float:
    """To the dtype of `work`, whose first element is spoiled."""
    work[0] = value
    return float(work[0])


@inlined
def _centre(mean: float) -> float:
    return mean if abs(mean) < math.inf else 0.0


@inlined
def _spread(factors: Buffer, at: int, value: float, count: int) -> None:
    """It may write a vector's length beyond its `count` entries."""
    like = zeros(factors, 1)
    if count == 1:
        factors[at] = value
    else:
        for n in range(0, count, lanes(like)):
            store(factors, at + n, splat(value, like))


@inlined
def _repeat_rows(plan: NormPlan, box: Box, factors: Buffer, room: int, rows: int) -> None:
    """For each row of `x` that is folded into a line."""
    columns = box.channels * box.cells
    for row in range(rows if plan.fold > 1 else 0):
        for n in range(row * room + columns, row * room + plan.fold * columns):
            factors[n] = factors[n - columns]


@routine
def set_centres(plan: NormPlan, box: Box, table: Buffer, factors: Buffer, room: int) -> bool:
    """Tells whether a statistic of the box must be summed again. If so, it writes their means."""
    keep_loops()
    norm, (size, first, count), is_needed = plan.norm, _rows(plan.norm, box), False
    for at in range(first, first + count):
        is_needed |= not is_ordinary(table[at], table[VARIANCE * size + at], norm.eps)
    if is_needed:
        each = norm.group * (box.cells if plan.fold else 1)
        for n in range(count):
            _spread(factors, n * each, _centre(table[first + n]), each)
        _repeat_rows(plan, box, factors, room, 1)
    return is_needed


@routine
def set_factors(plan: NormPlan, box: Box, affine: Buffer, table: Buffer, factors: Buffer) -> None:
    keep_loops()
    norm, (size, first, count) = plan.norm, _rows(plan.norm, box)
    room, each, n = length(factors) // FACTOR_ROWS, box.cells if plan.fold else 1, 0
    for at in range(first, first + count):
        rate = 1 / math.sqrt(table[VARIANCE * size + at] + norm.eps)
        mean = _rounded(table[at], section(factors, n * each, 1))
        # The sweeps subtract the rounded mean, so their normalised cells are too high by this.
        excess = _centre(table[at] - mean + table[REMAINDER * size + at]) * rate
        excess = excess if excess == excess else 0.0
        slope = table[SLOPE * size + at]
        for _ in range(norm.group):
            weight, bias = affine[box.channel + n], affine[norm.channels + box.channel + n]
            _spread(factors, n * each, mean, each)
            _spread(factors, room + n * each, rate, each)
            _spread(factors, 2 * room + n * each, weight, each)
            _spread(factors, 3 * room + n * each, bias - excess * weight, each)
            _spread(factors, 4 * room + n * each, table[SHIFT * size + at] - excess * slope, each)
            _spread(factors, 5 * room + n * each, slope, each)
            n += 1
    _repeat_rows(plan, box, factors, room, FACTOR_ROWS)


@routine
def keep_totals(plan: NormPlan, box: Box, totals: Buffer, partials: Buffer) -> None:
    """Overwrite the box's partial sums."""
    keep_loops()
    norm, each, room = plan.norm, box.cells if plan.fold else 1, length(totals) // 2
    for row in range(2):
        to = ((2 * box.part + row) * norm.samples + box.sample) * norm.channels + box.channel
        for n in range(box.channels * each, plan.fold * box.channels * each):
            totals[row * room + n % (box.channels * each)] += totals[row * room + n]
        for n in range(box.channels):
            value = totals[row * room + n * each]
            for cell in range(1, each):
                value += totals[row * room + n * each + cell]
            partials[to + n] = value


@routine
def join_parts(plan: NormPlan, box: Box, partials: Buffer) -> None:
    """Add the box's channels of all parts to those of the first."""
    size, at = plan.norm.samples * plan.norm.channels, box.sample * plan.norm.channels + box.channel
    for row in range(2, 2 * plan.parts):
        for n in range(at, at + box.channels):
            partials[row % 2 * size + n] += partials[row * size + n]


@routine
def settle_moments(
    norm: Norm, box: Box, partials: Buffer, table: Buffer, work: Buffer, is_again: bool
) -> None:
    """The first sums were about 0. The second were about the mean, unless all was ordinary."""
    keep_loops()
    (size, first, count), share = _rows(norm, box), 1 / (norm.rows * norm.cells * norm.group)
    for at in range(first, first + count):
        if is_again and is_ordinary(table[at], table[VARIANCE * size + at], norm.eps):
            continue
        centre, offset, square = _centre(table[at]), 0.0, 0.0
        for n in range(at * norm.group, (at + 1) * norm.group):
            offset, square = offset + partials[n], square + partials[size * norm.group + n]
        offset *= share
        variance = square * share - offset * offset
        variance = 0.0 if variance < 0 else variance
        mean, rough = _rounded(centre + offset, work), _rounded(variance, work)
        is_rounded = not is_again or is_ordinary(mean, rough, norm.eps)
        table[MEAN * size + at] = mean
        table[VARIANCE * size + at] = rough if is_rounded else variance
        table[REMAINDER * size + at] = 0.0 if is_rounded else centre - mean + offset


@routine
def settle_grads(
    norm: Norm, box: Box, affine: Buffer, partials: Buffer, table: Buffer, work: Buffer
) -> None:
    """The first part's sums become the gradients for the bias and the weight."""
    keep_loops()
    (size, first, count), share = _rows(norm, box), 1 / (norm.rows * norm.cells * norm.group)
    channel = box.channel
    for at in range(first, first + count):
        excess = _centre(table[at] - _rounded(table[at], work) + table[REMAINDER * size + at])
        if excess:
            excess /= math.sqrt(table[VARIANCE * size + at] + norm.eps)
        shift, slope = 0.0, 0.0
        for n in range(at * norm.group, (at + 1) * norm.group):
            if excess:
                partials[size * norm.group + n] -= excess * partials[n]
            shift += affine[channel] * partials[n]
            slope += affine[channel] * partials[size * norm.group + n]
            channel += 1
        if norm.source != CONSTANT:
            table[SHIFT * size + at], table[SLOPE * size + at] = shift * share, slope * share
