"""Large filters on few channels, by Fourier transforms of tiles: overlap and save.

A transform takes one filter on one channel, with taps no closer than the stride. Anything else is
a sum of such *terms*, each of which is a launch that adds to the result.
"""

import itertools
import math
from typing import Any, NamedTuple

from ...._backend import Array, Finish
from ...._geometry.arguments import Triple
from ...._geometry.axes import each_axis
from ...._geometry.correlation import NO_TRANSFORMS, Correlation, Side, Walk, Weights, taps_of
from ...._geometry.dtypes import FLOAT64, INT64, Dtype, precise
from ...._geometry.rounding import ceil_div
from ...._geometry.spans import empty, made_from
from ...memory.copy import row_major
from ...runtime.program import Report, launch, workspace
from ...sizes import lanes_of
from ...totals import Totals, add_up
from .. import borders
from ..store import bounds_of, finish_apart
from ..tasks import terms_of
from . import plan as planner
from .direct import list_words, sum_deferred
from .gradient import weight_gradient_part
from .results import correlate_pairs
from .tiles import TilePlan
from .transform import list_roots
from .weights import filter_words, packed_sizes, transform_filter

_LEAST_TAPS, _MOST_TERMS = 32, 256  # of a term, for it to be costed at all; and of launches


class _Term(NamedTuple):
    filter: int
    channel: int
    tap: Triple  # its first


def _period(walk: Walk) -> int:
    """Taps this far apart are a whole number of strides apart."""
    return min(walk.stride // math.gcd(walk.stride, walk.dilation), walk.taps)


def _term_count(problem: Correlation) -> int:
    return problem.filters * problem.channels * math.prod(map(_period, problem.walks))


def _terms(problem: Correlation) -> list[_Term]:
    taps: Any = itertools.product(*(range(_period(walk)) for walk in problem.walks))
    terms = itertools.product(range(problem.filters), range(problem.channels), taps)
    return [_Term(*term) for term in terms]


def _problem_of(problem: Correlation, term: _Term = _Term(0, 0, (0, 0, 0))) -> Correlation:  # noqa: B008
    def phase(walk: Walk, tap: int) -> Walk:
        taps, origin = ceil_div(walk.taps - tap, _period(walk)), walk.origin + tap * walk.dilation
        dilation = walk.dilation * _period(walk) if taps > 1 else 1
        step = walk.weight_step * _period(walk)
        return walk._replace(taps=taps, origin=origin, dilation=dilation, weight_step=step)

    def one_of(side: Side, number: int, count: int) -> Side:
        return Side(side.at + number * side.channel, side.image, count * side.channel)

    layout, walks = problem.weights, problem.walks
    at = layout.at + term.filter * layout.filter + term.channel * layout.channel
    at += sum(tap * walk.weight_step for tap, walk in zip(term.tap, walks, strict=True))
    return problem._replace(
        channels=1,
        filters=1,
        walks=each_axis(phase, walks, term.tap),
        source=one_of(problem.source, term.channel, problem.channels),
        result=one_of(problem.result, term.filter, problem.filters),
        weights=layout._replace(at=at),
    )


def fits(problem: Correlation, work: Dtype, weights: bool) -> bool:
    terms = _term_count(problem)
    return (
        problem.transforms != NO_TRANSFORMS
        and math.prod(walk.taps // _period(walk) for walk in problem.walks) >= _LEAST_TAPS
        and terms <= _MOST_TERMS
        and (weights or terms == problem.filters or not problem.is_rounded)
        and planner.sides_of(_problem_of(problem), work, weights) is not None
    )


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    return _term_count(problem) * planner.cost(_problem_of(problem), work, weights) / problem.groups


def _list_roots(plan: TilePlan, roots: Array) -> None:
    launch(list_roots, planner.roots_job(plan, roots.dtype), plan.grid, roots)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    work, terms = precise(out.dtype), _terms(problem)
    each = len(terms) // problem.filters
    for number, term in enumerate(terms):
        plan = planner.plan_tiles(_problem_of(problem, term), work, False)
        size = sum(packed_sizes(plan)) + 2 * plan.filters * filter_words(plan)
        _list_roots(plan, packed := made_from(weight, empty((size,), work)))
        launch(transform_filter, planner.filters_job(plan, work), plan, weight, packed)
        bounds = bounds_of(finish if (number + 1) % each == 0 else Finish())
        plan = plan._replace(biases=(term.filter, problem.filters), bounds=bounds)
        added = (None, out) if number % each else (bias, finish.add)
        lists = empty((plan.planes * plan.pairs * list_words(plan, lanes_of(work)),), INT64)
        job, arrays = planner.results_job(plan, work), (x, packed, *added, lists, out)
        launch(correlate_pairs, job, plan, *arrays, report=Report.ALERTS)
        job = planner.direct_job(plan, work)
        launch(sum_deferred, job, plan, x, packed, lists, out, report=Report.REPAIRS)
        finish_apart(out, Finish(None, *bounds), Report.REPAIRS)


def _term_gradient(plan: TilePlan, x: Array, grad: Array, out: Array) -> None:
    work, taps = precise(out.dtype), math.prod(plan.taps)
    _list_roots(plan, roots := empty((packed_sizes(plan)[0],), work))
    jobs = planner.gradient_jobs(plan, work)
    partials = workspace(jobs[0].tasks * taps, FLOAT64)
    for number, term in enumerate(terms_of(out, len(jobs), FLOAT64)):
        job, own = jobs[number], plan._replace(first_task=number * jobs[0].tasks)
        launch(weight_gradient_part, job, own, x, grad, roots, partials)
        totals = Totals(job.tasks // plan.filters, plan.filters, 1, taps, taps, (taps, taps, 1))
        add_up(partials, term, totals)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    work, whole = precise(out.dtype), taps_of(problem.walks)
    steps = row_major(each_axis(lambda walk: walk.taps, problem.walks), 1)
    dense = problem._replace(
        walks=each_axis(lambda walk, step: walk._replace(weight_step=step), problem.walks, steps),
        weights=Weights(
            0, problem.filters * problem.channels * whole, problem.channels * whole, whole
        ),
    )
    for term in _terms(dense):
        own = _problem_of(dense, term)
        plan = planner.plan_tiles(own, work, True)
        part = empty((plan.filters * taps_of(own.walks),), out.dtype)
        _term_gradient(plan, x, grad, part)
        borders.place(own, dense.weights.group, part, out)
