"""The caller's process: its settings stay as they were, it may fork, and Ctrl-C is answered."""

import signal
import time

import numpy as np
import pytest

import numbapool as nbp
from numbapool._cpu.runtime import running

from ..plans import program_of
from .test_threads import printed, start

LARGE_CALL = "import numpy, numbapool; print(numbapool.sum_pool2d(numpy.ones((999, 999)), 3).max())"


def test_with_the_jit_disabled(tmp_path):
    for _ in "compiled", "cached":
        process = start("-c", LARGE_CALL, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path))
        assert printed(process) == ["9.0"]


@pytest.mark.parametrize("imports", ["torch, numbapool", "numbapool, torch"])
def test_a_first_large_call_changes_no_setting(imports):
    program = f"""
import multiprocessing, {imports}
torch.set_num_threads(1)
torch.get_num_threads()  # PyTorch applies the setting here, and not again
{LARGE_CALL}
multiprocessing.set_start_method("spawn")
print(torch.get_num_threads())
"""
    assert printed(start("-c", program, NUMBA_THREADING_LAYER="omp")) == ["9.0", "1"]


@pytest.mark.parametrize(
    "parent",
    [
        "import numba, numpy; numba.njit(lambda x: x + 1, parallel=True)(numpy.ones(99))",
        "import torch; torch.ones(9_999_999).exp()",
    ],
    ids=["Numba", "PyTorch"],
)
def test_a_forked_child_is_the_first_to_import_us(parent):
    program = f"""
import os, signal, sys
{parent}
if os.fork() == 0:
    signal.alarm(200)
    {LARGE_CALL}
    sys.stdout.flush()
    os._exit(0)
print(os.wait()[1])
"""
    assert printed(start("-c", program, NUMBA_THREADING_LAYER="omp")) == ["9.0", "0"]


def interrupted(delay, call):
    """Repeat a call until a KeyboardInterrupt. Gives the processor time that this took."""
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        began = time.thread_time()
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            call()
    except KeyboardInterrupt:
        return time.thread_time() - began
    finally:
        signal.signal(signal.SIGALRM, before)


def test_interruptions_leave_the_threads_usable():
    x, rng = np.ones((600, 600), "f4"), np.random.default_rng(0)
    nbp.max_pool2d(x, 2)
    for delay in rng.uniform(1e-5, 3e-4, 3000):
        interrupted(delay, lambda: nbp.max_pool2d(x, 2))
    assert running._team[0] == 0


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("conv2d", [(4000, 4000), (301, 301)]),
        ("conv2d_backward_weight", [(4, 256, 100, 100), (4, 256, 130, 130), (256, 256, 31, 31)]),
        ("conv1d_backward_weight", [(1_000_001,), (2_000_000,), (1_000_000,)]),
    ],
)
def test_a_long_call_is_interrupted(name, shapes):
    function, arrays = getattr(nbp, name), [np.ones(shape, "f4") for shape in shapes]
    for launch in program_of(function, *arrays).launches:
        assert launch.words.size  # compiling takes its own time
    running.parallel_loop()
    running.serial_loop()
    assert interrupted(0.3, lambda: function(*arrays)) < 0.3 + 0.5


def test_direct_sums_beside_infinities_are_interrupted():
    rng = np.random.default_rng(0)
    x, weight = rng.standard_normal(2_000_000, "f4"), rng.standard_normal(100_001, "f4")
    x[1_000_000::50_000] = np.inf
    for launch in program_of(nbp.conv1d, x, weight).launches:
        assert launch.words.size
    running.parallel_loop()
    running.serial_loop()
    assert interrupted(0.3, lambda: nbp.conv1d(x, weight)) < 0.3 + 0.5


def test_an_interruption_during_numbas_lazy_imports(tmp_path):
    program = f"""
import signal, sys, numbapool
def interrupt(event, args):
    if event == "import" and args[0] == "numba.np.linalg":
        signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
sys.addaudithook(interrupt)
try:
    numbapool.max_pool1d([1.0, 2.0], 2)
except KeyboardInterrupt:
    print("interrupted")
{LARGE_CALL}
"""
    assert printed(start("-c", program, NUMBA_CACHE_DIR=str(tmp_path))) == ["interrupted", "9.0"]


FLUSHING = """
import numpy as np, numbapool as nbp
x = np.full((999, 999), 1e-40, "f4")
def kept():
    return np.count_nonzero(nbp.sum_pool2d(x, 3, 1).view("i4")) / 997**2
"""


@pytest.mark.parametrize("layer", ["omp", "workqueue"])
@pytest.mark.parametrize("modes", [(True, False, True), (False, True, False)], ids=str)
def test_a_call_follows_its_threads_flushing_and_leaves_no_trace(modes, layer):
    program = f"""{FLUSHING}
import torch
for mode in {modes}:
    torch.set_flush_denormal(mode)
    print(min(kept() for _ in range(9)), max(kept() for _ in range(9)))
"""
    expected = [str(1.0 - mode) for mode in modes for _ in range(2)]
    assert printed(start("-c", program, NUMBA_THREADING_LAYER=layer)) == expected


def test_a_first_call_under_jax_leaves_no_flushing():
    program = f"""{FLUSHING}
import jax
jax.jit(lambda x: nbp.sum_pool2d(x, 3, 1))(x).block_until_ready()
print(min(kept() for _ in range(9)))
"""
    assert printed(start("-c", program)) == ["1.0"]
