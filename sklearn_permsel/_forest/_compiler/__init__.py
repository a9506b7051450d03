"""All that touches Numba's or LLVM's internals. Nothing here knows of forests.

To read the engine, this is enough:

- `@kernel` and `@inlined` mark compiled functions. They cannot allocate or return an array. Python
  reaches their compiled form only through the one `@entry_point`.
- `signed(x)` and `unsigned(x)` cast to 64 bits. Numba checks a signed index for wrap-around, so hot
  loops index with unsigned values.
- `by_reference(x)` acts as x and `memory_barrier()` does nothing. Both are only there for speed.
- A `Vector` holds `LANES` numbers, and Python's operators work on all of them at once.
- Some loops read a run of values before they write any. Many cloud machines hold back a read
  until the addresses of all earlier writes are known, which would triple the time.
"""

from . import intrinsics, simd
from .by_reference import by_reference
from .jit import aligned_zeros, entry_point, inlined, kernel, quotient, signed, unsigned
from .simd import LANES, Vector

__all__ = [
    "LANES",
    "Vector",
    "aligned_zeros",
    "by_reference",
    "entry_point",
    "inlined",
    "intrinsics",
    "kernel",
    "quotient",
    "signed",
    "simd",
    "unsigned",
]
