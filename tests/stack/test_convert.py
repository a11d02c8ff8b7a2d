"""Converted models beside the same models as PyTorch runs them."""

import copy
import io
import pickle
import pickletools

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize
from torch.testing import assert_close

from numbapool.torch import convert

MODULES = [
    ("Conv", (4, 6, 3), {"stride": 2, "padding": 1, "groups": 2}),
    ("Conv", (4, 4, 2), {"padding": "same", "padding_mode": "circular", "bias": False}),
    ("Conv", (4, 2, 3), {"padding": 2, "dilation": 2, "padding_mode": "reflect"}),
    ("ConvTranspose", (4, 6, 3), {"stride": 2, "padding": 1, "output_padding": 1, "groups": 2}),
    ("MaxPool", (3, 2, 1), {"ceil_mode": True, "return_indices": True}),
    ("MaxPool", (2,), {"dilation": 2}),
    ("AvgPool", (3, 2, 1), {"ceil_mode": True, "count_include_pad": False}),
    ("AvgPool", (3, 2, 1), {"ceil_mode": True}),
    ("AdaptiveMaxPool", (4,), {"return_indices": True}),
    ("AdaptiveAvgPool", (4,), {}),
]


def operators_of(call):
    with torch.profiler.profile(acc_events=True) as profile:
        result = call()
    names = {event.name.partition("::") for event in profile.events()}
    return result, {name for space, _, name in names if space == "numbapool"}


def small_model():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(True), nn.MaxPool2d(2), nn.ConvTranspose2d(8, 4, 2, 2)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d((None, 2)))


def step(model, x):
    y, *indices = y if isinstance(y := model(x), tuple) else (y,)
    grad = torch.arange(y.numel()).reshape(y.shape).sin().to(y.dtype)
    return y, *indices, *torch.autograd.grad(y, [x, *model.parameters()], grad)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("name", "args", "options"), MODULES)
def test_each_module(name, args, options, rank):
    torch.manual_seed(0)
    theirs = getattr(nn, f"{name}{rank}d")(*args, **options).double()
    ours = convert(copy.deepcopy(theirs))
    x = torch.randn(2, 4, *(8, 6, 7)[:rank], dtype=torch.float64)
    for form in x, x[0], x.movedim(1, -1).contiguous().movedim(-1, 1):
        form = form.detach().requires_grad_()
        assert_close(step(ours, form), step(theirs, form))
    assert len(operators_of(lambda: ours(x))[1]) == 1


def test_an_output_size_and_a_divisor():
    x = torch.randn(1, 2, 5, 5)
    up = nn.ConvTranspose2d(2, 2, 3, 2)
    mean = nn.AvgPool2d(2, divisor_override=3)
    expected = up(x, (12, 11)), up(input=x, output_size=(1, 2, 11, 12)), mean(x)
    convert(nn.ModuleList([up, mean]))
    assert_close((up(x, (12, 11)), up(input=x, output_size=(1, 2, 11, 12)), mean(x)), expected)


def test_parameters_hooks_and_classes_stay():
    model, seen = small_model(), []
    model[0].register_forward_hook(lambda *args: seen.append(args[2].shape))
    before = [*model.parameters()], repr(model), [*model.state_dict()]
    assert convert(convert(model)) is model
    assert all(a is b for a, b in zip(model.parameters(), before[0], strict=True))
    assert (repr(model), [*model.state_dict()]) == before[1:]
    assert type(model[0]).__bases__ == (nn.Conv2d,)
    model(torch.ones(1, 3, 8, 8))
    assert seen == [(1, 8, 6, 6)]


def saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("clone", [copy.deepcopy, saved_and_loaded])
def test_a_copy_is_converted_and_has_its_own_weights(clone):
    model, x = convert(small_model()), torch.randn(1, 3, 8, 8)
    other, expected = clone(model), model(x)
    nn.init.zeros_(model[0].weight)
    y, names = operators_of(lambda: other(x))
    assert torch.equal(y, expected)
    assert names == {"conv2d", "max_pool2d", "conv_transpose2d", "adaptive_avg_pool2d"}


def test_a_pickle_names_nothing_private_of_ours():
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(convert(small_model())))}
    assert {word for word in words if "numbapool" in str(word)} == {"numbapool.torch"}


@pytest.mark.parametrize("method", ["forward", "_conv_forward"])
def test_a_subclass_that_computes_otherwise_is_left_alone(method):
    kind = type("Own", (nn.Conv1d,), {method: lambda self, x, *_: x})
    module = convert(kind(1, 1, 3))
    assert type(module) is kind


def test_lazy_and_parametrized_modules():
    x, plain = torch.randn(1, 2, 9), parametrizations.weight_norm(nn.Conv1d(2, 2, 3))
    normed, lazy = convert(copy.deepcopy(plain)), convert(nn.LazyConv1d(2, 3))
    assert_close(step(normed, x.requires_grad_()), step(plain, x))
    assert operators_of(lambda: plain(x))[1] == set()
    for module in normed, lazy, lazy:
        assert operators_of(lambda module=module: module(x))[1] == {"conv1d"}
    parametrize.remove_parametrizations(normed, "weight")
    assert operators_of(lambda: normed(x))[1] == {"conv1d"}


@pytest.mark.parametrize(
    ("module", "x"),
    [
        (nn.Conv1d(2, 2, 3, dtype=torch.cfloat), torch.ones(1, 2, 5, dtype=torch.cfloat)),
        (nn.Conv1d(2, 2, 3, device="meta"), torch.ones(1, 2, 5, device="meta")),
        (nn.AvgPool2d(2), torch.arange(16).reshape(1, 4, 4)),
        (nn.AdaptiveAvgPool2d(0), torch.ones(1, 4, 4)),
        (nn.Conv1d(2, 2, 3), torch.ones(0, 2, 5)),
    ],
)
def test_the_rest_goes_to_pytorch(module, x):
    assert_close(convert(copy.deepcopy(module))(x), module(x))


@pytest.mark.parametrize("x", [torch.ones(1, 3, 5), torch.ones(1, 2, 5).double(), torch.ones(5)])
def test_errors_stay_pytorchs(x):
    with pytest.raises(RuntimeError):
        convert(nn.Conv1d(2, 2, 3))(x)


def test_a_channels_last_model_gives_channels_last_results():
    model = convert(small_model()[:4]).to(memory_format=torch.channels_last)
    assert model(torch.ones(2, 3, 8, 8)).is_contiguous(memory_format=torch.channels_last)


def test_autocast():
    theirs, x = small_model(), torch.randn(2, 3, 12, 12, requires_grad=True)
    ours = convert(copy.deepcopy(theirs))
    with torch.autocast("cpu"):
        results, names = operators_of(lambda: step(ours, x))
        expected = step(theirs, x)
    assert "conv2d_backward" in names
    assert results[0].dtype == torch.bfloat16
    for actual, wanted in zip(results, expected, strict=True):
        assert_close(actual, wanted, rtol=0, atol=0.03 * wanted.abs().max().item())


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_tracers():
    model, x = convert(small_model()), torch.randn(2, 3, 8, 8)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    exported = torch.export.export(model, (x,)).module()
    for traced in compiled, exported, torch.fx.symbolic_trace(model), torch.jit.trace(model, x):
        assert_close(traced(-x), model(-x))
    assert "conv2d" in operators_of(lambda: compiled(x))[1]
    with pytest.raises(RuntimeError, match="cannot take a converted model"):
        torch.jit.script(model)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_pretrained_resnet(tmp_path):
    from transformers import ResNetForImageClassification as ResNet

    theirs = ResNet.from_pretrained("microsoft/resnet-50").eval()
    ours = convert(copy.deepcopy(theirs))
    x = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    logits, names = operators_of(lambda: ours(x).logits)
    assert names == {"conv2d", "max_pool2d", "adaptive_avg_pool2d"}
    assert_close(logits, theirs(x).logits, rtol=1e-3, atol=1e-3)

    ours.save_pretrained(tmp_path)
    assert_close(ResNet.from_pretrained(tmp_path).state_dict(), theirs.state_dict(), rtol=0, atol=0)

    # In float32, a ReLU within rounding of 0 may fall on either side.
    for model in ours, theirs:
        model.double()(x.double(), labels=torch.tensor([1, 2])).loss.backward()
    assert_close(*([p.grad for p in model.parameters()] for model in (ours, theirs)))
