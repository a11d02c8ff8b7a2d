"""Classify a photo with a pretrained ResNet-18 in plain NumPy, and show which pixels mattered."""

import argparse
import functools
import json
from pathlib import Path

import numpy as np
import skimage
from huggingface_hub import hf_hub_download
from matplotlib.figure import Figure
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import numbapool as nbp

MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
LAST = {"channels_last": True}


def download():
    return load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))


def fold_batch_norms(tensors):
    """Each convolution's weight and bias, with the batch norm that follows it folded in."""
    layers = {"fc": (tensors["fc.weight"], tensors["fc.bias"])}
    for name in (key.removesuffix(".weight") for key, value in tensors.items() if value.ndim == 4):
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        bias = tensors[f"{norm}.bias"] - scale * tensors[f"{norm}.running_mean"]
        layers[name] = tensors[f"{name}.weight"] * scale[:, None, None, None], bias
    return layers


# Each step returns its result, and a function from that result's gradient to its input's.


def conv(weight, bias, stride=1, clip=(0, None)):
    """A step that packs its weights once for each direction, and has the ReLU built in."""
    args = weight, bias, stride, weight.shape[-1] // 2
    forward = nbp.prepare(nbp.conv2d, *args, clip=clip, **LAST)
    backward = functools.cache(
        lambda shape: nbp.prepare(nbp.conv2d_backward_input, shape, *args, **LAST)
    )
    return lambda x, add=None: (forward(x, add=add), backward(x.shape))


def stem(x, step):
    y, back = step(x)
    return y, lambda g: back(g * (y > 0))


def max_pool(x):
    y, indices = nbp.max_pool2d(x, 3, 2, 1, return_indices=True, **LAST)
    return y, lambda g: nbp.max_pool2d_backward(g, x.shape, 3, 2, 1, indices=indices, **LAST)


def block(x, first, second, shortcut):
    skipped, skip = shortcut(x) if shortcut else (x, lambda g: g)
    middle, back_first = first(x)
    y, back_second = second(middle, add=skipped)

    def pullback(g):
        g = g * (y > 0)
        return back_first(back_second(g) * (middle > 0), add=skip(g))

    return y, pullback


def head(x, layer):
    (weight, bias), features = layer, nbp.adaptive_avg_pool2d(x, 1, **LAST)
    return (
        np.einsum("kf,f->k", weight, features.ravel()) + bias,
        lambda g: nbp.adaptive_avg_pool2d_backward(
            np.einsum("kf,k->f", weight, g)[None, None], x.shape, 1, **LAST
        ),
    )


def network(layers):
    """The steps, each with its arguments."""
    steps = [(stem, conv(*layers["conv1"], 2)), (max_pool,)]
    for name in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        shortcut = layers.get(f"{name}.downsample.0")
        first = conv(*layers[f"{name}.conv1"], 2 if shortcut else 1)
        second = conv(*layers[f"{name}.conv2"])
        steps.append((block, first, second, shortcut and conv(*shortcut, 2, clip=None)))
    return [*steps, (head, layers["fc"])]


def classify(x, steps):
    """The logits of an `(H, W, 3)` image, and the greatest one's gradient for it."""
    pullbacks = []
    for step, *args in steps:
        x, pullback = step(x, *args)
        pullbacks.append(pullback)
    grad = np.float32(x == x.max())
    for pullback in reversed(pullbacks):
        grad = pullback(grad)
    return x, grad


def load(path=None):
    """The photo's central square at 224 pixels, from 0 to 1."""
    photo = (
        ImageOps.exif_transpose(Image.open(path))
        if path
        else Image.fromarray(skimage.data.chelsea())
    )
    return np.float32(ImageOps.fit(photo.convert("RGB"), (224, 224))) / 255


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="an image file; by default, scikit-image's cat")
    photo = load(parser.parse_args().photo)
    logits, grad = classify((photo - MEAN) / SPREAD, network(fold_batch_norms(download())))
    # The weights come without ImageNet's class names; this model's settings list them.
    names = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())
    label = names["id2label"][str(logits.argmax())]
    saliency = nbp.avg_pool2d(abs(grad).max(-1), 7, 1, "same", count_include_pad=False)

    figure = Figure(figsize=(7, 3.7), layout="constrained")
    for axes, image, title in zip(
        figure.subplots(1, 2), (photo, saliency), (label, "saliency"), strict=True
    ):
        axes.imshow(image, cmap="inferno")
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig("saliency.png", dpi=80)
    print(f"saved saliency.png\nclass: {label}")


if __name__ == "__main__":
    main()
