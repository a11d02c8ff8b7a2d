"""Numba's part: from a function of a kernel to LLVM IR, with only the passes that kernels need.

Kernels hold no Python objects, count no references and define no closures. This file and
`private.py` have every use of Numba's private API for CPU code.
"""

import collections
import copy
import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, compiler, funcdesc, lowering, rewrites, ssa, typed_passes
from numba.core.analysis import dead_branch_prune
from numba.core.bytecode import ByteCode, FunctionIdentity
from numba.core.callconv import create_error_model
from numba.core.interpreter import Interpreter
from numba.core.ir import Assign, DynamicRaise, Global, Raise, StaticRaise
from numba.core.ir_utils import build_definitions, rename_labels
from numba.core.targetconfig import ConfigStack

from . import notice
from .printing import print_values
from .private import CONVENTION, TARGET, declare, emit_fault


class Unit:
    """A function's IR. To Numba, it is the library that the function is lowered into."""

    def __init__(self, module: str) -> None:
        self.module, self.place = module, ""  # that of the statement being lowered: `module:line`
        self.texts: dict[str, None] = {}  # modules, each after those that it inlines
        self.calls: dict[Any, None] = {}  # what it calls by name
        self.name = ""
        self.result: Any = None  # its Numba type

    def create_ir_module(self, name: str) -> Any:
        return ir.Module(name)

    def add_ir_module(self, module: Any) -> None:
        module.get_global(self.name).linkage = "linkonce_odr"
        self.texts[str(module)] = None

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, Unit):
            self.texts |= library.texts
            self.calls |= library.calls
        elif library.name != "nrt":  # Numba's own form of a builtin
            self.texts[library.get_llvm_str()] = None


@functools.cache
def _context() -> Any:
    TARGET.typing_context.refresh()
    TARGET.refresh()
    return TARGET.subtarget(
        enable_nrt=False,
        allow_dynamic_globals=False,  # an address would be wrong in the next process
        error_model=create_error_model("numpy", TARGET),
    )


@functools.cache
def _typing() -> Any:
    """Numba's typing context, but with a memory: it would work each call's type out many times."""
    plain, context = TARGET.typing_context, copy.copy(TARGET.typing_context)
    known = functools.cache(lambda callee, *args: plain.resolve_function_type(callee, args, {}))

    def resolve(callee: Any, args: Any, named: Any) -> Any:
        if named or isinstance(callee, str):  # its arguments may be values, such as slices
            return plain.resolve_function_type(callee, args, named)
        return known(callee, *args)

    context.resolve_function_type = resolve
    context.resolve_getattr = functools.cache(plain.resolve_getattr)
    return context


@functools.cache
def _operator(spelled: Any, kinds: tuple[Any, ...]) -> Any:
    callee = _typing().resolve_value_type(spelled)
    return _context().get_function(callee, callee.get_call_type(_typing(), kinds, {}))


class _Lower(lowering.Lower):
    """Without debugging information, which asks LLVM for the size of every variable."""

    call_conv = CONVENTION

    def init(self) -> None:
        statements = (s for block in self.blocks.values() for s in block.find_insts(Assign))
        self.assignments = collections.Counter(statement.target.name for statement in statements)
        self.values: dict[str, Any] = {}

    def setup_function(self, description: Any) -> None:
        name, kinds = description.llvm_func_name, description.argtypes
        self.function = declare(self.module, name, kinds, description.restype)
        if description.inline:
            self.function.attributes.add("alwaysinline")
        self.entry_block = self.function.append_basic_block("entry")
        self.builder = ir.IRBuilder(self.entry_block)

    def emit_environment_object(self) -> None:
        """Only code that meets Python objects has one."""

    def lower_block(self, block: Any) -> None:
        for statement in block.body:
            self.loc, self.library.place = (
                statement.loc,
                f"{self.library.module}:{statement.loc.line}",
            )
            if isinstance(statement, Raise | StaticRaise | DynamicRaise):
                emit_fault(self.context, self.builder)
            else:
                self.lower_inst(statement)

    def lower_binop(self, result: Any, expression: Any, spelled: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        operands = map(self._cast_var, (expression.lhs, expression.rhs), signature.args)
        value = _operator(spelled, signature.args)(self.builder, tuple(operands))
        return self.context.cast(self.builder, value, signature.return_type, result)

    def getvar(self, name: str) -> Any:
        if name not in self.varmap:
            kind = self.context.get_value_type(self.typeof(name))
            self.varmap[name] = cgutils.alloca_once(self.builder, kind)
        return self.varmap[name]

    def storevar(self, value: Any, name: str, argidx: object = None) -> None:
        if self.assignments[name] == 1:
            self.values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def loadvar(self, name: str) -> Any:
        if self.assignments[name] == 1:
            return self.values[name]
        return self.builder.load(self.getvar(name))


class _Interpreter(Interpreter):
    def post_process(self, passes: Any, body: Any) -> Any:
        """Leave out the slow search for `with` statements."""
        return super().post_process([p for p in passes if "with" not in p.__name__], body)


def _typed(function: Callable[..., Any], kinds: tuple[Any, ...], result: Any) -> tuple[Any, Any]:
    identity, state = FunctionIdentity.from_function(function), compiler.StateDict()
    body = state.func_ir = _Interpreter(identity).interpret(ByteCode(identity))
    state.update(typemap=None, calltypes=None, typingctx=TARGET.typing_context)
    for block in body.blocks.values():
        for value in (statement.value for statement in block.find_insts(Assign)):
            if isinstance(value, Global) and value.value is print:
                value.name, value.value = "print_values", print_values
    dead_branch_prune(body, kinds)
    rewrites.rewrite_registry.apply("before-inference", state)
    body = ssa.reconstruct_ssa(body)
    body._definitions = build_definitions(body.blocks)
    found = typed_passes.type_inference_stage(_typing(), TARGET, body, kinds, result)
    body = typed_passes.PreLowerStripPhis()._strip_phi_nodes(body)
    body.blocks = rename_labels(body.blocks)  # so that a value is lowered before its uses
    return body, found


@notice.timed()
def translate(
    function: Callable[..., Any], kinds: tuple[Any, ...], result: Any = None, inline: bool = False
) -> Unit:
    context, unit, flags = _context(), Unit(function.__module__), compiler.Flags()
    flags.error_model, flags.nrt = "numpy", False
    with ConfigStack().enter(flags), context.push_code_library(unit):
        body, found = _typed(function, kinds, result)
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            body,
            found.typemap,
            found.return_type,
            found.calltypes,
            context.mangler,
            inline,
            False,
            (),
        )
        unit.name, unit.result = description.llvm_func_name, description.restype
        _Lower(context, unit, description, body).lower()
    return unit
