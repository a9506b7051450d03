"""How the engine's functions are compiled."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numba import config, njit
from numba.extending import register_jitable
from numpy.typing import DTypeLike, NDArray

from .cache import CodeCache
from .linking import EntryCompiler, LinkOnlyCompiler
from .notice import announce_compiles

Function = TypeVar("Function", bound=Callable[..., Any])

signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]

# Kernels never allocate, so reference counting (atomic, and paid per array and call) is off.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {"pipeline_class": LinkOnlyCompiler, **_OPTIONS}

if config.DISABLE_JIT:
    raise RuntimeError(
        "The built-in forest runs only as compiled code, but NUMBA_DISABLE_JIT is set. Unset it, "
        "or pass an estimator."
    )


def kernel(function: Function) -> Function:
    """Compile `function` into its compiled callers. To Python it stays a plain function."""
    return cast(Function, register_jitable(forceinline=False, **_INNER)(function))


def inlined(function: Function) -> Function:
    """Like `kernel`, where a call would cost as much as the body or hide a constant argument."""
    return cast(Function, register_jitable(forceinline=True, **_INNER)(function))


def entry_point(function: Function) -> Function:
    """Compile `function` on its first call from Python, and keep the result on disk."""
    dispatcher = njit(nogil=True, pipeline_class=EntryCompiler, **_OPTIONS)(function)
    announce_compiles(dispatcher)
    with suppress(RuntimeError):  # No folder is writable.
        dispatcher._cache = CodeCache(function)
    return cast(Function, dispatcher)


@inlined
def quotient(number: Any, divisor: int) -> int:
    """Return `number // divisor` for a number >= 0. By a power of two, that is one shift."""
    return signed(unsigned(number) // unsigned(divisor))


def aligned_zeros(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    padded = np.zeros(n_bytes + 64, np.uint8)
    start = -padded.ctypes.data % 64
    return padded[start : start + n_bytes].view(dtype).reshape(shape)
