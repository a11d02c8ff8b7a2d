"""Draw `images/windows.png` and `images/layers.png`: `python docs/draw_diagrams.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import numbapool as nbp

IMAGES = Path(__file__).parent / "images"
X = np.array([3, 1, 4, 1, 5, 9])
SETTINGS = [
    {"kernel_size": 2},
    {"kernel_size": 3, "stride": 1},
    {"kernel_size": 3, "stride": 2, "padding": 1},
    {"kernel_size": 2, "stride": 1, "dilation": 3},
]
LAYERS = [
    ("_interop, _autodiff", "unwrap a tensor or Dask array,\nnote its derivative", "if it is one"),
    ("_dispatch", "look up the plan for these\nshapes, dtypes and options", "every call"),
    ("_ops, _geometry", "check the arguments, and\ncall the primitives", "first call"),
    ("_cpu or _cuda", "choose kernels, and\nrecord their launches", "first call"),
    ("_jit", "load each kernel from\nthe cache, or compile it", "first call"),
    ("the program", "run the launches on threads,\nor queue them on the GPU", "every call"),
]  # fmt: skip


def cell(axes, column, row, text, colour, style="-"):
    axes.add_patch(Rectangle((column, -row), 1, 0.9, fc=colour, ec="gray", ls=style))
    axes.text(column + 0.5, 0.45 - row, text, ha="center", va="center")


def windows(axes, options):
    """The input, and under it a row for each window, with its result."""
    kernel, padding = options["kernel_size"], options.get("padding", 0)
    stride, dilation = options.get("stride", kernel), options.get("dilation", 1)
    texts = dict(enumerate(X))
    for column in range(-padding, len(X) + padding):
        cell(axes, column, 0, texts.get(column, ""), "white", "-" if column in texts else ":")
    for number, result in enumerate(nbp.max_pool1d(X, **options)):
        for tap in range(kernel):
            column = number * stride + tap * dilation - padding
            colour, style = ("lightblue", "-") if column in texts else ("white", ":")
            cell(axes, column, number + 1.3, texts.get(column, ""), colour, style)
        cell(axes, len(X) + 1.5, number + 1.3, result, "lightyellow")
    axes.text(len(X) + 2, 0.45, "max", ha="center", va="center")
    title = ", ".join(f"{key}={value}" for key, value in options.items())
    axes.set(title=title, xlim=(-1.2, len(X) + 2.7), ylim=(-4.5, 1.1), aspect="equal")
    axes.set_axis_off()


figure = Figure(figsize=(8.5, 5), layout="constrained")
for axes, options in zip(figure.subplots(2, 2).flat, SETTINGS, strict=True):
    windows(axes, options)
figure.savefig(IMAGES / "windows.png", dpi=90)

figure = Figure(figsize=(7, 5), layout="constrained")
axes = figure.subplots()
axes.set(xlim=(0, 10), ylim=(0.5 - len(LAYERS), 1.3))
axes.set_axis_off()
axes.text(4, 1, "nbp.max_pool2d(x, 2)", ha="center", va="center", family="monospace")
COLOURS = {"if it is one": "white", "every call": "lightblue", "first call": "lightyellow"}
for number, (name, job, when) in enumerate(LAYERS):
    axes.add_patch(Rectangle((0.1, -number - 0.35), 7.8, 0.7, fc=COLOURS[when], ec="gray"))
    axes.text(0.3, -number, name, va="center", family="monospace")
    axes.text(3.9, -number, job, va="center")
    axes.text(8.1, -number, when, va="center")
    axes.annotate("", (4, 0.35 - number), (4, 0.67 - number), arrowprops={"arrowstyle": "->"})
figure.savefig(IMAGES / "layers.png", dpi=90)
