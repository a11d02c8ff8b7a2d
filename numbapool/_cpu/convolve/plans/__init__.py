"""Cut a correlation into tasks, and size their scratch, for each path and direction."""

from ...._geometry.correlation import Correlation, taps_of
from ...._geometry.portable import ceil_div, portable, remembered, round_up
from ...costs import DEPTHWISE, GEMM, STENCIL, WINOGRAD, stencil_filters
from ...jit import VECTOR_BYTES
from ...jobs import DOUBLE, ITEMSIZES, SINGLE, Job, Regions, regions, work_for
from ...sizes import PARTIALS_BYTES, SINGLE_TERMS, TILE_REGISTERS
from ...staging import box_count
from ...totals import Totals
from .common import ConvPlan, cycles_of
from .depthwise import plan_depthwise
from .gemm import plan_gemm
from .stencil import plan_stencil
from .winograd import plan_winograd


@portable
def _plan(
    problem: Correlation, item: int, path: int, for_weights: bool
) -> tuple[Regions, ConvPlan]:
    if path == DEPTHWISE:
        return plan_depthwise(problem, item, for_weights)
    if path == STENCIL:
        return plan_stencil(problem, item, for_weights)
    if path == GEMM:
        return plan_gemm(problem, item, for_weights)
    return plan_winograd(problem, item, for_weights)


@remembered
def plan_correlation(
    problem: Correlation, result: int, path: int
) -> tuple[Job, Job, int, ConvPlan]:
    """The kernel's job, that of packing the weights, the bytes they take, and the plan."""
    depth, work = problem.channels * taps_of(problem.walks), work_for(result)
    if work == SINGLE and depth > SINGLE_TERMS**2:  # too many blocks of terms
        work = DOUBLE
    item = ITEMSIZES[work]
    ends, plan = _plan(problem, item, path, False)
    tasks = box_count(plan.problem, plan.staging) * ceil_div(problem.groups, plan.group_block)
    variant = stencil_filters(problem.filters) if path == STENCIL else 0
    if path != WINOGRAD:
        tasks *= ceil_div(problem.filters, plan.filter_block)
    else:
        depth *= 4  # 36 points for 9 taps
    columns = TILE_REGISTERS * VECTOR_BYTES // item
    panels = problem.groups * ceil_div(problem.filters, columns)
    packing = Job(panels, panels * columns * depth, work, 0, regions(depth * columns * item // 4))
    job = Job(tasks, cycles_of(problem, item), work, variant, ends)
    return job, packing, (panels * columns * depth + 36 * 16 * problem.groups) * item, plan


@remembered
def plan_weight_gradient(
    problem: Correlation, result: int, path: int
) -> tuple[Job, Totals, int, ConvPlan]:
    """The kernel's job, its partial sums' layout, the bytes they take, and the plan."""
    depth, work = problem.channels * taps_of(problem.walks), work_for(result)
    groups, filters = problem.groups, problem.filters
    ends, plan = _plan(problem, ITEMSIZES[work], path, True)
    if (
        work == SINGLE
        and plan.parts > 2
        and plan.parts * groups * filters * depth * 4 > 2 * PARTIALS_BYTES
    ):
        work = DOUBLE  # whose parts may be longer, so fewer
        ends, plan = _plan(problem, ITEMSIZES[work], path, True)
    item = ITEMSIZES[work]
    tasks = plan.parts * ceil_div(groups, plan.group_block) * ceil_div(filters, plan.filter_block)
    tasks *= ceil_div(problem.channels, plan.channel_block)
    if problem.weights.bias == 0:  # a bare filter: the groups are parts too
        totals = Totals(plan.parts * groups, 1, 1, depth, depth, (0, 0, 1))
    elif path == DEPTHWISE:
        totals = Totals(plan.parts, 1, depth, groups, groups, (0, 1, depth))
    elif path == STENCIL:
        totals = Totals(plan.parts, groups, filters, depth, depth, (filters * depth, depth, 1))
    else:
        pitch = round_up(filters, TILE_REGISTERS * VECTOR_BYTES // item)
        totals = Totals(plan.parts, groups, depth, filters, pitch, (filters * depth, 1, depth))
    job = Job(
        tasks,
        cycles_of(problem, item),
        work,
        stencil_filters(filters) if path == STENCIL else 0,
        ends,
    )
    return job, totals, totals.parts * totals.groups * totals.rows * totals.pitch * item, plan
