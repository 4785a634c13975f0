"""Reads settings, writes a file whole or not at all, and keeps listeners' data from the machine's other users."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from ..schemas.errors import SkipwiseError


def read_toml(path: str | Path, what: str) -> dict[str, Any]:
    """`what` names the file in an error."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SkipwiseError(f"cannot read {what} {path}: {error.strerror}") from None
    except UnicodeError:
        raise SkipwiseError(f"{path} is not UTF-8: save it again in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise SkipwiseError(f"{path} is not TOML: {error}") from None


def private_folder(path: Path) -> None:
    """Makes a folder of Skipwise's own, or closes one that an earlier release left open."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    if (status := path.stat()).st_uid == os.geteuid():  # or it is a volume that is ours through its group
        path.chmod(status.st_mode & ~0o077)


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
    """A new file, which takes the name of `path` once it is complete and on the disk.

    It is for its owner alone, unless it replaces one that was opened to a group and closed to everyone else.
    """
    target = path.resolve()
    with scratch_beside(path) as folder:
        try:
            with (folder / "file").open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            mode = target.stat().st_mode if target.exists() else 0o600
            os.chmod(file.name, 0o600 if mode & 0o007 else mode)
            os.replace(file.name, target)
        except OSError as error:
            raise SkipwiseError(f"cannot write {path}: {error.strerror or error}") from None
