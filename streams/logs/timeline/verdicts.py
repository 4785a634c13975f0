"""Decides whether each play ran to its end, was skipped or stopped: by what the file says, or else by its gap."""

import polars as pl

from .estimates import SHORTEST_MS, Estimates

TYPES = pl.Enum(["play", "skip", "stop", "like", "touch", "dislike", "unrate", "start"])
NOTICES = ["like", "touch", "dislike", "unrate", "start"]  # they say nothing of how a track ended
EVIDENCE = pl.Enum(["true", "inferred", "absent"])

PLAYED_SHARE = 0.9
GUESSED_SHARE = 0.5  # of the typical length, for a time played that is known and a length that is not
SCROBBLE_MS = 240_000  # a scrobbler records a track after half its length, or after this long

_PLAY, _SKIP, _STOP = (pl.lit(name, TYPES) for name in ("play", "skip", "stop"))
_said, _gap = pl.col("type"), pl.col("gap")
_played, _duration = pl.col("played_ms"), pl.col("duration_ms")


def label(events: pl.DataFrame, estimates: Estimates) -> pl.DataFrame:
    """Completes type, played_ms and duration_ms, and adds `labelled`, `too_short` and `guessed`."""
    said = events.select((pl.col("evidence") == "true") | _said.is_in(NOTICES).fill_null(False)).to_series()
    rows = events.with_columns(said=said)
    if not said.all():
        rows = rows.with_columns(estimate=estimates.from_gaps[events["track"].to_physical().to_numpy()])
    ways = ([_recorded(estimates)] if said.any() else []) + ([] if said.all() else [_inferred(estimates)])
    results = ways[0]
    if len(ways) == 2:
        results = {name: pl.when("said").then(results[name]).otherwise(ways[1][name]) for name in results}
    return (
        rows.lazy()
        .with_columns(**results)
        .with_columns(pl.col("sure", "too_short", "guessed").fill_null(False))
        .with_columns(
            labelled=pl.col("sure") & _said.is_in(["play", "skip"]),
            too_short=pl.col("too_short") & (_said == "skip"),
            guessed=pl.col("guessed") & (_said != "stop"),
        )
        .drop("gap", "estimate", "said", "sure", "ends", "resumed", strict=False)
        .collect(engine="streaming")
    )


def _recorded(estimates: Estimates) -> dict[str, pl.Expr]:
    finished = estimates.finished
    full, since = (
        pl.col("track").replace_strict(finished["track"], finished[name], default=None) for name in finished.columns[1:]
    )
    length = pl.coalesce(_duration, full) if finished.height else _duration
    half = _said == "half_heard"
    verdict = (
        pl.when(_said.is_in(["finished", "heard"]))
        .then(_PLAY)
        .when(_said == "interrupted")
        .then(pl.when(_played >= PLAYED_SHARE * length).then(_PLAY).otherwise(_SKIP))
        .when(_said == "barely_heard")
        .then(_SKIP)
        .when(half & (_gap >= length // 2) & (_gap < PLAYED_SHARE * length))
        .then(_SKIP)
        .when(half & pl.when(_gap.is_null()).then("ends").otherwise((_gap >= length // 2).fill_null(True)))
        .then(_PLAY)
        .otherwise(_said.cast(pl.String).cast(TYPES, strict=False).fill_null(_STOP))
    )
    from_gap = pl.when(half & (_gap >= length // 2)).then(_gap.clip(None, length))
    from_gap = from_gap.when((_said == "barely_heard") & (_gap < length)).then(_gap)
    if finished.height:
        # A length that only a later play shows would tell a model that the track is going to be finished.
        shown = (pl.col("at") >= since) | ((_said == "interrupted") & (verdict == "play"))
        length = pl.coalesce(_duration, pl.when(shown & ~_said.is_in(NOTICES)).then(full))
    return {
        "type": verdict,
        "played_ms": pl.coalesce(_played, from_gap),
        "duration_ms": length,
        "sure": ~half | _gap.is_not_null(),
        "too_short": pl.lit(False),
        "guessed": pl.lit(False),
    }


def _inferred(estimates: Estimates) -> dict[str, pl.Expr]:
    inferred = pl.col("evidence") == "inferred"
    known = pl.coalesce(_duration, pl.when(inferred & (pl.col("estimate") > 0)).then("estimate"))
    length = pl.coalesce(known, pl.when(inferred).then(pl.lit(estimates.typical, pl.Int32)))
    heard = pl.coalesce(_played, pl.when(inferred).then(_gap))
    share = pl.when(known.is_null() & _played.is_not_null()).then(GUESSED_SHARE).otherwise(PLAYED_SHARE)
    verdict = (
        pl.when(heard.is_null() & _gap.is_null() & ~pl.col("ends"))
        .then(_STOP)
        .when(inferred & (heard < share * length))
        .then(_SKIP)
        .when(~inferred & (heard < SHORTEST_MS))  # it did not run to the end, but nothing says why
        .then(_STOP)
        .otherwise(_PLAY)
    )
    # Beyond the track's length, the gap is the pause after it, which nobody knew when the track ended.
    played = pl.when(heard.is_not_null() & length.is_not_null()).then(heard.clip(None, length))
    return {
        "type": verdict,
        "played_ms": pl.coalesce(_played, played),
        "duration_ms": length,
        "sure": inferred & known.is_not_null() & heard.is_not_null(),
        "too_short": _played.is_null() & (_gap < (length // 2).clip(None, SCROBBLE_MS)),
        "guessed": inferred & known.is_null(),
    }
