"""Explicit vectors for Numba: the small language that CPU kernels are written in.

Each function here is an instruction: it emits generic LLVM IR at its call site, so one kernel
serves AVX-512, AVX2 and NEON. None can be called from Python.
"""
