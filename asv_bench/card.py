"""Check and time numbapool on a GPU within ten minutes, and write one report.

    python asv_bench/card.py [--report FILE] [--kernels FOLDER] [--stages NAME ...]

It needs no network and no installation. The most telling checks come first. A stage that fails or
runs out of time is noted, and the next one starts. `--emulator` rehearses it without a GPU.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
GRACE_SECONDS = 5  # for pytest to report what it has, once it is interrupted
PATHS = "tests/test_device_paths.py"
SAMPLE = "tensor_cores and 17-32 or split_sum and 3-2 or disjoint or subnormals or between_two_runs"
DESCRIBE = """
import numbapool
print(numbapool.__file__)
numbapool.show_config()
from numba import cuda
print("driver:", cuda.driver.get_version())
print("capabilities:", [gpu.compute_capability for gpu in cuda.gpus])
cuda.current_context()
"""
NO_TESTS = 5  # pytest's status


class Stage(NamedTuple):
    name: str
    share: float  # of the time. What it leaves goes to the next stage.
    command: list[str]


def stages(given):
    def pytest(kinds, *arguments, among="", workers="auto"):
        devices = [f"--device={kind}" for kind in (["emulator"] if given.emulator else kinds)]
        chosen = " and ".join(f"({words})" for words in (among, given.tests) if words)
        options = f"-q --tb=short -Wdefault -rfEs -n {workers} --maxprocesses 16".split()
        return [sys.executable, "-m", "pytest", *options, *devices, "-k", chosen, *arguments]

    def sanitized(tool):
        """The emulator makes those checks itself."""
        sanitizer = f"compute-sanitizer --tool {tool} --error-exitcode 1 --report-api-errors no"
        sample = pytest(["numba"], PATHS, among=SAMPLE, workers=0)
        return sample if given.emulator else [*sanitizer.split(), *sample]

    timings = [sys.executable, "asv_bench/gpu.py", *["--emulator"] * given.emulator]
    describe = "import tests.emulator" * given.emulator + DESCRIBE
    return [
        Stage("machine", 0.04, [sys.executable, "-c", describe]),
        Stage("card", 0.16, pytest(["numba"], "tests/gpu_hardware")),
        Stage("kernels", 0.25, pytest(["numba"], PATHS, "tests/test_reference.py")),
        Stage("memcheck", 0.07, sanitized("memcheck")),
        Stage("racecheck", 0.07, sanitized("racecheck")),
        Stage("timings", 0.33, [*timings, "--rows", *given.rows]),
        Stage("libraries", 0.08, pytest(["cupy", "torch"], "tests/test_reference.py")),
    ]


def run(command, seconds, environment, report):
    """Gives the outcome in words. No process of the command is left."""
    try:
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=report, stderr=report, start_new_session=True
        )
    except OSError as error:
        return f"could not start: {error}"
    try:
        status = process.wait(max(seconds - GRACE_SECONDS, 0))
        return {0: "passed", NO_TESTS: "matched no test"}.get(
            status, f"failed with status {status}"
        )
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        return "ran out of time"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run_all(chosen, seconds, environment, path):
    """Gives whether all passed. The report is whole up to any moment at which this is stopped."""
    deadline, outcomes = time.monotonic(), {}
    whole = sum(stage.share for stage in chosen)
    with path.open("w", buffering=1) as report:
        for name, share, command in chosen:
            began, deadline = time.monotonic(), deadline + seconds * share / whole
            print(f"\n## {name}\n", file=report)
            outcome = run(command, deadline - began, environment, report)
            outcomes[name] = outcome, f"{name}: {outcome}, after {time.monotonic() - began:.0f} s"
            print(outcomes[name][1], flush=True)
        print("\n## Summary\n", *(line for _, line in outcomes.values()), sep="\n", file=report)
    return all(outcome == "passed" for outcome, _ in outcomes.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--report", type=Path, default=Path("card-report.md"))
    parser.add_argument("--kernels", type=Path, help="a folder that keeps compiled kernels")
    parser.add_argument("--seconds", type=float, default=570, help="for all stages together")
    parser.add_argument("--stages", nargs="+", help="only these")
    parser.add_argument("--tests", default="", help="only the tests that match, as for pytest -k")
    parser.add_argument("--rows", nargs="+", default=[], help="only time the rows of these names")
    parser.add_argument("--emulator", action="store_true", help="rehearse, and compile for sm_90")
    given = parser.parse_args()
    names = [stage.name for stage in stages(given)]
    if unknown := set(given.stages or names) - set(names):
        parser.error(f"no stage is named {min(unknown)!r}; choose from {', '.join(names)}")

    if not given.seconds > 0:
        parser.error(f"--seconds must be above 0, got {given.seconds}")
    given.report.parent.mkdir(parents=True, exist_ok=True)

    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or JAX takes most of the GPU's memory
    }
    if given.kernels:
        environment["NUMBA_CACHE_DIR"] = str(given.kernels.resolve())
    chosen = [stage for stage in stages(given) if stage.name in (given.stages or names)]
    is_right = run_all(chosen, given.seconds, environment, given.report)
    print(f"The report is in {given.report}")
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
