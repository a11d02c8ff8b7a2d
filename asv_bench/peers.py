"""The workloads as other libraries run them. Each function returns a call that gives a tuple."""

import math

import numpy as np


def _each(row, option, default):
    return [row.options.get(option, default)] * row.rank


def pytorch(work, with_gradients):
    import torch

    row, rank, options = work.row, work.row.rank, dict(work.row.options)
    tensors = [torch.as_tensor(array).detach() for array in (*work.args, work.grad)]
    planes = [0, 1, -1] if row.operation == "max_unpool" else [0, -1]
    lifts = work.channels_last and rank == 1  # PyTorch has channels-last kernels from 2-D up
    for n in planes if work.channels_last else []:
        tensors[n] = (tensors[n].unsqueeze(1) if lifts else tensors[n]).movedim(-1, 1)
    if lifts:
        whole = "groups", "norm_type"
        options = {k: v if k in whole else (int(k != "padding"), v) for k, v in options.items()}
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


def _onnx_node(row, inputs, result):
    from onnx import helper

    attributes = {"strides": _each(row, "stride", 1), "pads": _each(row, "padding", 0) * 2}
    if row.filters:
        attributes |= {
            "dilations": _each(row, "dilation", 1),
            "group": row.options.get("groups", 1),
        }
    elif row.operation == "adaptive_avg_pool":
        attributes = {}
    else:
        attributes["kernel_shape"] = _each(row, "kernel_size", 1)
    if row.operation == "avg_pool":
        attributes["count_include_pad"] = 1
    kind = {
        "max_pool": "MaxPool",
        "avg_pool": "AveragePool",
        "adaptive_avg_pool": "GlobalAveragePool",
        "max_unpool": "MaxUnpool",
        "conv": "Conv",
        "conv_transpose": "ConvTranspose",
    }[row.operation]
    return helper.make_node(kind, inputs, [result], **attributes)


def _onnx_model(nodes, inputs, constants):
    """Serialised, with its inputs."""
    from onnx import TensorProto, helper, numpy_helper

    described = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in inputs.items()
    ]
    result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    fixed = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "graph", described, [result], fixed)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return model.SerializeToString(), inputs


def onnx_of_row(work):
    row, inputs = work.row, {"x": work.args[0]}
    if work.channels_last:  # ONNX has only the other layout
        inputs["x"] = np.moveaxis(work.args[0], -1, 1).copy()
    constants = dict(zip("wb", work.args[1:], strict=True)) if row.filters else {}
    if row.operation == "max_unpool":  # its indices count through the whole batch
        planes = np.arange(math.prod(row.shape[:2])).reshape(*row.shape[:2], *[1] * row.rank)
        inputs["i"] = work.args[1] + planes * math.prod(row.shape[2:])
    return _onnx_model([_onnx_node(row, [*inputs, *constants], "y")], inputs, constants)


def onnx_of_network(network):
    from onnx import helper

    nodes, values, constants = [], ["x"], {"0": np.float32(0), "6": np.float32(6)}

    def then(kind, *others):
        nodes.append(helper.make_node(kind, [*nodes[-1].output, *others], [f"y{len(nodes)}"]))

    for node, arrays in zip(network.nodes, network.constants, strict=True):
        own = {f"w{len(nodes)}.{n}": array for n, array in enumerate(arrays)}
        nodes.append(_onnx_node(node.row, [values[node.source], *own], f"y{len(nodes)}"))
        constants |= own
        if node.add is not None:
            then("Add", values[node.add])
        if node.clip:
            then(*(["Relu"] if node.clip == (0, None) else ["Clip", *map(str, node.clip)]))
        values += nodes[-1].output
    return _onnx_model(nodes, {"x": network.image}, constants)


def onnx_runtime(model, inputs, threads):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model, settings)
    return lambda: session.run(None, inputs)


def openvino(model, inputs, threads):
    import openvino

    core = openvino.Core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    settings["ENABLE_CPU_PINNING"] = False  # or it would pin the thread that all contestants share
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    request.set_input_tensor(openvino.Tensor(inputs["x"], shared_memory=True))
    return lambda: request.infer(share_outputs=True).to_tuple()


def jitted_jax(work):
    import jax
    from jax import lax

    row, ones = work.row, [1] * work.row.rank
    strides, pads = _each(row, "stride", 1), [(p, p) for p in _each(row, "padding", 0)]
    kernel = _each(row, "kernel_size", 1)
    window = (1, 1, *kernel), (1, 1, *strides), [(0, 0), (0, 0), *pads]

    def conv(x, weight, bias):
        dilation, groups = _each(row, "dilation", 1), row.options.get("groups", 1)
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


def for_images(row, x, weight, threads):
    """Each tool that a user could pick for the job, by name."""
    import bottleneck
    import cv2
    from scipy import fft, signal

    cv2.setNumThreads(threads)
    size, flipped = row.size, np.flip(weight)
    square = np.ones((size, size) if row.job == "dilate" else 0, np.uint8)

    def halve():
        turned = x.T if x.flags.f_contiguous else x  # OpenCV would copy it otherwise
        y = cv2.resize(turned, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return y.T if x.flags.f_contiguous else y

    def on_threads(convolve):
        with fft.set_workers(threads):
            return convolve(x, flipped, "same")

    calls = {
        "dilate": {"OpenCV": lambda: cv2.dilate(x, square)},
        "halve": {"OpenCV": halve},
        "box": {"OpenCV": lambda: cv2.blur(x, (size, size))},
        "filter": {"OpenCV": lambda: cv2.filter2D(x, -1, weight)},
        "fir": {
            "SciPy's oaconvolve": lambda: on_threads(signal.oaconvolve),
            "SciPy's fftconvolve": lambda: on_threads(signal.fftconvolve),
        },
        "move_mean": {"bottleneck": lambda: bottleneck.move_mean(x, size, 1)},
        "move_max": {"bottleneck": lambda: bottleneck.move_max(x, size, 1)},
        "blocks": {"NumPy": lambda: x.reshape(-1, size, *x.shape[1:]).mean(1)},
    }
    return calls[row.job]


def for_resizing(row, x, grad=None, *, threads):
    """PyTorch for a step, and OpenCV for an image."""
    import cv2
    import torch

    if not row.is_step:
        cv2.setNumThreads(threads)
        flags = {"linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC, "area-exact": cv2.INTER_AREA}
        return "OpenCV", lambda: [cv2.resize(x, row.size[::-1], interpolation=flags[row.mode])]
    x, grad = (torch.from_numpy(a).movedim(-1 if row.last else 1, 1) for a in (x, grad))
    mode, x = row.mode if row.mode == "nearest" else f"bi{row.mode}", x.requires_grad_()

    def step():
        y = torch.nn.functional.interpolate(x, row.size, mode=mode)
        both = y.detach(), *torch.autograd.grad(y, x, grad)
        return [array.movedim(1, -1 if row.last else 1) for array in both]

    return "PyTorch", step


def for_everyday(row, x, threads):
    """As `for_images`."""
    import bottleneck
    import cv2
    import tinybrain
    from benchmarks import everyday
    from scipy import ndimage

    cv2.setNumThreads(threads)
    size, weight = row.size, everyday.weight_of(row, x)
    square, sigma = (size, size), everyday.sigma_of(size)

    def blur(image):
        return cv2.GaussianBlur(image, square, sigma)

    def over_gaps():
        is_gap = np.isnan(x)
        with np.errstate(invalid="ignore"):
            return blur(np.where(is_gap, np.float32(0), x)) / blur((~is_gap).astype(np.float32))

    def variance():
        wide = x.astype(np.float64)
        return cv2.blur(wide * wide, square) - cv2.blur(wide, square) ** 2

    def mode():  # it wants the first axis to be the fastest
        factor = (2, 2, size // 4)
        return tinybrain.downsample_segmentation(x.T, factor)[0].T

    if x.ndim == 3 and row.job == "gaussian" and not row.is_rgb:
        return {"SciPy": lambda: ndimage.gaussian_filter(x, sigma, mode="mirror", radius=size // 2)}
    calls = {
        "gaussian": {"OpenCV": lambda: blur(x)},
        "sobel": {"OpenCV": lambda: cv2.Sobel(x, cv2.CV_16S, 1, 0)},
        "pyramid": {"OpenCV": lambda: cv2.pyrDown(x)},
        "template": {"OpenCV": lambda: cv2.matchTemplate(x, weight, cv2.TM_CCORR)},
        "disk": {"OpenCV": lambda: cv2.filter2D(x.view("u1"), cv2.CV_16S, weight.astype("f4"))},
        "gaps": {"OpenCV": over_gaps},
        "median": {"OpenCV": lambda: cv2.medianBlur(x, size)},
        "float median": {"SciPy": lambda: ndimage.median_filter(x, size, mode="nearest")},
        "moving median": {"bottleneck": lambda: bottleneck.move_median(x, size, 1)},
        "moving variance": {"bottleneck": lambda: bottleneck.move_var(x, size, 1)},
        "variance": {"OpenCV": variance},
        "mode": {"tinybrain": mode},
    }
    return calls[row.job]
