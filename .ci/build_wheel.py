"""Build a wheel that carries compiled kernels for AVX2 and AVX-512, into `dist/`.

Run it on x86-64, with the Numba that the wheel is to require. The processor needs neither level.
Other arguments go to `python -m numbapool precompile`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import llvmlite
import numba

ROOT = Path(__file__).parents[1]


def python(*args, cwd, **environment):
    subprocess.run([sys.executable, *args], cwd=cwd, env=os.environ | environment, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=ROOT / "dist")
    given, choices = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        copy, ignored = Path(folder), shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "numbapool", copy / "numbapool", ignore=ignored)
        shutil.copy(ROOT / "README.md", copy)

        # The kernels' names hold these versions: under any other, none would be found.
        pins = f'"numba=={numba.__version__}", "llvmlite=={llvmlite.__version__}"'
        before, _, rest = (ROOT / "pyproject.toml").read_text().partition('"numba>=')
        (copy / "pyproject.toml").write_text(before + pins + rest.partition('"')[2])

        for level, width in ("AVX2", "32"), ("AVX-512", "64"):
            print(level, flush=True)
            settings = {"NUMBA_CACHE_DIR": f"{copy}/cache", "_NUMBAPOOL_VECTOR_BYTES": width}
            python("-m", "numbapool", "precompile", *choices, cwd=copy, **settings)
        (copy / "cache" / "numbapool").rename(copy / "numbapool" / "kernels")

        tag = f"--config-settings=--build-option=--plat-name={sysconfig.get_platform()}"
        python("-m", "pip", "wheel", "--no-deps", tag, "-w", given.into.resolve(), ".", cwd=copy)


if __name__ == "__main__":
    main()
