"""A Numba compiler for functions that only ever run inside their callers.

Numba optimises every function and makes machine code of it, and then does both again in each caller
that takes it in. This compiler stops at LLVM's code, so that the work is done once, in the kernel.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class LinkOnly(Compiler):
    """A `pipeline_class` whose functions can be called from compiled code, but not from Python."""

    def compile_extra(self, func: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _Unoptimised(context.codegen(), func.__qualname__)
        self.state.flags.no_compile = True
        # Callers look a function up by its entry point, which must be a built-in of its own.
        result = super().compile_extra(func)._replace(entry_point=object().__dir__)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class _Unoptimised(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
