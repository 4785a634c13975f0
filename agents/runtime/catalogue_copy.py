"""A worker's copy of the catalogue on disk, so that a restart reads only the newer records of the tracks topic.

It is a zip file, for the checksums. It holds nothing that Kafka does not, so one that cannot be used is ignored.
"""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec
import numpy as np

from ...models.catalogue.export import export_tracks, import_catalogue
from ...models.catalogue.tracks import Catalogue
from ...schemas.errors import UnknownFormat
from ...schemas.internal import FORMAT_VERSION, pack, unpack
from ...schemas.settings import Rules

log = logging.getLogger(__name__)


class Progress(msgspec.Struct):
    """How much of the tracks topic a catalogue holds."""

    positions: dict[int, int]  # by partition, the next offset
    stamps: np.ndarray  # by row, the `routing.stamp` of the record that holds, or 0


class CatalogueCopy:
    def __init__(self, folder: Path, state_id: bytes) -> None:
        """The copy also has the tracks that only events named, so it is good for one state alone."""
        self._path = folder / "catalogue.zip"
        self._label = b"%d %s" % (FORMAT_VERSION, state_id)

    def read(self, rules: Rules) -> tuple[Catalogue, Progress] | None:
        """A catalogue that has seen no model."""
        try:
            with ZipFile(self._path) as file:
                if file.comment != self._label:
                    raise UnknownFormat("it is of another release or another state")
                catalogue, (first, *pieces) = Catalogue(rules), file.namelist()
                progress = unpack(file.read(first), Progress)
                rows = int(np.count_nonzero(progress.stamps) * 1.1)  # with room for new tracks
                import_catalogue(catalogue, map(file.read, pieces), exact=False, rows=rows)
                catalogue.table["modelled"][: len(catalogue)] = False
                return catalogue, progress
        except FileNotFoundError:
            return None
        except (OSError, BadZipFile, UnknownFormat, ValueError, NotImplementedError, RuntimeError) as error:
            log.warning("cannot use %s (%s): reading the whole catalogue from Kafka", self._path, error)
            return None

    async def write(self, catalogue: Catalogue, progress: Progress) -> None:
        """Both may change meanwhile. The copy then holds some records past its positions, which are applied again."""
        unfinished, first = self._path.with_suffix(".part"), pack(progress)
        try:
            unfinished.parent.mkdir(exist_ok=True)
            with unfinished.open("wb") as raw:
                with ZipFile(raw, "w") as file:
                    file.comment = self._label
                    file.writestr("progress", first)
                    for number, piece in enumerate(export_tracks(catalogue)):
                        file.writestr(str(number), piece)
                        await asyncio.to_thread(os.fsync, raw.fileno())
                raw.flush()
                await asyncio.to_thread(os.fsync, raw.fileno())
            await asyncio.to_thread(unfinished.replace, self._path)
            log.info("saved a copy of the catalogue's %s tracks", f"{len(catalogue):,}")
        except OSError as error:
            log.warning("cannot write %s (%s): the next start will be slower", self._path, error.strerror)
            with suppress(OSError):
                unfinished.unlink()
