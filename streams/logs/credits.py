"""Reads cells that list several artists or tags."""

import ast
import re
import warnings
from contextlib import suppress
from functools import lru_cache

import orjson
import polars as pl

from ...schemas.wire import MAX_CREDITS, MAX_TEXT
from . import values

NAMES = pl.List(pl.String)
_LIST = r"""^\[\s*(['"{]|\]$)"""
_NAME_KEYS = ("name", "artist_name", "artist_credit_name")


@lru_cache(4096)
def parsed_list(text: str) -> tuple[str, ...] | None:
    """A list as JSON or Python writes it. Of an object in it, the name is taken."""
    if re.match(_LIST, text):
        with suppress(orjson.JSONDecodeError):
            return _names(orjson.loads(text))
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return _names(ast.literal_eval(text))
    return None


def lists_in(words: pl.Series) -> pl.Series:
    """The names in each cell that is a list; null for any other."""
    listed = words.filter(words.str.contains(_LIST)).unique() if words.count() else words.clear()
    if listed.is_empty():
        return pl.repeat(None, len(words), dtype=NAMES, eager=True)
    found = pl.Series([parsed_list(text) for text in listed], dtype=NAMES)
    return found.gather(words.replace_strict(listed, pl.int_range(len(listed), eager=True), default=None))


def credits(cells: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Each row's `artist`, and its `artists` if a list names several. A list in place of the artist gives its first."""
    own, others = (lists_in(values.column(cells, field)) for field in ("artist", "artists"))
    shown = values.column(cells, "artist")
    if not own.count() and not others.count():
        return shown, own.alias("artists")
    names = own.zip_with(own.is_not_null(), others).list.eval(pl.element().str.head(MAX_TEXT)).list.head(MAX_CREDITS)
    main = names.list.first().zip_with(own.is_not_null() | shown.is_null(), shown)
    return main.alias("artist"), pl.select(artists=pl.when(names.list.len() > 1).then(names)).to_series()


def _names(items: object) -> tuple[str, ...] | None:
    if not isinstance(items, list):
        return None
    named = (next(filter(None, map(item.get, _NAME_KEYS)), None) if isinstance(item, dict) else item for item in items)
    texts = (str(name).encode(errors="replace").decode().strip() for name in named if name is not None)
    return tuple(filter(None, texts))
