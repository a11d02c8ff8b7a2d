"""The long form: `python -m tests.crossing COUNT SEED`. It needs every optional package."""

import sys
import warnings

from .. import emulator  # noqa: F401  (before anything imports `numba.cuda`)
from .check import check_all
from .choices import at_random

# Of a thousand cases. The slow ways compile for almost each one.
SHARES = {
    "plain": 353, "pieces": 300, "dask": 130, "torch": 80, "xarray": 60, "prepared": 50, "jax": 20,
    "njit": 5, "device": 2,
}  # fmt: skip

if __name__ == "__main__":
    count, seed = map(int, sys.argv[1:])
    warnings.simplefilter("error", RuntimeWarning)
    for way, share in SHARES.items():
        check_all(at_random(way, count * share // 1000, seed), seed)
        print(f"{way}: {count * share // 1000} passed", flush=True)
