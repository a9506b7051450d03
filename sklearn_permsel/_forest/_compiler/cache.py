"""Compiled code on disk. A damaged, full or contended folder costs only a compilation.

Numba's own cache watches one source file, and numbers its files through an unlocked index. Here a
file is named after all that its code depends on, starts with a checksum, and appears all at once.
"""

import hashlib
import pickle
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from ..._sources import source_digest

_CHECKSUM_BYTES = 32


class CodeCache(FunctionCache):
    """Keeps Numba's choice of folder and its format of code."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Taken now, because the files may change on disk while this process runs.
        self._sources = source_digest(Path(__file__).parents[1])

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the stored code, or None if there is none that is whole."""
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, code):
            return None
        return self._impl.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store the code, if there is room."""
        if not self._impl.check_cachable(compiled):
            return
        path, code = self._path(signature, compiled.codegen), dumps(self._impl.reduce(compiled))
        draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
        with suppress(OSError):
            try:
                draft.write_bytes(_checksum(path, code) + code)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        compiler = numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK
        key = repr((self._sources, compiler, codegen.magic_tuple(), signature))
        digest = hashlib.sha256(key.encode()).hexdigest()[:24]
        return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.nbc")


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()
