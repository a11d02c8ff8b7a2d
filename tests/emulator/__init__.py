"""Run the compiled CUDA kernels on the CPU, with nothing replaced but the driver.

numba-cuda builds each kernel as for a GPU. Its final PTX is also translated to C, and a stand-in
`libcuda.so.1` runs that twin when the kernel is launched. A launch fails on an access that is out
of bounds or misaligned, a race, a read of unwritten shared memory, a missed barrier, or a warp that
is divided where it must act as one. A trace counts sectors and bank conflicts.

It cannot show what ptxas does, asynchrony, or speed. It needs Linux and gcc 12 or later, and must
be imported before `numba.cuda`, which looks for the driver at once.
"""

from . import library  # isort: skip
from .hooks import last_trace, stubbed, traced, watched

__all__ = ["last_trace", "library", "stubbed", "traced", "watched"]
