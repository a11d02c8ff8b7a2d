"""Kernels are kept on disk, and a repeated call only replays."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
from numba import cuda

import numbapool
from numbapool._cuda.runtime import kernels, program

CALL = """
import sys
from pathlib import Path
from tests import emulator
from numbapool._jit import store
from numba import cuda
from numbapool._cuda.runtime import kernels
import numbapool
store._BESIDE = Path(sys.argv[1])
store.folder, compiled, compile_one = lambda: Path(sys.argv[1]), [], kernels._compile
kernels._compile = lambda *key: compiled.append(key) or compile_one(*key)
print(numbapool.max_pool1d(cuda.to_device([1.0, 3.0, 2.0]), 2, 1).copy_to_host(), len(compiled))
"""


def test_a_later_process_compiles_only_what_is_missing_or_damaged(tmp_path):
    def run(folder):
        command = [sys.executable, "-c", CALL, folder]
        return subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).strip()

    assert [run(tmp_path), run(tmp_path)] == ["[3. 3.] 1", "[3. 3.] 0"]
    (entry,) = tmp_path.glob("*/*")
    entry.write_bytes(entry.read_bytes()[:-1024] + bytes(1024))
    assert [run(tmp_path), run(tmp_path)] == ["[3. 3.] 1", "[3. 3.] 0"]
    assert run(entry / "no folder") == "[3. 3.] 1"


def test_a_repeated_call_plans_and_packs_nothing():
    first, second = np.random.default_rng(0).normal(size=(2, 5, 9, 9))
    numbapool.avg_pool2d(cuda.to_device(first), 3, 2)
    with (
        mock.patch.object(program, "Launch", None),
        mock.patch.multiple(kernels, loaded=None, number_type=None),
    ):
        y = numbapool.avg_pool2d(cuda.to_device(second), 3, 2)
    np.testing.assert_allclose(y.copy_to_host(), numbapool.avg_pool2d(second, 3, 2))


def test_calls_from_threads_that_have_no_context_yet():
    def call(seed):
        x = np.random.default_rng(seed).normal(size=4000)
        return np.array_equal(
            numbapool.max_pool1d(cuda.to_device(x), 2).copy_to_host(), x.reshape(-1, 2).max(1)
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(call, range(200)))
