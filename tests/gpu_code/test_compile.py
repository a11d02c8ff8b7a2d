"""Kernels of every kind compile, and are held to what a fast one must be."""

import re

import pytest

from . import calls
from .machine_code import code_of

NARROW, WIDE = 2, 2**22


def check(launches, architecture, is_narrow):
    kernels = {launch.kernel for launch in launches}
    assert is_narrow != any(kernel.build.wide for kernel in kernels)
    for kernel in kernels:
        code = code_of(kernel, architecture)
        assert code.stack_bytes == 0, kernel
        assert ".f64" not in code.ptx or "float64" in str(kernel), kernel
        # Exact means of integers, and the ends of resized cells, are 64-bit numbers themselves.
        divides_values = kernel.factory.__name__ in ("_division_kernel", "_filling_kernel")
        assert (
            kernel.build.wide or divides_values or not re.search(r"(div|rem)\.[su]64", code.ptx)
        ), kernel


@pytest.mark.parametrize("family", calls.FAMILIES)
@pytest.mark.parametrize(
    ("dtype", "architecture", "batch"),
    [
        ("f4", "sm_90", NARROW),
        ("f4", "sm_80", NARROW),
        ("f4", "sm_90", WIDE),
        ("f2", "sm_90", NARROW),
        ("f8", "sm_90", NARROW),
    ],
)
def test_floats(family, dtype, architecture, batch):
    check(calls.FAMILIES[family](dtype, batch), architecture, batch == NARROW)


def test_integers():
    check(calls.other_dtypes(), "sm_90", True)
