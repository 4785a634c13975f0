"""Opens what was downloaded: a file, gzipped or not, a folder, a zip or a tar archive."""

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from ...schemas.errors import SkipwiseError
from .summary import printable
from .workbooks import sheets

MAX_FILES = 10_000
MAX_NESTING = 3
MAX_EXPANSION = 200  # real histories shrink 3 to 30 times
FREE_EXPANSION = 16 * 2**20
MAX_WHOLE = 256 * 2**20  # for what cannot be read a piece at a time

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, NotImplementedError)


class LogError(SkipwiseError):
    """A file that cannot be read."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(printable(f"{place}: {cause}"))
        self.cause = cause


class NotALog(LogError):
    """A file that is something else. Among others in a folder or an archive, it is passed over."""


@dataclass
class File:
    """An open file, unpacked as it is read. `head` is how it starts."""

    name: str
    stream: IO[bytes]
    head: bytes
    alone: bool  # named by the user, not found in a folder or an archive

    def random_access(self) -> IO[bytes]:
        if self.stream.seekable():
            return self.stream
        content = self.stream.read(MAX_WHOLE + 1)
        if len(content) > MAX_WHOLE:
            raise LogError(self.name, f"larger than {MAX_WHOLE >> 20} MB; unpack it and read that")
        return io.BytesIO(content)


class _Download(io.FileIO):
    """A file on disk. Each byte read from it allows so many more to be unpacked, over all its levels."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._bytes, self._files = FREE_EXPANSION, MAX_FILES

    def readinto(self, buffer: Any, /) -> int:
        size = super().readinto(buffer) or 0
        self._bytes += MAX_EXPANSION * size
        return size

    def spend(self, size: int = 0, files: int = 0) -> None:
        self._bytes -= size
        self._files -= files
        if self._bytes < 0:
            raise LogError(self.name, f"unpacks to over {MAX_EXPANSION} times its size; if you trust it, unpack it")
        if self._files < 0:
            raise LogError(self.name, f"holds more than {MAX_FILES:,} files; unpack it and read the history alone")


class _Metered(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes], download: _Download) -> None:
        self._read, self._download = read, download

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        self._download.spend(len(data))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    """Turns the faults of the disk and of the unpackers into one line."""
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({error}); download it again"
        raise LogError(name, cause) from None


def open_files(path: Path) -> Iterator[File]:
    """Every file at or under `path`. Each must be read before the next is asked for."""
    with naming_damage(str(path)):
        folder = path.is_dir()
        paths = _listing(path) if folder else [path]
    for each in paths:
        with naming_damage(str(each)), io.BufferedReader(download := _Download(each), 2**14) as stream:
            file = File(str(each), stream, stream.peek()[:512], alone=not folder)
            yield from _unpack(file, download, 0)


def _listing(folder: Path) -> list[Path]:
    paths = []
    for path in folder.rglob("*"):
        if path.is_file() and not is_litter(path.relative_to(folder)):
            paths.append(path)
        if len(paths) > MAX_FILES:
            raise LogError(str(folder), f"holds more than {MAX_FILES:,} files; name the history's own folder")
    return sorted(paths)


def is_litter(path: PurePath) -> bool:
    """What macOS adds to a folder. Other hidden files are read: Rockbox writes one."""
    return "__MACOSX" in path.parts or path.name.startswith("._") or path.name == ".DS_Store"


def _unpack(file: File, download: _Download, depth: int) -> Iterator[File]:
    if file.head.startswith(b"\x1f\x8b"):
        members, alone = iter([(file.name, gzip.GzipFile(fileobj=file.stream))]), file.alone
    elif file.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        members, alone = _zipped(file, download), False
    elif file.head[257:263] in (b"ustar\0", b"ustar "):
        members, alone = _tarred(file, download), False
    else:
        yield file
        return
    if depth == MAX_NESTING:
        raise LogError(file.name, f"archives are nested more than {MAX_NESTING} deep; unpack it and read that")
    for name, member in members:
        stream = io.BufferedReader(_Metered(member.read, download), 2**16)
        yield from _unpack(File(name, stream, stream.peek()[:512], alone), download, depth + 1)


def _zipped(file: File, download: _Download) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(stream := file.random_access()) as archive:
        download.spend(files=len(archive.infolist()))
        if file.alone and "content.xml" in archive.namelist():
            raise LogError(file.name, "an OpenDocument workbook; save it as CSV UTF-8 or as .xlsx")
        if "xl/workbook.xml" in archive.namelist():
            download.spend(sum(entry.file_size for entry in archive.infolist()))
            yield from _sheets(file, stream)
            return
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            if entry.flag_bits & 1:
                raise LogError(file.name, "protected by a password; unpack it and read the folder")
            if not entry.is_dir() and not is_litter(PurePath(entry.filename)):
                with archive.open(entry) as member:
                    yield f"{file.name}/{entry.filename}", member


def _sheets(file: File, workbook: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    try:
        found = sheets(workbook)
    except ValueError:
        raise LogError(file.name, "a workbook that cannot be read; save it as CSV UTF-8") from None
    for name, text in found:
        yield f"{file.name}/{name}", io.BytesIO(text)


def _tarred(file: File, download: _Download) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=file.stream, mode="r|", bufsize=2**16) as archive:
        for entry in archive:
            download.spend(files=1)
            if entry.isfile() and not is_litter(PurePath(entry.name)) and (member := archive.extractfile(entry)):
                yield f"{file.name}/{entry.name}", member
