"""With `enable()`, PyTorch's models run on our kernels, and nothing else about them changes."""

import copy
import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import numbapool
from numbapool.torch import convert, disable, enable

from .forced import assert_alike, forced, watched

MODULES = [
    ("Conv", (4, 6, 3), {"stride": 2, "padding": 1, "groups": 2}),
    ("Conv", (4, 4, 2), {"padding": "same", "padding_mode": "circular", "bias": False}),
    ("ConvTranspose", (4, 6, 3), {"stride": 2, "padding": 1, "output_padding": 1, "groups": 2}),
    ("MaxPool", (3, 2, 1), {"ceil_mode": True, "return_indices": True}),
    ("AvgPool", (3, 2, 1), {"ceil_mode": True, "count_include_pad": False}),
    ("AdaptiveMaxPool", (4,), {"return_indices": True}),
    ("AdaptiveAvgPool", (4,), {}),
]


def small_model():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(True), nn.MaxPool2d(2), nn.ConvTranspose2d(8, 4, 2, 2)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d((None, 2)))


def step(model, x):
    x = x.detach().requires_grad_()
    y, *indices = y if isinstance(y := model(x), tuple) else (y,)
    grad = torch.arange(y.numel()).reshape(y.shape).sin().to(y.dtype)
    return y, *indices, *torch.autograd.grad(y, [x, *model.parameters()], grad)


def served(call, **tolerance):
    """The operations that a call runs on, once it is seen to give what PyTorch gives."""
    expected = call()
    with forced() as names:
        assert_alike(call(), expected, **tolerance)
    return set(names)


def is_on():
    return "aten.py" in torch._C._dispatch_dump("aten::convolution")


def test_the_switch():
    assert not is_on()
    with enable():
        with enable():
            disable()
            disable()
            assert not is_on()
        assert is_on()
    assert not is_on()
    with pytest.raises(KeyError), enable():
        raise KeyError
    assert not is_on()


def test_convert_is_the_switch():
    model = small_model()
    assert convert(model) is model
    was_on = is_on()
    disable()
    assert was_on
    assert type(model[0]) is nn.Conv2d


def test_only_calls_that_gain_are_taken():
    weight = torch.ones(32, 32, 3, 3)
    with watched() as names:
        functional.conv2d(torch.ones(1, 32, 4, 4), weight)
        deep = torch.ones(1, 512, 7, 7).contiguous(memory_format=torch.channels_last)
        functional.conv2d(deep, torch.ones(512, 512, 3, 3))
        assert not names
        functional.conv2d(torch.ones(4, 32, 40, 40), weight)
        assert names == ["conv2d"]


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("name", "args", "options"), MODULES)
def test_each_module_however_its_input_lies(name, args, options, rank):
    torch.manual_seed(0)
    module = getattr(nn, f"{name}{rank}d")(*args, **options).double()
    x = torch.randn(2, 4, *(8, 6, 7)[:rank], dtype=torch.float64).mul(2).round()  # with ties
    last = x.movedim(1, -1).contiguous()
    photo = last[0].movedim(-1, 0).unsqueeze(0)
    for form in x, x[0], last.movedim(-1, 1), photo, x[..., 1:], x[:1].expand_as(x):
        assert len(served(lambda form=form: step(module, form))) >= 2


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_strides_follow_the_backend_that_pytorch_would_choose(kind, rank):
    for size, groups, kernel, moved in itertools.product((3, 30), (1, 8), (1, 3), range(4)):
        module = getattr(nn, f"{kind}{rank}d")(8, 8, kernel, groups=groups)
        x = torch.randn(1 + (size > 3), 8, size, *[4] * (rank - 1))
        for bit, tensor in enumerate((x, module.weight)):
            if moved >> bit & 1:
                tensor.data = tensor.data.movedim(1, -1).contiguous().movedim(-1, 1)
        assert served(lambda module=module, x=x: step(module, x), rtol=1e-4, atol=1e-4)


def test_a_weight_that_changes_without_notice():
    module, x = nn.Conv2d(2, 2, 3, bias=False), torch.randn(1, 2, 5, 5)
    with forced(), torch.no_grad():
        y = module(x)
        module.weight.data.mul_(2)
        assert_close(module(x), 2 * y)


def test_the_graph_and_the_counter_see_pytorchs_operators():
    model, x = small_model(), torch.randn(2, 3, 8, 8)

    def look():
        saved = []
        hooks = torch.autograd.graph.saved_tensors_hooks(
            lambda t: saved.append(t) or t, lambda t: t
        )
        with hooks, FlopCounterMode(display=False) as counter:
            (y := model[:4](x)).sum().backward()
        return y.grad_fn.name(), [t.shape for t in saved], counter.get_total_flops()

    expected = look()
    with forced() as names:
        assert look() == expected
    assert "conv2d_backward_weight" in names


@pytest.mark.filterwarnings("ignore")
def test_fusing_and_a_replaced_method():
    model, x = small_model().eval(), torch.randn(1, 3, 8, 8)
    with forced() as names:
        fused = torch.ao.quantization.fuse_modules(model, ["0", "1"])
        assert_close(fused(x), model(x))
        model[0]._conv_forward = lambda *_: x
        assert model[0](x) is x
    assert type(fused[0]).__name__ == "ConvReLU2d"
    assert "conv2d" in names


def test_one_graph_serves_every_length():
    module, graphs = nn.Conv1d(2, 3, np.int64(3)), []
    compiled = torch.compile(
        module, dynamic=True, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph
    )
    with forced() as names:
        for length in range(10, 22):
            assert compiled(torch.ones(4, 2, length)).shape[-1] == length - 2
    assert (len(graphs), len(names)) == (1, 12)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_tracers():
    model, x = small_model(), torch.randn(2, 3, 8, 8)
    with forced():
        tracers = (
            torch.compile(model, fullgraph=True, dynamic=False),
            torch.export.export(model, (x,)).module(),
            torch.fx.symbolic_trace(model),
            torch.jit.script(model[:4]),
        )
        recorded = torch.jit.trace(model, x)
    assert_close(recorded(-x), model(-x))
    for traced in tracers:
        assert "conv2d" in served(lambda traced=traced: [traced(-x)])


def test_results_can_be_changed_and_storage_resized():
    module, x = nn.Conv2d(2, 2, 3), torch.randn(1, 2, 6, 6)
    with forced():
        for y in nn.AdaptiveAvgPool2d(1)(module(x)), nn.AdaptiveAvgPool2d(2)(module(x)):
            y += 1
            y.sum().backward()
        for tensor in module(x), x, module.weight, module.weight.grad:
            assert tensor.untyped_storage().resize_(0).nbytes() == 0


def test_an_input_that_is_shared_until_written_stays_shared():
    x = torch.ones(1, 2, 6, 6)._lazy_clone()
    with forced() as names:
        functional.conv2d(x, x), numbapool.max_pool2d(x, 2)
    assert names == ["conv2d"]
    assert torch._C._is_cow_tensor(x)


def test_autocast():
    model, x = small_model(), torch.randn(2, 3, 12, 12)
    pool = nn.MaxPool3d(2, return_indices=True)
    with torch.autocast("cpu"):
        assert "conv2d_backward_weight" in served(lambda: step(model, x), rtol=0.03, atol=0.03)
        assert served(lambda: pool(x.bfloat16())) == {"max_pool3d"}


@pytest.mark.parametrize(
    ("module", "x"),
    [
        (nn.Conv1d(2, 2, 3, device="meta"), torch.ones(1, 2, 5, device="meta")),
        (nn.AvgPool2d(2), torch.arange(16).reshape(1, 4, 4)),
        (nn.AdaptiveAvgPool2d(0), torch.ones(1, 4, 4)),
        (nn.Conv1d(2, 2, 3), torch.ones(0, 2, 5)),
    ],
)
def test_the_rest_goes_to_pytorch(module, x):
    assert not served(lambda: [module(x)])


def assert_as_it_was(model, x, expected):
    """A pretrained model's logits by the real rule, and its gradients with every call forced."""
    logits = model(x).logits
    with watched() as names:
        assert_close(model(x).logits, logits, rtol=1e-3, atol=2e-3)
    assert expected <= set(names)

    def gradients():  # in float32, a ReLU within rounding of 0 may fall on either side
        y = double(x.double()).logits
        weights = [p for p in double.parameters() if p.ndim > 2]
        return torch.autograd.grad(y, weights, torch.arange(y.numel()).reshape(y.shape).sin().to(y))

    double = copy.deepcopy(model).double()
    assert any("backward" in name for name in served(gradients, rtol=1e-6, atol=1e-6))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_pretrained_vision_model():
    from skimage.data import chelsea
    from transformers import ResNetForImageClassification

    model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    photo = torch.from_numpy(chelsea()[::2, 80:380:2]).permute(2, 0, 1).unsqueeze(0) / 64 - 2
    assert_as_it_was(model, photo, {"conv2d"})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_pretrained_speech_model():
    from transformers import Wav2Vec2ForCTC

    model = Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h", num_hidden_layers=2)
    chirp = torch.linspace(0, math.sqrt(2000), 8000).square().sin()
    assert_as_it_was(model.eval(), chirp[None], {"conv1d"})
