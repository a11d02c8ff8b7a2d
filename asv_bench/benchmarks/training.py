"""Whole training steps in a NumPy loop, with all their glue, and norms alone.

A layer is called as `y, back = layer(x, last)`, where `last` says that the channels are. Then
`back(grad)` gives the gradient for `x`, and leaves the layer's own in `layer.gradients`.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import numbapool as nbp

RELU, RELU6 = (0, None), (0, 6)


class Conv:
    def __init__(self, channels, filters, kernel=1, stride=1, groups=1, is_first=False):
        shape = filters, channels // groups, kernel, kernel
        self.weight = np.random.default_rng(shape).standard_normal(shape, np.float32)
        self.weight *= (2 / self.weight[0].size) ** 0.5
        self.options = {"stride": stride, "padding": kernel // 2, "groups": groups}
        self.is_first = is_first

    def __call__(self, x, last):
        options = self.options | {"channels_last": last}

        def back(grad):
            if self.is_first:
                self.gradients = [nbp.conv2d_backward_weight(grad, x, self.weight, **options)]
                return None
            grad_x, *self.gradients = nbp.conv2d_backward(grad, x, self.weight, **options)
            return grad_x

        return nbp.conv2d(x, self.weight, **options), back


class Norm:
    def __init__(self, channels, clip=None):
        self.weight, self.bias = np.ones(channels, np.float32), np.zeros(channels, np.float32)
        self.running, self.clip = np.array([self.bias, self.weight]), clip

    def __call__(self, x, last):
        options = {"weight": self.weight, "bias": self.bias, "clip": self.clip}
        y, *stats = nbp.batch_norm2d(x, **options, return_stats=True, channels_last=last)
        self.running += 0.1 * (stats - self.running)

        def back(grad):
            grad_x, *self.gradients = nbp.batch_norm2d_backward(
                grad, x, **options, stats=stats, channels_last=last
            )
            return grad_x

        return y, back


class Halve:
    def __call__(self, x, last):
        y, indices = nbp.max_pool2d(x, 2, return_indices=True, channels_last=last)
        shape, options = x.shape, {"indices": indices, "channels_last": last}
        return y, lambda grad: nbp.max_pool2d_backward(grad, shape, 2, **options)


class Double:
    def __call__(self, x, last):
        shape, options = x.shape, {"scale_factor": 2, "mode": "linear", "channels_last": last}
        return nbp.interpolate2d(x, **options), lambda g: nbp.interpolate2d_backward(
            g, shape, **options
        )


class Mean:
    def __call__(self, x, last):
        shape, y = x.shape, nbp.adaptive_avg_pool2d(x, 1, channels_last=last)
        return y, lambda grad: nbp.adaptive_avg_pool2d_backward(grad, shape, 1, channels_last=last)


def run(layers, x, last):
    backs = []
    for layer in layers:
        x, back = layer(x, last)
        backs.append(back)

    def back(grad):
        while backs:  # which frees each layer's arrays as it goes
            grad = backs.pop()(grad)
        return grad

    return x, back


@dataclass
class Residual:
    main: list
    shortcut: list = field(default_factory=list)
    has_relu: bool = False

    def __call__(self, x, last):
        (y, main), (other, shortcut) = run(self.main, x, last), run(self.shortcut, x, last)
        y += other
        if self.has_relu:
            np.maximum(y, 0, out=y)

        def back(grad):
            grad = grad * (y > 0) if self.has_relu else grad
            grad_x = main(grad)
            grad_x += shortcut(grad)
            return grad_x

        return y, back


@dataclass
class Skip:
    """Its input, with the channels of its layers' result after its own."""

    main: list

    def __call__(self, x, last):
        (y, main), axis = run(self.main, x, last), -1 if last else 1

        def back(grad):
            skipped, inner = np.split(grad, [x.shape[axis]], axis)
            grad_x = main(inner)
            grad_x += skipped
            return grad_x

        return np.concatenate([x, y], axis), back


def _block(channels, filters, *sizes, clip=RELU, **options):
    return [Conv(channels, filters, *sizes, **options), Norm(filters, clip)]


def _unet(channels, width, depth, is_first=False):
    down = [*_block(channels, width, 3, is_first=is_first), *_block(width, width, 3)]
    if not depth:
        return down
    below = Skip([Halve(), *_unet(width, 2 * width, depth - 1), Double()])
    return [*down, below, *_block(3 * width, width, 3), *_block(width, width, 3)]


def _resnet():
    layers, channels = _block(3, 64, 3, is_first=True), 64
    for filters in 64, 64, 128, 128, 256, 256, 512, 512:
        stride = filters // channels
        main = [*_block(channels, filters, 3, stride), *_block(filters, filters, 3, clip=None)]
        shortcut = _block(channels, filters, 1, stride, clip=None) if stride > 1 else []
        layers, channels = [*layers, Residual(main, shortcut, True)], filters
    return [*layers, Mean(), Conv(512, 10)]


def _mobilenet():
    layers, channels = _block(3, 32, 3, 2, clip=RELU6, is_first=True), 32
    stages = (16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1)
    for filters, count, first_stride in zip(*stages, strict=True):
        for stride in [first_stride] + [1] * (count - 1):
            wide = channels if filters == 16 else 6 * channels
            main = _block(channels, wide, clip=RELU6) if wide > channels else []
            main += _block(wide, wide, 3, stride, wide, clip=RELU6)
            main += _block(wide, filters, clip=None)
            layers += [Residual(main)] if channels == filters else main
            channels = filters
    return [*layers, *_block(320, 1280, clip=RELU6), Mean(), Conv(1280, 1000)]


NETWORKS = {
    "U-Net, width 16": (lambda: [*_unet(3, 16, 3, True), Conv(16, 3)], (8, 3, 128, 128)),
    "U-Net, width 48": (lambda: [*_unet(3, 48, 3, True), Conv(48, 3)], (4, 3, 96, 96)),
    "ResNet-18 on 32x32": (_resnet, (32, 3, 32, 32)),
    "MobileNetV2": (_mobilenet, (8, 3, 224, 224)),
}


class Step:
    """Call it for the result and the first weight's gradient, under the loss `mean(y**2) / 2`."""

    def __init__(self, name, last):
        (build, shape), self.last = NETWORKS[name], last
        self.layers, self.images = build(), np.random.default_rng(0).standard_normal(shape, "f4")
        self._images = np.moveaxis(self.images, 1, -1).copy() if last else self.images

    def __call__(self):
        y, back = run(self.layers, self._images, self.last)
        back(y / y.size)
        return np.moveaxis(y, -1, 1) if self.last else y, self.layers[0].gradients[0]


class NormRow(NamedTuple):
    shape: tuple
    groups: int | None = None

    @property
    def name(self):
        kind = f"{self.groups} groups" if self.groups else "batch"
        return f"{'x'.join(map(str, self.shape))}, {kind}"


NORMS = [
    *map(NormRow, [(8, 16, 128, 128), (32, 64, 56, 56), (8, 144, 56, 56), (32, 256, 14, 14)]),
    *map(NormRow, [(64, 960, 7, 7), (128, 512, 4, 4), (16, 3, 224, 224)]),
    *(NormRow(shape, 32) for shape in [(2, 128, 128, 128), (16, 320, 32, 32), (32, 512, 8, 8)]),
    NormRow((4, 64, 128, 128), 64),
]


def norm_step(row, last):
    """With a ReLU, and into arrays that exist, as a copy is."""
    shape = (row.shape[0], *row.shape[2:], row.shape[1]) if last else row.shape
    rng = np.random.default_rng(0)
    x, grad, y, grad_x = (rng.standard_normal(shape, np.float32) for _ in range(4))
    weight, bias = rng.standard_normal((2, row.shape[1]), np.float32)
    name, args = ("group_norm2d", (x, row.groups)) if row.groups else ("batch_norm2d", (x,))
    forward, backward = getattr(nbp, name), getattr(nbp, f"{name}_backward")
    options = {"weight": weight, "bias": bias, "clip": RELU, "channels_last": last}

    def step():
        _, *stats = forward(*args, **options, return_stats=True, out=(y, None, None))
        backward(grad, *args, **options, stats=stats, out=(grad_x, None, None))

    return step


class Training:
    params, param_names = (list(NETWORKS), ["first", "last"]), ("network", "channels")

    def setup(self, name, channels):
        self.step = Step(name, channels == "last")
        self.step()

    def time_step(self, *_):
        self.step()

    peakmem_step = time_step


class Norms:
    params, param_names = ([row.name for row in NORMS], ["first", "last"]), ("row", "channels")

    def setup(self, name, channels):
        self.step = norm_step(next(row for row in NORMS if row.name == name), channels == "last")
        self.step()

    def time_step(self, *_):
        self.step()
