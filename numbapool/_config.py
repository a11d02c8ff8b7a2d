"""A report of the installation, for bug reports."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Iterator

import llvmlite.binding
import numba

from ._jit import private, store
from ._jit.target import LEVEL
from ._jit.threads import thread_count

_PACKAGES = (
    *("numbapool", "numpy", "numba", "llvmlite", "numba-cuda", "cuda-toolkit"),
    *("torch", "jax", "dask", "xarray", "autograd"),
)


def _versions() -> Iterator[tuple[str, object]]:
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            yield package, importlib.metadata.version(package)


def _gpus() -> str:
    try:
        from ._cuda.runtime.toolkit import device_names

        return ", ".join(device_names()) or "none"
    except Exception as error:  # the report must survive the fault that it is for
        return f"none ({str(error).strip().splitlines()[0]})"


def show_config() -> None:
    """Print versions, the hardware, the threading layer and the cache's folder, for bug reports.

    Examples
    --------
    >>> show_config()
    Python: 3...
    """
    private.start_threads()  # this settles the threading layer
    report = {
        "Python": platform.python_version(),
        **dict(_versions()),
        "system": platform.platform(),
        "processor": llvmlite.binding.get_host_cpu_name(),
        "vector width": f"{LEVEL.vector_bytes} bytes",
        "instruction set": LEVEL.name,
        "kernel cache": store.folder(),
        "threads": thread_count(),
        "threading layer": numba.threading_layer(),
        "GPU": _gpus(),
    }
    print("\n".join(f"{key}: {value}" for key, value in report.items()))
