"""`unfold` and `fold`: depthwise correlations in which each tap has a plane of its own."""

from .._backend import Array
from .._geometry.axes import kernel_of, windows_of
from .._geometry.convolution import Conv, bias_planes
from .._geometry.correlation import (
    Correlation,
    Side,
    Walk,
    Weights,
    backward,
    forward,
    phase_count,
    phases_cover,
    results_of,
    taps_of,
)
from .._geometry.portable import portable, remembered
from .._geometry.shapes import volume
from .channels import channel_fill
from .jit import inlined, kernel
from .jobs import Job, Variant, code_of, read_plan, region, work_for
from .launch import run
from .simd.buffers import Buffer, clear, keep_loops, length
from .simd.vectors import lanes, load, store, zeros
from .tapwise import TapPlan, add_term, fetch_tap, patch_of, plan_taps, put_own, sum_at, tap_at


@inlined
def _plane_of(problem: Correlation, number: int) -> int:
    """Where a tap's plane starts among the patches: where its weight would be."""
    (deep, down, across), (d, h, w) = problem.walks, tap_at(problem.walks, number)
    place = (
        problem.weights.at + d * deep.weight_step + h * down.weight_step + w * across.weight_step
    )
    return place * problem.weights.channel


@kernel
def unfold_box(
    task: int, words: Buffer, scratch: Buffer, x: Buffer, out: Buffer, _: Variant
) -> int:
    """Overwrite the patches of one box."""
    plan, cells = read_plan(words, TapPlan), region(words, scratch, 0)
    patch = patch_of(plan, task)
    for tap in range(taps_of(plan.problem.walks)):
        fetch_tap(x, 0, plan.problem, patch, tap, cells)
        put_own(cells, plan.problem, patch, out, _plane_of(plan.problem, tap))
    return 0


@kernel
def fold_box(task: int, words: Buffer, scratch: Buffer, x: Buffer, out: Buffer, _: Variant) -> int:
    """Overwrite one box of one phase of `out`."""
    keep_loops()
    plan, zero = read_plan(words, TapPlan), zeros(scratch, 1)
    patch, cells = patch_of(plan, task), region(words, scratch, 2)
    sums, errors = region(words, scratch, 0), region(words, scratch, 1)
    clear(sums, 0, length(sums))
    clear(errors, 0, length(errors))
    for tap in range(taps_of(plan.problem.walks)):
        fetch_tap(x, _plane_of(plan.problem, tap), plan.problem, patch, tap, cells)
        for at in range(0, patch.cells, lanes(zero)):
            add_term(sums, errors, at, load(cells, at, zero))
    for at in range(0, patch.cells, lanes(zero)):
        store(sums, at, sum_at(sums, errors, at, zero))
    put_own(sums, plan.problem, patch, out, 0)
    return 0


@portable
def _scaled(walk: Walk, source: int, result: int) -> Walk:
    return Walk(
        walk.size, walk.results, walk.taps, walk.origin, walk.stride, walk.dilation,
        source * walk.source_step, result * walk.result_step, walk.weight_step,
    )  # fmt: skip


@remembered
def _plan(conv: Conv, phase: int, work: int) -> tuple[Job, TapPlan]:
    """The plan of `unfold` for phase -1, or of a phase of `fold`.

    Patches are laid out like the correlation's windows, with `taps` planes for each channel.
    """
    problem = forward(conv) if phase < 0 else backward(conv, phase)
    taps = volume(kernel_of(conv.axes))
    source, result = (1, taps) if phase < 0 else (taps, 1)
    plane = 1 if conv.channels_last else volume(windows_of(conv.axes))
    cells = (source, result) if conv.channels_last else (1, 1)
    deep = (source, result) if problem.batch != conv.batch else cells  # it may hold the batch
    walks = (
        _scaled(problem.walks[0], deep[0], deep[1]),
        _scaled(problem.walks[1], cells[0], cells[1]),
        _scaled(problem.walks[2], cells[0], cells[1]),
    )
    sides = (
        Side(0, source * problem.source.image, source * problem.source.channel),
        Side(problem.result.at, result * problem.result.image, result * problem.result.channel),
    )
    weights = Weights(problem.weights.at, 0, 0, plane, 0)
    problem = Correlation(
        problem.batch, problem.groups, 1, 1, walks, sides[0], sides[1], weights, problem.mode
    )
    return plan_taps(problem, work, 0, 0.0, 0.0)


@portable
def unfold(x: Array, out: Array, conv: Conv) -> None:
    if out.size:
        job, plan = _plan(conv, -1, work_for(code_of(out)))
        run(unfold_box, job, plan, x, out, None, None)


@portable
def fold(x: Array, out: Array, conv: Conv) -> None:
    if not phases_cover(conv):
        channel_fill(None, out, bias_planes(conv, True))
    for phase in range(phase_count(conv) if out.size else 0):
        if volume(results_of(backward(conv, phase).walks)):
            job, plan = _plan(conv, phase, work_for(code_of(out)))
            run(fold_box, job, plan, x, out, None, None)
