"""Print the PTX of Triton's matrix product for a dtype, compiled for sm_80 without a GPU.

It is a program of its own, so that Triton's LLVM never meets Numba's.
"""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def product(left, right, out):
    """Of 32 x 96 and 96 x 64, both in C's order."""
    rows, terms, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32), tl.arange(0, 64)[None, :]
    sums = tl.zeros((32, 64), tl.float32)
    for start in range(0, 96, 32):
        factors = tl.load(left + rows * 96 + (start + terms)[None, :])
        sums = tl.dot(factors, tl.load(right + (start + terms)[:, None] * 64 + columns), sums)
    tl.store(out + rows * 64 + columns, sums)


if __name__ == "__main__":
    signature = {"left": f"*{sys.argv[1]}", "right": f"*{sys.argv[1]}", "out": "*fp32"}
    aligned = {(number,): [["tt.divisibility", 16]] for number in range(3)}
    source = triton.compiler.ASTSource(product, signature, attrs=aligned)
    kernel = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_warps": 4, "num_stages": 3})
    print(f".shared .align 16 .b8 global_smem[{kernel.metadata.shared}];")
    print(kernel.asm["ptx"].partition(".file")[0].replace(".extern .shared", "// "))
