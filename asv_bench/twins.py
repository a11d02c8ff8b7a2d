"""The networks of `benchmarks/training.py` as PyTorch modules, with the same weights."""

import torch
from benchmarks import training
from torch import nn


class _Residual(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.main, self.shortcut = _sequence(layer.main), _sequence(layer.shortcut)
        self.finish = nn.ReLU(True) if layer.has_relu else nn.Identity()

    def forward(self, x):
        return self.finish(self.main(x).add_(self.shortcut(x)))


class _Skip(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.main = _sequence(layer.main)

    def forward(self, x):
        return torch.cat([x, self.main(x)], 1)


def _conv(layer):
    filters, channels, kernel, _ = layer.weight.shape
    module = nn.Conv2d(
        channels * layer.options["groups"], filters, kernel, **layer.options, bias=False
    )
    module.weight.data = torch.tensor(layer.weight)
    return module


def _norm(layer):
    clips = {None: nn.Identity, training.RELU: nn.ReLU, training.RELU6: nn.ReLU6}
    return nn.Sequential(nn.BatchNorm2d(len(layer.weight)), clips[layer.clip](inplace=True))


_TWINS = {
    training.Conv: _conv,
    training.Norm: _norm,
    training.Halve: lambda _: nn.MaxPool2d(2),
    training.Double: lambda _: nn.Upsample(scale_factor=2, mode="bilinear"),
    training.Mean: lambda _: nn.AdaptiveAvgPool2d(1),
    training.Residual: _Residual,
    training.Skip: _Skip,
}


def _sequence(layers):
    return nn.Sequential(*(_TWINS[type(layer)](layer) for layer in layers))


def twin_of(step):
    """A call that gives what `step` does, in the same layout."""
    form = torch.channels_last if step.last else torch.contiguous_format
    model = _sequence(step.layers).to(memory_format=form)
    x = torch.tensor(step.images).contiguous(memory_format=form)

    def call():
        model.zero_grad()
        y = model(x)
        y.backward(y.detach() / y.numel())
        return y.detach(), model[0].weight.grad

    return call
