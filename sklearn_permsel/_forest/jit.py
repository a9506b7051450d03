"""How the engine's functions are compiled and cached.

One habit recurs in the kernels: a loop reads a run of values before it writes to addresses
that depend on them. Many cloud machines hold back a read until the addresses of all earlier
writes are known, and the plain loop then takes three times as long.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from .._sources import source_digest
from .linking import LinkOnlyCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# The cast to int64. `int` would leave an unsigned value unsigned. On a constant argument, it
# keeps Numba from compiling a second copy of the callee for that very value.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
# The same for the truth values.
YES: bool = np.True_  # type: ignore[assignment]
NO: bool = np.False_  # type: ignore[assignment]

# Kernels never allocate, so reference counting (atomic, and paid per array and call) is off.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {"no_cpython_wrapper": True, "pipeline_class": LinkOnlyCompiler, **_OPTIONS}


def kernel(function: Function) -> Function:
    """Compile `function` for other compiled code. Python cannot call it."""
    return cast(Function, njit(forceinline=False, **_INNER)(function))


def inlined(function: Function) -> Function:
    """Like `kernel`, where a call would cost as much as the body or hide a constant."""
    return cast(Function, njit(forceinline=True, **_INNER)(function))


def entry_point(function: Function) -> Function:
    """Compile `function` on its first call from Python, and keep the result on disk."""
    # Numba names a cache file after the function and watches only the file that defines it.
    function.__qualname__ += "_" + source_digest(Path(__file__).parent)
    try:
        return cast(Function, njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No writable cache folder.
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))
