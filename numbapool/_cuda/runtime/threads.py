"""The kernel of every primitive whose threads work alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import sizes
from ..arrays import View
from ..numbers import indexing
from .session import Factory, Session
from .toolkit import cuda


class Line(NamedTuple):
    """The grid of a kernel that needs no geometry."""

    threads: int


def each_thread(wide: bool, run: Any) -> Callable[..., None]:
    """A kernel that calls `run(plan, pointers, number)` for each number below `plan.grid.threads`.

    It takes four pointers; `launch_each` fills the places that `run` does not use.
    """
    thread, threads = indexing(wide).thread, sizes.THREADS

    def kernel(plan: Any, a: Any, b: Any, c: Any, d: Any) -> None:
        number = thread(cuda.blockIdx.x, threads, cuda.threadIdx.x)
        if number < plan.grid.threads:
            run(plan, (a, b, c, d), number)

    return kernel


def launch_each(
    gpu: Session, factory: Factory, flags: tuple[Any, ...], plan: Any, *arrays: View
) -> None:
    gpu.launch(factory, flags, plan.grid.threads, plan, *arrays, *[arrays[-1]] * (4 - len(arrays)))
