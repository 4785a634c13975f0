"""Names for tracks and events that depend on nothing but the row, so that reading it again gives the same ones."""

import numpy as np
import polars as pl
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from ...schemas.wire import MAX_NAME


def track_names(artist: pl.Series, title: pl.Series) -> pl.Series:
    """Names tracks that have no id. Doubling the artist's dashes keeps different pairs apart."""
    names = artist.fill_null("").str.replace_all("—", "——", literal=True) + " — " + title
    names = names.str.normalize("NFC")  # macOS stores an accent as a character of its own
    long = (names.str.len_chars() > MAX_NAME).arg_true()
    if long.is_empty():
        return names
    return names.scatter(long, [name[: MAX_NAME - 16] + xxh3_64_hexdigest(name.encode()) for name in names[long]])


class Digests:
    """Hashes a row's listener, track and time, as the file has them; or its id, if the file gives one."""

    def __init__(self) -> None:
        self._by_code = np.zeros(0, np.uint64)  # each name's hash, or 0. Polars' own may change between its releases.
        self._names = pl.Series(dtype=pl.Categorical)  # while it lives, the codes keep their names

    def of(self, rows: pl.DataFrame) -> pl.Series:
        listeners, tracks = (self._hashes(rows.get_column(f"id_{n}", default=rows[n])) for n in ("listener", "track"))
        listeners = _mix(listeners)
        state = _mix(_mix(listeners ^ tracks) ^ rows["id_at"].to_physical().to_numpy().view(np.uint64))
        if "id" in rows.columns:
            given = rows["id"].is_not_null().to_numpy()
            state[given] = _mix(listeners[given] ^ _hash_each(rows["id"].drop_nulls()))
        return pl.Series("digest", state)

    def _hashes(self, names: pl.Series) -> np.ndarray:
        self._names = names = names.cast(pl.Categorical)
        codes = names.to_physical().to_numpy()
        if (last := int(codes.max())) >= len(self._by_code):
            self._by_code = np.pad(self._by_code, (0, last + last // 4 + 1 - len(self._by_code)))
        new = names.filter(self._by_code[codes] == 0).unique()
        self._by_code[new.to_physical().to_numpy()] = _hash_each(new)
        return self._by_code[codes]


def number_repeats(digests: np.ndarray, given: np.ndarray) -> None:
    """Tells apart, in place, the identical rows of one file. Rows with the same `given` id stay one event."""
    again, earlier = repeats(digests)
    again, earlier = again[~given[again]], earlier[~given[again]]
    digests[again] = _mix(digests[again] + earlier)


def repeats(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of values that were seen before, and how often. Sorting needs far less memory than a hash table."""
    ordered = np.sort(values)
    twice = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    if twice.is_empty():
        return np.zeros(0, np.uint32), np.zeros(0, np.uint64)
    del ordered
    found = (
        pl.DataFrame({"value": values})
        .with_row_index()
        .filter(pl.col("value").is_in(twice.implode()))
        .with_columns(earlier=pl.int_range(pl.len(), dtype=pl.UInt64).over("value"))
        .filter(pl.col("earlier") > 0)
    )
    return found["index"].to_numpy(), found["earlier"].to_numpy()


def id_texts(digests: pl.Series) -> list[str]:
    return digests.to_numpy().astype(">u8").tobytes().hex(" ", 8).split()


def _hash_each(texts: pl.Series) -> np.ndarray:
    return np.fromiter((xxh3_64_intdigest(text.encode()) for text in texts.to_list()), np.uint64)


def _mix(state: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, in place."""
    state ^= state >> 30
    state *= 0xBF58476D1CE4E5B9
    state ^= state >> 27
    state *= 0x94D049BB133111EB
    state ^= state >> 31
    return state
