"""The examples run from any folder, and the code in the manual gives what it shows."""

import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from numbapool.testing import gradcheck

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


def test_autoencoder(tmp_path):
    errors = [*map(float, re.findall(r"error (\S+),", run("autoencoder.py", tmp_path)))]
    assert errors[-1] < errors[0] / 4


def test_the_autoencoders_second_order_gradient():
    objective = runpy.run_path(str(EXAMPLES / "autoencoder.py"))["objective"]
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=(1, 1, 28, 28)), "probe": 9 * rng.normal(size=(1, 2, 14, 14))}
    gradcheck(
        lambda *weights: sum(objective(*weights, **data)[1:3]),
        lambda grad, *weights: tuple(grad * g for g in objective(*weights, **data)[3]),
        *rng.normal(size=(2, 2, 1, 3, 3)),
    )


def test_deconvolution(tmp_path):
    before, after = map(float, re.findall(r"(\S+) dB", run("deconvolution.py", tmp_path)))
    assert after > before + 4


def test_pyramid(tmp_path):
    printed = run("pyramid.py", tmp_path)
    raster, workers = map(float, re.findall(r"(\S+) GB", printed))
    assert raster > workers
    assert "level 6: (375, 375), uint16" in printed
    assert "level 6: 2.4% missing" in printed  # the cloud, and no lost line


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
