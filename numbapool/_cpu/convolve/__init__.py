"""Convolution and its gradients.

The input gradient is a correlation for each phase of the stride, so it runs the forward kernels.
Each direction has four paths, and `costs` chooses among them.
"""

from ..._backend import Array
from ..._geometry.axes import windows_of
from ..._geometry.convolution import (
    Conv,
    bias_planes,
    depthwise_window,
    on_padded,
    padded_sizes,
    through_patches,
)
from ..._geometry.correlation import Correlation, backward, forward, phase_count, phases_cover
from ..._geometry.padding import ZEROS
from ..._geometry.portable import portable
from ..._geometry.shapes import volume
from ..arrays import empty, piece_elements, section
from ..channels import channel_fill
from ..costs import DEPTHWISE, GEMM, STENCIL, WINOGRAD, choose_path, folds_patches
from ..jobs import HALF, code_of
from ..launch import run, workspace
from ..patches import fold
from ..sizes import even_block
from ..totals import add_up
from . import depthwise, gemm, stencil, winograd
from .plans import plan_correlation, plan_weight_gradient
from .unpad import add_unpadded


@portable
def _allows_transforms(conv: Conv, first: Array, second: Array) -> bool:
    return not conv.direct and code_of(first) >= HALF and code_of(second) >= HALF


@portable
def _correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, transforms: bool
) -> None:
    result = code_of(out)
    for allowed in transforms, False:  # a transform spreads NaN, so such a result is done again
        path = choose_path(problem, result, allowed, False)
        job, packing, nbytes, plan = plan_correlation(problem, result, path)
        if path == STENCIL:
            run(stencil.correlate_box, job, plan, x, weight, bias, out)
            return
        if path == DEPTHWISE:
            run(depthwise.correlate_box, job, plan, x, weight, bias, out)
            return
        packed = workspace(nbytes)
        if path == GEMM:
            run(gemm.pack_panel, packing, plan, weight, packed, None, None)
            run(gemm.correlate_box, job, plan, x, packed, bias, out)
            return
        run(winograd.transform_panel, packing, plan, weight, packed, None, None)
        if not run(winograd.correlate_box, job, plan, x, packed, bias, out):
            return


@portable
def conv(x: Array, weight: Array, bias: Array | None, out: Array, conv: Conv) -> None:
    if x.size == 0 or out.size == 0:
        channel_fill(bias, out, bias_planes(conv, False))
    else:
        _correlate(forward(conv), x, weight, bias, out, _allows_transforms(conv, x, weight))


@portable
def _by_phases(grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv) -> None:
    if grad.size == 0 or not phases_cover(conv):
        channel_fill(bias, out, bias_planes(conv, True))
    for phase in range(phase_count(conv) if grad.size and out.size else 0):
        problem = backward(conv, phase)
        if problem.walks[0].results and problem.walks[1].results and problem.walks[2].results:
            _correlate(problem, grad, weight, bias, out, _allows_transforms(conv, grad, weight))


@portable
def _most_held() -> int:
    """The elements of patches, or of a box: more than a piece, as no other array is held."""
    return 4 * piece_elements()


@portable
def _by_patches(grad: Array, weight: Array, out: Array, conv: Conv, each: int) -> None:
    """A few images at a time: the gradient of their patches, `each` elements, and then `fold`."""
    block, taken, given = (_most_held() // each, grad.size // conv.batch, out.size // conv.batch)
    for first in range(0, conv.batch, block):
        end = min(first + block, conv.batch)
        unfolding, pointwise = through_patches(conv, end - first)
        patches = empty("numbapool", ((end - first) * each,), out.dtype)
        _by_phases(section(grad, (first * taken, end * taken)), weight, None, patches, pointwise)
        fold(patches, section(out, (first * given, end * given)), unfolding)


@portable
def _by_boxes(grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv) -> None:
    """For a padding mode: the gradient of each box of the padded planes, and then its transpose."""
    window, (deep, down, across) = depthwise_window(conv), padded_sizes(conv.axes)
    planes = window.outer * window.inner
    cells = _most_held() // planes
    width = even_block(across, cells)
    height = even_block(down, cells // width)
    depth = even_block(deep, cells // (width * height))
    for d in range(0, deep, depth):
        for h in range(0, down, height):
            for w in range(0, across, width):
                sizes = min(depth, deep - d), min(height, down - h), min(width, across - w)
                box = empty("numbapool", (planes * volume(sizes),), out.dtype)
                _by_phases(grad, weight, bias, box, on_padded(conv, (d, h, w), sizes))
                add_unpadded(box, out, window, conv.mode, (d, h, w), sizes)


@portable
def conv_grad_input(grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv) -> None:
    patches = weight.size // max(conv.filters, 1) * volume(windows_of(conv.axes))
    if conv.mode != ZEROS and out.size:
        _by_boxes(grad, weight, bias, out, conv)
    elif bias is None and out.size and folds_patches(conv) and patches <= _most_held():
        _by_patches(grad, weight, out, conv, patches)
    else:
        _by_phases(grad, weight, bias, out, conv)


@portable
def conv_grad_weight(grad: Array, x: Array, out: Array, conv: Conv) -> None:
    if grad.size == 0 or x.size == 0:
        channel_fill(None, out, bias_planes(conv, False))
        return
    problem, result = forward(conv), code_of(out)
    for allowed in _allows_transforms(conv, grad, x), False:
        path = choose_path(problem, result, allowed, True)
        job, totals, nbytes, plan = plan_weight_gradient(problem, result, path)
        partials = workspace(nbytes)
        if path == STENCIL:
            run(stencil.weight_gradient_part, job, plan, x, grad, partials, None)
        elif path == DEPTHWISE:
            run(depthwise.weight_gradient_part, job, plan, x, grad, partials, None)
        elif path == GEMM:
            run(gemm.weight_gradient_part, job, plan, x, grad, partials, None)
        else:
            run(winograd.weight_gradient_part, job, plan, x, grad, partials, None)
        if add_up(partials, out, totals, job.work) or path != WINOGRAD:
            return
