"""How kernels are compiled, and the few numerical helpers that they share."""

import inspect
import math
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from llvmlite.binding import Linkage
from numba.core import config as numba_config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types import unliteral

F = TypeVar("F", bound=Callable[..., Any])
Record = Any  # one row of a structured array, whose fields a kernel reads as attributes
Rows = Any  # a structured array in a kernel: NumPy's types know nothing of those attributes
Number = Any  # a Python or NumPy scalar, which are one to a kernel

# Every fast-math licence except "no NaN" and "no infinity": scores use -inf, and bad models must stay visible.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {
    "cache": True,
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
    config: Any = numba_config
    usual, config.CACHE_DIR = config.CACHE_DIR, _cache_directory(Path(inspect.getfile(function)).parent)
    try:
        dispatcher: Any = numba.njit(pipeline_class=_Compiler, **_OPTIONS, **options)(function)
    finally:
        config.CACHE_DIR = usual
    # Numba would compile a function anew for each constant that another kernel passes to it.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return cast(F, dispatcher)


@cache
def _cache_directory(folder: Path) -> str:
    # Numba checks only a kernel's own file for changes, not the files that it calls into.
    # Naming the cache after all of them keeps an upgrade from running stale code.
    paths = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    sources = b"".join(source for path in paths if b"compiled import" in (source := path.read_bytes()))
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return str(Path(home, "skipwise", "kernels", xxhash.xxh3_64_hexdigest(Path(__file__).read_bytes() + sources)))


@inlined
def sigmoid(x: Number) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(x, -30.0), 30.0)))


@inlined
def scramble(x: Any) -> Any:
    """SplitMix64's finaliser: 64 well-mixed bits from any integer."""
    z = np.uint64(x) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@leaf
def uniform(seed: Any, index: int) -> float:
    """The index-th number in (0, 1) of a seed's stream. Draws need no state, so a redelivery repeats them."""
    return ((scramble(scramble(seed) + np.uint64(index)) >> np.uint64(11)) + 0.5) * 2.0**-53


@leaf
def normal(seed: Any, index: int) -> float:
    return math.sqrt(-2.0 * math.log(uniform(seed, 2 * index))) * math.cos(math.tau * uniform(seed, 2 * index + 1))


@inlined
def squash(x: Number) -> Any:
    """About log2(1 + x) / 4, read off the bits of a float: exact at powers of two and linear between them."""
    bits = np.float32(np.float32(1.0) + np.float32(x)).view(np.int32)
    return np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-25)


def grown(array: np.ndarray, rows: int) -> np.ndarray:
    """The array itself if it has that many rows, or else a zero-padded copy with room to spare."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@inlined
def quick_exp(x: Number) -> Any:
    """eˣ for x ≤ 80 to about four digits, in operations that vectorise."""
    power = max(np.float32(x), np.float32(-80)) * np.float32(1 / math.log(2))
    whole = np.floor(power)
    part = power - whole
    curve = np.float32(1) + part * (np.float32(0.695976) + part * (np.float32(0.224940) + part * np.float32(0.079084)))
    return curve * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
