from datetime import UTC, datetime

import msgspec
import pytest

from skipwise.schemas.parsing import parse_event
from skipwise.schemas.reading import Reading
from skipwise.streams.logs import read_log


class Read:
    """A log with its events, each of which has been through the pipeline's own parser."""

    def __init__(self, path, **settings):
        self.log = read_log(path, Reading(**settings))
        self.summary = self.log.summary
        self.events = [event for batch in self.log.batches(100) for event in batch]
        now = datetime.now(UTC).timestamp()
        for event in self.events:
            assert parse_event(event.listener.encode(), msgspec.json.encode(event), now) == event
        assert self.summary.rows == len(self.events) + self.summary.bad + sum(self.summary.left_out.values())

    def each(self, *fields):
        rows = [tuple(getattr(event, field) for field in fields) for event in self.events]
        return rows if len(fields) > 1 else [row[0] for row in rows]

    @property
    def bad(self):
        return {row.line: row.cause for row in self.summary.bad_rows}


@pytest.fixture
def write(tmp_path):
    def write(content, name="log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = msgspec.json.format(msgspec.json.encode(content))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """Reads a path, or the text, bytes or JSON value of a file."""
    return lambda source, **settings: Read(source if hasattr(source, "exists") else write(source), **settings)


@pytest.fixture
def lastfm():
    """Last.fm 1K's layout for (track, seconds until the next) pairs."""

    def lastfm(plays, listener="ana", start=1_200_000_001):
        lines = []
        for track, gap in plays:
            at = datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            lines.append(f"{listener}\t{at}\t\tBand\t{track}\tSong {track}\n")
            start += gap
        return "".join(reversed(lines))

    return lastfm
