"""LLVM's part: from IR to an object file, and from that to an address in this process."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from .target import LEVEL

DUMPS = os.environ.get("NUMBAPOOL_DUMP", "")  # a folder for each function's IR and assembly


def _new_machine() -> Any:
    """With the models that Numba's own JIT takes. LLVM would rather not use AVX-512's width."""
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        LEVEL.name,
        "-prefer-256-bit" if LEVEL.vector_bytes == 64 else "",
        opt=3,
        reloc="static" if target.name.startswith("x86") else "default",
        codemodel="jitdefault",
        jit=True,
    )


_machine = functools.cache(_new_machine)


def object_code(texts: Iterable[str], function: str, symbol: str) -> bytes:
    """Compile `function` under the name `symbol`. Each module of IR follows those that use it."""
    module, *others = map(llvm.parse_assembly, texts)
    for other in others:
        module.link_in(other)
    module.triple, module.data_layout = _machine().triple, str(_machine().target_data)
    for other in (other for other in module.functions if not other.is_declaration):
        other.linkage = "internal"  # so that LLVM drops Numba's wrappers, and what it has inlined
    main = module.get_function(function)
    main.name, main.linkage = symbol, "external"
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    passes = llvm.create_pass_builder(_machine(), tuning)
    passes.getModulePassManager().run(module, passes)
    if DUMPS:
        os.makedirs(DUMPS, exist_ok=True)
        Path(DUMPS, f"{symbol}.ll").write_text(str(module))
        Path(DUMPS, f"{symbol}.s").write_text(_machine().emit_assembly(module.clone()))
    return _machine().emit_object(module)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine())


def load(code: bytes, symbol: str) -> int:
    """The address of `symbol`. What the code calls must be loaded already."""
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return _engine().get_function_address(symbol)
