"""What someone who is writing a kernel relies on."""

import os
import subprocess
import sys
import textwrap

import pytest

# A kernel is cached by the package's sources alone, so these get a cache of their own.
PROGRAM = """
from typing import NamedTuple
import numpy as np
from numbapool._cpu.runtime.jobs import Job, read_plan
from numbapool._cpu.runtime.program import launch, recording
from numbapool._cpu.runtime.running import run
from numbapool._cpu.simd.vectors import load, zero_lanes
from numbapool._geometry.programs import Slot, spans_of
from numbapool._jit.compiler import inlined, routine

class Plan(NamedTuple):
    count: int
    scale: float

@inlined
def inner(x, task):
{body}

@routine
def outer(x, task):
    inner(x, task)

def trial(task, scratch, x):
    if task == 0:
        print("100% of", task - 1, read_plan(scratch, Plan), load(x, 0, zero_lanes(x, 2)))
    outer(x, task)
    return 0

x = np.float32([1.5, -2])
with recording("trial", slots := [Slot(x.shape, x.dtype)]) as program:
    launch(trial, Job(4, {cycles}, x.dtype), Plan(3, 0.25), *spans_of(slots))
run(program, (x,))
"""


def ran(folder, body, cycles=1, **environment):
    script = folder / "trial.py"
    script.write_text(PROGRAM.format(body=textwrap.indent(body, "    "), cycles=cycles))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | environment
    command = [sys.executable, str(script)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


def test_print_works_and_the_assembly_can_be_seen(tmp_path):
    done = ran(tmp_path, "pass", NUMBAPOOL_DUMP=str(tmp_path / "dump"))
    assert done.stdout == "100% of -1 (count=3, scale=0.25) (1.5, -2)\n", done.stderr
    texts = {path.suffix: path.read_text() for path in (tmp_path / "dump").glob("trial_*")}
    assert "define " in texts[".ll"]
    assert "printf" in texts[".s"]


@pytest.mark.parametrize(
    ("body", "cycles", "checked"), [("assert task < 3", 10**6, ""), ("x[task]", 1, "1")]
)
def test_a_fault_names_its_kernel_and_its_line(tmp_path, body, cycles, checked):
    last = ran(tmp_path, body, cycles, _NUMBAPOOL_CHECKED=checked).stderr.splitlines()[-1]
    assert last.startswith("RuntimeError: numbapool: the kernel __main__.trial failed at")
    assert last.endswith(f"trial.py:17: {body}")
