"""The kernel cache never runs wrong code, moves with its package, and says when it is filling."""

import compileall
import os
import pty
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import numbapool

from .test_threads import printed, start

COUNTING = """
import numpy as np, numbapool as nbp
from numbapool._jit import machine
compiled, compile_one = [], machine.object_code
machine.object_code = lambda *args: compiled.append(args) or compile_one(*args)
x = np.arange(600.0).reshape(6, 10, 10)
{before}
print({call}, len(compiled))
"""
UNPOOL = "nbp.max_unpool1d(x, x.astype(int) % 2, 2, duplicates='sum').sum()"
RIGHT = "179700.0"
ADDING = "_cpu/indexed/scattering.py", "load(out, to, one) + value if variant.adds else value"


def begin(cache, call=UNPOOL, before="", cwd=Path(__file__).parents[2], **environment):
    program = COUNTING.format(call=call, before=before)
    return start("-Bc", program, cwd=cwd, NUMBA_CACHE_DIR=str(cache), **environment)


def run(*args, **options):
    """The result, and whether anything was compiled."""
    *result, count = printed(begin(*args, **options))
    return *result, count != "0"


def copy_of_the_package(folder):
    ignored = shutil.ignore_patterns("__pycache__", "kernels")
    shutil.copytree(Path(numbapool.__file__).parent, folder / "numbapool", ignore=ignored)
    return folder


def edit(package, file, old, new):
    source = package / "numbapool" / file
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))


def entries(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def filled_once(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    assert run(cache) == (RIGHT, True)
    return cache


@pytest.fixture
def filled(filled_once, tmp_path):
    return Path(shutil.copytree(filled_once, tmp_path / "moved"))


def test_several_processes_fill_an_empty_cache_at_once(tmp_path):
    calls = [f"nbp.{name}_pool2d(x, 2).sum()" for name in ("max", "min")]
    racing = [begin(tmp_path, call) for call in calls * 2]
    assert [printed(process)[0] for process in racing] == ["45750.0", "44100.0"] * 2
    assert run(tmp_path, ", ".join(calls)) == ("45750.0", "44100.0", False)


DAMAGES = {
    "empty": lambda own, other: b"",
    "truncated": lambda own, other: own[:-9],
    "zeroed": lambda own, other: own[:200] + bytes(300) + own[500:],
    "another's": lambda own, other: other,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damaged_entries_are_compiled_again(damage, filled):
    contents = [path.read_bytes() for path in entries(filled)]
    for n, path in enumerate(entries(filled)):
        path.write_bytes(DAMAGES[damage](contents[n], contents[n - 1]))
    assert [run(filled), run(filled)] == [(RIGHT, True), (RIGHT, False)]


def test_an_entry_whose_callee_is_gone(filled):
    next(filled.rglob("replay_*")).unlink()
    assert [run(filled), run(filled)] == [(RIGHT, True), (RIGHT, False)]


def test_it_serves_another_install_and_another_model_of_processor(filled, tmp_path):
    assert run(filled, cwd=copy_of_the_package(tmp_path), NUMBA_CPU_NAME="x86-64") == (RIGHT, False)


def test_each_level_has_its_own_entries(filled):
    before = entries(filled)
    assert run(filled, NUMBA_CPU_FEATURES="") == (RIGHT, True)
    assert len(entries(filled)) == 2 * len(before)


def test_debugging_code_has_its_own_entries(tmp_path):
    begin(tmp_path, NUMBA_DEBUG_JIT="1").communicate()
    assert run(tmp_path) == (RIGHT, True)


@pytest.mark.parametrize(
    ("name", "features", "width"),
    [("x86-64-v3", "+avx2,+fma", "32"), ("haswell", "", "32"), ("x86-64", "", "16")],
)
def test_a_named_processor_implies_its_features(name, features, width):
    program = "from numbapool._jit import target; print(target.LEVEL.vector_bytes)"
    assert printed(start("-c", program, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)) == [
        width
    ]


def test_it_serves_another_vendors_llvm():
    program = """
import sys, llvmlite.binding as llvm
llvm.get_process_triple = lambda: sys.argv[1]
from numbapool._jit import stamps
print(stamps.CPU)
"""
    triples = "x86_64-conda-linux-gnu", "x86_64-unknown-linux-gnu"
    assert len({printed(start("-c", program, triple))[0] for triple in triples}) == 1


def test_an_install_of_bytecode_alone(tmp_path):
    package, cache = copy_of_the_package(tmp_path), tmp_path / "cache"
    compileall.compile_dir(package / "numbapool", quiet=1, legacy=True)
    for source in package.rglob("*.py"):
        source.unlink()
    assert [run(cache, cwd=package), run(cache, cwd=package)] == [(RIGHT, True), (RIGHT, False)]


def test_folders_that_are_out_of_use_are_removed(tmp_path):
    root = tmp_path / "numbapool"
    ages = {f"{n:024x}": days for n, days in enumerate([*range(1, 9), 31])} | {"notes": 99}
    for name, days in ages.items():
        (root / name).mkdir(parents=True)
        os.utime(root / name, (time.time() - days * 86400,) * 2)
    assert run(tmp_path) == (RIGHT, True)
    assert {path.name for path in root.iterdir()} & {*ages} == {*[*ages][:7], "notes"}


def test_entries_are_never_unpickled(filled):
    before = "import pickle; pickle.loads = pickle.load = pickle.Unpickler = None"
    assert run(filled, before=before) == (RIGHT, False)


def test_the_users_folder_is_not_read_where_the_packages_can_be_written(filled, tmp_path):
    home = tmp_path / "home"
    shutil.copytree(filled, home / "numba")
    package = copy_of_the_package(tmp_path)
    assert run("", cwd=package, XDG_CACHE_HOME=str(home)) == (RIGHT, True)
    shutil.rmtree(package / "numbapool" / "__pycache__")
    (package / "numbapool" / "__pycache__").touch()  # now it cannot
    assert run("", cwd=package, XDG_CACHE_HOME=str(home)) == (RIGHT, False)


def test_an_upgrade_after_the_import(tmp_path):
    package, cache = copy_of_the_package(tmp_path), tmp_path / "cache"
    edit(package, *ADDING, "value")
    newer = str(Path(numbapool.__file__).parent / ADDING[0])
    upgrade = f"import shutil; shutil.copy({newer!r}, 'numbapool/{ADDING[0]}')"
    assert run(cache, before=upgrade, cwd=package)[0] != RIGHT
    assert run(cache, cwd=package) == (RIGHT, True)


def test_an_upgrade_inside_a_zip(filled, tmp_path):
    package, empty = copy_of_the_package(tmp_path / "source"), tmp_path / "empty"
    empty.mkdir()

    def from_a_zip():
        archive = shutil.make_archive(tmp_path / "zipped", "zip", package)
        return run(filled, cwd=empty, PYTHONPATH=archive)

    assert from_a_zip() == (RIGHT, False)
    edit(package, *ADDING, "value + value")
    result, compiled = from_a_zip()
    assert compiled
    assert result != RIGHT


CALLER = """
import numba, numpy as np, numbapool as nbp

@numba.njit(cache=True)
def pooled(x):
    return nbp.avg_pool1d(x, 2, padding=1)[0]

x = np.ones(4)
print(pooled(x), pooled.py_func(x), sum(pooled.stats.cache_hits.values()))
"""


def test_a_callers_cached_function_follows_a_changed_default(tmp_path):
    package = copy_of_the_package(tmp_path)
    (package / "caller.py").write_text(CALLER)

    def called():
        return printed(start("caller.py", cwd=package, NUMBA_CACHE_DIR=f"{package}/cache"))

    assert [called(), called()] == [["0.5", "0.5", "0"], ["0.5", "0.5", "1"]]
    edit(
        package,
        "_ops/average.py",
        "count_include_pad: bool = True",
        "count_include_pad: bool = False",
    )
    assert [called(), called()] == [["1.0", "1.0", "0"], ["1.0", "1.0", "1"]]


# Root may write anywhere, so a read-only disk is imitated by an audit hook.
READ_ONLY = """
import os, sys
def refuse(event, args):
    if event == "os.mkdir" or event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""


def test_a_read_only_install_with_a_cache_filled_ahead_or_with_none(tmp_path):
    large = "nbp.max_unpool1d(y := np.ones((999, 999)), y.astype(int), 2).sum()"
    assert run(tmp_path, large, READ_ONLY) == ("999.0", True)
    command = "-m numbapool precompile --only unpool --dtypes float64"
    progress = " ".join(printed(start(*command.split(), NUMBA_CACHE_DIR=str(tmp_path))))
    assert "[1/1] compiled unpool for float64" in progress
    assert run(tmp_path, large, READ_ONLY) == ("999.0", False)


@pytest.mark.parametrize("watcher", ["terminal", "notebook", "none"])
def test_a_long_wait_is_explained_once_to_someone_who_watches(watcher, tmp_path):
    before = "nbp._jit.notice._PATIENCE_SECONDS = 0.01; import sys"
    before += "; sys.modules['ipykernel'] = sys" * (watcher == "notebook")
    for expected in watcher != "none", 0:  # the second run has nothing to compile
        reader, writer = pty.openpty() if watcher == "terminal" else os.pipe()
        command = [sys.executable, "-c", COUNTING.format(call=UNPOOL, before=before)]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run(command, env=environment, stderr=writer, check=True)
        os.write(writer, b"the end\n")
        text = b""
        while b"the end" not in text:
            text += os.read(reader, 9999)
        os.close(reader), os.close(writer)
        assert text.count(b"numbapool is compiling") == expected


def test_importing_and_compiling_leave_the_interpreters_settings_alone(tmp_path):
    program = "import gc, sys; gc.disable = sys.setswitchinterval = None\n"
    program += COUNTING.format(call=UNPOOL, before="")
    shown, compiled = printed(start("-c", program, NUMBA_CACHE_DIR=str(tmp_path)))
    assert shown == RIGHT
    assert compiled != "0"
