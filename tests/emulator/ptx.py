"""Translate a kernel's PTX to C, one statement for each instruction.

An instruction that is not known here raises. Approximate arithmetic is done exactly.
"""

import re
from typing import NamedTuple

OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|\[[^]]*\]|[^,\s]+")
WIDTH = "(8 * sizeof a)"
FIELD = "((1ull << d) - 1 << c)"
ARITHMETIC = {
    "mov": "a",
    "add": "a + b",
    "sub": "a - b",
    "mul": "a * b",
    "mad": "a * b + c",
    "neg": "-a",
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
}
INTEGER = ARITHMETIC | {
    "not": "~a",
    "abs": "a < 0 ? -a : a",
    "min": "a < b ? a : b",
    "max": "a > b ? a : b",
    "div": "b ? a / b : -1",
    "rem": "b ? a % b : a",
    "shl": f"(u32)b < {WIDTH} ? (u64)a << (u32)b : 0",
    "shr": f"(u32)b < {WIDTH} ? a >> (u32)b : a < 0 ? -1 : 0",
    "bfe": f"(T)(a << {WIDTH} - b - c) >> {WIDTH} - c",
    "bfi": f"b & ~{FIELD} | (u64)a << c & {FIELD}",
    "prmt": " | ".join(  # without its modes, or the sign bit of a selector
        f"(((u64)b << 32 | a) >> 8 * (c >> {4 * n} & 7) & 255) << {8 * n}" for n in range(4)
    ),
}
LIBRARY = {
    "abs": "fabs(a)",
    "min": "fmin(a, b)",
    "max": "fmax(a, b)",
    "sqrt": "sqrt(a)",
    "ex2": "exp2(a)",
    "lg2": "log2(a)",
    "copysign": "copysign(b, a)",
}
FLOATING = ARITHMETIC | {name: f"__builtin_{call}" for name, call in LIBRARY.items()}
FLOATING |= {
    "div": "a / b",
    "rcp": "1 / a",
    "fma": "sizeof a == 4 ? __builtin_fmaf(a, b, c) : __builtin_fma(a, b, c)",
}
ORDERED = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
COMPARISONS = {name: f"a {sign} b" for name, sign in ORDERED.items()} | {"ne": "a < b | a > b"}
COMPARISONS |= {f"{name}u": f"({test}) | a != a | b != b" for name, test in COMPARISONS.items()}
COMPARISONS |= {"nan": "a != a | b != b", "num": "a == a & b == b"}
PRODUCTS = {
    "m16n8k16.row.col.f32.f16.f16.f32": "FLOAT16",
    "m16n8k16.row.col.f32.bf16.bf16.f32": "BFLOAT16",
    "m16n8k8.row.col.f32.tf32.tf32.f32": "TF32",
}
ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


class Instruction(NamedTuple):
    name: str
    modifiers: list[str]
    types: list[str]  # as device.h spells them
    operands: list[str]

    @property
    def kind(self):
        return self.types[-1]

    @property
    def bits(self):
        return int(self.kind[1:])


def parse(opcode, text):
    name, *modifiers = opcode.split(".")
    sized = ("u8" if word == "pred" else word for word in modifiers)
    types = [word.replace("b", "u") for word in sized if re.fullmatch(r"[bsuf]\d+", word)]
    return Instruction(name, modifiers, types, OPERAND.findall(text))


def members(operand):
    return [part.strip() for part in operand[1:-1].split(",")] if operand[0] in "{(" else [operand]


def stored(register, kind, value):
    """A signed value fills a wider register with its sign."""
    wide = f"(u64)({kind})({value})" if kind[0] == "s" else f"BITS({kind}, {value})"
    return f"{register} = {wide};"


def computed(step, kind, formula):
    target, *sources = step.operands
    values = ", ".join(f"{name} = VALUE(T, {s})" for name, s in zip("abcd", sources, strict=False))
    return f"typedef {step.kind} T; T {values}; {stored(target, kind, formula)}"


def arithmetic(step):
    formula = (FLOATING if step.kind[0] == "f" else INTEGER)[step.name]
    double = f"{step.kind[0]}{2 * step.bits}"
    if "wide" in step.modifiers:
        addend = f" + {step.operands[3]}" if step.name == "mad" else ""
        return computed(step, double, f"({double})a * b{addend}")
    if "hi" in step.modifiers:
        formula = f"(({double})a * b >> {step.bits})" + " + c" * (step.name == "mad")
    return computed(step, step.kind, f"({formula}) & 1" if "pred" in step.modifiers else formula)


def multiply_add(step):
    """The halves of a wide one are joined by a carry."""
    if "cc" in step.modifiers:
        return computed(step, step.kind, "carry = (u32)(a * b + c) < (u32)c, a * b + c")
    return arithmetic(step)


def move(step):
    """It may also cut a register into halves, or join two."""
    (low, *high), sources, half = members(step.operands[0]), step.operands[1], step.bits // 2
    if high:
        return f"u{step.bits} a = {sources}; {low} = (u{half})a; {high[0]} = a >> {half};"
    if len(parts := members(sources)) == 2:
        return f"{low} = (u{half}){parts[0]} | (u64)(u{half}){parts[1]} << {half};"
    return arithmetic(step)


def convert(step):
    if "tf32" in step.modifiers:  # to nearest, and away from 0 on a tie
        rounded = "VALUE(f32, {1}) == VALUE(f32, {1}) ? (u32){1} + 0x1000 & ~0x1fff : 0x7fffe000"
        return f"{{0}} = {rounded};".format(*step.operands)
    value = next((f"__builtin_{ROUNDINGS[m]}(a)" for m in step.modifiers if m in ROUNDINGS), "a")
    return computed(step, step.types[0], value)


def address_of(place, is_shared):
    """A shared address has 32 bits."""
    return f"SHARED + (u32)({place[1:-1]})" if is_shared else place[1:-1]


def pointer(step, place, count, access):
    """Declare `p`. Parameters are on the host."""
    address = address_of(place, "shared" in step.modifiers)
    checked = f"touch(__LINE__, {address}, {step.bits // 8}, {count}, {access})"
    return f"{step.kind} *p = (void *)({address if 'param' in step.modifiers else checked});"


def load(step):
    targets = members(step.operands[0])
    moves = (stored(target, step.kind, f"p[{n}]") for n, target in enumerate(targets))
    return pointer(step, step.operands[1], len(targets), "READ") + "".join(moves)


def store(step):
    sources = members(step.operands[1])
    moves = (f"p[{n}] = VALUE({step.kind}, {source});" for n, source in enumerate(sources))
    return pointer(step, step.operands[0], len(sources), "WRITE") + "".join(moves)


def atomic(step):
    """On global memory, a float32 sum flushes its subnormal operands and result to zero."""
    *target, place, source = step.operands[: 3 if "cas" in step.modifiers else None]
    if "cas" in step.modifiers:
        formula = f"a == b ? {step.operands[3]} : a"
    else:
        (formula,) = (INTEGER[word] for word in step.modifiers if word in INTEGER)
    if step.kind == "f32" and "shared" not in step.modifiers:
        formula = "FLUSHED(FLUSHED(a) + FLUSHED(b))"
    update = f"{step.kind} a = *p, b = VALUE({step.kind}, {source}); *p = {formula};"
    old = "".join(stored(register, step.kind, "a") for register in target)
    counted = "atomic_sums++;" * ("add" in step.modifiers)
    return pointer(step, place, 1, "ATOMIC") + update + old + counted


def shuffle(step):
    target, value, lane, *whole_warp = step.operands
    assert (step.modifiers[1], whole_warp) == ("idx", ["31", "-1"]), step
    return f"{target} = shuffle(__LINE__, {value}, {lane});"


def load_matrices(step):
    targets, row = members(step.operands[0]), address_of(step.operands[1], True)
    arguments = f"{row}, {len(targets)}, {int('trans' in step.modifiers)}, r"
    moves = (f"{target} = r[{n}];" for n, target in enumerate(targets))
    return f"u32 r[4]; load_matrices(__LINE__, {arguments});" + "".join(moves)


def multiply_matrices(step):
    kind = PRODUCTS[".".join(step.modifiers[2:])]
    targets, left, right, sums = map(members, step.operands)
    start = ", ".join(f"VALUE(f32, {register})" for register in sums)
    factors = ", ".join(f"(u32[]){{{', '.join(side)}}}" for side in (left, right))
    moves = (stored(target, "f32", f"s[{n}]") for n, target in enumerate(targets))
    call = f"multiply_matrices(__LINE__, {kind}, {factors}, s);"
    return f"f32 s[] = {{{start}}}; {call}" + "".join(moves)


def copy(step):
    if "commit_group" in step.modifiers:
        return "commit_copies();"
    if "wait_group" in step.modifiers:
        return f"wait_for_copies({step.operands[0]});"
    target, source, *sizes = step.operands
    places = f"{address_of(target, True)}, {address_of(source, False)}"
    return f"copy_later(__LINE__, {places}, {sizes[0]}, {sizes[-1]});"


def address_space(step):
    offset = ("- SHARED" if "to" in step.modifiers else "+ SHARED") * ("shared" in step.modifiers)
    return "{} = {} {};".format(*step.operands, offset)


def call(step):
    result, name, arguments = step.operands
    return f"{name}({', '.join(members(result) + members(arguments))});"


STATEMENTS = {
    "mov": move,
    "mad": multiply_add,
    "madc": lambda step: computed(step, step.kind, "((s64)a * b >> 32) + c + carry"),
    "cvt": convert,
    "cvta": address_space,
    "ld": load,
    "st": store,
    "atom": atomic,
    "red": atomic,
    "call": call,
    "shfl": shuffle,
    "ldmatrix": load_matrices,
    "mma": multiply_matrices,
    "cp": copy,
    "setp": lambda step: computed(step, "u8", COMPARISONS[step.modifiers[0]]),
    "selp": lambda step: "{0} = {3} & 1 ? {1} : {2};".format(*step.operands),
    "bra": lambda step: f"goto {step.operands[0]};",
    "bar": lambda step: "barrier(__LINE__);",
    "ret": lambda step: "return;",
}
LINE = re.compile(
    r"(?P<plain>[{}]|[$\w]+:)|(?:@(?P<guard>!?\S+)\s+)?(?P<op>[.\w]+)(?P<rest>[^;]*);"
)


def line_of(match):
    if match["plain"]:
        return f"{match['plain']};"
    if match["op"] == ".param":  # an argument of a call, or its result
        name = match["rest"].split()[-1]
        return f"u64 {name}_cell, {name} = (u64)&{name}_cell;"
    step = parse(match["op"], match["rest"])
    statement = f"{{ {STATEMENTS.get(step.name, arithmetic)(step)} }}"
    if step.name == "bra" and 0 <= match.string.find(f"{step.operands[0]}:") < match.start():
        statement = f"{{ keep_in_step(__LINE__); {statement} }}"  # it ends a turn of a loop
    return f"if ({match['guard']}) {statement}" if match["guard"] else statement


def body_of(text):
    text = text.replace("%tid.x", "member").replace("%ctaid.x", "block")
    text = text.replace("%ntid.x", "block_size")
    text = re.sub(r"\b0[fd]([0-9A-F]{8,16})\b", r"0x\1ull", text)
    text = re.sub(r"\.(reg|pragma|loc)\s[^;\n]*;?", "", text)
    registers = "".join(f"u64 _{name};" for name in sorted(set(re.findall(r"%(\w+)", text))))
    return "\n".join(
        ["u32 carry;", registers, *map(line_of, LINE.finditer(text.replace("%", "_")))]
    )


SHARED_ARRAY = re.compile(r"\.shared \.align (\d+) \.b8 ([$\w]+)\[(\d+)\];")
FUNCTION = re.compile(r"\.(func|entry)([^;{]*)\{(.*?)\n\}\s*(?=\n\s*\.|\Z)", re.S)


def translate(ptx):
    """C source that defines `kernel`, a `Kernel`."""
    ptx, lines, end = re.sub(r"//.*", "", ptx).strip("\0"), [], 0
    for alignment, name, size in SHARED_ARRAY.findall(ptx):
        start = end + -end % int(alignment)
        lines.append(f"#define {name} {start}")
        end = start + int(size)
    functions = FUNCTION.findall(SHARED_ARRAY.sub("", ptx))
    for kind, head, text in sorted(functions, key=lambda function: function[0] == "entry"):
        parameters = re.findall(r"\.param [^,)]* ([$\w]+)", head)
        if kind == "entry":
            lines += (f"#define {name} (u64)parameters[{n}]" for n, name in enumerate(parameters))
            lines.append("static void thread(void **parameters, u32 block, u32 member)")
        else:
            name = re.search(r"([$\w]+)\s*\(", head)[1]
            lines.append(f"static void {name}(u64 {', u64 '.join(parameters)})")
        lines.append(f"{{ {body_of(text)} }}")
    waits = ".sync" in ptx
    return "\n".join([*lines, f"Kernel kernel = {{thread, {end}, {int(waits)}}};"])
