"""The file of a saved state: a signature and a version, then records one by one, then an empty one.

Each record is compressed, and has its length and a checksum before it. A checksum is seeded with the one before, so a
record that is missing or out of place is noticed too.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
import xxhash
import zstandard

from ..schemas.errors import SkipwiseError, UnknownFormat
from ..schemas.internal import pack, unpack
from ..schemas.saved import Header, Record
from .files import replacing

SIGNATURE = b"\x89Skipwise state\r\n"  # a transfer as text would change it
VERSION = 1
_FRAME = struct.Struct("<QQ")  # length and checksum


def is_state(path: str | os.PathLike[str]) -> bool:
    """Whether this is a saved state, whole or not, rather than a log. It goes by the content, not by the name."""
    try:
        if not os.path.isfile(path):  # looking into a pipe would use its start up
            return False
        with open(path, "rb") as file:
            return file.read(len(SIGNATURE)) == SIGNATURE
    except OSError:
        return False


def check_replaceable(path: Path) -> None:
    """For commands, where a log and a state are easily swapped."""
    if os.path.isfile(path) and path.stat().st_size and not is_state(path):
        raise SkipwiseError(f"{path} exists, and is not a saved state: remove it, or give another name")


def write_state(path: str | os.PathLike[str], records: Iterable[Record]) -> None:
    """The first record is the header. If `records` raises, whatever had the name is left as it was."""
    compressor, checksum = zstandard.ZstdCompressor(level=1), 0
    with replacing(Path(path)) as file:
        file.write(SIGNATURE + bytes([VERSION]))
        for record in records:
            data = compressor.compress(pack(record))
            checksum = xxhash.xxh3_64_intdigest(data, checksum)
            file.writelines([_FRAME.pack(len(data), checksum), data])
        file.write(_FRAME.pack(0, xxhash.xxh3_64_intdigest(b"", checksum)))


class StateFile:
    """A saved state, open for reading. Opening checks all of it, so that nobody acts on half of a damaged one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        try:
            self._file: BinaryIO = self.path.open("rb")
        except (OSError, ValueError) as error:
            raise SkipwiseError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
        try:
            self.size = os.fstat(self._file.fileno()).st_size
            self._check_start()
            for _ in self._frames():
                pass
            header = next(self._records(), None)
            if not isinstance(header, Header):
                raise self._damaged("it has no header")
            self.header = header
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> "StateFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def position(self) -> int:
        return self._file.tell()

    def __iter__(self) -> Iterator[Record]:
        """The records after the header, from the first. One pass at a time."""
        return (record for record in self._records() if not isinstance(record, Header))

    def _check_start(self) -> None:
        start = self._file.read(len(SIGNATURE) + 1) if self.size else b""
        if len(start) <= len(SIGNATURE) and SIGNATURE.startswith(start):
            raise self._damaged("it is cut short" if start else "it is empty")
        if not start.startswith(SIGNATURE):
            raise SkipwiseError(f"{self.path} is not a saved state: `skipwise learn` makes one of a listening log")
        if start[-1] > VERSION:
            raise self._newer()
        if start[-1] < 1:
            raise self._damaged("it has no version")

    def _frames(self) -> Iterator[bytes]:
        place, checksum = self._file.seek(len(SIGNATURE) + 1), 0
        while True:
            frame = self._file.read(_FRAME.size)
            length, expected = _FRAME.unpack(frame) if len(frame) == _FRAME.size else (0, 0)
            end = place + _FRAME.size + length
            if end > self.size:
                raise self._damaged(f"it is cut short, in the record at byte {place:,}")
            data = self._file.read(length)
            if (checksum := xxhash.xxh3_64_intdigest(data, checksum)) != expected:
                raise self._damaged(f"the record at byte {place:,} fails its checksum")
            if not length:
                break
            yield data
            place = end
        if end < self.size:
            raise self._damaged(f"it goes on after its end, at byte {end:,}")

    def _records(self) -> Iterator[Record]:
        for data in self._frames():
            try:
                yield unpack(zstandard.decompress(data), Record)
            except (UnknownFormat, msgspec.ValidationError):  # its checksum holds, so this is what was written
                raise self._newer() from None
            except (zstandard.ZstdError, msgspec.DecodeError) as error:
                raise self._damaged(str(error)) from None

    def _damaged(self, cause: str) -> SkipwiseError:
        return SkipwiseError(f"the saved state {self.path} is damaged: {cause}. Use another copy, or make it again")

    def _newer(self) -> UnknownFormat:
        return UnknownFormat(f"the saved state {self.path} is from a newer release: upgrade Skipwise")
