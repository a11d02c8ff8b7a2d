"""The PyTorch objects that earlier releases stored still open."""

import torch

import numbapool.torch  # it registers the operators

from ..test_stored import FORMAT_1, stored


def test_a_pickled_converted_model():
    model, x, y = stored("model")
    try:
        torch.testing.assert_close(model(x), y)
    finally:
        numbapool.torch.disable()  # loading it called `convert`


def test_an_exported_program():
    x, y = stored("program")
    torch.testing.assert_close(torch.export.load(FORMAT_1 / "program.pt2").module()(x), y)
