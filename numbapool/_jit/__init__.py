"""The compiler's flags, the kernel cache, and Numba's threads."""
