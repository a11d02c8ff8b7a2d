"""Time numbapool beside its peers on the CPU, and print the comparison as Markdown.

    python asv_bench/compare.py [--tables NAME ...] [--rows NAME ...] [--docs FOLDER]

Each result is checked first. Contestants then take turns over several rounds, with a pause for
idle threads to stop spinning, and each keeps its least time. A ratio is the peer's time over ours.
"""

import argparse
import collections
import functools
import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import numba
import numpy as np
import peers
import resnet
import torch
import twins
from benchmarks import compiled, everyday, images, locality, networks, resizing, training
from benchmarks.start import FIRST_STEP, Start, seconds_of
from benchmarks.workloads import CONVOLUTION, POOLING, SINGLE, TINY, Workload
from report import Line, check, draw, print_table, summary_of, table_of

import numbapool
from numbapool.torch import enable

PAUSE = 0.08
TURN = 0.05


def least_times(calls, rounds, repeat=1, pause=PAUSE, turn=TURN):
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for number, call in enumerate(calls):
            time.sleep(pause)
            began, runs = time.perf_counter(), 0
            while runs < 2 or time.perf_counter() - began < turn:
                start = time.perf_counter()
                for _ in range(repeat):
                    call()
                best[number] = min(best[number], (time.perf_counter() - start) / repeat)
                runs = runs + 1
    return best


_best_rates = collections.defaultdict(float)


def matmul_rate(dtype):
    """The best so far: one slow moment of the machine would flatter every row after it."""
    matrix, name = np.ones((2048, 2048), dtype), np.dtype(dtype).name
    for _ in range(1 if name in _best_rates else 12):
        rate = 2 * len(matrix) ** 3 / least_times([lambda: matrix @ matrix], 1)[0]
        _best_rates[name] = max(_best_rates[name], rate)
    return _best_rates[name]


def copy_time(nbytes, rounds):
    """The time that `np.copyto` takes to read and write as many bytes, on as many threads."""
    threads = numba.get_num_threads()
    parts = [np.ones((2, nbytes // (2 * threads)), np.uint8) for _ in range(threads)]
    repeat = max(2**26 // nbytes, 1)

    def copy(part):
        for _ in range(repeat):
            np.copyto(*part)

    with ThreadPoolExecutor(threads) as pool:
        return least_times([lambda: list(pool.map(copy, parts))], rounds)[0] / repeat


def share_of_limit(work, is_step, seconds, rounds):
    if work.row.filters:
        return work.flops[is_step] / seconds / matmul_rate(work.grad.dtype)
    return copy_time(work.bytes[is_step], rounds) / seconds


def step(row, rounds, channels_last=False, dtype=np.float32):
    work = Workload(row, channels_last, dtype)
    theirs = peers.pytorch(work, True)
    check(row.name, work.step(), peers.in_our_layout(work, theirs()))
    ours, peer = least_times([work.step, theirs], rounds)
    return Line(row.name, ours, peer, "PyTorch", share_of_limit(work, True, ours, rounds))


def forward(row, rounds):
    work = Workload(row)
    rivals = {
        "PyTorch": peers.pytorch(work, False),
        "ONNX Runtime": peers.onnx_runtime(*peers.onnx_of_row(work), numba.get_num_threads()),
        "JAX": peers.jitted_jax(work),
    }
    for call in rivals.values():
        check(row.name, [work.forward()], call())
    name = f"{row.name} ({'convolution' if row.filters else 'pooling'})"
    line = against_fastest(name, work.forward, rivals, rounds)
    return line._replace(share_of_limit=share_of_limit(work, False, line.ours, rounds))


def runtimes(model):
    makers = {"ONNX Runtime": peers.onnx_runtime, "OpenVINO": peers.openvino}
    return {name: make(*model, numba.get_num_threads()) for name, make in makers.items()}


def against_fastest(name, call, rivals, rounds):
    ours, *theirs = least_times([call, *rivals.values()], rounds)
    return Line(name, ours, *min(zip(theirs, rivals, strict=True)), None)


def layer(row, rounds, channels_last=False):
    work = Workload(row, channels_last)
    rivals = runtimes(peers.onnx_of_row(work)) | {"PyTorch": peers.pytorch(work, False)}
    call = work.prepared()
    for rival in rivals.values():
        check(row.name, [np.moveaxis(call(), -1, 1) if channels_last else call()], rival())
    return against_fastest(row.name, call, rivals, rounds)


def whole_network(name, rounds):
    ours = networks.Network(name)
    rivals = runtimes(peers.onnx_of_network(ours))
    for rival in rivals.values():
        check(name, [ours()], rival())
    return against_fastest(name, ours, rivals, 3 * rounds)


def image(row, rounds):
    x, weight = images.arrays_of(row)
    call = images.call_of(row, x, weight)
    rivals, y = peers.for_images(row, x, weight, numba.get_num_threads()), call()
    for rival in rivals.values():
        if y.dtype.kind == "u":  # OpenCV rounds halves up
            assert np.abs(y.astype(int) - rival()).max() <= (row.job != "dilate"), row.name
        else:
            check(row.name, [y], [rival()])
    line = against_fastest(row.name, call, rivals, rounds)
    return line._replace(share_of_limit=copy_time(x.nbytes + y.nbytes, rounds) / line.ours)


def everyday_job(row, rounds):
    x = everyday.array_of(row)
    call, rivals = everyday.call_of(row, x), peers.for_everyday(row, x, numba.get_num_threads())
    for rival in rivals.values():
        y, other = call(), rival()
        if row.job == "mode":  # tinybrain settles ties otherwise
            assert np.mean(y == other.reshape(y.shape)) > 0.95, row.name
        else:  # OpenCV rounds the taps for uint8
            check(row.name, [y], [other], 5e-3 if y.dtype.kind == "u" else 1e-3)
    return against_fastest(row.name, call, rivals, rounds)


def resized(row, rounds):
    arrays = resizing.arrays_of(row)
    peer, theirs = peers.for_resizing(row, *arrays, threads=numba.get_num_threads())
    ours = resizing.call_of(row, *arrays)
    check(row.name, ours(), theirs(), 5e-3 if row.dtype == "u1" else 1e-3)
    return against_fastest(row.name, ours, {peer: theirs}, rounds)


def numpy_loop(name, rounds):
    """Each side has its better layout."""
    layouts, ours = ("first", "last"), [training.Step(name, last) for last in (False, True)]
    theirs = [*map(twins.twin_of, ours)]
    for mine, other in zip(ours, theirs, strict=True):
        check(name, mine(), other(), 0.1)  # rounding flips some ReLUs, which a deep gradient feels
        check(name, mine()[:1], other()[:1])
    times = least_times([*ours, *theirs], rounds)
    (mine, layout), (other, peer) = (
        min(zip(t, layouts, strict=True)) for t in (times[:2], times[2:])
    )
    return Line(f"{name}, {layout}", mine, other, f"PyTorch, {peer}", None)


def tiny(row, rounds):
    work = Workload(row)
    theirs = peers.pytorch(work, False)
    check(row.name, [work.forward()], theirs())
    return Line(row.name, *least_times([work.forward, theirs], rounds, 200), "PyTorch", None)


def enabled(call):
    def within():
        with enable():
            return call()

    return within


def trained(name, rounds, autocast=False):
    """Each side has its better memory format."""
    forms = models.formats_of(name)
    theirs = [models.training_step(name, form, autocast) for form in forms]
    ours = [enabled(models.training_step(name, form, autocast)) for form in forms]
    for mine, other in zip(ours, theirs, strict=True):
        check(name, [mine().numpy()], [other()], 0.2 if autocast else 1e-3)
    times = least_times([*ours, *theirs], rounds)
    (mine, form), (other, peer) = (
        min(zip(t, forms, strict=True)) for t in (times[: len(forms)], times[len(forms) :])
    )
    return Line(f"{name}, {form}", mine, other, f"PyTorch, {peer}", None)


def one_image(row, rounds):
    call, times = models.inference(*row.split(", ")), []
    check(row, [enabled(call)().numpy()], [call()], 1e-3)
    for _ in range(3 * rounds):
        with enable():
            ours = least_times([call], 1)
        times.append(ours + least_times([call], 1))
    return Line(row, *np.min(times, axis=0), "PyTorch", None)


def on_tensors(name, rounds):
    work, is_step = Workload(TINY[-1]), name.endswith("backward")
    tensors = [torch.tensor(array, requires_grad=is_step) for array in work.args]
    grad = torch.tensor(work.grad)

    def call(library):
        y = library.conv2d(*tensors, **work.options)
        return torch.autograd.grad(y, tensors, grad) if is_step else [y]

    calls = [functools.partial(call, library) for library in (numbapool, torch.nn.functional)]
    check(name, [y.numpy() for y in calls[0]()], calls[1]())
    return Line(name, *least_times(calls, rounds, 100), "PyTorch", None)


def one_thread(row, rounds):
    work, threads = Workload(row), numba.get_num_threads()

    def alone():
        numba.set_num_threads(1)
        work.step()
        numba.set_num_threads(threads)

    return Line(row.name, *least_times([work.step, alone], rounds), "one thread", None)


def network(name, rounds):
    ours, theirs = resnet.contestants()
    check(name, ours()[:1], theirs()[:1])
    return Line(name, *least_times([ours, theirs], rounds), "PyTorch", None)


def start(name, rounds):
    ours = (
        Start().track_cold if name == "Empty cache" else functools.partial(seconds_of, FIRST_STEP)
    )
    theirs = functools.partial(seconds_of, "import torch")
    return Line(name, *least_times([ours, theirs], rounds), "`import torch`", None)


def in_njit(name, rounds):
    function, seconds = compiled.compiled_step()
    print(f"Compiling it took {seconds:.1f} s.", file=sys.stderr)
    calls = [functools.partial(f, *compiled.ARRAYS) for f in (function, compiled.step)]
    return Line(name, *least_times(calls, rounds, 200), "from Python", None)


def check_cost(row, rounds):
    name, direction = row.split(", ")
    call, other = locality.call_of(name, direction), "fast" if name in locality.DENSE else "direct"
    check(row, [call("auto")], [call("direct")])
    calls = [functools.partial(call, algorithm) for algorithm in ("auto", other)]
    return Line(row, *least_times(calls, 3 * rounds), f'`"{other}"`', None)


def filter_check_cost(row, rounds):
    call, other = locality.filter_call(row), locality.FILTERS[row][2]
    calls = [functools.partial(call, algorithm) for algorithm in ("auto", other)]
    check(row, *([np.nan_to_num(each(), posinf=0, neginf=0)] for each in calls))
    return Line(row, *least_times(calls, 3 * rounds), f'`"{other}"`', None)


def in_each_direction(names):
    return [", ".join(pair) for pair in itertools.product(names, locality.DIRECTIONS)]


TABLES = {
    "loop": ("A training step in a NumPy loop", list(training.NETWORKS), numpy_loop),
    "pool-first": ("Pooling step, channels-first", POOLING, step),
    "pool-last": (
        "Pooling step, channels-last",
        POOLING,
        functools.partial(step, channels_last=True),
    ),
    "conv-first": ("float32 convolution step, channels-first", CONVOLUTION, step),
    "conv-last": (
        "float32 convolution step, channels-last",
        CONVOLUTION,
        functools.partial(step, channels_last=True),
    ),
    "conv-double": (
        "float64 convolution step",
        CONVOLUTION,
        functools.partial(step, dtype=np.float64),
    ),
    "forward": ("Forward alone, channels-first", POOLING + CONVOLUTION, forward),
    "layers-first": ("Prepared layers on one image, channels-first", networks.LAYERS, layer),
    "layers-last": (
        "Prepared layers on one image, channels-last",
        networks.LAYERS,
        functools.partial(layer, channels_last=True),
    ),
    "networks": ("Whole networks on one image", list(networks.NETWORKS), whole_network),
    "images": ("Images, rasters and signals", images.ROWS, image),
    "everyday": ("Everyday filters", everyday.FILTERS, everyday_job),
    "statistics": ("Medians, variances and modes", everyday.STATISTICS, everyday_job),
    "resizing": ("Resizing", resizing.ROWS, resized),
    "trained": ("A PyTorch model's training step", list(models.MODELS), trained),
    "one-image": (
        "A PyTorch model on one image",
        [f"{name}, {form}" for name in models.MODELS for form in models.formats_of(name)],
        one_image,
    ),
    "tiny": ("Tiny calls", TINY, tiny),
}
UNCHARTED = {
    "medians": ("Float medians beside SciPy's", everyday.SCIPY_MEDIANS, everyday_job),
    "autocast": (
        "A PyTorch model under autocast",
        list(models.MODELS),
        functools.partial(trained, autocast=True),
    ),
    "tensors": ("Tiny calls on tensors", ["Tiny conv", "Tiny conv and its backward"], on_tensors),
    "threads": ("A step on one image or plane", SINGLE, one_thread),
    "dense": ("The check on transforms, dense data", in_each_direction(locality.DENSE), check_cost),
    "sparse": (
        "The check on transforms, sparse data",
        in_each_direction(locality.SPARSE),
        check_cost,
    ),
    "filters": ("The check on large filters", list(locality.FILTERS), filter_check_cost),
    "njit": ("Inside `@njit`", ["Six tiny calls"], in_njit),
    "resnet": ("The ResNet-18 example", ["Logits and input gradient"], network),
    "start": ("A first training step in a new process", ["Empty cache", "Warm cache"], start),
}


ROWS_PAGE = """# Every row

`asv_bench/compare.py` writes this page. [Performance](performance.md) has the command, the machine
and the method. A ratio is the peer's time over ours.
"""


def publish(results, folder):
    """And print the summary, for the page on performance."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    tables = (table_of(title, lines) + "\n" for title, lines in results.items())
    (folder / "performance-rows.md").write_text(ROWS_PAGE + "".join(tables))
    charted = {title: results[title] for title, *_ in TABLES.values() if title in results}
    draw(charted, folder / "images" / "speed.png")
    of_images = (results.get(TABLES[name][0], []) for name in ("images", "everyday", "statistics"))
    if together := [line for lines in of_images for line in lines]:
        charted["Images, everyday filters and statistics together"] = together
    print("\n| Work | Geometric mean | Worst row |\n|---|--:|---|")
    for title, lines in charted.items():
        print("| {} | {} | {} |".format(title, *summary_of(lines)))


def main():
    tables = TABLES | UNCHARTED
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--rows", nargs="+", help="only the rows of these names")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--docs", type=Path, help="write the page of rows and the chart there")
    given = parser.parse_args()
    torch.set_num_threads(numba.get_num_threads())
    numbapool.show_config()
    results = {}
    for title, rows, measure in map(tables.get, given.tables):
        if chosen := [
            row for row in rows if not given.rows or getattr(row, "name", row) in given.rows
        ]:
            results[title] = print_table(title, (measure(row, given.rounds) for row in chosen))
    if given.docs:
        publish(results, given.docs)


if __name__ == "__main__":
    main()
