"""Which calls beat PyTorch's own kernels. `asv_bench/operators.py` measures the fit."""

import math
from typing import Any

import torch

from ..._ops.call import Call

_HALF_PRODUCTS = {
    torch.bfloat16: ("avx512_bf16", "bf16"),
    torch.float16: ("avx512_fp16", "fp16_arith"),
}


def _convolves_faster(call: Call, dtype: Any, cells: int, is_forward: bool) -> bool:
    conv, weights = call.geometry, math.prod(call["weight"].shape)
    plane = math.prod(axis.windows for axis in conv.axes)
    pixels, taps = conv.batch * plane, math.prod(call["weight"].shape[2:])
    if any(map(torch.cpu.get_capabilities().get, _HALF_PRODUCTS.get(dtype, ()))):
        return False  # we compute in float32
    if cells < 50_000 and pixels * weights < 4e6:
        return False  # our fixed cost is the larger
    if dtype != torch.float32:
        return True  # PyTorch has no tuned kernels
    if conv.groups > 1 == conv.channels:
        if not is_forward and taps > 9:
            return True
        return not conv.channels_last and (conv.batch == 1 or plane > 1000)
    if not conv.channels_last:
        return True  # PyTorch reorders both images
    if conv.channels < 8 or "transpose" in call.operation.name:
        return False
    if taps > 1:
        return pixels > 500 and cells > 150_000  # enough to pay for reordering the weights
    return weights > cells / 8 if is_forward else plane > 500


def is_ahead(call: Call, dtype: Any) -> bool:
    """`call` is the first of an operator's steps."""
    name, cells = call.operation.name, math.prod(call["x"].shape) + math.prod(call.fit.y)
    is_forward = "backward" not in name
    if "conv" in name:
        return _convolves_faster(call, dtype, cells, is_forward)
    if not is_forward and ("max" in name or "adaptive" in name):
        return False  # both run at the speed of memory
    return cells > (1_000_000 if call["channels_last"] else 100_000)
