"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ..schemas.errors import SkipwiseError


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder on the disk that is to hold `path`. Refuses at once if `path` cannot be written."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise SkipwiseError(f"cannot write {path}: it is {'a folder' if target.is_dir() else 'not a regular file'}")
    try:
        folder = TemporaryDirectory(".part", ".skipwise-", target.parent)
    except OSError as error:
        raise SkipwiseError(f"cannot write {path}: {error.strerror}") from None
    with folder:
        yield Path(folder.name)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the name and the permissions of `path` once it is complete and on the disk."""
    target = path.resolve()
    with scratch_beside(path) as folder:
        try:
            with (folder / "file").open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, file.name)
            os.replace(file.name, target)
        except OSError as error:
            raise SkipwiseError(f"cannot write {path}: {error.strerror or error}") from None
