"""The tests can fail: each classic fault is planted in a copy of the package, and is caught."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The file, its right text, the wrong text, and the tests that must notice
FAULTS = {
    "= for +=": (
        "_cpu/indexed/scattering.py",
        "load(out, to, one) + value if variant.adds else value",
        "value",
        ["-k", "overlap_accumulates"],
    ),
    "the last tie wins": (
        "_cpu/pool/reductions.py",
        "wins = (high > low) | is_nan(forcing)",
        "wins = ~(high < low) | is_nan(forcing)",
        ["-k", "ties_pick_one"],
    ),
    "gradient to every tie": (
        "_ops/winners.py",
        "if has_gaps(self.call.given):  # a window",
        "from .._geometry.windows import BY_NOTHING\n"
        "        self.backend.window_spread(grad, grad_x, self.call.geometry, BY_NOTHING)\n"
        "        if False:  # a window",
        ["-k", "ties_pick_one"],
    ),
    "gradient to every repeated index": (
        "_ops/unpool.py",
        "not call.setting",
        "False",
        ["-k", "repeated_unpool_index"],
    ),
    "a dropped stride remainder": (
        "_geometry/correlation.py",
        "max(ceil_div(axis.size - first, axis.stride), 0)",
        "max((axis.size - first) // axis.stride, 0)",
        ["-k", "strided_convolution_gradients"],
    ),
    "a transform beside a fill value": (
        "_cpu/convolve/winograd/__init__.py",
        "checks = problem.transforms == LOCAL_TRANSFORMS",
        "checks = False",
        ["tests/test_locality.py", "-k", "fill_value_that_the_loss_masks"],
    ),
    "a missing atomic": (
        "_cuda/indexed.py",
        "cuda.atomic.add(carray(out, size), at, read(x, number))",
        "out[at] += read(x, number)",
        ["-k", "overlap_accumulates", "--device", "emulator"],
    ),
    "a missing barrier": (
        "_cuda/convolve/gemm.py",
        "share(left, right, layer, seat, loaded)\n                cuda.syncthreads()",
        "share(left, right, layer, seat, loaded)",
        ["tests/test_device_paths.py", "-k", "products and f4", "--device", "emulator"],
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_its_place_is_still_there(fault):
    file, right, *_ = FAULTS[fault]
    assert right in (ROOT / "numbapool" / file).read_text()


@pytest.mark.sampled
@pytest.mark.parametrize("fault", FAULTS)
def test_it_is_caught(fault, tmp_path):
    file, right, wrong, selection = FAULTS[fault]
    for folder in "numbapool", "tests":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    source = tmp_path / "numbapool" / file
    source.write_text(source.read_text().replace(right, wrong))
    command = [sys.executable, "-m", "pytest", "-x", "--tb=line", "tests/test_cases.py", *selection]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout
    assert "AssertionError" in run.stdout, run.stdout
    assert "_cuda" not in file or re.search(r"Error: .*(\brace|unwritten shared)", run.stdout)
