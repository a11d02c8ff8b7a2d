"""Undo the blur of a 65x65 lens by Richardson-Lucy deconvolution."""

import time

import numpy as np
import skimage
from matplotlib.figure import Figure

import numbapool as nbp

ROUNDS = 200


def lens(side=65):
    """An off-centre core with a faint, wide halo."""
    y, x = np.ogrid[-side // 2 + 1 : side // 2 + 1, -side // 2 + 1 : side // 2 + 1]
    spread = (1 + ((y - x / 2) ** 2 + (x - 1) ** 2 / 2) / 16) ** -2
    return np.float32(spread / spread.sum())


def decibels(image, truth):
    return -10 * np.log10(np.mean((image.clip(0, 1) - truth) ** 2))


def main():
    photo = np.float32(skimage.data.astronaut() / 255)
    options = {"padding": "same", "padding_mode": "symmetric", "channels_last": True}

    # Each layer transforms the kernel once. The second is the exact transpose of the first.
    blur = nbp.prepare(nbp.conv2d, lens(), clip=(1e-6, None), **options)
    spread = nbp.prepare(nbp.conv2d_backward_input, photo.shape, lens(), **options)

    photons = 100_000
    seen = np.float32(np.random.default_rng(0).poisson(blur(photo) * photons) / photons)
    estimate, coverage, began = seen.copy(), spread(np.ones_like(seen)), time.perf_counter()
    for _ in range(ROUNDS):
        estimate *= spread(seen / blur(estimate)) / coverage
    print(f"{ROUNDS} rounds in {time.perf_counter() - began:.1f} s")

    figure = Figure(figsize=(7, 3.7), layout="constrained")
    images = {"blurred": seen, "restored": estimate}
    for axes, (name, image) in zip(figure.subplots(1, 2), images.items(), strict=True):
        print(title := f"{name}: {decibels(image, photo):.1f} dB")
        axes.imshow(image.clip(0, 1))
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig("deconvolution.png", dpi=80)
    print("saved deconvolution.png")


if __name__ == "__main__":
    main()
