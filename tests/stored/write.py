"""Store what users can store: `python tests/stored/write.py FOLDER`, under the release to keep.

Each file holds its own inputs and results, so that later releases can be held to them.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

import numbapool as nbp
from numbapool.torch import convert


def layers(rng):
    def normal(*shape):
        return rng.standard_normal(shape, "f4")

    weight, x = normal(3, 2, 3, 3), normal(2, 5, 6)
    calls = [
        (nbp.prepare(nbp.conv2d, weight, normal(3), padding="same", clip=(0, None)), x),
        (nbp.prepare(nbp.conv_transpose2d, weight, stride=2), normal(3, 4, 4)),
        (nbp.prepare(nbp.conv2d_backward_input, x.shape, weight), normal(3, 3, 4)),
        (nbp.prepare(nbp.conv1d, normal(3), padding=1, padding_mode="reflect", axes=1), x),
        (nbp.prepare(nbp.conv2d, np.ones((2, 2)), dtype="i2", channels_last=True), 9 * x),
    ]
    return [(layer, x, layer(x)) for layer, x in calls]


def indices(rng):
    x = rng.standard_normal((2, 6, 4, 2))
    return [
        (x, options, *nbp.max_pool2d(x, 2, return_indices=True, **options))
        for options in ({}, {"channels_last": True}, {"axes": (2, 1)})
    ]


class Exported(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, 2, 3, 3))

    def forward(self, x):
        features = nbp.conv2d(x, self.weight, padding="same", padding_mode="reflect")
        y, winners = nbp.max_pool2d(features, 2, return_indices=True)
        grad = nbp.max_pool2d_backward(y, features.shape, 2, indices=winners)
        return nbp.avg_pool2d(nbp.max_unpool2d(y, winners, 2) + grad, 2, skipna=True)


def main(folder):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    x = torch.randn(2, 2, 6, 8)
    model = convert(nn.Sequential(nn.Conv2d(2, 3, 3), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1)))
    program = torch.export.export(Exported(), (x,))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it has this machine's paths
    stored = {
        "layers": layers(rng),
        "indices": indices(rng),
        "model": (model, x, model(x).detach()),
        "program": (x, program.module()(x).detach()),
    }
    folder.mkdir()
    for name, value in stored.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    torch.export.save(program, folder / "program.pt2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
