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
    pixels = conv.batch * math.prod(axis.windows for axis in conv.axes)
    taps = math.prod(call["weight"].shape[2:])
    if any(map(torch.cpu.get_capabilities().get, _HALF_PRODUCTS.get(dtype, ()))):
        return False  # we compute in float32
    is_transposed = "transpose" in call.operation.name
    is_small = cells < 50_000 and pixels * weights < 4e6  # our fixed cost is then the larger
    if dtype != torch.float32:
        return not is_small  # PyTorch has no tuned kernels
    if conv.groups > 1 == conv.channels:  # its fixed cost is larger still, for this and the next
        return not (conv.channels_last and is_forward and cells > 1_500_000)
    if not conv.channels_last and (conv.groups > 1 or is_transposed):
        return True
    if is_small:
        return False
    if not conv.channels_last:  # PyTorch reorders both images
        return is_forward or taps == 1 or cells > 90_000
    if conv.channels < 8 or is_transposed:
        return False
    if taps > 1:
        return pixels > 500 and cells > 150_000  # enough to pay for reordering the weights
    return not is_forward or weights > cells / 8


def is_ahead(call: Call, dtype: Any) -> bool:
    """`call` is the first of an operator's steps."""
    name, cells = call.operation.name, math.prod(call["x"].shape) + math.prod(call.fit.y)
    is_forward = "backward" not in name
    if "conv" in name:
        return _convolves_faster(call, dtype, cells, is_forward)
    if not is_forward and ("max" in name or "adaptive" in name):
        return False  # both run at the speed of memory
    return cells > (1_000_000 if call["channels_last"] else 100_000)
