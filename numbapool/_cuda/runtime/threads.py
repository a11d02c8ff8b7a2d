"""The kernel of every primitive whose threads work alone."""

from typing import Any, NamedTuple

from ..._backend import Array, Refusal
from ..numbers import indexing
from ..sizes import THREADS
from .kernels import Factory
from .program import launch
from .toolkit import cuda


class Line(NamedTuple):
    """The grid of a kernel that needs no geometry."""

    threads: int


class Each(NamedTuple):
    """The plan of a kernel that needs nothing else."""

    grid: Any


def each_thread(wide: bool, run: Any) -> Any:
    """A kernel that calls `run(plan, pointers, n)` for each `n` below `plan.grid.threads`."""
    narrow = indexing(wide).narrow

    @cuda.jit  # given launch bounds, ptxas would spill to fit more blocks
    def kernel(plan: Any, a: Any, b: Any, c: Any, d: Any, e: Any) -> None:
        number = narrow(narrow(cuda.blockIdx.x) * THREADS + cuda.threadIdx.x)
        if number < plan.grid.threads:
            run(plan, (a, b, c, d, e), number)

    return kernel


def launch_each(
    factory: Factory,
    flags: tuple[Any, ...],
    plan: Any,
    *arrays: Array | None,
    refuse: Refusal = None,
) -> None:
    launch(factory, flags, plan.grid.threads, plan, *arrays, refuse=refuse)
