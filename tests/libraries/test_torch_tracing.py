"""PyTorch's operators, transforms and compiler."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import func
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

import numbapool

from ..checks import as_list
from ..operations import OPERATIONS, calls_of, random_cases
from ..plans import threads_offered
from .test_torch import leaves

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=str)
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated", "ignore::torch.jit.TracerWarning")


def network(library):
    def loss(x, weight, bias):
        y = library.max_pool2d(library.conv2d(x, weight, bias, 2, 1).tanh(), 2, 1)
        y = library.conv_transpose2d(library.avg_pool2d(y.sin(), 2, 1, 1), weight)
        return library.lp_pool2d(y, 2, 2).sum((-1, -2, -3))

    return loss


OURS, THEIRS = network(numbapool), network(F)


def arguments(batch=2, seed=0, size=5):
    rng = np.random.default_rng(seed)
    return tuple(torch.tensor(rng.normal(size=s)) for s in ((batch, 2, size, 5), (3, 2, 2, 2), 3))


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), options=None):
        if operator.namespace == "numbapool":
            self.calls.append((operator, args))
        return operator(*args, **options or {})


@every_operation
def test_opcheck(operation):
    (case,) = random_cases(operation, 3, seed=2)[2:]
    with Recorder() as recorder:
        for name, args, options in calls_of(case):
            arrays = {k: torch.tensor(a) for k, a in options.items() if isinstance(a, np.ndarray)}
            getattr(numbapool, name)(*map(torch.tensor, args), **options | arrays)
    assert len(recorder.calls) >= 2
    for operator, args in recorder.calls:
        args = [a.requires_grad_(a.is_floating_point()) if torch.is_tensor(a) else a for a in args]
        assert set(torch.library.opcheck(operator, args).values()) == {"SUCCESS"}


@every_operation
def test_meta_and_fake_tensors_get_the_real_shapes_and_strides(operation):
    def described(results):
        return [
            (y.shape, y.dtype, [step for step, n in zip(y.stride(), y.shape, strict=True) if n > 1])
            for y in as_list(results)
        ]

    for case in random_cases(operation, 12):
        for name, args, options in calls_of(case):
            function, tensors = getattr(numbapool, name), leaves(args)
            if tensors[0].ndim > 2:
                tensors[0] = tensors[0].detach().movedim(1, -1).contiguous().movedim(-1, 1)
            expected = described(function(*tensors, **options))
            assert described(function(*(t.to("meta") for t in tensors), **options)) == expected
            with FakeTensorMode() as mode:
                assert described(function(*map(mode.from_tensor, tensors), **options)) == expected


@every_operation
def test_vmap_over_each_array(operation):
    for case in random_cases(operation, 6):
        for name, args, options in calls_of(case):

            def function(*tensors, name=name, options=options):
                return as_list(getattr(numbapool, name)(*tensors, **options))

            for place, array in enumerate(tensors := [*map(torch.tensor, args)]):
                pair = array, -array if array.is_floating_point() else array // 2
                calls = [[*tensors[:place], a, *tensors[place + 1 :]] for a in pair]
                expected = [*map(torch.stack, zip(*(function(*c) for c in calls), strict=True))]
                dims = tuple(-1 if n == place else None for n in range(len(args)))
                calls[0][place] = torch.stack(pair, -1)
                assert_close(func.vmap(function, dims)(*calls[0]), expected, equal_nan=True)


def test_vmap_with_axes_and_shapes():
    x = torch.randn(3, 4, 6, 2)
    y, indices = func.vmap(lambda x: numbapool.max_pool1d(x, 2, axes=1, return_indices=True))(x)
    assert torch.equal(y, numbapool.max_pool1d(x, 2, axes=2))
    spread = func.vmap(
        lambda y, i: numbapool.max_pool1d_backward(y, (4, 6, 2), 2, axes=1, indices=i)
    )
    assert torch.equal(spread(y, indices), numbapool.max_pool1d_backward(y, x, 2, axes=2))
    unpool = func.vmap(lambda y, i: numbapool.max_unpool1d(y, i, 3, output_size=(4, 3, 6)))
    assert torch.equal(unpool(y, indices), numbapool.max_unpool1d(y, indices, 3, output_size=(6,)))
    with pytest.raises(ValueError, match="max_pool2d"):
        func.vmap(lambda x: numbapool.max_pool2d(x, 2))(torch.ones(4, 4))


def summed(f):
    return lambda *args: f(*args).sum()


ALL = 0, 1, 2
TRANSFORMS = {
    "grad": lambda f: func.grad(summed(f), ALL),
    "jvp": lambda f: lambda *args: func.jvp(f, args, arguments(seed=1)),
    "hessian": lambda f: func.hessian(summed(f), ALL),
    "reverse twice": lambda f: func.jacrev(func.jacrev(f, 2), ALL),
    "forward twice": lambda f: func.jacfwd(func.jacfwd(f, 2), ALL),
    "per sample": lambda f: func.vmap(func.grad(f, ALL), (0, None, None)),
    "grad of vmap": lambda f: func.grad(summed(func.vmap(f, (0, None, None))), ALL),
    "functionalize": func.functionalize,
    "vectorized": lambda f: lambda *a: torch.autograd.functional.jacobian(f, a, vectorize=True),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    assert_close(TRANSFORMS[name](OURS)(*arguments()), TRANSFORMS[name](THEIRS)(*arguments()))


def test_constants_and_numbers_inside_a_transform():
    x, taps = torch.arange(4.0), torch.ones(2)

    def function(scale):
        return (scale * numbapool.conv1d(x, taps, 0.5) + numbapool.conv1d(scale * x, taps, 1)).sum()

    for f in (
        func.grad(function),
        torch.compile(func.grad(function), fullgraph=True, backend="aot_eager"),
    ):
        assert f(torch.tensor(3.0)).item() == 19.5


class Module(torch.nn.Module):
    def forward(self, x, weight, bias):
        return OURS(x, weight, bias)


TRACERS = {
    "compile": lambda *args: torch.compile(OURS, fullgraph=True),
    "export": lambda *args: torch.export.export(Module(), args).module(),
    "strict export": lambda *args: torch.export.export(Module(), args, strict=True).module(),
    "make_fx": make_fx(OURS),
    "symbolic make_fx": make_fx(OURS, tracing_mode="symbolic"),
    "before dispatch": make_fx(OURS, pre_dispatch=True),
    "jit": lambda *args: torch.jit.trace(OURS, args),
}


def step(f, args):
    y = f(*(args := [a.requires_grad_() for a in args]))
    return y, torch.autograd.grad(y.square().sum(), args)


@pytest.mark.parametrize("name", TRACERS)
def test_a_trace_serves_other_values_and_their_gradients(name):
    traced = TRACERS[name](*arguments())
    assert_close(step(traced, arguments(seed=1)), step(THEIRS, arguments(seed=1)))


def test_one_graph_serves_every_batch_size():
    torch.compiler.reset()
    compiled = torch.compile(OURS, fullgraph=True, backend="aot_eager", dynamic=True)
    step(compiled, arguments(7))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(step(compiled, arguments(9)), step(THEIRS, arguments(9)))
    assert_close(step(compiled, arguments(9, size=8)), step(THEIRS, arguments(9, size=8)))


def test_an_exported_program_loads_in_a_new_process(tmp_path):
    free = {0: torch.export.Dim("batch")}, None, None
    torch.export.save(
        torch.export.export(Module(), arguments(), dynamic_shapes=free), tmp_path / "a.pt2"
    )
    torch.save((arguments(5), THEIRS(*arguments(5))), tmp_path / "b.pt")
    program = (
        "import torch, numbapool.torch; args, y = torch.load('b.pt');"
        "torch.testing.assert_close(torch.export.load('a.pt2').module()(*args), y)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_compiled_backward_functions_and_transforms():
    def function(x, weight, bias):
        y, indices = numbapool.max_pool2d(x, x.shape[-1] // 2, return_indices=True)
        grad = numbapool.max_pool2d_backward(y, x.shape, 2, indices=indices)
        gradients = numbapool.conv2d_backward(numbapool.conv2d(x, weight), x, weight)
        return grad, gradients, func.grad(summed(OURS))(x, weight, bias)

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    assert_close(compiled(*arguments()), function(*arguments()))


def test_what_cannot_be_compiled_runs_between_graphs():
    layer = numbapool.prepare(numbapool.conv1d, np.array([1.0, 2.0]))

    def function(x):
        numbapool.max_pool1d(x + 1, 2, out=(out := torch.empty(3, dtype=x.dtype)))
        y, pullback = numbapool.vjp(numbapool.max_pool1d, x, 2)
        return layer(out), torch.as_tensor(numbapool.sum_pool1d(x.numpy(), 2)), pullback(y)[0]

    compiled = torch.compile(function, backend="aot_eager")
    for x in torch.randn(2, 6, dtype=torch.float64):
        assert_close(compiled(x), function(x))


@pytest.mark.parametrize("trace", [torch.jit.trace, lambda f, x: make_fx(f)(x)])
def test_what_a_trace_would_miss_is_refused(trace):
    layer, out = numbapool.prepare(numbapool.conv1d, np.ones(2)), torch.empty(2)
    for function in lambda x: layer(x), lambda x: numbapool.max_pool1d(x, 2, out=out):
        with pytest.raises(RuntimeError, match="cannot be traced"):
            trace(function, torch.ones(4))
    with pytest.raises(RuntimeError, match="cannot be traced"):
        torch.fx.symbolic_trace(lambda x: numbapool.max_pool1d(x, 2))


def test_the_profiler_names_each_operation_and_changes_nothing():
    x, out = torch.ones(4, requires_grad=True), torch.empty(2)
    with torch.profiler.profile(acc_events=True) as profile:
        numbapool.avg_pool1d(x, 2).sum().backward()
        assert numbapool.sum_pool1d(x.detach(), 2, out=out).tolist() == [2, 2]
        assert type(numbapool.conv1d(np.ones(3), out)) is np.ndarray
    names = [event.name for event in profile.events() if event.name.startswith("numbapool::")]
    assert names == ["numbapool::avg_pool1d", "numbapool::avg_pool1d_backward"]


def test_calls_keep_within_pytorchs_threads():
    x, before = torch.ones(16, 512, 512), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threads_offered() as workers:
            numbapool.max_pool2d(x, 2)
    finally:
        torch.set_num_threads(before)
    assert set(workers) == {1}
    with threads_offered() as workers:
        numbapool.max_pool2d(x, 2)
    assert (max(workers) > 1) == (before > 1)


@pytest.mark.filterwarnings("ignore:The .grad attribute")
def test_an_eager_graphs_backward_inside_a_compiled_function():
    x = torch.arange(4.0).requires_grad_()
    torch.compile(lambda y: (2 * y).sum().backward(), backend="aot_eager")(
        numbapool.max_pool1d(x, 2)
    )
    assert x.grad.tolist() == [0, 2, 0, 2]


def test_func_differentiates_an_exported_program():
    class Energy(torch.nn.Module):
        def forward(self, x):
            return numbapool.max_pool1d(x, 2).square().sum()

    x = torch.arange(4.0)
    assert torch.func.grad(torch.export.export(Energy(), (x,)).module())(x).tolist() == [0, 2, 0, 6]


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
def test_flops_are_counted_as_pytorch_counts_them(name):
    counts = []
    for library in numbapool, torch.nn.functional:
        x, weight = (torch.ones(2, 2, n, n, requires_grad=True) for n in (7, 3))
        with FlopCounterMode(display=False) as counter:
            getattr(library, name)(x, weight, stride=2).sum().backward()
        counts.append(counter.get_total_flops())
    assert counts[0] == counts[1] > 0
