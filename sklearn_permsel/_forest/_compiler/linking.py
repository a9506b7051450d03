"""A Numba compiler for functions that only run as part of their callers.

Numba optimises each function and turns it into machine code, and then does both again inside
every caller above it. For a function that Python never calls, only the last time counts.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Sets a copy aside for the callers.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM emits no code for those.
        super()._finalize_final_module()


class LinkOnlyCompiler(Compiler):
    """A `pipeline_class` that stops before LLVM's costly passes."""

    def compile_extra(self, function: Any) -> Any:
        """Compile into a library that can only be linked."""
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)
