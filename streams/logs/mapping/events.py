"""Makes events of a service's rows."""

import polars as pl
from xxhash import xxh3_64_hexdigest

from .. import values
from ..clock import Clock
from ..formats import Format, formats
from ..formats.recognition import LISTS, OPTIONAL
from ..formats.rules import VERDICTS, cleared
from ..rows import NO_DATE, NO_TRACK, check_rows
from ..timeline.plays import USUAL_MS
from ..timeline.verdicts import GUESSED_SHARE, PLAYED_SHARE
from ..times import MOMENT
from .file import END, Mapping
from .kind import Mapped, reworded

_NAMED_TYPES = 20  # unlisted values of the type that are counted one by one
_VERDICTS = ["play", "skip", "stop"]


class MappedEvents(Mapped):
    """Stands where a recognised format's `Layout` would."""

    known_by = ("at", "ended_at")
    lists, optional = LISTS, OPTIONAL
    says_start, names_as_written = True, True
    listener = note = ""
    not_in_id: frozenset[str] = frozenset()

    def __init__(self, mapping: Mapping) -> None:
        super().__init__(mapping)
        self.format = Format("a mapping", types=formats()["table"].types, is_table=True)
        self.zoned = bool(mapping.paths_of("zone"))
        self._unlisted: dict[str, str] = {}

    def check(self, cells: pl.DataFrame, clock: Clock) -> pl.DataFrame:
        """As `check_rows`, but each row to keep has its final `id`, `type` and `at`."""
        cells = cleared(cells, self.format)
        if self.mapping.paths_of("listener"):  # or a batch with none at all would be taken for one person's history
            cells = cells.with_columns(values.column(cells, "listener"))
        meaning, unlisted = self._meanings(cells)
        left_out = pl.select(pl.coalesce(*self.left_out(cells), unlisted)).to_series()
        is_end = (meaning == END).fill_null(False)
        rows = check_rows(cells.with_columns(type=meaning.set(is_end, None)), self, clock)
        causes = {NO_DATE: self.missing("at", "ended_at"), NO_TRACK: self.missing("track", "title")}
        causes["the listener is empty"] = self.missing("listener")
        fault = reworded(rows["fault"].fill_null(rows["left_out"]).replace(causes))
        if self.mapping.chosen:
            rows = rows.with_columns(chosen=self.holds(self.mapping.chosen, cells))
        if not self.mapping.paths_of("ended_at"):
            rows = rows.with_columns(ends=is_end)
        rows = rows.with_columns(id=values.column(rows, "id").fill_null(_made_ids(rows, meaning)))
        rows = rows.with_columns(type=pl.col("type").fill_null(_by_time_played(is_end)))
        heard = pl.coalesce("played_ms", pl.when(pl.col("type") == "play").then("duration_ms"), 0)
        earlier = pl.when(pl.col("ends") & pl.col("type").is_in(_VERDICTS)).then(heard).otherwise(0)
        return rows.with_columns(
            at=(pl.col("at").dt.epoch("ms") - earlier).cast(MOMENT),
            ends=False,
            left_out=left_out,
            fault=fault.set(left_out.is_not_null(), None),
        )

    def _meanings(self, cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Each row's type in our words, and why it is left out if it has none."""
        words = values.column(cells, "type")
        if not self.mapping.types:
            return words.str.to_lowercase(), words.clear(len(words))
        meaning = words.replace_strict(self.mapping.types, default=None, return_dtype=pl.String)
        unlisted = meaning.is_null() & (words.is_not_null() | cells["fault"].is_null())
        for word in words.filter(unlisted).drop_nulls().unique(maintain_order=True).head(_NAMED_TYPES):
            if len(self._unlisted) < _NAMED_TYPES:
                self._unlisted.setdefault(word, f"the type {word[:60]!r}, which [types] does not list")
        causes = self._unlisted | {"": self.missing("type")}
        named = words.fill_null("").replace_strict(causes, default="other types that [types] does not list")
        return meaning, named.set(~unlisted, None)


def _by_time_played(is_end: pl.Series) -> pl.Expr:
    """For rows that do not say how the track ended. With no length, a skip is under half of a usual one."""
    played = pl.col("played_ms")
    enough = pl.coalesce(PLAYED_SHARE * pl.col("duration_ms"), GUESSED_SHARE * USUAL_MS)
    verdict = pl.when(played < enough).then(pl.lit("skip")).when(played.is_null() & is_end).then(pl.lit("stop"))
    return verdict.otherwise(pl.lit("play")).cast(VERDICTS)


def _made_ids(rows: pl.DataFrame, meaning: pl.Series) -> pl.Series | str:
    """From what a row says, so that one which is sent twice, or is both in a file and in a topic, counts once."""
    if "id" in rows.columns and not rows["id"].null_count():
        return ""
    kind = meaning.fill_null(END)
    said = pl.concat_str("listener", "track", pl.col("id_at").dt.epoch("ms"), kind, separator="\0").fill_null("")
    return pl.Series(
        [xxh3_64_hexdigest(text.encode()) for text in rows.select(said).to_series().to_list()], dtype=pl.String
    )
