"""How a kernel and those that it calls become machine code.

Numba optimises each function and emits its code, and then does both again inside every caller, and every caller's
caller. Here a kernel that another calls is only a part: it stays LLVM code until an entry point, which Python calls,
links all its parts and optimises them once.
"""

import gc
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags


class _Flags(Flags):
    """Numba compares flags at each look-up of a built-in function, by reading every option as a property."""

    def values(self) -> dict[str, Any]:
        return _DEFAULT_FLAGS | self._values


_DEFAULT_FLAGS = Flags().values()


class _PartLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Its copies of other functions are its own. Each is optimised anew and so rounds a little differently, and
        Numba would let the first copy loaded stand for all: results would depend on what was in the cache."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = "internal"
        super()._optimize_final_module()


class EntryCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        self.state.flags, thresholds = _Flags(self.state.flags), gc.get_threshold()
        gc.set_threshold(200_000)  # the compiler's objects are many and long-lived: collecting took a tenth of its time
        try:
            return super().compile_extra(func)
        finally:
            gc.set_threshold(*thresholds)


class PartCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.flags.no_compile = True
        self.state.flags = _Flags(self.state.flags)
        result: Any = super().compile_extra(func)
        key = object()  # callers find a function by its entry point, and a part has none
        self.state.targetctx.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)
