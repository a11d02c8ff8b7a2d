"""No legal call does far more than its useful arithmetic and its bytes justify.

Launches and visited taps are counted from the plans. Nothing is run or timed.
"""

import math

import numpy as np
import pytest

import numbapool as nbp
from numbapool._cpu.convolve.fourier.tiles import TilePlan
from numbapool._dispatch.functions import bind
from numbapool._dispatch.outlines import checked

from . import census
from .operations import Dice
from .plans import kernel_name, program_of, unmade

# A path that visits only useful taps may be this much slower for each than one with full lanes.
WASTE = {"conv": 100, "pool": 64}
LONGEST_TASK = 250_000_000  # estimated cycles: half a second on a slow core


def taps_on_cells(axis):
    """Of all windows of an axis, counted over its taps or its windows, whichever are fewer."""
    (count, step), (others, gap) = sorted(
        [(axis.kernel, axis.dilation), (axis.windows, axis.stride)]
    )
    starts = np.arange(count) * step - axis.before
    ends = np.clip(-((starts - axis.size) // gap), 0, others)
    return int(np.maximum(ends - np.maximum(-(starts // gap), 0), 0).sum())


def correlated(problem):
    taps = math.prod(walk.results * walk.taps for walk in problem.walks)
    return problem.batch * problem.groups * problem.channels * problem.filters * taps


def swept(plan, tasks):
    sizes = [plan.outer_block * plan.inner_block, *(course.span for course in plan.courses)]
    merges = 0
    for number, course in enumerate(plan.courses, 1):
        sizes[number] = (
            2 * course.span + course.block if course.saves else course.block * course.taps
        )
        merges, sizes[number] = merges + math.prod(sizes) * (not course.skipped), course.block
    return tasks * merges


def transformed(plan, launch):
    """The butterflies of its transforms. What is left to direct sums depends on the data."""
    is_once = kernel_name(launch.kernel) == "weights.transform_filter"
    count = plan.filters if is_once else plan.planes * plan.pairs
    return 2 * count * math.prod(plan.sides) * math.prod(plan.sides).bit_length()


def patched(plan, launch):
    """Each task lists its runs, and moves their members that lie in its box."""
    listed = sum(
        min(c.runs, (c.block + c.members * c.member_cells) // c.run_cells + 1) for c in plan.courses
    )
    return launch.job.tasks * listed + sum(array.size for array in launch.arrays if array)


def lined(plan, tasks):
    """Rows are merged into lines, and then runs of each length along those."""
    deep, down, across = plan.window.axes
    rows = deep.kernel * (down.kernel + 3 * plan.group) / plan.group
    runs = plan.scale.bit_length() + across.kernel // plan.scale
    return int(tasks * plan.height * plan.pitch * (rows + runs))


def visited(launch):
    """The taps that a launch visits, on padding too; or the elements that it passes over."""
    plan, name = launch.plan, kernel_name(launch.kernel)
    if isinstance(plan, TilePlan):
        return transformed(plan, launch)
    if name == "gemm.pack_panel":  # it reads only its own taps of the weight
        return launch.arrays[1].size
    if name in ("lines.pool_lines", "halving.halve_rows"):
        return lined(plan, launch.job.tasks)
    if name.endswith(("correlate_box", "correlate_tiles", "_strips", "weight_gradient_part")):
        while not hasattr(plan, "problem"):
            plan = plan[0]
        return correlated(plan.problem) // plan.rounds // (4 if "spread" in name else 1)
    if name.endswith(("multiply_block", "dot_block")):
        return plan.groups * plan.images * plan.rows * plan.columns * plan.terms
    if name == "clipped.sum_terms":
        lines = math.prod(line.trips for line in (*plan.kept, *plan.summed))
        return lines * math.prod(map(taps_on_cells, plan.axes))
    if name == "box.pool_box":
        return swept(plan, launch.job.tasks)
    if name == "direct.pool_rows":
        return launch.arrays[1].size * math.prod(axis.kernel for axis in plan.window.axes)
    if name.startswith("patches"):
        return patched(plan, launch)
    return max(array.size for array in launch.arrays if array)


def check(function, *args, **options):
    call = checked(*bind("check", function, args, options))
    is_conv = "conv" in function.__name__
    shapes = [call["x"].shape, call.fit.y, *([call["weight"].shape] if is_conv else [])]
    useful, geometry, kind = sum(map(math.prod, shapes)), call.geometry, "pool"
    if is_conv:
        planes = geometry.batch * geometry.groups * geometry.channels * geometry.filters
        taps = (a.windows * a.kernel if a.mode else taps_on_cells(a) for a in geometry.axes)
        useful, kind = useful + planes * math.prod(taps), "conv"
    elif "pool" in function.__name__:  # a sweep an axis, whose taps count only if it is dilated
        planes = geometry.outer * geometry.inner * math.prod(max(a[:2]) for a in geometry.axes)
        useful += planes * sum(
            min(a.kernel, a.size) if a.dilation > 1 else 1 for a in geometry.axes
        )
    launches = program_of(function, *args, **options).launches
    context = function.__name__, args, options
    assert len(launches) <= 200 + useful // 20_000, context
    if math.prod(shapes[-1]) <= 10**7 or kind == "pool":  # a task may take the whole weight
        assert all(step.job.cycles < LONGEST_TASK * step.job.tasks for step in launches), context
    assert sum(map(visited, launches)) <= WASTE[kind] * useful + 10**7, context


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("fold2d", (unmade(3 * 256 * 256, 16), 1024, 256), {"stride": 256}),
        ("conv_transpose2d", (unmade(8, 4, 4), unmade(8, 3, 256, 256)), {"stride": 256}),
        ("lp_pool2d", (unmade(2000, 2000), 2, 733, 1), {}),
        ("lp_pool2d", (unmade(512, 512), 2, 101, 1), {}),
        ("lp_pool2d_backward", (unmade(1, 1), unmade(2048, 2048), 2, 2048), {}),
        (
            "conv2d_backward_input",
            (unmade(8, 64, 1, 1), (8, 64, 28, 28), unmade(64, 64, 28, 28)),
            {},
        ),
        ("conv1d", (unmade(300_000, 30), unmade(180_000)), {"channels_last": True}),
        ("fold2d", (unmade(256 * 256, 1), 256, 256), {}),
        ("conv1d_backward_weight", (unmade(24, 1), unmade(24, 10**6), (10**6,), None, 10**6), {}),
        ("conv1d_backward_weight", (unmade(64, 10**6), unmade(64, 1_399_999), (400_000,)), {}),
        ("avg_pool1d", (unmade(4_000_000), 2_000_000, 1), {}),
        (
            "conv2d_backward",
            (unmade(8, 8), unmade(8, 8), unmade(3, 3), None, 1, 10_000, 10_000),
            {"padding_mode": "reflect"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_calls_that_invite_waste(name, args, options):
    check(getattr(nbp, name), *args, **options)


def test_every_kernel():
    with census.reaching_every_kernel():
        for function, args, options in census.calls():
            census.plan_only(function, *args, **options)  # this alone sees layers and copies
            if hasattr(function, "__name__") and "fractional" not in function.__name__:
                check(function, *args, **options)


def extreme(dice, most):
    """Sizes are spread evenly over their orders of magnitude, and often at an end."""
    return dice.one_of(1, most, *[int(most ** dice.rng.random())] * 3)


def draw(dice, family):
    rank, last = dice.integer(1, 3), dice.one_of(False, True)
    sizes = [extreme(dice, (10**6, 2000, 150)[rank - 1]) for _ in range(rank)]
    kernel = tuple(extreme(dice, size + 2) for size in sizes)
    options = {
        key: tuple(extreme(dice, most * size) - (key == "padding") for size in sizes)
        for key, most in [("stride", 1), ("padding", 2), ("dilation", 1)]
        if dice.one_of(True, False)
    } | {"channels_last": last}
    batch, channels, filters = extreme(dice, 8), extreme(dice, 64), extreme(dice, 64)
    args = [unmade(batch, *sizes, channels) if last else unmade(batch, channels, *sizes)]
    if family == "conv":
        options["padding_mode"] = dice.one_of("zeros", "zeros", "reflect", "circular", "replicate")
    if family.startswith("conv"):
        pair = (filters, channels) if family == "conv" else (channels, filters)
        args.append(unmade(*dice.one_of(pair, pair, ()), *kernel))
    elif family.startswith("adaptive"):
        options = {"output_size": [extreme(dice, 2 * n) for n in sizes], "channels_last": last}
    else:
        options = {"kernel_size": kernel, "stride": 1} | options
        options |= {"norm_type": 3} if family == "lp_pool" else {}
    return f"{family}{rank}d", args, options


@pytest.mark.parametrize(
    "family",
    ["conv", "conv_transpose", "unfold", "max_pool", "avg_pool", "lp_pool", "adaptive_avg_pool"],
)
def test_extreme_geometry(family, request):
    dice, left = Dice([*family.encode()]), 3000 if request.config.getoption("long") else 150
    while left:
        name, args, options = draw(dice, family)
        try:
            shape = nbp.output_shape(getattr(nbp, name), *(a.shape for a in args), **options)
        except ValueError:
            continue
        if max(map(math.prod, (shape, *(array.shape for array in args)))) < 10**8:
            check(getattr(nbp, name), *args, **options)
            check(getattr(nbp, f"{name}_backward"), unmade(*shape), *args, **options)
            left -= 1
