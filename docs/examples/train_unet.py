"""Train a U-Net with batch norm to denoise scikit-image's photos, in a plain NumPy loop.

Each part of the network is called as `y, back = part(x, is_training)`. Then `back(grad)` takes the
gradient for `y`, gives that for `x`, and leaves those for the part's weights in its parameters.
Images are `(batch, height, width, channels)`. An argument sets the number of steps.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from skimage import data

import numbapool as nbp

BATCH, PATCH, RATE, NOISE = 16, 48, 4e-3, 0.1
LAST = {"channels_last": True}
rng = np.random.default_rng(0)


class Parameter:
    """A weight, with its gradient and Adam's two averages."""

    def __init__(self, value):
        self.value = value.astype(np.float32)
        self.grad, self.mean, self.square = np.zeros((3, *value.shape), np.float32)

    def update(self, step, rate):
        self.mean += 0.1 * (self.grad - self.mean)
        self.square += 0.001 * (self.grad**2 - self.square)
        scale = np.sqrt(self.square / (1 - 0.999**step)) + 1e-8
        self.value -= rate * self.mean / (1 - 0.9**step) / scale


class Conv:
    def __init__(self, channels, filters, gain=1.0):
        spread = gain * np.sqrt(2 / (9 * channels))
        self.parameters = [Parameter(rng.normal(0, spread, (filters, channels, 3, 3)))]

    def __call__(self, x, is_training):
        (weight,) = self.parameters

        def back(grad):
            grad, weight.grad, _ = nbp.conv2d_backward(grad, x, weight.value, padding=1, **LAST)
            return grad

        return nbp.conv2d(x, weight.value, padding=1, **LAST), back


class NormRelu:
    """Training uses each batch's statistics. Evaluation uses their running averages."""

    def __init__(self, channels):
        self.parameters = [Parameter(np.ones(channels)), Parameter(np.zeros(channels))]
        self.mean, self.var = np.zeros(channels, np.float32), np.ones(channels, np.float32)

    def __call__(self, x, is_training):
        weight, bias = self.parameters
        options = {"weight": weight.value, "bias": bias.value, "clip": (0, None), **LAST}
        if not is_training:
            return nbp.batch_norm2d(x, self.mean, self.var, **options), None
        y, mean, var = nbp.batch_norm2d(x, **options, return_stats=True)
        count = x.size / len(mean)
        self.mean += 0.1 * (mean - self.mean)
        self.var += 0.1 * (var * count / (count - 1) - self.var)  # unbiased, as in PyTorch

        def back(grad):
            grad, weight.grad, bias.grad = nbp.batch_norm2d_backward(
                grad, x, **options, stats=(mean, var)
            )
            return grad

        return y, back


class Sequence:
    def __init__(self, *parts):
        self.parts = parts
        self.parameters = [parameter for part in parts for parameter in part.parameters]

    def __call__(self, x, is_training):
        backs = []
        for part in self.parts:
            x, back = part(x, is_training)
            backs.append(back)

        def back(grad):
            for part_back in reversed(backs):
                grad = part_back(grad)
            return grad

        return x, back


class Detour:
    """Halve `x`, run a part on that, resize its result, and put that beside the channels of `x`."""

    def __init__(self, part):
        self.part, self.parameters = part, part.parameters

    def __call__(self, x, is_training):
        resizing = {"size": x.shape[1:3], "mode": "linear", **LAST}
        halved, indices = nbp.max_pool2d(x, 2, return_indices=True, **LAST)
        small, part_back = self.part(halved, is_training)

        def back(grad):
            direct, resized = np.split(grad, [x.shape[-1]], -1)
            grad = part_back(nbp.interpolate2d_backward(resized, small.shape, **resizing))
            return direct + nbp.max_pool2d_backward(grad, x.shape, 2, indices=indices, **LAST)

        return np.concatenate([x, nbp.interpolate2d(small, **resizing)], -1), back


def level(channels, width, depth):
    parts = [Conv(channels, width), NormRelu(width)]
    if depth:
        parts += [
            Detour(level(width, 2 * width, depth - 1)),
            Conv(3 * width, width),
            NormRelu(width),
        ]
    return Sequence(*parts, Conv(width, width), NormRelu(width))


def unet(width=16):
    """It estimates the noise."""
    return Sequence(level(3, width, 2), Conv(width, 3, gain=0.1))


def train_step(network, noisy, noise, step, rate):
    """Gives the mean squared error."""
    estimate, back = network(noisy, True)
    error = estimate - noise
    back(error * (2 / error.size))
    for parameter in network.parameters:
        parameter.update(step, rate)
    return np.mean(error**2)


def patch_of(photo):
    top, left = (rng.integers(size - PATCH) for size in photo.shape[:2])
    return photo[top : top + PATCH, left : left + PATCH, rng.permutation(3)]


def decibels(image, clean):
    return -10 * np.log10(np.mean((image - clean) ** 2))


def main(steps=1000):
    names = "astronaut", "coffee", "rocket", "immunohistochemistry", "chelsea"
    *photos, cat = (getattr(data, name)().astype(np.float32) / 255 for name in names)
    network = unet()
    print("training; the first run compiles the kernels, and later ones load them", flush=True)
    for step in range(1, steps + 1):
        clean = np.stack([patch_of(photos[n % len(photos)]) for n in range(BATCH)])
        noise = NOISE * rng.standard_normal(clean.shape, np.float32)
        loss = train_step(network, clean + noise, noise, step, RATE * (1 - step / steps))
        if step % 10 == 0:
            print(f"\rstep {step}/{steps}: loss {loss:.5f}", end="", flush=True)

    noisy = cat + NOISE * rng.standard_normal(cat.shape, np.float32)  # a photo it has not seen
    denoised = noisy - network(noisy[None], False)[0][0]
    print(f"\nnoisy: {decibels(noisy, cat):.1f} dB, denoised: {decibels(denoised, cat):.1f} dB")
    figure = Figure(figsize=(8, 2.5), layout="constrained")
    images = {"original": cat, "noisy": noisy, "denoised": denoised}
    for axes, (title, image) in zip(figure.subplots(1, 3), images.items(), strict=True):
        axes.imshow(image[60:260, 130:370].clip(0, 1))
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig("unet.png")
    print("saved unet.png")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
