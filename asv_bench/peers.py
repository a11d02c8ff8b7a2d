"""The workloads as other libraries run them. Each function returns a call that gives a tuple."""

import math

import numpy as np


def _each(work, option, default):
    return [work.options.get(option, default)] * work.row.rank


def pytorch(work, with_gradients):
    import torch

    row, rank, options = work.row, work.row.rank, dict(work.row.options)
    tensors = [torch.as_tensor(array).detach() for array in (*work.args, work.grad)]
    planes = [0, 1, -1] if row.operation == "max_unpool" else [0, -1]
    lifts = work.channels_last and rank == 1  # PyTorch has channels-last kernels from 2-D up
    for n in planes if work.channels_last else []:
        tensors[n] = (tensors[n].unsqueeze(1) if lifts else tensors[n]).movedim(-1, 1)
    if lifts:
        options = {k: v if k == "groups" else (int(k != "padding"), v) for k, v in options.items()}
        tensors[1] = tensors[1].unsqueeze(2) if row.filters else tensors[1]
    rank += lifts
    if work.channels_last and row.filters:
        layout = torch.channels_last if rank == 2 else torch.channels_last_3d
        tensors[1] = tensors[1].contiguous(memory_format=layout)
    function = getattr(torch.nn.functional, f"{row.operation}{rank}d")
    *args, grad = tensors
    if not with_gradients:
        return lambda: (function(*args, **options),)
    leaves = [tensor.requires_grad_() for tensor in args if tensor.is_floating_point()]

    def step():
        y = function(*args, **options)
        return y.detach(), *torch.autograd.grad(y, leaves, grad)

    return step


def in_our_layout(work, results):
    """PyTorch's results. The first two have spatial axes."""
    return [r.movedim(1, -1) if work.channels_last and n < 2 else r for n, r in enumerate(results)]


def onnx_runtime(work, threads):
    import onnxruntime
    from onnx import helper, numpy_helper

    row, inputs, constants = work.row, {"x": work.args[0]}, {}
    attributes = {"strides": _each(work, "stride", 1), "pads": _each(work, "padding", 0) * 2}
    if row.filters:
        constants = dict(zip("wb", work.args[1:], strict=True))
        attributes |= {
            "dilations": _each(work, "dilation", 1),
            "group": row.options.get("groups", 1),
        }
    elif row.operation == "adaptive_avg_pool":
        attributes = {}
    else:
        attributes["kernel_shape"] = _each(work, "kernel_size", 1)
    if row.operation == "avg_pool":
        attributes["count_include_pad"] = 1
    if row.operation == "max_unpool":  # its indices count through the whole batch
        planes = np.arange(math.prod(row.shape[:2])).reshape(*row.shape[:2], *[1] * row.rank)
        inputs["i"] = work.args[1] + planes * math.prod(row.shape[2:])
    kind = {
        "max_pool": "MaxPool",
        "avg_pool": "AveragePool",
        "adaptive_avg_pool": "GlobalAveragePool",
        "max_unpool": "MaxUnpool",
        "conv": "Conv",
        "conv_transpose": "ConvTranspose",
    }[row.operation]

    def described(name, array):
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )

    graph = helper.make_graph(
        [helper.make_node(kind, [*inputs, *constants], ["y"], **attributes)],
        row.name,
        [described(*item) for item in inputs.items()],
        [described("y", work.grad)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return lambda: session.run(None, inputs)


def jitted_jax(work):
    import jax
    from jax import lax

    row, ones = work.row, [1] * work.row.rank
    strides, pads = _each(work, "stride", 1), [(p, p) for p in _each(work, "padding", 0)]
    kernel = _each(work, "kernel_size", 1)
    window = (1, 1, *kernel), (1, 1, *strides), [(0, 0), (0, 0), *pads]

    def conv(x, weight, bias):
        dilation, groups = _each(work, "dilation", 1), row.options.get("groups", 1)
        y = lax.conv_general_dilated(x, weight, strides, pads, None, dilation, None, groups)
        return y + bias.reshape(-1, *ones)

    def conv_transpose(x, weight, bias):
        flipped = jax.numpy.flip(weight.swapaxes(0, 1), tuple(range(2, weight.ndim)))
        margins = [(row.kernel - 1 - p, row.kernel - 1 - p) for p, _ in pads]
        return lax.conv_general_dilated(x, flipped, ones, margins, strides) + bias.reshape(
            -1, *ones
        )

    def max_unpool(x, indices):
        flat, blank = (*x.shape[:2], -1), jax.numpy.zeros(row.shape, x.dtype)
        put = jax.numpy.put_along_axis(
            blank.reshape(flat), indices.reshape(flat), x.reshape(flat), -1, inplace=False
        )
        return put.reshape(row.shape)

    function = {
        "max_pool": lambda x: lax.reduce_window(x, -np.inf, lax.max, *window),
        "avg_pool": lambda x: lax.reduce_window(x, 0.0, lax.add, *window) / math.prod(kernel),
        "adaptive_avg_pool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
        "max_unpool": max_unpool,
        "conv": conv,
        "conv_transpose": conv_transpose,
    }[row.operation]
    compiled, args = jax.jit(function), [jax.numpy.asarray(array) for array in work.args]
    return lambda: (compiled(*args).block_until_ready(),)


def plain(name, x, *others):
    """What a NumPy user would call."""
    from scipy import ndimage
    from skimage.measure import block_reduce

    return {
        "Raster": lambda: (block_reduce(x, 4, np.nanmean),),
        "Photo": lambda: (block_reduce(x, (2, 2, 1), np.max),),
        "Wide window": lambda: (ndimage.maximum_filter(x, 31),),
        "Filter": lambda: (ndimage.correlate(x, *others, mode="constant"),),
    }[name]
