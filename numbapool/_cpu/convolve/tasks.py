"""Which part of a convolution a task number stands for."""

from typing import NamedTuple

from ..._geometry.portable import ceil_div
from ..jit import inlined, routine
from ..simd.buffers import Buffer, clear, length, section
from ..staging import box_count
from .plans.common import ConvPlan


class Share(NamedTuple):
    """A task's boxes, and the first and the number of its groups, channels and filters."""

    part: int
    first_box: int
    end_box: int
    group: int
    groups: int
    channel: int
    channels: int
    filter: int
    filters: int


@inlined
def _block(number: int, total: int, block: int) -> tuple[int, int, int]:
    rest, index = divmod(number, ceil_div(total, block))
    return rest, index * block, min(block, total - index * block)


@routine
def share_of(plan: ConvPlan, task: int, channel_block: int, filter_block: int) -> Share:
    """A forward task has one box; a weight gradient's has a part of them."""
    problem = plan.problem
    boxes = box_count(problem, plan.staging)
    parts = plan.parts if plan.parts else boxes
    rest, first_filter, filters = _block(task, problem.filters, filter_block)
    rest, channel, channels = _block(rest, problem.channels, channel_block)
    if problem.source.channel == 1:  # neighbouring tasks read neighbouring memory
        part, group, groups = _block(rest, problem.groups, plan.group_block)
    else:
        rest, part = divmod(rest, parts)
        _, group, groups = _block(rest, problem.groups, plan.group_block)
    first, end = (
        (boxes * part // parts, boxes * (part + 1) // parts) if plan.parts else (part, part + 1)
    )
    return Share(part, first, end, group, groups, channel, channels, first_filter, filters)


@routine
def bias_row(bias: Buffer, first: int, count: int, row: Buffer) -> Buffer:
    """`count` biases in `row`, followed by zeros; or an empty buffer if there is no bias."""
    if length(bias) == 0:
        return section(row, 0, 0)
    clear(row, 0, length(row))
    for n in range(count):
        row[n] = bias[first + n]
    return row
