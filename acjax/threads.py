"""Keeping the BLAS library's threads from competing with XLA's."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  (loads the LAPACK that JAX calls on CPU, so that it is found)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager:
    """Run BLAS on one thread inside this context.

    After each factorisation of a small matrix, OpenBLAS's other threads spin on the cores that
    XLA needs next, which halves the speed of the general network.
    """
    return _controller().limit(limits=1, user_api="blas")
