"""Whole networks on one image, with batch norms folded into random weights, and their layers."""

import math
from typing import NamedTuple

import numpy as np

import numbapool

from .workloads import Row, Workload, conv_row, named

RELU, RELU6 = (0, None), (0, 6)


class Node(NamedTuple):
    """`source` and `add` number the values: 0 is the image, and then each node's result."""

    row: Row
    source: int
    add: int | None = None
    clip: tuple | None = None


class Graph:
    def __init__(self):
        self.nodes, self.shapes = [], [(1, 3, 224, 224)]

    def _append(self, row, source, *rest):
        shapes = [row.shape, *[row.weight_shape] * bool(row.filters)]
        function = getattr(numbapool, f"{row.operation}2d")
        self.shapes.append(numbapool.output_shape(function, *shapes, **row.options))
        self.nodes.append(Node(row, source, *rest))
        return len(self.nodes)

    def conv(self, source, filters, kernel=1, stride=1, clip=None, add=None, depthwise=False):
        _, channels, side, _ = shape = self.shapes[source]
        name = f"{channels}x{side}x{side} {'depthwise' if depthwise else f'to {filters}'}"
        name += f" k{kernel}" + f" s{stride}" * (stride > 1)
        options = {"stride": stride, "padding": kernel // 2, "groups": channels if depthwise else 1}
        return self._append(conv_row(name, shape, filters, kernel, **options), source, add, clip)

    def pool(self, source, operation, **options):
        return self._append(Row(operation, operation, self.shapes[source], options), source)

    def classify(self, source):
        self.conv(self.pool(source, "adaptive_avg_pool", output_size=1), 1000)
        return self.nodes


def _resnet(counts, bottleneck):
    graph = Graph()
    x = graph.pool(graph.conv(0, 64, 7, 2, RELU), "max_pool", kernel_size=3, stride=2, padding=1)
    for stage, count in enumerate(counts):
        width = 64 << stage
        filters = 4 * width if bottleneck else width
        for stride in [2 if stage else 1] + [1] * (count - 1):
            skip = x if graph.shapes[x][1] == filters else graph.conv(x, filters, 1, stride)
            x = graph.conv(x, width, clip=RELU) if bottleneck else x
            x = graph.conv(x, width, 3, stride, RELU)
            x = graph.conv(x, filters, 1 if bottleneck else 3, 1, RELU, skip)
    return graph.classify(x)


def _mobilenet():
    graph = Graph()
    x = graph.conv(0, 32, 3, 2, RELU6)
    stages = zip(
        (16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1), strict=True
    )
    for filters, count, first_stride in stages:
        for stride in [first_stride] + [1] * (count - 1):
            channels = graph.shapes[x][1]
            y = x if filters == 16 else graph.conv(x, 6 * channels, clip=RELU6)
            y = graph.conv(y, graph.shapes[y][1], 3, stride, RELU6, depthwise=True)
            x = graph.conv(y, filters, add=x if channels == filters else None)
    return graph.classify(graph.conv(x, 1280, clip=RELU6))


NETWORKS = {
    "ResNet-18": _resnet((2, 2, 2, 2), False),
    "ResNet-50": _resnet((3, 4, 6, 3), True),
    "MobileNetV2": _mobilenet(),
}
_DISTINCT = {
    node.row.name: node.row
    for name in ("ResNet-50", "MobileNetV2")
    for node in NETWORKS[name][:-1]
    if node.row.filters
}
LAYERS = [
    *_DISTINCT.values(),
    conv_row("ConvNeXt early", (1, 96, 56, 56), 96, 7, padding=3, groups=96),
    conv_row("ConvNeXt late", (1, 384, 14, 14), 384, 7, padding=3, groups=384),
    conv_row("31x31 depthwise", (1, 128, 56, 56), 128, 31, padding=15, groups=128),
    conv_row("Patch stem", (1, 3, 224, 224), 768, 16, stride=16),
    *(
        conv_row(f"Dilation {d}", (1, 320, 33, 33), 256, 3, padding=d, dilation=d)
        for d in (6, 12, 18)
    ),
    conv_row("5x5", (1, 64, 27, 27), 192, 5, padding=2),
    conv_row("wav2vec2 first", (1, 1, 16000), 512, 10, stride=5),
    conv_row("wav2vec2 k3", (1, 512, 3199), 512, 3, stride=2),
    conv_row("wav2vec2 k2", (1, 512, 199), 512, 2, stride=2),
    conv_row("Whisper first", (1, 80, 3000), 384, 3, padding=1),
    conv_row("Whisper second", (1, 384, 3000), 384, 3, stride=2, padding=1),
]


class Network:
    """Call it for the logits. It runs channels-last."""

    def __init__(self, name):
        rng, self.nodes = np.random.default_rng(0), NETWORKS[name]
        self.image = rng.standard_normal(self.nodes[0].row.shape, np.float32)
        self._image = np.moveaxis(self.image, 1, -1).copy()
        self.constants = [self._constants(node.row, rng) for node in self.nodes]
        self._steps = [*map(self._step, self.nodes, self.constants)]
        last_use = {n: at for at, node in enumerate(self.nodes) for n in (node.source, node.add)}
        self._done = [
            [n for n in last_use if last_use[n] == at and n] for at in range(len(self.nodes))
        ]

    @staticmethod
    def _constants(row, rng):
        shapes = (row.weight_shape, row.filters) if row.filters else ()
        return [
            rng.standard_normal(s, np.float32) / math.sqrt(math.prod(shapes[0][1:])) for s in shapes
        ]

    @staticmethod
    def _step(node, constants):
        function = getattr(numbapool, f"{node.row.operation}2d")
        options = node.row.options | {"channels_last": True}
        if constants:
            return numbapool.prepare(function, *constants, clip=node.clip, **options)
        return lambda x, add: function(x, **options)

    def __call__(self):
        values = {0: self._image}
        for number, node in enumerate(self.nodes):
            values[number + 1] = self._steps[number](values[node.source], add=values.get(node.add))
            for dead in self._done[number]:
                del values[dead]
        return values[len(self.nodes)]


class Networks:
    params, param_names = list(NETWORKS), ("network",)

    def setup(self, name):
        self.network = Network(name)
        self.network()

    def time_logits(self, _):
        self.network()

    peakmem_logits = time_logits


class Layers:
    params, param_names = ([row.name for row in LAYERS], ["first", "last"]), ("row", "channels")

    def setup(self, name, channels):
        self.call = Workload(named(LAYERS, name), channels == "last").prepared()
        self.call()

    def time_call(self, *_):
        self.call()
