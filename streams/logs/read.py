"""From a path to a log: every file's rows, checked, named, put in time order and labelled."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from ...schemas.errors import SkipwiseError
from ...schemas.reading import Reading
from ...schemas.wire import Listener, Track
from .artist_tags import ArtistTags, artist_tags
from .catalogue.entries import Entries
from .catalogue.layout import FIELDS, Catalogue
from .catalogue.tracks import OF_EVENTS, Tracks, catalogue_tracks, played_tracks
from .columns import Kind, Table, parse_mapping
from .files import LogError, NotALog, open_files
from .formats.recognition import History, Layout
from .lengths import Lengths, read_lengths, true_lengths
from .libraries import music_files, read_music
from .log import Log, Stream
from .mapping import MappedEvents, MappedTracks, Mapping, read_mapping
from .profiles import Profiles, read_profiles
from .source import read_rows
from .summary import Summary
from .tables import read_table
from .timeline.account import describe
from .timeline.estimates import estimate
from .timeline.order import Source, in_time_order
from .timeline.plays import join_pauses, with_choices, with_gaps, with_starts
from .timeline.spellings import NO_RENAMES, Renames, find_renames
from .timeline.spool import Spool
from .timeline.verdicts import label
from .times import check_time_settings

_DEFAULTS = Reading()
_ORDER = ("listener", "track", "type", "at", "artist", "title", "played_ms", "duration_ms", "labelled", "digest")
_EVENT = (pl.col(_ORDER), pl.exclude(*_ORDER, "evidence", "guessed", "place"))


def read_log(path: str | Path, reading: Reading = _DEFAULTS) -> Log:
    """Reads a listening history into memory: a file, a folder or an archive, in any format of docs/logs.md."""
    stream = _read(path, reading, Spool(spills=False), lambda rows: None)
    return Log(next(stream.frames()), stream.listeners, stream.summary, stream.tracks, stream.stated)


def stream_log(
    path: str | Path, reading: Reading = _DEFAULTS, on_rows: Callable[[int], None] = lambda rows: None
) -> Stream:
    """The same events as `read_log`, sorted on disk if there are many. `on_rows` is told how many have been read."""
    return _read(path, reading, Spool(spills=True), on_rows)


def _read(path: str | Path, reading: Reading, spool: Spool, on_rows: Callable[[int], None]) -> Stream:
    _check_settings(reading)
    summary = Summary()
    mapping = _mapping(reading, reading.columns, "events") if reading.mapping else None
    # The small files first, so that a mistake in their names shows at once.
    given_profiles: dict[str, Listener] = {}
    lengths: list[pl.DataFrame] = []
    for name, table in _tables(reading.profiles, [Profiles()], reading, summary) if reading.profiles else ():
        given_profiles |= read_profiles(name, table, reading, summary.notes)
    for name, table in _tables(reading.lengths, [Lengths()], reading, summary) if reading.lengths else ():
        lengths += read_lengths(name, table)
    entries = (
        _entries(reading.catalogue, reading, reading.catalogue_columns, "--catalogue-columns")
        if reading.catalogue
        else None
    )

    sources: list[Source] = []
    profiles: dict[str, Listener] = {}
    tables = _tables(path, [MappedEvents(mapping)], reading, summary) if mapping else _histories(path, reading, summary)
    for name, table in tables:
        if isinstance(table.kind, Layout | MappedEvents):
            for rows in read_rows(name, table, table.kind, reading, summary, sources):
                spool.add(rows)
                on_rows(summary.rows)
        else:
            profiles |= read_profiles(name, table, reading, summary.notes)
    if not sources:
        raise _nothing_read(str(path), summary)
    spool.close()

    _make_events(spool, sources, lengths, NO_RENAMES if mapping else find_renames(spool.scan(), summary), summary)
    names = describe(spool.scan(), summary)
    profiles |= given_profiles
    listeners = [profiles[name] for name in sorted(profiles.keys() & set(names))] if profiles else []
    tracks = _described(entries, spool, summary) if entries else Tracks(summary)
    return Stream(
        lambda: (frame.select(*_EVENT) for frame in spool.frames()), listeners, summary, tracks.records, tracks.stated
    )


def read_artist_tags(path: str | Path) -> pl.DataFrame:
    """With the columns artist, tag and people."""
    summary = Summary()
    frames = [rows for table in _tables(path, [ArtistTags()], _DEFAULTS, summary) for rows in artist_tags(*table)]
    if not sum(map(len, frames)):
        raise LogError(str(path), "holds no artists' tags")
    return pl.concat(frames).group_by("artist", "tag", maintain_order=True).sum()


def read_catalogue(
    path: str | Path,
    reading: Reading = _DEFAULTS,
    columns: str = "",
    known: Iterable[Track] = (),
    flag: str = "--columns",
) -> Tracks:
    """Reads a table in any format that a log may have, a player's library, or a folder of music.

    A row with no id is about one of the `known` tracks if it has that name. `flag` is where `columns` came from.
    """
    _check_settings(reading)
    facts = {track.track: {name: fact for name in OF_EVENTS if (fact := getattr(track, name))} for track in known}
    return catalogue_tracks(_entries(path, reading, columns, flag), facts)


def read_mapped_catalogue(path: str | Path, reading: Reading, columns: str = "") -> Tracks:
    """Reads a table of tracks by `reading.mapping`, as `ingest` reads a topic of them."""
    _check_settings(reading)
    kind, tracks = MappedTracks(_mapping(reading, columns, "tracks")), Tracks(Summary())
    for name, table in _tables(path, [kind], reading, tracks.summary):
        kind.read(name, table, kind.mapping.reading(reading), tracks)
    if not tracks.records:
        raise _nothing_read(str(path), tracks.summary, "tracks")
    return tracks


def _mapping(reading: Reading, columns: str, records: str) -> Mapping:
    if columns:
        raise SkipwiseError("--mapping names the columns: leave out --columns")
    mapping = read_mapping(reading.mapping)
    if mapping.records != records:
        raise SkipwiseError(f"{reading.mapping} maps {mapping.records}, and this needs one with records = {records!r}")
    return mapping


def _entries(path: str | Path, reading: Reading, columns: str, flag: str) -> Entries:
    entries, kinds = Entries(), list[Kind]([Catalogue(parse_mapping(columns, FIELDS, flag), flag)])
    summary, (music, others) = entries.summary, music_files(Path(path))
    if music:
        entries.read(str(path), read_music(str(path), music, kinds), reading)
        endings = Counter(each.suffix.lower() or "no ending" for each in others).most_common()
        if endings:
            summary.note(f"Passed over other files: {', '.join(f'{count:,} {ending}' for ending, count in endings)}.")
    else:
        for name, table in _tables(path, kinds, reading, summary):
            entries.read(name, table, reading)
    if not entries.tracks and not entries.artists:
        raise _nothing_read(str(path), summary, "tracks")
    return entries


def _described(entries: Entries, spool: Spool, summary: Summary) -> Tracks:
    """The catalogue's account joins the log's."""
    tracks = catalogue_tracks(entries, played_tracks(spool.scan()))
    summary.notes += [f"Catalogue: {line}" for line in tracks.lines()]
    more = len(tracks.records) - tracks.known
    summary.note(f"The catalogue describes {tracks.known:,} of the log's {summary.tracks:,} tracks, and {more:,} more.")
    return tracks


def _make_events(
    spool: Spool, sources: list[Source], lengths: list[pl.DataFrame], renames: Renames, summary: Summary
) -> None:
    given = 0

    def arrange(rows: pl.DataFrame) -> pl.DataFrame:
        nonlocal given
        for name in {"unnamed", "alias"} & set(rows.columns):
            rows.drop_in_place(name)
        events = in_time_order(rows, sources, renames, summary)
        if lengths:
            true = true_lengths(events, pl.concat(lengths))
            given += true.count()
            events = events.with_columns(duration_ms=true.fill_null(events["duration_ms"]))
        return with_gaps(with_choices(join_pauses(with_starts(events), summary)))

    spool.step(arrange)
    if lengths:
        summary.note(f"--lengths gave the length of {given:,} events.")
    estimates = estimate(spool.scan(), spool.rows)
    spool.step(lambda events: label(events, estimates))


def _check_settings(reading: Reading) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), reading.encoding)
    except LookupError:
        raise SkipwiseError(f"--encoding: {reading.encoding!r} is unknown; try utf-8, utf-16 or cp1252") from None
    check_time_settings(reading)


def _histories(path: str | Path, reading: Reading, summary: Summary) -> Iterator[tuple[str, Table]]:
    """Beside a history, a download holds searches, playlists and likes, which less usual column names would fit.

    So in a folder or an archive those names count only if no file can be read without them.
    """
    mapping, ignored = parse_mapping(reading.columns), len(summary.ignored_files)
    strict, lenient = ([History(mapping, lenient), Profiles()] for lenient in (False, True))
    yield from _tables(path, lenient, reading, summary, among_others=strict)
    if not summary.files and summary.ignored_files[ignored:]:
        del summary.ignored_files[ignored:]
        yield from _tables(path, lenient, reading, summary)


def _tables(
    path: str | Path, kinds: list[Kind], reading: Reading, summary: Summary, among_others: list[Kind] | None = None
) -> Iterator[tuple[str, Table]]:
    for file in open_files(Path(path)):
        try:
            table = read_table(file, kinds if file.alone else among_others or kinds, reading.encoding)
        except NotALog as error:
            if file.alone:
                raise
            summary.ignored_files.append(f"{file.name}: {error.cause.partition('; ')[0]}")
        else:
            yield file.name, table


def _nothing_read(path: str, summary: Summary, sought: str = "listening history") -> SkipwiseError:
    if summary.bad_rows:
        row = summary.bad_rows[0]
        return LogError(f"{row.file}, {row.unit} {row.line}", f"{row.cause} (no row could be read)")
    if summary.left_out:
        causes = "; ".join(f"{count:,} {cause}" for cause, count in summary.left_out.items())
        return LogError(path, f"every row was left out: {causes}")
    if summary.files:
        return LogError(summary.files[0], "has a header and no rows")
    example = f" ({summary.ignored_files[0]})" if summary.ignored_files else ""
    return LogError(path, f"holds no {sought}{example}")
