"""Run the shared tests on a GPU, on each kind of array, for five minutes at most.

    python asv_bench/gpu_tests.py [PYTEST OPTION ...]

Compiling takes most of the time, so a second run gets further than one that was stopped.
"""

import subprocess
import sys
from pathlib import Path

import numbapool

PYTEST = "-m pytest -q --tb=short -n auto --maxprocesses 16 -Wdefault"
KINDS = "--device=numba --device=cupy --device=torch"

if __name__ == "__main__":
    numbapool.show_config()
    # An interrupt, unlike a kill, lets pytest report the failures so far.
    command = ["timeout", "-sINT", "285", sys.executable, *PYTEST.split(), *KINDS.split()]
    sys.exit(subprocess.call([*command, *sys.argv[1:]], cwd=Path(__file__).parents[1]))
