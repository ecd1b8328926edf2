"""SIMD operations for kernels, as LLVM's portable vectors. None of them checks bounds.

A matrix product with a few classes is too thin for BLAS, and numba does not keep several running
sums in registers by itself. Import from the modules, so that the kernels' cache sees their source.
"""
