"""Numba compilers that leave out the work which the engine does not need.

Numba optimises each function and turns it into machine code, and then does both again inside
every caller above it. For a function that Python never calls, only the last time counts.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import InlineOverloads, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

# Kernels have no closures and no arithmetic on whole arrays, and they leave inlining to LLVM.
_IDLE_PASSES = InlineClosureLikes, InlineOverloads, NopythonRewrites


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Skip mere declarations, for each of which Numba would set up all of LLVM's passes."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    """A `pipeline_class` that stops before LLVM's costly passes."""

    def define_pipelines(self) -> Any:
        """Return Numba's passes, without those that find nothing to do in a kernel."""
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Compile into a library that can only be linked."""
        context = self.state.targetctx
        self.state.library = _LinkOnlyLibrary(context.codegen(), function.__name__)
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        # Callers find a library by its entry point. Any built-in method of its own can stand in.
        key = object().__dir__
        context.insert_user_function(key, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=key)


class _EntryLibrary(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """Leave unoptimised the long code that unpacks Python's arguments, once a call."""
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class EntryCompiler(Compiler):
    """A `pipeline_class` for a function that Python calls with many arrays."""

    def compile_extra(self, function: Any) -> Any:
        """Pause the garbage collector, which would spend a tenth of the time on Numba's objects."""
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
