"""Run a kernel from compiled code: serially, and by an address that is looked up on first use.

So a caller links no kernel, compiles only the paths that it takes, and can be cached.
"""

import functools
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types

from ... import _numba
from ..._cpu import launch
from ..._cpu.driver import run_serial
from ..._cpu.jit import source_stamp
from ..._cpu.jobs import VARIANTS
from ..._cpu.simd.buffers import BYTES, INTS, make_buffer
from ..._cpu.simd.instruction import I8, I64, Llvm, Site, Value, instruction
from ..._geometry.dtypes import DTYPES
from ..._numba import as_dtype, cgutils
from .twins import Body, Kind, twin


def _look_up(kernel: Any, stamp: str, dtypes: tuple[Any, ...], slot: int) -> int:
    if stamp != source_stamp():
        raise RuntimeError(
            "numbapool has changed since this function was cached: clear Numba's cache of it"
        )
    return launch.kernel_address(kernel, *divmod(slot, VARIANTS), *dtypes)


@instruction(lambda kernel, slot, arrays: types.int64)
def _address(site: Site, kernel: Value, slot: Value, arrays: Value) -> Llvm:
    builder, kind = site.builder, ir.ArrayType(I64, len(DTYPES) * VARIANTS)
    table = cgutils.add_global_variable(builder.module, kind, "numbapool.addresses")
    table.linkage, table.initializer = "internal", kind(None)
    entry = builder.gep(table, [I64(0), site.index(slot)])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(entry))):
        dtypes = tuple(
            launch.ABSENT.dtype if a == types.none else as_dtype(a.dtype) for a in arrays.type
        )
        look_up = functools.partial(_look_up, kernel.type.function, source_stamp(), dtypes)
        builder.store(_numba.call_python(site.context, builder, look_up, site.index(slot)), entry)
    return builder.load(entry)


@instruction(lambda record: INTS)
def _words(site: Site, record: Value) -> Llvm:
    """What `jobs.encode` gives, on the stack."""

    def numbers(value: Value) -> Iterator[Llvm]:
        if isinstance(value.type, types.BaseTuple):
            for member in site.members(value):
                yield from numbers(member)
        else:
            yield (
                site.builder.bitcast(value.llvm, I64)
                if value.type == types.float64
                else site.index(value)
            )

    words = cgutils.pack_array(site.builder, list(numbers(record)))
    return make_buffer(
        site.builder, cgutils.alloca_once_value(site.builder, words), I64(8 * len(words.type))
    )


@instruction(lambda array: BYTES)
def _bytes(site: Site, array: Value) -> Llvm:
    if array.type == types.none:
        return make_buffer(site.builder, I8.as_pointer()(None), I64(0))
    fields = site.context.make_array(array.type)(site.context, site.builder, array.llvm)
    return make_buffer(site.builder, fields.data, site.builder.mul(fields.nitems, fields.itemsize))


@twin(launch.run)
def _run(*kinds: Kind) -> Body:
    def run(kernel: Any, job: Any, plan: Any, a: Any, b: Any, c: Any, d: Any) -> int:
        address = _address(kernel, job.work * VARIANTS + job.variant, (a, b, c, d))
        report = run_serial(
            address, _words((job, plan)), _bytes(a), _bytes(b), _bytes(c), _bytes(d)
        )
        return launch.checked_report(report)

    return run


@twin(launch.thread_count)
def _thread_count() -> Body:
    return lambda: 1
