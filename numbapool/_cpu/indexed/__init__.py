"""Scatter and gather by flat indices within planes.

A task owns some whole planes, or one band of cells of a plane. It goes through the indices in
order, and takes those that fall in its band, so no result depends on how the bands are cut. A
survey of each chunk's least and greatest index lets it pass over most of the others.
Kernels report one more than the position of an invalid index.
"""

from ..._backend import Array, Refusal
from ..._geometry.axes import most_windows
from ..._geometry.dtypes import FLOAT64, UINT8, is_float, is_half
from ..._geometry.windows import Planes, Window
from ..runtime.program import launch
from ..sizes import SINGLE_TERMS
from .bands import Indexing, prepare
from .gathering import gather_band
from .scattering import scatter_band, scatter_long_sums


def scatter(
    x: Array, indices: Array, out: Array, planes: Planes, terms: int, fixed: bool, refuse: Refusal
) -> None:
    _scatter(x, indices, out, planes, terms, terms > 1, refuse)


def _scatter(
    x: Array, indices: Array, out: Array, planes: Planes, terms: int, adds: bool, refuse: Refusal
) -> None:
    if out.size == 0:
        return
    if is_float(out.dtype) and terms > (1 if is_half(out.dtype) else SINGLE_TERMS):
        job, plan, survey = prepare(indices, planes, FLOAT64, None, 16)
        launch(scatter_long_sums, job, plan, x, indices, survey, out, refuse=refuse)
    else:
        job, plan, survey = prepare(indices, planes, UINT8, Indexing(adds=adds), 0)
        launch(scatter_band, job, plan, x, indices, survey, out, refuse=refuse)


def scatter_add(
    grad: Array, indices: Array, out: Array, window: Window, fixed: bool, refuse: Refusal
) -> None:
    """It adds even where windows are apart, since an index may be outside its own."""
    _scatter(grad, indices, out, window.planes, most_windows(window.axes), True, refuse)


def gather(
    x: Array, indices: Array, out: Array, planes: Planes, last_only: bool, refuse: Refusal
) -> None:
    if out.size:
        variant = Indexing(last_only=last_only)
        job, plan, survey = prepare(indices, planes, UINT8, variant, int(last_only))
        launch(gather_band, job, plan, x, indices, survey, out, refuse=refuse)
