"""The decorators that compile a function with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types import unliteral

from .cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])
Record = Any  # one row of a structured array, whose fields a kernel reads as attributes
Rows = Any  # a structured array in a kernel: NumPy's types know nothing of those attributes
Number = Any  # a Python or NumPy scalar, which are one to a kernel

# Every fast-math licence except "no NaN" and "no infinity": scores use -inf, and bad models must stay visible.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": _FAST,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _Library(JITCodeLibrary):
    """A kernel holds its own copies of the functions that it calls, each optimised anew and so rounding a little
    differently. Numba lets the first copy loaded stand for all, and then results depend on what was in the cache."""

    def _finalize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = "internal"
        super()._finalize_final_module()


class _Compiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def kernel(function: F) -> F:
    """Compiles a function on first use and caches it on disk."""
    return _compile(function)


def leaf(function: F) -> F:
    """A kernel that neither allocates nor returns an array, so it can go without reference counting."""
    return _compile(function, _nrt=False)


def inlined(function: F) -> F:
    """A leaf so small and so often called that the call would cost more than its work."""
    return _compile(function, _nrt=False, forceinline=True)


def _compile(function: F, **options: Any) -> F:
    dispatcher: Any = numba.njit(pipeline_class=_Compiler, **_OPTIONS, **options)(function)
    cache = dispatcher._cache = KernelCache(function)
    compile_or_load = dispatcher.compile

    def compile_and_unlock(signature: Any) -> Any:
        try:
            return compile_or_load(signature)
        finally:
            cache.unlock()

    dispatcher.compile = compile_and_unlock
    # Numba would compile a function anew for each constant that another kernel passes to it.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(F, dispatcher)
