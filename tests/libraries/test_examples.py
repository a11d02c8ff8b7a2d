"""The examples run from any folder, and the code in the manual gives what it shows."""

import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"
PAGES = [p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if ">>>" in p.read_text()]


def run(name, folder, *args):
    printed = subprocess.check_output(
        [sys.executable, EXAMPLES / name, *args], cwd=folder, text=True
    )
    assert (folder / re.search("saved (.*)", printed)[1]).stat().st_size > 5000
    return printed


def test_mnist(tmp_path):
    last = run("train_mnist.py", tmp_path).splitlines()[-1]
    assert float(re.fullmatch(r"test accuracy: (\d+\.\d)%", last)[1]) >= 96


def test_unet(tmp_path):
    noisy, denoised = map(float, re.findall(r"(\S+) dB", run("train_unet.py", tmp_path, "200")))
    assert denoised > noisy + 7


def test_the_unets_first_steps_are_pytorchs():
    import torch
    from torch import nn

    example = runpy.run_path(str(EXAMPLES / "train_unet.py"))

    class Detour(nn.Sequential):
        def forward(self, x):
            small = self[0](nn.functional.max_pool2d(x, 2))
            return torch.cat([x, nn.functional.interpolate(small, x.shape[2:], mode="bilinear")], 1)

    def twin(part):
        kind, shape = type(part).__name__, part.parameters[0].value.shape
        if kind == "Conv":
            module = nn.Conv2d(shape[1], shape[0], 3, padding=1, bias=False)
            module.weight.data = torch.tensor(part.parameters[0].value)
            return module
        if kind == "NormRelu":
            return nn.Sequential(nn.BatchNorm2d(*shape), nn.ReLU())
        return (
            Detour(twin(part.part)) if kind == "Detour" else nn.Sequential(*map(twin, part.parts))
        )

    network, rng = example["unet"](8), np.random.default_rng(0)
    model = twin(network).double()
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    for step in range(1, 5):
        noisy, noise = rng.standard_normal((2, 4, 22, 19, 3), np.float32)
        x, target = (torch.tensor(a).movedim(-1, 1).double() for a in (noisy, noise))
        optimizer.zero_grad()
        (loss := nn.functional.mse_loss(model(x), target)).backward()
        optimizer.step()
        assert example["train_step"](network, noisy, noise, step, 1e-3) == pytest.approx(
            loss.item()
        )
        for ours, theirs in zip(network.parameters, model.parameters(), strict=True):
            assert np.linalg.norm(ours.grad - theirs.grad.numpy()) < 1e-3 * theirs.grad.norm()
    expected = model.eval()(x).movedim(1, -1).detach()
    np.testing.assert_allclose(network(noisy, False)[0], expected, atol=1e-4)


def test_deconvolution(tmp_path):
    before, after = map(float, re.findall(r"(\S+) dB", run("deconvolution.py", tmp_path)))
    assert after > before + 4


def test_pyramid(tmp_path):
    printed = run("pyramid.py", tmp_path)
    raster, workers = map(float, re.findall(r"(\S+) GB", printed))
    assert raster > workers
    assert "level 6: (375, 375), uint16 and uint8" in printed
    for name in "heights", "labels":
        assert f"{name}/6: 2.4% missing" in printed  # the cloud, and no lost line


def test_resnet_on_its_own_photo_and_a_users(tmp_path):
    import skimage

    assert "cat" in run("resnet_saliency.py", tmp_path).splitlines()[-1]
    skimage.io.imsave(tmp_path / "my photo.jpg", skimage.data.coffee())
    assert "espresso" in run("resnet_saliency.py", tmp_path, "my photo.jpg")


def test_resnet_matches_pytorch():
    ours, theirs = runpy.run_path(str(ROOT / "asv_bench" / "resnet.py"))["contestants"]()
    for actual, expected, bound in zip(ours(), theirs(), (1e-5, 1e-2), strict=True):
        # Rounding flips a few ReLUs, which the gradient feels more than the logits.
        assert np.linalg.norm(actual - expected) < bound * np.linalg.norm(expected)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(page):
    text = page.read_text().replace("\n```\n", "\n\n")
    assert (
        not doctest.DocTestRunner()
        .run(doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0))
        .failed
    )
