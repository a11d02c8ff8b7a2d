"""PyTorch models to train, and to run on one image. All but the U-Net are transformers' own."""

import torch
from torch import nn


def _block(inputs, outputs):
    layers = []
    for count in inputs, outputs:
        layers += (
            nn.Conv2d(count, outputs, 3, 1, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(True),
        )
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, inputs, width, depth):
        super().__init__()
        self.down, self.up = _block(inputs, width), _block(2 * width, width)
        inner = UNet(width, 2 * width, depth - 1) if depth > 1 else _block(width, 2 * width)
        self.below = nn.Sequential(
            nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * width, width, 2, 2)
        )

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([x, self.below(x)], 1))


def _classifier(name, task="Image", **settings):
    import transformers

    config = getattr(transformers, f"{name}Config")(num_labels=1000, **settings)
    return getattr(transformers, f"{name}For{task}Classification")(config)


_RESNET = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
_MOBILENET = {"tf_padding": False, "classifier_dropout_prob": 0.0}
# Its convolutions, without the attention layers that follow them or anything random
_SPEECH = {"num_hidden_layers": 0, "apply_spec_augment": False, "hidden_dropout": 0.0}
MODELS = {
    "U-Net": (lambda: nn.Sequential(UNet(3, 32, 3), nn.Conv2d(32, 2, 1)), (4, 3, 128, 128)),
    "ResNet-18": (lambda: _classifier("ResNet", **_RESNET), (8, 3, 224, 224)),
    "MobileNetV2": (lambda: _classifier("MobileNetV2", **_MOBILENET), (8, 3, 224, 224)),
    "wav2vec 2.0": (lambda: _classifier("Wav2Vec2", "Sequence", **_SPEECH), (4, 16000)),
}
FORMATS = {"contiguous": torch.contiguous_format, "channels_last": torch.channels_last}


def formats_of(name):
    return list(FORMATS) if len(MODELS[name][1]) == 4 else ["contiguous"]


def _model_and_batch(name, form):
    torch.manual_seed(0)
    (build, shape), form = MODELS[name], FORMATS[form]
    return build().to(memory_format=form), torch.randn(shape).contiguous(memory_format=form)


def training_step(name, form, autocast=False):
    """Forward, backward and SGD. It gives the logits."""
    model, x = _model_and_batch(name, form)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def step():
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=autocast):
            logits = getattr(y := model(x), "logits", y).float()
        nn.functional.cross_entropy(logits, torch.zeros_like(logits[:, 0], dtype=int)).backward()
        optimizer.step()
        return logits.detach()

    return step


def inference(name, form):
    model, x = _model_and_batch(name, form)
    model.eval()
    return torch.no_grad()(lambda: getattr(y := model(x[:1]), "logits", y))
