"""The same bits from any threads and processes, on each threading layer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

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
