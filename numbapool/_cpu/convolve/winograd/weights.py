"""Transform the weights, and see whether they are fit for it."""

from ...._geometry.correlation import Correlation, Walk
from ...._geometry.rounding import ceil_div, round_up
from ...._jit.compiler import inlined, routine
from ...runtime.jobs import Variant, read_plan, region
from ...simd.buffers import Buffer, keep_loops
from ...simd.vectors import (
    Vector,
    any_lane,
    greatest,
    is_nan,
    lanes,
    larger,
    load,
    magnitude,
    splat,
    zeros,
)
from ...sizes import TILE_REGISTERS
from ..gemm import copy_panel
from ..multiply import panel_width
from .tiles import TilePlan
from .transforms import from_weights

# A tile's error grows with all nine weights, but at a border only some of them meet the data.
# Where those are far smaller than the rest, the borders are computed directly.
EVEN, LOPSIDED, NOT_FINITE = range(3)
_LOPSIDED_RATIO = 12


@inlined
def point_pitch(problem: Correlation, width: int) -> int:
    """From one point of a group's transformed weights to the next."""
    return round_up(problem.filters, width) * problem.channels * problem.walks[0].taps + 16


@inlined
def _ends(first: Vector, middle: Vector, last: Vector, walk: Walk) -> tuple[Vector, Vector, Vector]:
    """The greatest weight that counts at each border of an axis, and the greatest of all."""
    before, after = -walk.origin, walk.origin + walk.results + 2 - walk.size
    low, high = larger(middle, first), larger(middle, last)
    return (
        (low if before == after == 1 else first),
        (high if before == after == 1 else last),
        larger(low, high),
    )


@inlined
def _row(panel: Buffer, at: int, plan: TilePlan, like: Vector) -> tuple[Vector, Vector, Vector]:
    first, middle = magnitude(load(panel, at, like)), magnitude(load(panel, at + lanes(like), like))
    return _ends(first, middle, magnitude(load(panel, at + 2 * lanes(like), like)), plan.pixels[2])


@routine
def _survey(panel: Buffer, depth: int, plan: TilePlan) -> int:
    """Compare each corner with all nine: for each channel, over the filters, and the reverse."""
    keep_loops()
    zero, verdict = zeros(panel, TILE_REGISTERS), EVEN
    whole, sums, ratio = zero, (zero, zero, zero, zero), splat(_LOPSIDED_RATIO, zero)
    for term in range(depth):
        at = 9 * term * lanes(zero)
        top, middle = _row(panel, at, plan, zero), _row(panel, at + 3 * lanes(zero), plan, zero)
        bottom = _row(panel, at + 6 * lanes(zero), plan, zero)
        a, b, _ = _ends(top[0], middle[0], bottom[0], plan.pixels[1])
        c, d, _ = _ends(top[1], middle[1], bottom[1], plan.pixels[1])
        every = larger(larger(top[2], middle[2]), bottom[2])
        whole, sums = whole + every, (sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d)
        least = splat(greatest(every) / _LOPSIDED_RATIO, zero)
        if not (
            any_lane(~(a < least))
            & any_lane(~(b < least))
            & any_lane(~(c < least))
            & any_lane(~(d < least))
        ):
            verdict = LOPSIDED
    for corner in sums:
        verdict = LOPSIDED if any_lane(corner * ratio < whole) else verdict
    return verdict


def transform_panel(task: int, scratch: Buffer, weight: Buffer, packed: Buffer, _: Variant) -> int:
    """Overwrite one panel of every point of the transformed weights, and its verdict after them."""
    keep_loops()
    plan, width, panel = read_plan(scratch, TilePlan), panel_width(scratch), region(scratch, 0)
    problem, zero = plan.conv.problem, zeros(scratch, 1)
    copy_panel(problem, plan.pixels, task, weight, panel)
    group, number = divmod(task, ceil_div(problem.filters, width))
    depth, pitch, poison = problem.channels * plan.pixels[0].taps, point_pitch(problem, width), zero
    for term in range(depth):
        at, to = 9 * term * width, 36 * group * pitch + (number * depth + term) * width
        for n in range(0, width, lanes(zero)):
            from_weights(
                panel, at + n, (3 * width, width), packed, to + n, (6 * pitch, pitch), None
            )
            poison = poison + zero * load(packed, to + n + 7 * pitch, zero)  # it has all nine in it
    verdict = _survey(panel, depth, plan) if plan.checks else EVEN
    packed[36 * problem.groups * pitch + task] = NOT_FINITE if any_lane(is_nan(poison)) else verdict
    return 0
