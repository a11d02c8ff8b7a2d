"""Look at the launches that a call is planned as, and patch what plans it."""

import contextlib
from unittest import mock

import numpy as np

from numbapool._cpu.runtime import program, running
from numbapool._dispatch.functions import bind
from numbapool._dispatch.outlines import checked
from numbapool._dispatch.plans import Plan, remembered
from numbapool._dispatch.plans import plan_of as plan_of_piece
from numbapool._ops.call import Outline


def unmade(*shape, dtype="f4"):
    """An array for `program_of`, of any size."""
    return Outline(shape, np.dtype(dtype))


def plan_of(function, *args, **options):
    """Nothing is compiled, allocated or run."""
    return Plan(checked(*bind("plan_of", function, args, options)))


def program_of(function, *args, **options):
    return plan_of(function, *args, **options).program


def kernel_name(kernel):
    return f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"


@contextlib.contextmanager
def replanned(*patches):
    """Plan anew, under some patches. Yields the set of the kernels that are planned meanwhile."""
    names, launch = set(), program.Launch

    def noted(kernel, *fields):
        names.add(kernel_name(kernel))
        return launch(kernel, *fields)

    with contextlib.ExitStack() as stack:
        for patch in *patches, mock.patch.object(program, "Launch", noted):
            stack.enter_context(patch)
        for cache in remembered, plan_of_piece:
            cache.cache_clear()
            stack.callback(cache.cache_clear)
        yield names


@contextlib.contextmanager
def threads_offered():
    """Yields the count that each program is offered meanwhile, unless it is serial anyway."""
    counts, count = [], running.thread_count
    with mock.patch.object(
        running, "thread_count", lambda *a: counts.append(count(*a)) or counts[-1]
    ):
        yield counts


@contextlib.contextmanager
def watched():
    """Yields the names of the kernels that run meanwhile, one for each turn of a launch."""
    names, run = [], running._run_tasks

    def noted(launch, *rest):
        names.append(kernel_name(launch.kernel))
        return run(launch, *rest)

    with mock.patch.multiple(running, _run_tasks=noted, _replay=lambda: lambda *_: 1):
        yield names
