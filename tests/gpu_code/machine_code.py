"""What the machine code of a call's launches is made of. Nothing runs."""

import collections
import functools
import importlib.metadata
import re
import subprocess
import tempfile
from typing import NamedTuple

from .. import emulator  # isort: skip
from numbapool._cuda.runtime import kernels, toolkit
from numbapool._dispatch.functions import bind
from numbapool._dispatch.outlines import checked
from numbapool._dispatch.plans import KeepingPlan

from ..plans import plan_of

DEVICES = {"sm_90": 0, "sm_80": 1}
INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?\w+ )?([\w.]+)([^;]*);")


class Code(NamedTuple):
    ptx: str
    opcodes: list[str]  # up to the subroutines for rare cases, such as a division's
    loops: list[range]
    registers: int
    stack_bytes: int  # spills are here too
    shared_bytes: int

    def executed(self, trips):
        """An upper bound for one thread, which takes both sides of every branch."""
        return len(self.opcodes) + (trips - 1) * len(set().union(*self.loops))

    def hottest_loop(self):
        """The count of each opcode in the shortest loop that has nearly all multiply-adds."""
        counts = [collections.Counter(self.opcodes[n] for n in loop) for loop in self.loops]
        most = max(count["FFMA"] for count in counts)
        return min((count for count in counts if count["FFMA"] > 0.9 * most), key=sum_of)


def sum_of(counts):
    return sum(counts.values())


def _tool(name, *args):
    (program,) = (f for f in importlib.metadata.files(f"nvidia-cuda-{name}") if f.name == name)
    return subprocess.check_output([program.locate(), *args], text=True)


@functools.cache
def code_of(kernel, architecture="sm_90"):
    gpu = toolkit.gpus()[DEVICES[architecture]]
    with gpu, tempfile.NamedTemporaryFile() as file:
        name, cubin = kernels.binary(kernel, gpu.compute_capability)
        file.write(cubin), file.flush()
        usage = _tool("cuobjdump", "-res-usage", file.name)
        listing = _tool("nvdisasm", "-c", file.name)
    assert architecture in listing
    opcodes, labels, loops = [], {}, []
    for line in re.split(r"\n\s*\.(?:weak|type)\s+\$", listing)[0].splitlines():
        if label := re.fullmatch(r"(\.L\w+):", line):
            labels[label[1]] = len(opcodes)
        elif (found := INSTRUCTION.search(line)) and found[2] != "NOP":
            target = re.search(r"\.L\w+", found[3])
            if found[2].startswith("BRA") and labels.get(target[0], len(opcodes)) < len(opcodes):
                loops.append(range(labels[target[0]], len(opcodes) + 1))
            opcodes.append(found[2].removesuffix(".reuse"))
    sizes = (int(re.search(rf"{key}:(\d+)", usage)[1]) for key in ("REG", "STACK", "SHARED"))
    return Code(emulator.library.ptx_file(name.decode()).read_text(), opcodes, loops, *sizes)


def layer_launches_of(function, *args, add, **options):
    operation, arguments = bind("layer", function, args, options)
    call = checked(operation.finishing, arguments | {"add": add, "clip": (0.0, 6.0)})
    return KeepingPlan(call).device_program(True).launches


def launches_of(function, *args, **options):
    return plan_of(function, *args, **options).device_program(True).launches
