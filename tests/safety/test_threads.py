"""The same bits from any threads and processes, on each threading layer; and the disk cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import numbapool

from .programs import PROGRAMS, digest

ROOT = Path(__file__).parents[2]


def start(*args, cwd=ROOT, **environment):
    command = [sys.executable, *args]
    return subprocess.Popen(
        command, cwd=cwd, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def printed(process):
    words = process.communicate(timeout=900)[0].split()
    assert process.returncode == 0
    return words


@pytest.fixture(scope="module")
def expected():
    return digest()


@pytest.mark.parametrize("layer", ["omp", "tbb", "workqueue"])
@pytest.mark.parametrize("program", list(PROGRAMS)[1:])
def test_the_same_bits(program, layer, expected):
    libraries = os.pathsep.join([f"{sys.prefix}/lib", os.environ.get("LD_LIBRARY_PATH", "")])
    settings = {
        "NUMBA_THREADING_LAYER": layer,
        "NUMBA_NUM_THREADS": "7",
        "LD_LIBRARY_PATH": libraries,
    }
    assert set(printed(start("-m", "tests.safety.programs", program, **settings))) == {expected}


COUNTING = """
from numba.core import event
import numpy as np, numbapool as nbp
with event.install_recorder("numba:run_pass") as passes:
    x = np.arange(600.0).reshape(6, 10, 10)
    print({}, bool(passes.buffer))
"""
CALLS = [f"nbp.{name}_pool2d(x, 2).sum()" for name in ("max", "min")]


def test_several_processes_fill_an_empty_cache_at_once(tmp_path):
    def run(*calls):
        return start("-c", COUNTING.format(", ".join(calls)), NUMBA_CACHE_DIR=str(tmp_path))

    racing = [run(call) for call in CALLS * 2]
    assert [printed(process)[0] for process in racing] == ["45750.0", "44100.0"] * 2
    assert printed(run(*CALLS)) == ["45750.0", "44100.0", "False"]


def test_an_edit_to_any_kernel_source_outdates_the_cache(tmp_path):
    package = Path(shutil.copytree(Path(numbapool.__file__).parent, tmp_path / "numbapool"))
    stamp = "-c", "from numbapool._jit.compiler import source_stamp; print(source_stamp())"
    before = printed(start(*stamp, cwd=tmp_path))
    with (package / "_cpu" / "simd" / "vectors.py").open("a") as file:
        file.write("\n")
    assert printed(start(*stamp, cwd=tmp_path)) != before


# Root may write anywhere, so a read-only disk is imitated by an audit hook.
READ_ONLY = """
import os, sys
def refuse(event, args):
    if event == "os.mkdir" or event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""


def test_a_read_only_install_with_a_cache_filled_ahead_or_with_none(tmp_path):
    program = READ_ONLY + COUNTING.format("nbp.max_unpool1d(x, x.astype(int) % 20, 2).max()")
    cache = str(tmp_path)
    assert printed(start("-Bc", program, NUMBA_CACHE_DIR=cache)) == ["599.0", "True"]
    printed(
        start(
            "-m",
            "numbapool",
            "precompile",
            "--only",
            "unpool",
            "--dtypes",
            "float64",
            NUMBA_CACHE_DIR=cache,
        )
    )
    assert printed(start("-Bc", program, NUMBA_CACHE_DIR=cache)) == ["599.0", "False"]
    assert list(tmp_path.rglob("*run_parallel*"))
