"""Bounds on what `counts` prints, and on how wide windows are shared out."""

import pytest

import numbapool as nbp
from numbapool._cuda.convolve import gemm, tensor
from numbapool._cuda.sizes import BUSY_THREADS, THREADS

from ..plans import unmade
from . import counts
from .machine_code import code_of, launches_of

layouts = pytest.mark.parametrize("last", [False, True], ids=["first", "last"])


def rows(table):
    return pytest.mark.parametrize("row", table, ids=lambda row: row.name)


@layouts
@rows(counts.PRODUCTS)
def test_a_product_is_mostly_multiply_adds(row, last):
    steps = [*filter(None, counts.products(row, last))]
    assert len(steps) >= 2
    for step in steps:
        code = code_of(step.kernel)
        loads = {opcode for opcode in code.hottest_loop() if opcode.startswith("LDS")}
        assert (loads, code.stack_bytes) == ({"LDS.128"}, 0)
        assert 2 * step.block_size * code.registers <= 2**16  # two blocks fit an SM
        assert counts.share_of_fmas(step) >= (0.7 if row.filters > 32 else 0.5)


@layouts
@rows(counts.PRODUCTS)
def test_a_weight_gradients_tiles_are_mostly_useful(row, last):
    assert 0.6 <= counts.useful_rows(row, last) <= 1


@layouts
@pytest.mark.parametrize(("module", "dtype"), [(gemm, "f4"), (tensor, "f2")])
def test_a_deep_layer_on_one_image_fills_the_gpu(module, dtype, last):
    steps = counts.products(counts.DEEP, last, module, dtype=dtype, batch_factor=1)
    assert min(step.blocks for step in steps) >= 132


@layouts
@rows(counts.STENCILS)
def test_a_stencil_takes_few_instructions_for_a_multiply_add(row, last):
    assert all(1 < count <= 6 for count in counts.instructions_an_fma(row, last))


@layouts
@rows(counts.SMALL_WINDOWS)
def test_small_windows_take_few_instructions_for_a_result(row, last):
    assert all(1 < count <= 80 for count in counts.instructions_a_result(row, last))


@layouts
@pytest.mark.parametrize(
    ("function", "args"),
    [(nbp.adaptive_avg_pool2d, (1,)), (nbp.max_pool2d, (2000,)), (nbp.lp_pool2d, (2, 2048))],
)
def test_a_few_huge_windows_fill_the_gpu(function, args, last):
    x = unmade(2048, 2048, 3) if last else unmade(2048, 2048)
    first, *others = launches_of(function, x, *args, channels_last=last)
    assert first.blocks * THREADS >= BUSY_THREADS
    assert len(others) <= 3


@pytest.mark.parametrize(("function", "args"), [(nbp.max_pool2d, ()), (nbp.lp_pool2d, (3,))])
def test_a_wide_window_costs_the_sum_of_its_sides(function, args):
    x = unmade(4096, 4096)
    forward = launches_of(function, x, *args, 31, 1)
    assert [launch.plan.axis.kernel for launch in forward] == [31, 31]
