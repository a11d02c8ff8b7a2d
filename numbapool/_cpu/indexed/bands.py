"""Cut planes into bands, and survey which chunks of the indices reach each."""

from typing import NamedTuple

from numba import int64

from ..._backend import Array
from ..._geometry.portable import ceil_div, portable, remembered
from ..._geometry.windows import Planes
from ..jit import inlined, kernel
from ..jobs import INT64, Job, Variant, read_plan, regions
from ..launch import run, thread_count, workspace
from ..simd.buffers import Buffer, aligned, as_ints
from ..sizes import BAND_BYTES, CHUNK_CELLS, STREAM_CELLS, ZERO_AHEAD_BYTES, even_block

ADDS, LAST_ONLY = 1, 2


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
    return (
        first,
        min(first + plan.outer_block, plan.planes.outer),
        low,
        min(plan.band, plan.planes.cells - low),
    )


@inlined
def chunk_of(
    plan: IndexPlan, survey: Buffer, plane: int, chunk: int, low: int, cells: int
) -> tuple[int, int]:
    """The elements of a chunk, or none if its indices are all valid and outside the band."""
    picks, inner = plan.planes.picks, plan.planes.inner
    start = (plane * picks + chunk * plan.chunk) * inner
    if plan.bands > 1:
        table, at = aligned(survey, as_ints(survey)), 2 * (plane * plan.chunks + chunk)
        least, greatest = table[at], table[at + 1]
        if least >= 0 and greatest < plan.planes.cells and (greatest < low or least >= low + cells):
            return start, start
    return start, (plane * picks + min((chunk + 1) * plan.chunk, picks)) * inner


@kernel
def survey_chunks(
    task: int, words: Buffer, scratch: Buffer, indices: Buffer, survey: Buffer, _: Variant
) -> int:
    """Write the least and greatest index of one chunk."""
    plan, table = read_plan(words, IndexPlan), aligned(survey, as_ints(survey))
    plane, chunk = divmod(task, plan.chunks)
    picks, inner = plan.planes.picks, plan.planes.inner
    start = (plane * picks + chunk * plan.chunk) * inner
    least = greatest = int64(indices[start])
    for at in range(start, (plane * picks + min((chunk + 1) * plan.chunk, picks)) * inner):
        least, greatest = min(least, int64(indices[at])), max(greatest, int64(indices[at]))
    table[2 * task], table[2 * task + 1] = least, greatest
    return 0


@remembered
def _plan(
    planes: Planes, work: int, variant: int, scratch_bytes: int, threads: int
) -> tuple[Job, Job, IndexPlan]:
    """The survey's job, the kernel's, and their plan. `scratch_bytes` are for each element."""
    elements = (planes.cells + planes.picks) * planes.inner
    band = planes.cells
    if planes.outer % threads and planes.outer < 4 * threads and elements > 8 * STREAM_CELLS:
        band = ceil_div(band, threads)
    if scratch_bytes:
        band = min(band, BAND_BYTES // (scratch_bytes * planes.inner))
    band = even_block(planes.cells, band)
    bands, block = ceil_div(planes.cells, band), max(STREAM_CELLS // elements, 1)
    chunk = ceil_div(CHUNK_CELLS, planes.inner) if bands > 1 else planes.picks
    ahead = ceil_div(ZERO_AHEAD_BYTES // 4, planes.inner)
    plan = IndexPlan(planes, block, bands, band, ceil_div(planes.picks, chunk), chunk, ahead)
    cycles, ends = planes.outer * elements, regions(scratch_bytes * band * planes.inner)
    job = Job(ceil_div(planes.outer, block) * bands, cycles, work, variant, ends)
    return Job(planes.outer * plan.chunks, cycles, INT64, 0, regions(0)), job, plan


@portable
def prepare(
    indices: Array, planes: Planes, work: int, variant: int, scratch_bytes: int
) -> tuple[Job, IndexPlan, Array]:
    threads = thread_count() if planes.cells * planes.inner > STREAM_CELLS else 1
    surveying, job, plan = _plan(planes, work, variant, scratch_bytes, threads)
    survey = workspace(16 * surveying.tasks if plan.bands > 1 else 0)
    if plan.bands > 1:
        run(survey_chunks, surveying, plan, indices, survey, None, None)
    return job, plan, survey
