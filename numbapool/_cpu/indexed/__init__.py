"""Scatter and gather by flat indices within planes.

A task owns some whole planes, or one band of cells of a plane. It goes through the indices in
order, and takes those that fall in its band, so no result depends on how the bands are cut. A
survey of each chunk's least and greatest index lets it pass over most of the others.
Kernels report one more than the position of an invalid index.
"""

from ..._backend import ALL_VALID, Array
from ..._geometry.axes import most_windows
from ..._geometry.portable import portable
from ..._geometry.windows import Planes, Window, planes_of
from ..jobs import BYTE, DOUBLE, HALF, code_of
from ..launch import run
from ..sizes import SINGLE_TERMS
from .bands import ADDS, LAST_ONLY, prepare
from .gathering import gather_band
from .scattering import scatter_band, scatter_long_sums


@portable
def _scatter(x: Array, indices: Array, out: Array, planes: Planes, terms: int) -> int:
    """Scatter up to `terms` values to a cell, or with 1, let the last stay."""
    if out.size == 0:
        return ALL_VALID
    if code_of(out) >= HALF and terms > (1 if code_of(out) == HALF else SINGLE_TERMS):
        job, plan, survey = prepare(indices, planes, DOUBLE, 0, 16)
        return run(scatter_long_sums, job, plan, x, indices, survey, out) - 1
    job, plan, survey = prepare(indices, planes, BYTE, ADDS if terms > 1 else 0, 0)
    return run(scatter_band, job, plan, x, indices, survey, out) - 1


@portable
def scatter_add(
    grad: Array, indices: Array, out: Array, window: Window, fixed: bool, check: bool
) -> int:
    return _scatter(grad, indices, out, planes_of(window), most_windows(window.axes))


@portable
def scatter(
    x: Array, indices: Array, out: Array, planes: Planes, add: bool, fixed: bool, check: bool
) -> int:
    return _scatter(x, indices, out, planes, planes.picks if add else 1)


@portable
def gather(
    x: Array, indices: Array, out: Array, planes: Planes, last_only: bool, check: bool
) -> int:
    if out.size == 0:
        return ALL_VALID
    job, plan, survey = prepare(
        indices, planes, BYTE, LAST_ONLY if last_only else 0, int(last_only)
    )
    return run(gather_band, job, plan, x, indices, survey, out) - 1
