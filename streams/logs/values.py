"""Reads cells as text, flags and lengths. A cell that cannot be read becomes null."""

import polars as pl

_UNTIDY = r"[\p{Mark}\u1100-\u11ff\u00a0\u2007\u202f\u200b\ufeff]"  # accents, parts of Hangul, and invisible spaces
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)


def text(cells: pl.Series) -> pl.Series:
    """Trimmed, and null where empty."""
    if isinstance(cells.dtype, pl.List | pl.Array):  # as JSON Lines would give it
        return pl.Series(cells.name, [None if each is None else repr(each) for each in cells.to_list()], pl.String)
    if cells.dtype.is_float():  # ids, from a writer that has no null for integers
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def column(cells: pl.DataFrame, field: str) -> pl.Series:
    """A field as text; all null if the table lacks it."""
    if field in cells.columns:
        return text(cells[field])
    return pl.Series(field, dtype=pl.String).clear(cells.height)


def present(cells: pl.Series) -> pl.Series:
    """As `text`, for cells that hold no names, so that the usual words for nothing can mean nothing."""
    words = text(cells)
    return words.set(words.str.contains(r"^(?i)(null|none|nan|nat|#?n/?a|\\N|-)$").fill_null(False), None)


def tidy(names: pl.Series) -> pl.Series:
    """Names with their accents composed, and with no invisible differences."""
    odd = names.str.contains(_UNTIDY).arg_true()
    if odd.is_empty():
        return names
    tidied = names[odd].str.replace_all("[\u00a0\u2007\u202f]", " ").str.replace_all("[\u200b\ufeff]", "")
    return names.clone().scatter(odd, tidied.str.normalize("NFC"))


def number(words: pl.Series) -> pl.Series:
    """Finite numbers, with a decimal point or comma."""
    numbers = words.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def flags(words: pl.Series) -> pl.Series:
    return words.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)


def positions(words: pl.Series) -> pl.Series:
    """The numbers of discs and tracks, also as "3/12" and "3 of 12"."""
    return words.str.extract(r"^0*([1-9]\d{0,3})(?:[.,]0+|\s*(?:/|of)\s*\d*)?$").cast(pl.Int16)


def whole_numbers(words: pl.Series) -> pl.Series:
    """Numbers from 0 to 2**31, which may be grouped in thousands."""
    return milliseconds(words, 1)


def milliseconds(words: pl.Series, unit: int) -> pl.Series:
    """Lengths given in `unit` milliseconds, or as m:ss."""
    plain = words.cast(pl.UInt32, strict=False)
    if plain.null_count() == words.null_count():
        return (plain.cast(pl.Int64) * unit).cast(pl.Int32, strict=False)
    word = pl.first()
    # Whole milliseconds may be grouped in thousands. In seconds, 1,234 could be either, and is refused.
    grouped = word.str.contains(r"^\d{1,3}([,\s'’]\d{3})+(\.\d+)?$") & (unit == 1)
    dotted = word.str.contains(r"^\d{1,3}(\.\d{3})+$") & (unit == 1)
    number = (
        pl.when(grouped)
        .then(word.str.replace_all(r"[,\s'’]", ""))
        .when(dotted)
        .then(word.str.replace_all(".", "", literal=True))
        .otherwise(word.str.replace(r",(\d{1,2}|\d{4,})$", ".${1}"))
    ).cast(pl.Float64, strict=False)
    hours, minutes, seconds = (
        word.str.extract(r"^(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$", group).cast(pl.Float64) for group in (1, 2, 3)
    )
    length = pl.coalesce(number * unit, (hours.fill_null(0) * 3600 + minutes * 60 + seconds) * 1000)
    return words.to_frame().select(pl.when(length >= 0).then(length.round().cast(pl.Int32, strict=False))).to_series()
