"""Where compiled kernels are kept between runs.

Numba checks only a kernel's own file for changes, not the files that it calls into. Here a kernel's folder is named
after its file and all that this imports. So an upgrade never runs stale code, and an edit recompiles little.
"""

import atexit
import fcntl
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from .progress import PROGRESS

_MODELS = Path(__file__).parents[1]
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache:
    """A file for each signature. One that cannot be read or written costs a compilation, and nothing else.

    Of the processes that miss a kernel at one time, one compiles it and the others wait for that.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._miss = ExitStack()  # what lasts from a miss to the end of its compilation
        self.meanwhile: tuple[str, ...] = ()  # a module with its arguments, to be run when this has to be compiled
        self.cache_path = ""  # Numba's statistics ask for it

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        path = self._path(signature, context)
        if found := _read(path, signature, context):
            return found
        self._miss.enter_context(PROGRESS.waiting())
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(self._miss.enter_context(path.with_suffix(".lock").open("w")), fcntl.LOCK_EX)
            if self.meanwhile and not path.exists() and (os.cpu_count() or 1) > 1:
                command, nowhere = [sys.executable, "-P", "-m", *self.meanwhile], subprocess.DEVNULL
                atexit.register(subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere).kill)
        return _read(path, signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        path, data = self._path(signature, result.target_context), dumps(result._reduce())
        with suppress(OSError):  # a reader that finds it half written waits for the lock, and reads again
            path.write_bytes(xxhash.xxh3_64_digest(data) + data)

    def unlock(self) -> None:
        """To be called when a compilation has ended, in whatever way."""
        self._miss.close()

    def _path(self, signature: Any, context: Any) -> Path:
        home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(home, "skipwise", "kernels", fingerprint(Path(self._function.__code__.co_filename)))
        compiler = sys.version_info[:2], numba.__version__, *map(os.environ.get, ("NUMBA_OPT", "NUMBA_BOUNDSCHECK"))
        target = str((self._function.__module__, signature, compiler, context.codegen().magic_tuple()))
        return folder / f"{self._function.__name__}-{xxhash.xxh3_64_hexdigest(target.encode())}"


def _read(path: Path, signature: Any, context: Any) -> CompileResult | None:
    """Types that print alike may differ, and may come from a module that is gone."""
    with suppress(OSError, ImportError, AttributeError):
        data = path.read_bytes()
        if data[:8] == xxhash.xxh3_64_digest(data[8:]):
            reduced = pickle.loads(data[8:])
            if reduced[3].args == tuple(signature):
                return CompileResult._rebuild(context, *reduced)
    return None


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
