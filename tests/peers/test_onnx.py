"""ONNX's node cases for pooling, unpooling, convolution and Col2Im."""

import math
import warnings

import numpy as np
import pytest
from onnx import helper
from onnx.backend.test.case.node import collect_testcases

import numbapool

FAMILIES = {
    "MaxPool": "max_pool",
    "AveragePool": "avg_pool",
    "LpPool": "lp_pool",
    "GlobalMaxPool": "adaptive_max_pool",
    "GlobalAveragePool": "adaptive_avg_pool",
    "GlobalLpPool": "lp_pool",
    "MaxUnpool": "max_unpool",
    "Conv": "conv",
    "ConvTranspose": "conv_transpose",
    "Col2Im": "fold",
}
RENAMED = {
    "kernel_shape": "kernel_size",
    "strides": "stride",
    "dilations": "dilation",
    "group": "groups",
    "ceil_mode": "ceil_mode",
    "output_padding": "output_padding",
}
OUTSIDE_THE_CONTRACT = {
    "test_maxunpool_export_4d",  # four spatial axes
    # It counts the overhang in the divisor.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [
        case
        for case in collect_testcases(None)
        if len(case.model.graph.node) == 1 and case.model.graph.node[0].op_type in FAMILIES
    ]


def options_of(given, rank):
    options = {"stride": 1} | {ours: given[key] for key, ours in RENAMED.items() if key in given}
    pads = given.get("pads", [0] * 2 * rank)
    named = {b"SAME_UPPER": "same", b"SAME_LOWER": "same_lower"}.get(given.get("auto_pad"))
    return options | {"padding": named or list(zip(pads[:rank], pads[rank:], strict=True))}


def run(node, x, *others):
    given = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    family = FAMILIES[node.op_type]
    rank = len(others[0]) if family == "fold" else x.ndim - 2
    function, options = getattr(numbapool, f"{family}{rank}d"), options_of(given, rank)
    if family.startswith("adaptive"):
        return [function(x, 1)]
    if family == "fold":
        return [function(x, *others, **options)]
    if family == "max_unpool":
        return [function(x, others[0], output_size=others[1] if others[1:] else None, **options)]
    if family.startswith("conv"):
        options.pop("kernel_size", None)
        if "output_shape" in given and "output_padding" not in given:
            options["output_padding"] = np.subtract(
                given["output_shape"], function(x, *others, **options).shape[2:]
            )
        return [function(x, *others, **options)]
    if family == "avg_pool":
        options["count_include_pad"] = given.get("count_include_pad", 0)
    if family == "lp_pool":
        options = {"norm_type": given.get("p", 2), "kernel_size": x.shape[2:]} | options
    if len(node.output) == 1:
        return [function(x, **options)]
    y, indices = function(x, **options, return_indices=True)
    if given.get("storage_order"):
        indices = np.ravel_multi_index(
            np.unravel_index(indices, x.shape[2:]), x.shape[2:], order="F"
        )
    planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * rank)
    return [y, indices + planes * math.prod(x.shape[2:])]


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.name not in OUTSIDE_THE_CONTRACT], ids=lambda case: case.name
)
def test_node_case(case):
    for inputs, outputs in case.data_sets:
        for actual, expected in zip(run(case.model.graph.node[0], *inputs), outputs, strict=True):
            np.testing.assert_allclose(
                actual, expected, case.rtol, max(case.atol, 1e-6), strict=True
            )


def test_no_case_has_gone_missing():
    assert len(CASES) >= 85
    assert set(OUTSIDE_THE_CONTRACT) <= {case.name for case in CASES}
