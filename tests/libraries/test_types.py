"""What mypy, pyright and Jedi see of the public functions."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

import numbapool

from ..test_api import PINNED

ROOT = Path(__file__).parents[2]
PROGRAM = """
from typing import Any, assert_type

import numpy as np
import torch
from dask.array.core import Array as Lazy
from numpy.typing import NDArray

import numbapool as nbp


def use(x: NDArray[np.uint8], tensor: torch.Tensor, lazy: Lazy, flag: bool) -> None:
    assert_type(nbp.avg_pool2d(x, 2), NDArray[Any])
    assert_type(nbp.avg_pool1d([1.0, 2.0], 2, padding=[(0, 1)]), NDArray[Any])
    assert_type(nbp.conv2d(tensor, tensor, padding="same", algorithm="fast"), torch.Tensor)
    assert_type(nbp.fold2d(lazy, (4, 4), 2), Lazy)
    assert_type(nbp.max_pool2d(x, 2), NDArray[Any])
    assert_type(nbp.max_pool2d(tensor, 2, return_indices=True), tuple[torch.Tensor, torch.Tensor])
    assert_type(nbp.adaptive_max_pool2d(x, 2, True), tuple[NDArray[Any], NDArray[Any]])
    assert_type(nbp.min_pool1d(lazy, 2, return_indices=flag), Lazy | tuple[Lazy, Lazy])
    assert_type(nbp.conv1d_backward(tensor, x, x)[1], torch.Tensor)
    assert_type(nbp.output_shape(nbp.conv2d, (4, 4), (2, 2)), tuple[int, ...])
    nbp.conv2d(x, x, padding_mode="wrap")  # wrong
    nbp.max_pool2d(x, 2, padding="half")  # wrong
    nbp.max_unpool2d(x, x, 2, duplicates="first")  # wrong
    nbp.max_pool2d(x, 2, strides=2)  # wrong
    nbp.fractional_max_pool2d(x, 2, 3)  # wrong
    nbp.max_pool4d(x, 2)  # wrong
"""


@pytest.mark.parametrize(
    "checker",
    [
        ["mypy", "--config-file="],
        ["basedpyright", "--level", "error", "--pythonpath", sys.executable],
    ],
    ids=["mypy", "pyright"],
)
def test_a_checker_finds_the_wrong_lines_alone(checker, tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "numbapool").symlink_to(ROOT / "numbapool")
    monkeypatch.chdir(tmp_path)
    command = [sys.executable, "-m", *checker, "program.py"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    found = set(map(int, re.findall(r"program\.py:(\d+):.* error", report)))
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert found == wrong, report


def script(text):
    return jedi.Script(f"import numpy as np, numbapool as nbp\n{text}", project=jedi.Project(ROOT))


def test_jedi_sees_every_parameter():
    for name in PINNED:
        seen = script(f"nbp.{name}(").get_signatures()[0].params
        assert [p.name for p in seen] == [*inspect.signature(getattr(numbapool, name)).parameters]


def test_jedi_sees_the_result():
    assert "reshape" in {c.name for c in script("nbp.avg_pool2d(np.ones(2), 2).").complete()}
    pair = "y, indices = nbp.max_pool2d(np.ones(2), 2, return_indices=True)\nindices."
    assert "reshape" in {c.name for c in script(pair).complete()}


def test_the_stub_is_up_to_date():
    text = runpy.run_path(str(ROOT / ".ci" / "write_stub.py"))["stub"]()
    assert text == (ROOT / "numbapool" / "__init__.pyi").read_text(), "run .ci/write_stub.py"


KERNEL = """
from numbapool._cpu.pool.reductions import Reduction
from numbapool._cpu.simd.buffers import Buffer
from numbapool._cpu.simd.vectors import load, store, zeros


def kernel(task: int, x: Buffer, out: Buffer, variant: Reduction) -> None:
    zero = zeros(x, 1)
    store(out, task, load(x, task, zero) + zero if variant.sums else zero)
    store(out, zero, task)  # wrong
    load(zero, task, x)  # wrong
    zero + x  # wrong
    variant.summs  # wrong
"""


def test_mypy_finds_a_kernels_swapped_arguments(tmp_path):
    (tmp_path / "program.py").write_text(KERNEL)
    command = [sys.executable, "-m", "mypy", str(tmp_path / "program.py")]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    found = set(map(int, re.findall(r"program\.py:(\d+):.* error", report)))
    assert found == {n for n, line in enumerate(KERNEL.splitlines(), 1) if "# wrong" in line}
