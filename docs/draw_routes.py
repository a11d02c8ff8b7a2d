"""Draw `images/routes.png` from the library's own results: `python docs/draw_routes.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import numbapool as nbp

GRAD = np.array([10.0, 20.0])


def row(axes, height, label, values, colour):
    places = np.arange(len(values)) - (len(values) - 1) / 2
    for place, value in zip(places, values, strict=True):
        box = {"boxstyle": "square,pad=0.4", "facecolor": colour, "edgecolor": "gray"}
        axes.text(
            place, height, f"{value:2g}", ha="center", va="center", bbox=box, family="monospace"
        )
    axes.text(-1.5, height, label, ha="right", va="center")
    return places


def panel(axes, title, x, grad, backward):
    """An arrow runs from each gradient to the cells that `backward` sends it to."""
    axes.set(title=title, xlim=(-2.5, 1.5), ylim=(-0.4, 2.9))
    axes.set_axis_off()
    row(axes, 2.5, "x", x, "white")
    sources = row(axes, 1.6, "grad", grad, "lightyellow")
    targets = row(axes, 0, "grad_x", backward(grad), "lightblue")
    for source, target in np.argwhere([backward(unit) for unit in np.eye(len(grad))]):
        axes.annotate(
            "", (targets[target], 0.25), (sources[source], 1.35), arrowprops={"arrowstyle": "->"}
        )


figure = Figure(figsize=(11, 2.7), layout="constrained")
panels = iter(figure.subplots(1, 4))
for title, x in (
    ("Overlap: gradients add\nmax, k2 s1", [1.0, 3, 2]),
    ("Ties: the first wins\nmax, k2 s1", [5.0, 5, 5]),
):
    panel(next(panels), title, x, GRAD, lambda g, x=x: nbp.max_pool1d_backward(g, x, 2, 1))
for mode in "last", "sum":
    panel(
        next(panels),
        f'Repeated indices [1, 1]\nunpool, duplicates="{mode}"',
        [7, 8],
        np.array([10.0, 20, 30]),
        lambda g, mode=mode: nbp.max_unpool1d_backward(g, (2,), [1, 1], 2, 1, duplicates=mode),
    )
figure.savefig(Path(__file__).parent / "images" / "routes.png", dpi=90)
