"""What seeded radios, similar tracks and discoveries hold: how many artists, how much of the seed, how much astray."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from random import Random
from statistics import mean

import polars as pl
from msgspec.structs import replace

from ...models.steps.asking import NOBODY
from ...models.steps.lookups import similar_artists
from ...models.steps.loop import Loop
from ...schemas.wire import MAX_NAME, Event, Filters, Query, Recommendation
from .judge import LEAST_TAGGINGS, NEAREST, out_of_place, plain_cosine, styles
from .trials import TRACK

MOST_PLAYED, EVERY = 400, 5  # the seeds are every fifth of so many artists
RADIO, LONG, SIMILAR, PLAYLIST = 30, 120, 10, 20  # tracks

Figures = dict[str, float | None]
Picks = list[str | None]  # their artists


class Sound:
    """`loop` has learnt the log whose events are `log`. Without `tags` to judge by, nothing is out of place or in it.

    `first` is the rank of the first seed. The figures of record have 0; tuning has any other, and so other seeds.
    """

    def __init__(
        self, loop: Loop, log: pl.DataFrame, tags: pl.DataFrame | None, random: Random, first: int = 0
    ) -> None:
        self._loop, self._tags, self._random, self._sent = loop, tags, random, 0
        self._at = datetime.fromtimestamp(loop.latest / 1000, UTC) + timedelta(days=2)
        plays = log.filter(pl.col("type").is_in(["play", "skip", "stop"]))
        self._plays = plays.select(pl.col("listener", "track", "artist").cast(pl.String)).drop_nulls("artist")
        self._judge = None if tags is None else styles(tags)
        ranked = self._plays.group_by("artist").len().sort("len", "artist", descending=True)["artist"]
        known = (
            name for name in ranked if loop.catalogue.find_artist(name) and (not self._judge or name in self._judge)
        )
        self.seeds: list[str] = [*known][:MOST_PLAYED][first::EVERY]
        theirs = self._plays.filter(pl.col("artist").is_in(self.seeds)).partition_by("artist", as_dict=True)
        self._fans = {seed: random.choice(theirs[seed,]["listener"].unique().sort().to_list()) for seed in self.seeds}
        self._hits = {seed: theirs[seed,]["track"].mode().min() for seed in self.seeds}
        self.radios: dict[str, Recommendation] = {}  # a new listener's, by seed

    def run(self) -> dict[str, Figures]:
        """By the name of the list. Trials that teach the loop come last, and those that give it tags after them."""
        figures = {
            f"The {NEAREST} nearest artists by the plain cosine": self.plain(),
            f"A radio of {RADIO}, new listener": self.radio(known=False),
            f"A radio of {RADIO}, known listener": self.radio(known=True),
            f"A radio of {RADIO} from three seeds": self.three_seeds(),
            f"{SIMILAR} similar tracks": self.similar(),
            f"An unseeded playlist of {PLAYLIST}": self.unseeded(Query(count=PLAYLIST, playlist=True)),
            f"{RADIO} discoveries": self.unseeded(Query(count=RADIO, discoveries=1)),
        }
        for known, who in ((False, "new"), (True, "known")):
            for seeded, start in ((True, "seeded"), (False, "begun by hand")):
                figures[f"The last {LONG // 2} of {LONG}, {start}, {who} listener"] = self.long(known, seeded)
        if self._tags is not None:
            figures |= {f"Half the tags: related artists by {name}": each for name, each in self.related().items()}
            figures[f"Half the tags: a radio of {RADIO}, new listener"] = self.radio(known=False, keep=False)
        return figures

    def plain(self) -> Figures:
        cosine = plain_cosine(self._plays)
        return {"out_of_place": self._astray(cosine.nearest)}

    def radio(self, known: bool, keep: bool = True) -> Figures:
        """A `known` listener is one who has played the seed."""
        query = Query(count=RADIO, playlist=True)
        answers = {seed: self._next(self._listener(seed, known), query, [seed]) for seed in self.seeds}
        self.radios = answers if keep and not known else self.radios
        return self._measured({seed: self._artists(answer) for seed, answer in answers.items()})

    def similar(self) -> Figures:
        """To each seed's most played track."""
        asker, filters = self._loop.partitions[0].relevance.asker, Filters(count=SIMILAR)
        answers = {seed: asker.similar(str(self._hits[seed]), filters, NOBODY, self._at) for seed in self.seeds}
        return self._measured({seed: self._artists(answer) for seed, answer in answers.items()})

    def three_seeds(self) -> Figures:
        trios = zip(self.seeds[::3], self.seeds[1::3], self.seeds[2::3], strict=False)
        lists = {trio: self._artists(self._next("new", Query(count=RADIO), trio)) for trio in trios}
        shares = (sum(map(trio.__contains__, picks)) / len(picks) for trio, picks in lists.items() if picks)
        return _variety(lists.values()) | {"seed_share": _mean(shares)}

    def unseeded(self, query: Query) -> Figures:
        """For the known listeners."""
        lists, unheard = [], []
        for listener in dict.fromkeys(self._fans.values()):
            answer, relevance = self._next(listener, query), self._loop.partition_of(listener).relevance
            heard, rows = set(relevance.history(listener)["track"].tolist()), self._loop.catalogue.rows
            lists.append(self._artists(answer))
            unheard += [rows[pick.track] not in heard for pick in answer.tracks]
        return _variety(lists) | {"unheard": _mean(unheard)}

    def long(self, known: bool, seeded: bool) -> Figures:
        """The later half of a long radio, whose tracks are asked for and played one at a time. Unless it is `seeded`,
        it starts from a track chosen by hand, and goes by the answers to its events. This teaches the loop."""
        lists = {}
        for seed in self.seeds:
            self._at += LONG * TRACK + timedelta(hours=2)
            listener, picks, query = self._listener(seed, known), [], Query(count=1)
            answer = self._next(listener, query, [seed]) if seeded else self._play(listener, str(self._hits[seed]), 0)
            while answer.tracks and len(picks) < LONG:
                picks += self._artists(answer)[:1]
                answer = self._play(listener, answer.tracks[0].track, len(picks), answer.id)
                if seeded:
                    answer = self._next(listener, replace(query, at=self._at + (len(picks) + 1) * TRACK), [seed])
            lists[seed] = picks
        runs = _variety(lists.values())["longest_run"]
        return self._measured({seed: picks[LONG // 2 :] for seed, picks in lists.items()}) | {"longest_run": runs}

    def related(self) -> dict[str, Figures]:
        """Gives the catalogue half of each artist's tags, and judges by the other half from then on."""
        assert self._tags is not None
        tags = self._tags.filter(pl.col("people").sum().over("artist") >= LEAST_TAGGINGS).sort("artist", "tag")
        tags = tags.with_columns(given=pl.Series([self._random.random() < 0.5 for _ in range(len(tags))]))
        given, catalogue = (
            tags.filter("given").sort("people", descending=True, maintain_order=True),
            self._loop.catalogue,
        )
        given = given.filter(pl.col("artist").map_elements(lambda name: catalogue.find_artist(name) > 0, pl.Boolean))
        self._judge = styles(tags.filter(~pl.col("given")), 1)
        figures = {"plays alone": self._astray(self._related), "tags alone": self._astray(styles(given, 1).nearest)}
        for artist, names in given.group_by("artist", maintain_order=True).agg(pl.col("tag").head(32)).iter_rows():
            for row in catalogue.by_artist.members_of(catalogue.find_artist(artist)).tolist():
                catalogue.put(replace(catalogue.describe(catalogue.names[row]), tags=[name[:128] for name in names]))
        figures["both"] = self._astray(self._related)
        return {name: {"out_of_place": share} for name, share in figures.items()}

    def _related(self, seed: str) -> list[str]:
        return [each.artist for each in similar_artists(self._loop.partitions[0].relevance.ranker, seed, NEAREST)]

    def _measured(self, lists: dict[str, Picks]) -> Figures:
        shares = [picks.count(seed) / len(picks) for seed, picks in lists.items() if picks]
        seed = {
            "seed_share": _mean(shares),
            "least_seed": min(shares, default=None),
            "most_seed": max(shares, default=None),
        }
        return _variety(lists.values()) | seed | {"out_of_place": self._astray(lists.__getitem__)}

    def _astray(self, picks: Callable[[str], Sequence[str | None]]) -> float | None:
        return out_of_place(self._judge, ((seed, picks(seed)) for seed in self.seeds)) if self._judge else None

    def _listener(self, seed: str, known: bool) -> str:
        return self._fans[seed] if known else f"new {self._sent} to {seed}"[:MAX_NAME]

    def _next(self, listener: str, query: Query, seeds: Sequence[str] = ()) -> Recommendation:
        query = replace(query, seed_artists=list(seeds), at=query.at or self._at)
        return self._loop.partition_of(listener).relevance.next(listener, query)

    def _play(self, listener: str, track: str, place: int, led_by: str | None = None) -> Recommendation:
        self._sent += 1
        event = Event(f"sound {self._sent}", listener, track, "play", self._at + place * TRACK)
        answer = self._loop.hear(replace(event, recommendation=led_by, chosen=not led_by))
        assert answer
        return answer

    def _artists(self, answer: Recommendation) -> Picks:
        return [self._loop.catalogue.describe(pick.track, content=False).artist for pick in answer.tracks]


def _variety(lists: Iterable[Picks]) -> Figures:
    artists, runs, tops = [], [0], []
    for picks in filter(any, lists):
        artists.append(len({*picks} - {None}))
        runs += [len([*run]) for artist, run in groupby(picks) if artist]
        tops.append(max(Counter(filter(None, picks)).values()) / len(picks))
    fewest = min(artists, default=None)
    return {"artists": _mean(artists), "fewest_artists": fewest, "longest_run": max(runs), "top_share": _mean(tops)}


def _mean(values: Iterable[float]) -> float | None:
    values = [float(value) for value in values]
    return mean(values) if values else None
