"""The public names and signatures, which no release may change, and their docstrings."""

import ast
import contextlib
import doctest
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import numbapool
from numbapool._dispatch.functions import PUBLIC
from numbapool._ops.examples import lines_of

EXTREME = "x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False"
CONV = "x, weight, bias=None, stride=1, padding=0"
PATCHES = "kernel_size, dilation=1, padding=0, stride=1"
GAPS = "skipna=False, nodata=None, min_count=None"
WINDOW = "x, kernel_size, stride=None, padding=0, ceil_mode=False"
NORM = "clip=None, return_stats=False"
FORWARD = {
    "max_pool": (f"{EXTREME}, return_indices=False", f"padding_mode=None, {GAPS}"),
    "min_pool": (f"{EXTREME}, return_indices=False", f"padding_mode=None, {GAPS}"),
    "avg_pool": (
        "x, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
        "divisor_override=None",
        f"dilation=1, padding_mode=None, {GAPS}, dtype=None",
    ),
    "sum_pool": (WINDOW, f"dilation=1, padding_mode=None, {GAPS}"),
    "median_pool": (WINDOW, f"dilation=1, padding_mode=None, {GAPS}, dtype=None"),
    "mode_pool": (WINDOW, f"dilation=1, padding_mode=None, {GAPS}"),
    "var_pool": (WINDOW, f"ddof=0, dilation=1, padding_mode=None, {GAPS}"),
    "lp_pool": (
        "x, norm_type, kernel_size, stride=None, ceil_mode=False",
        "padding=0, dilation=1, padding_mode=None",
    ),
    "adaptive_max_pool": ("x, output_size, return_indices=False", GAPS),
    "fractional_max_pool": (
        "x, kernel_size, output_size=None, output_ratio=None, return_indices=False",
        f"samples, {GAPS}",
    ),
    "adaptive_avg_pool": ("x, output_size", f"{GAPS}, dtype=None"),
    "max_unpool": (
        "x, indices, kernel_size, stride=None, padding=0, output_size=None",
        "dilation=1, duplicates='last', check_indices=True",
    ),
    "conv": (
        f"{CONV}, dilation=1, groups=1",
        f"padding_mode='zeros', algorithm='auto', {GAPS}, dtype=None",
    ),
    "conv_transpose": (f"{CONV}, output_padding=0, groups=1, dilation=1", "algorithm='auto'"),
    "batch_norm": ("x, mean=None, var=None, weight=None, bias=None", f"eps=1e-05, {NORM}"),
    "group_norm": ("x, num_groups, weight=None, bias=None, eps=1e-05", NORM),
    "interpolate": (
        "x, size=None, scale_factor=None, mode='nearest', align_corners=None",
        "antialias=False, dtype=None",
    ),
    "unfold": (f"x, {PATCHES}", ""),
    "fold": (f"x, output_size, {PATCHES}", ""),
}


def signatures():
    for family, (positional, keywords) in FORWARD.items():
        keywords += ", channels_last=False, deterministic=False, out=None"
        keywords += "" if family.endswith(("fold", "norm")) else ", axes=None"
        yield family, "", positional, keywords
        if "return_indices" in positional:
            positional = positional.removesuffix(", return_indices=False")
            keywords += ", indices=None, check_indices=True"
        keywords = keywords.replace("return_stats=False", "stats=None")
        for part in (
            ["", "_input", "_weight"] if "conv" in family else [""] * (family != "mode_pool")
        ):
            yield family, f"_backward{part}", f"grad, {positional}", keywords
        if family == "max_pool":
            yield family, "_double_backward", f"grad_grad, {positional}", keywords


PINNED = {
    f"{family}{rank}d{suffix}": (positional, set(filter(None, keywords.split(", "))))
    for family, suffix, positional, keywords in signatures()
    for rank in (1, 2, 3)
} | {
    "vjp": ("f, *args, **options", set()),
    "jvp": ("f, args, tangents, **options", set()),
    "output_shape": ("f, *args, **options", set()),
    "prepare": ("f, *args, **options", {"clip=None"}),
    "show_config": ("", set()),
}
FUNCTIONS = [*(getattr(numbapool, name) for name in PINNED), numbapool.testing.gradcheck]


def test_public_names():
    visible = {name for name in vars(numbapool) if not name.startswith("_")}
    assert visible == set(numbapool.__all__) == {*PINNED, "testing"}
    assert numbapool.testing.__all__ == ["gradcheck"]


@pytest.mark.parametrize("name", PINNED)
def test_signature(name):
    function = getattr(numbapool, name)
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()
    ]
    keywords = {str(p) for p in parameters if p.kind == p.KEYWORD_ONLY}
    assert (", ".join(str(p) for p in parameters if str(p) not in keywords), keywords) == PINNED[
        name
    ]
    assert inspect.isfunction(function)
    assert function.__name__ == name
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_docstring_example(function):
    scope = vars(numbapool) | {"np": np, "gradcheck": numbapool.testing.gradcheck}
    example = doctest.DocTestParser().get_doctest(
        function.__doc__, scope, function.__name__, None, 0
    )
    failed, attempted = doctest.DocTestRunner(
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    ).run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", sorted(set(PINNED) - {"show_config"}))
def test_a_docstring_says_what_is_returned(name):
    text = " ".join(getattr(numbapool, name).__doc__.split())
    assert "Returns ---" in text
    assert ("`None` means `kernel_size`" in text) == ("stride=None" in PINNED[name][0])


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__name__)
def test_a_docstring_is_true_of_its_own_function(function):
    """A shape stands in for an array just where it says so, and the example has the right rank."""
    operation, text = PUBLIC[function], " ".join(function.__doc__.split())
    assert len(str(inspect.signature(function))) < 400
    assert ("IndexError For" in text) == ("check_indices" in operation.defaults)
    *setup, last = lines_of(operation)
    call = next(line for line in (last, *setup) if f"{operation.name}(" in line)
    exec("\n".join(setup), scope := vars(numbapool) | {"np": np})
    assert min(scope["x"].shape[-operation.rank :]) > 1
    scope[operation.name] = lambda *args, **options: operation.signature.bind(*args, **options)
    given = eval(call.removesuffix(".round(2)").rpartition(" = ")[2], scope).arguments
    given.pop("clip", None)
    for name in given.keys() & operation.stand_ins:
        entry = re.search(rf"\n{name}\n((?:    .*\n)+)", function.__doc__)[1]
        is_promised = "Its shape will do" in " ".join(entry.split())
        with contextlib.nullcontext() if is_promised else pytest.raises(TypeError):
            function(**given | {name: given[name].shape})


def test_importing_compiles_nothing_and_loads_no_extra():
    program = """
import sys, numba
from llvmlite import binding as llvm
steps = []
parse, load = llvm.parse_assembly, llvm.ExecutionEngine.finalize_object
# Any compiler has to parse a function's IR, and any cache to load its code.
llvm.parse_assembly = lambda ir, *more: steps.extend(ir.split("define ")[1:]) or parse(ir, *more)
llvm.ExecutionEngine.finalize_object = lambda engine: steps.append(engine) or load(engine)
import numbapool
assert not steps
numbapool.max_pool1d([1.0, 2.0], 2)
assert steps
extras = ("numbapool._cuda", "numba.cuda", "numba_cuda", "torch", "dask", "autograd", "cupy")
extras += ("xarray",)
assert not [name for name in sys.modules if name.startswith(extras)]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def names_in(source):
    """Dotted names, as they are imported, used or quoted."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{a.name}".lstrip(".") for a in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_the_files_that_know_numbas_private_api():
    package = Path(numbapool.__file__).parent
    private = re.compile(
        r"numba\.(core|np|cpython|misc|parfors|cuda\.(?!simulator|extending))|cuda\.cudadrv"
        r"|(builder|context)\._|(site\.)?context\.(active_code_library|call_conv)"
    )
    users = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if any(map(private.match, names_in(path.read_text())))
    }
    assert users == {
        "_jit/frontend.py",
        "_jit/private.py",
        "_cuda/runtime/toolkit.py",  # numba-cuda's
    }
