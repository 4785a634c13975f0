"""Where compiled kernels are kept between runs.

Numba checks only a kernel's own file for changes, not the files that it calls into. Here a kernel's folder is named
after its file and all that this imports. So an upgrade never runs stale code, and an edit recompiles little.
"""

import fcntl
import os
import re
from functools import cache
from pathlib import Path
from typing import IO, Any, ClassVar

import xxhash
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator

_MODELS = Path(__file__).parents[1]
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class _Locator(InTreeCacheLocator):
    def get_cache_path(self) -> str:
        home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        return str(Path(home, "skipwise", "kernels", fingerprint(Path(self._py_file))))

    def get_source_stamp(self) -> Any:
        """Numba's stamp is the file's date, by which every new checkout or install would compile again."""
        return fingerprint(Path(self._py_file))


class _Implementation(CompileResultCacheImpl):
    _locator_classes: ClassVar[Any] = [_Locator]


class KernelCache(FunctionCache):
    """Of the processes that miss a kernel at one time, one compiles it and the others wait for that."""

    _impl_class: Any = _Implementation
    _lock: IO[str] | None = None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if found := super().load_overload(sig, target_context):
            return found
        self._impl.locator.ensure_cache_path()
        self._lock = Path(self.cache_path, f"{self._impl.filename_base}.lock").open("w")  # noqa: SIM115
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        return super().load_overload(sig, target_context)

    def unlock(self) -> None:
        """To be called when a compilation has ended, in whatever way."""
        if self._lock:
            self._lock.close()


@cache
def fingerprint(path: Path) -> str:
    """A hash of a source file, and of the files in `models/` that it imports, however indirectly."""
    found, unread = {path}, [path]
    while unread:
        imported = _imports(unread.pop()) - found
        found |= imported
        unread += imported
    return xxhash.xxh3_64_hexdigest("".join(sorted(map(_source, found))).encode())


@cache
def _source(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _imports(path: Path) -> set[Path]:
    modules = []
    for dots, module, names in _RELATIVE_IMPORT.findall(_source(path)):
        base = path.parents[len(dots) - 1].joinpath(*module.split("."))
        modules += [base, *(base / name for name in re.findall(r"\w+", names) if name.islower())]
    files = (file for module in modules for file in (module.with_suffix(".py"), module / "__init__.py"))
    return {file for file in files if file.is_file() and file.is_relative_to(_MODELS)}
