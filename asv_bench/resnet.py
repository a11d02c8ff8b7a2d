"""The ResNet-18 example, and the same network in PyTorch."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.nn import functional


def contestants():
    """Ours and PyTorch's: each gives a photo's logits, and the greatest one's gradient."""
    path = Path(__file__).parents[1] / "docs" / "examples" / "resnet_saliency.py"
    example = SimpleNamespace(**runpy.run_path(str(path)))
    arrays, image = example.download(), (example.load() - example.MEAN) / example.SPREAD
    steps = example.network(example.fold_batch_norms(arrays))
    tensors = {k: torch.tensor(v) for k, v in arrays.items()}
    return lambda: example.classify(image, steps), lambda: _classify(image, tensors)


def _classify(image, tensors):
    def layer(x, conv, norm, stride):
        weight = tensors[f"{conv}.weight"]
        statistics = (
            tensors[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(
            functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2), *statistics
        )

    leaf = torch.from_numpy(image).requires_grad_()
    x = functional.max_pool2d(layer(leaf[None].movedim(-1, 1), "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage in 1, 2, 3, 4:
        for number in 0, 1:
            name, stride = f"layer{stage}.{number}", 2 if stage > 1 and number == 0 else 1
            y = layer(
                layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu(),
                f"{name}.conv2",
                f"{name}.bn2",
                1,
            )
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else x
            x = (x + y).relu()
    logits = functional.linear(x.mean((0, 2, 3)), tensors["fc.weight"], tensors["fc.bias"])
    return logits.detach().numpy(), torch.autograd.grad(logits.max(), leaf)[0].numpy()
