"""The table of workloads, which feeds both the asv suite and the comparison with peers."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

import numbapool


@dataclass(frozen=True)
class Row:
    """`shape` is channels-first. For unpooling it is that of the result."""

    name: str
    operation: str
    shape: tuple
    options: dict = field(default_factory=dict)
    filters: int = 0
    kernel: int = 0

    @property
    def rank(self):
        return len(self.shape) - 2

    @property
    def weight_shape(self):
        groups, channels = self.options.get("groups", 1), self.shape[1]
        first, second = (self.filters, channels)[:: -1 if self.operation == "conv_transpose" else 1]
        return first, second // groups, *[self.kernel] * self.rank


def _pool(name, operation, shape, kernel, stride=None, padding=0):
    return Row(
        name,
        operation,
        shape,
        {"kernel_size": kernel, "stride": stride or kernel, "padding": padding},
    )


def conv_row(name, shape, filters, kernel, operation="conv", **options):
    return Row(name, operation, shape, options, filters, kernel)


POOLING = [
    _pool("ResNet stem", "max_pool", (16, 64, 112, 112), 3, 2, 1),
    _pool("VGG", "max_pool", (16, 64, 112, 112), 2),
    _pool("Inception max", "max_pool", (16, 192, 28, 28), 3, 1, 1),
    _pool("Inception avg", "avg_pool", (16, 192, 28, 28), 3, 1, 1),
    _pool("Pyramid", "max_pool", (8, 256, 20, 20), 13, 1, 6),
    _pool("LeNet", "max_pool", (64, 32, 28, 28), 2),
    _pool("DenseNet", "avg_pool", (16, 128, 56, 56), 2),
    Row("Global", "adaptive_avg_pool", (32, 512, 7, 7), {"output_size": 1}),
    _pool("Audio", "max_pool", (16, 64, 8000), 4),
    _pool("Volume", "max_pool", (2, 32, 48, 48, 48), 2),
    _pool("SegNet", "max_unpool", (8, 64, 112, 112), 2),
]
CONVOLUTION = [
    conv_row("Stem", (16, 3, 224, 224), 64, 7, stride=2, padding=3),
    conv_row("3x3 early", (16, 64, 56, 56), 64, 3, padding=1),
    conv_row("3x3 middle", (16, 128, 28, 28), 128, 3, padding=1),
    conv_row("3x3 late", (16, 256, 14, 14), 256, 3, padding=1),
    conv_row("Downsample", (16, 64, 56, 56), 128, 3, stride=2, padding=1),
    conv_row("Pointwise", (16, 256, 56, 56), 64, 1),
    conv_row("Depthwise", (16, 144, 56, 56), 144, 3, padding=1, groups=144),
    conv_row("Grouped", (16, 128, 28, 28), 128, 3, padding=1, groups=32),
    conv_row("LeNet", (64, 1, 28, 28), 32, 5, padding=2),
    conv_row("One image", (1, 64, 128, 128), 64, 3, padding=1),
    conv_row("Audio", (8, 64, 4000), 64, 3, dilation=4, padding=4),
    conv_row("Volume", (2, 16, 32, 32, 32), 32, 3, padding=1),
    conv_row("Upsample", (16, 128, 16, 16), 64, 4, "conv_transpose", stride=2, padding=1),
]
TINY = [
    Row("Tiny max", "max_pool", (1, 4, 8, 8), {"kernel_size": 2}),
    conv_row("Tiny conv", (1, 4, 8, 8), 4, 3),
]


SINGLE = [
    conv_row("Convolution", (1, 64, 128, 128), 64, 3, padding=1),
    conv_row("Filter", (1, 1, 2048, 2048), 1, 5, padding=2),
    _pool("Max pooling", "max_pool", (1, 1, 2048, 2048), 3, 2, 1),
    _pool("Average of a signal", "avg_pool", (1, 1, 2**22), 4),
]
PATHS = [
    conv_row("Winograd", (8, 64, 28, 28), 64, 3, padding=1),
    conv_row("Direct", (8, 64, 28, 28), 64, 3, padding=1, algorithm="direct"),
    conv_row("Stencil", (8, 64, 28, 28), 128, 5, padding=2, groups=64),
    conv_row("Small depthwise", (16, 960, 7, 7), 960, 3, padding=1, groups=960),
    conv_row("Patches", (8, 3, 224, 224), 192, 16, stride=16),
    conv_row("Reflected", (8, 64, 28, 28), 64, 3, padding=1, padding_mode="reflect"),
    _pool("Sliding sums", "avg_pool", (4, 1, 512, 512), 31, 1, 15),
    _pool("Odd stride", "max_pool", (8, 64, 56, 56), 5, 3, 2),
    Row("Adaptive", "adaptive_avg_pool", (8, 64, 56, 56), {"output_size": 5}),
    Row("Lp", "lp_pool", (8, 64, 56, 56), {"norm_type": 2, "kernel_size": 2}),
    Row("Scaled Lp", "lp_pool", (8, 64, 56, 56), {"norm_type": 0.2, "kernel_size": 2}),
    Row(
        "Fractional",
        "fractional_max_pool",
        (8, 64, 56, 56),
        {"kernel_size": 2, "output_ratio": 0.7, "samples": 0.4},
    ),
    conv_row("Folded", (8, 64, 28, 28), 64, 28),
    conv_row("Clipped", (1, 8, 4, 4), 8, 63, padding=31),
    Row("Unfold", "unfold", (8, 16, 56, 56), {"kernel_size": 3}),
]
GPU_BATCH_FACTOR = 8


def named(rows, name):
    return next(row for row in rows if row.name == name)


class Workload:
    """A row's random arrays in one layout, and its calls.

    `normal(shape)` makes random arrays on a GPU. There the check of indices is left out, since it
    waits for the GPU and PyTorch has none that does.
    """

    def __init__(self, row, channels_last=False, dtype=np.float32, batch_factor=1, normal=None):
        self.row, self.channels_last = row, channels_last
        self._unchecked = {"check_indices": False} if normal else {}
        normal = normal or functools.partial(np.random.default_rng(0).standard_normal, dtype=dtype)
        self.options = row.options | ({"channels_last": True} if channels_last else {})
        self._forward = getattr(numbapool, f"{row.operation}{row.rank}d")
        self._backward = getattr(numbapool, f"{row.operation}{row.rank}d_backward")
        batch, channels, *sizes = row.shape
        shape = (*sizes, channels) if channels_last else (channels, *sizes)
        self.args = [normal((batch * batch_factor, *shape))]
        if row.operation == "max_unpool":
            pool = getattr(numbapool, f"max_pool{row.rank}d")
            self.args = list(pool(*self.args, **self.options, return_indices=True))
            self.options |= self._unchecked
        if row.filters:
            self.args += [normal(row.weight_shape), normal((row.filters,))]
        self.grad = normal(numbapool.output_shape(self._forward, *self.args, **self.options))
        self.bytes, self.flops = self._least_work()

    def _least_work(self):
        """The bytes that must move, and the direct method's operations: forward, and for a step."""
        row, forward = self.row, sum(array.nbytes for array in self.args) + self.grad.nbytes
        step = 2 * forward + (16 * math.prod(self.grad.shape) if row.operation == "max_pool" else 0)
        if not row.filters:
            return (forward, step), (0, 0)
        windows = self.args[0] if row.operation == "conv_transpose" else self.grad
        flops = 2 * math.prod((*windows.shape, *self.args[1].shape[1:]))
        return (forward, step), (flops, 3 * flops)

    def forward(self):
        return self._forward(*self.args, **self.options)

    def prepared(self):
        layer = numbapool.prepare(self._forward, *self.args[1:], **self.options)
        return functools.partial(layer, self.args[0])

    def training_forward(self):
        """The result, and the options that carry what backward wants saved."""
        if self.row.operation != "max_pool":
            return self.forward(), {}
        y, indices = self._forward(*self.args, **self.options, return_indices=True)
        return y, {"indices": indices} | self._unchecked

    def backward(self, saved):
        gradients = self._backward(self.grad, *self.args, **self.options, **saved)
        return gradients if isinstance(gradients, tuple) else (gradients,)

    def step(self):
        y, saved = self.training_forward()
        return y, *self.backward(saved)
