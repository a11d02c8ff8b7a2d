"""Cut planes into bands, and survey which chunks of the indices reach each."""

from typing import NamedTuple

from numba import int64

from ..._backend import Array
from ..._geometry.dtypes import INT64, Dtype
from ..._geometry.rounding import ceil_div
from ..._geometry.spans import empty
from ..._geometry.windows import Planes
from ..._jit.compiler import inlined
from ..runtime.jobs import Job, read_plan
from ..runtime.program import launch
from ..simd.buffers import Buffer
from ..sizes import (
    BAND_BYTES,
    CHUNK_CELLS,
    MOST_BANDS,
    SHARED_BANDS,
    STREAM_CELLS,
    TASK_CYCLES,
    ZERO_AHEAD_BYTES,
)


class Indexing(NamedTuple):
    """The variant of these kernels."""

    adds: bool = False
    last_only: bool = False


class IndexPlan(NamedTuple):
    planes: Planes
    outer_block: int
    bands: int
    band: int  # cells
    chunks: int  # in a plane
    chunk: int  # picks
    ahead: int  # cells that are zeroed at a time


@inlined
def owned(plan: IndexPlan, task: int) -> tuple[int, int, int, int]:
    """A task's range of planes, then the first cell of its band and their number."""
    first, band = divmod(task, plan.bands)
    first, low = first * plan.outer_block, band * plan.band
    end = min(first + plan.outer_block, plan.planes.outer)
    return first, end, low, min(plan.band, plan.planes.cells - low)


@inlined
def chunk_of(
    plan: IndexPlan, survey: Buffer, plane: int, chunk: int, low: int, cells: int
) -> tuple[int, int]:
    """The elements of a chunk, or none if its indices are all valid and outside the band."""
    picks, inner = plan.planes.picks, plan.planes.inner
    start = (plane * picks + chunk * plan.chunk) * inner
    if plan.bands > 1:
        at = 2 * (plane * plan.chunks + chunk)
        least, greatest = survey[at], survey[at + 1]
        if least >= 0 and greatest < plan.planes.cells and (greatest < low or least >= low + cells):
            return start, start
    return start, (plane * picks + min((chunk + 1) * plan.chunk, picks)) * inner


def survey_chunks(task: int, scratch: Buffer, indices: Buffer, survey: Buffer) -> int:
    """Write the least and greatest index of one chunk."""
    plan = read_plan(scratch, IndexPlan)
    plane, chunk = divmod(task, plan.chunks)
    picks, inner = plan.planes.picks, plan.planes.inner
    start = (plane * picks + chunk * plan.chunk) * inner
    least = greatest = int64(indices[start])
    for at in range(start, (plane * picks + min((chunk + 1) * plan.chunk, picks)) * inner):
        least, greatest = min(least, int64(indices[at])), max(greatest, int64(indices[at]))
    survey[2 * task], survey[2 * task + 1] = least, greatest
    return 0


def prepare(
    indices: Array, planes: Planes, work: Dtype, variant: Indexing | None, scratch_bytes: int
) -> tuple[Job, IndexPlan, Array]:
    """A kernel's job, its plan and its survey. `scratch_bytes` are for each element of a band."""
    elements = (planes.cells + planes.picks) * planes.inner
    bands = min(SHARED_BANDS // planes.outer, elements // (4 * STREAM_CELLS))
    held = ceil_div(scratch_bytes * planes.cells * planes.inner, BAND_BYTES)
    band = ceil_div(
        planes.cells, min(max(bands, held, 10 * elements // TASK_CYCLES, 1), MOST_BANDS)
    )
    bands, block = ceil_div(planes.cells, band), max(STREAM_CELLS // elements, 1)
    chunk = ceil_div(CHUNK_CELLS, planes.inner) if bands > 1 else planes.picks
    ahead = ceil_div(ZERO_AHEAD_BYTES // 4, planes.inner)
    plan = IndexPlan(planes, block, bands, band, ceil_div(planes.picks, chunk), chunk, ahead)
    chunks = planes.outer * plan.chunks if bands > 1 else 0
    survey = empty((2 * chunks,), INT64)
    launch(survey_chunks, Job(chunks, indices.size, INT64), plan, indices, survey)
    tasks, regions = ceil_div(planes.outer, block) * bands, (scratch_bytes * band * planes.inner,)
    return Job(tasks, planes.outer * elements, work, regions, variant), plan, survey
