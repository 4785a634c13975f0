"""The decorators that compile a function with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import config
from numba.core.registry import CPUDispatcher
from numba.core.types import Dispatcher, unliteral

from .cache import KernelCache
from .linking import EntryCompiler, PartCompiler
from .progress import PROGRESS

F = TypeVar("F", bound=Callable[..., Any])
Record = Any  # one row of a structured array, whose fields a kernel reads as attributes
Rows = Any  # a structured array in a kernel: NumPy's types know nothing of those attributes
Number = Any  # a Python or NumPy scalar, which are one to a kernel

# Every fast-math licence except "no NaN" and "no infinity": scores use -inf, and bad models must stay visible.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {
    "nopython": True,
    "nogil": True,
    "fastmath": _FAST,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """Compiles a function on first use and caches it on disk."""
    return _compile(function)


def leaf(function: F) -> F:
    """A kernel that neither allocates nor returns an array, so it can go without reference counting."""
    return _compile(function, _nrt=False)


def inlined(function: F) -> F:
    """A leaf so small and so often called that the call would cost more than its work."""
    return _compile(function, _nrt=False, forceinline=True)


def meanwhile(*module: str) -> Callable[[F], F]:
    """For a kernel that takes long to compile. A second core then runs this module, with its arguments, to fill the
    cache with the kernels that will be needed next. If that fails, only time is lost."""

    def mark(entry: F) -> F:
        if isinstance(entry, _Entry):
            entry._cache.meanwhile = module
        return cast(F, entry)

    return mark


class _Part(CPUDispatcher):
    """A kernel as other kernels call it."""

    def add_overload(self, cres: Any) -> None:
        self.overloads[tuple(cres.signature.args)] = cres
        PROGRESS.kernels += 1

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a function anew for each constant that is passed to it."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


class _Entry(CPUDispatcher):
    """A kernel as Python calls it."""

    part: _Part
    _cache: Any

    @property
    def _numba_type_(self) -> Dispatcher:
        return Dispatcher(self.part)

    def compile(self, sig: Any) -> Any:
        try:
            return super().compile(sig)
        finally:
            self._cache.unlock()


def _compile(function: F, **options: Any) -> F:
    if cast(Any, config).DISABLE_JIT:
        return function
    entry = _Entry(function, targetoptions=_OPTIONS | options, pipeline_class=EntryCompiler)
    options |= {"no_cpython_wrapper": True}
    entry.part = _Part(function, targetoptions=_OPTIONS | options, pipeline_class=PartCompiler)
    entry._cache = KernelCache(function)
    return cast(F, entry)
