"""Applies a format's declarations to a frame of cells."""

from typing import get_args

import polars as pl

from .. import values
from . import Condition, Format, Verdict

VERDICTS = pl.Enum(get_args(Verdict))

Check = tuple[pl.Series, str | pl.Expr]  # the rows that fail, and why


def holds(condition: Condition, cells: pl.DataFrame) -> pl.Series:
    found = pl.repeat(False, cells.height, eager=True)
    for patterns in condition:
        every = pl.repeat(True, cells.height, eager=True)
        for field, pattern in patterns.items():
            if every.any():
                every &= _matches(cells, field, pattern)
        found |= every
    return found


def _matches(cells: pl.DataFrame, field: str, pattern: str) -> pl.Series:
    if pattern.startswith("!"):
        return ~_matches(cells, field, pattern[1:])
    words = values.text(cells[field]) if field in cells.columns else pl.Series([""])  # one value stands for all
    if pattern in ("true", "false"):
        return values.flags(words).eq_missing(pattern == "true")
    return words.fill_null("").str.contains(f"(?i){pattern}")


def cleared(cells: pl.DataFrame, format_: Format) -> pl.DataFrame:
    """Empties the cells that mean nothing, and fills each field's empty cells from its further columns."""
    for field, condition in format_.clear.items():
        if field in cells.columns:
            cells = cells.with_columns(pl.when(~holds(condition, cells)).then(pl.col(field)).alias(field))
    for further in [name for name in cells.columns if " " in name]:
        field = further.partition(" ")[0]
        cells = cells.with_columns(values.column(cells, field).fill_null(values.text(cells[further]))).drop(further)
    return cells


def rewritten(names: pl.Series, format_: Format) -> pl.Series:
    for pattern, replacement in format_.rewrite.get(names.name, {}).items():
        names = names.str.replace(pattern, replacement)
    return names


def verdicts(cells: pl.DataFrame, format_: Format, faults: list[Check]) -> pl.Series:
    """What the file says of how each row ended; null where it says nothing."""
    found = pl.repeat(None, cells.height, dtype=VERDICTS, eager=True)
    for field, meanings in format_.types.items():
        if field not in cells.columns:
            continue
        *others, last = meanings
        if "true" in meanings:
            meanings = {word: meanings[str(flag).lower()] for word, flag in values.FLAGS.items()}
        words = values.present(cells[field])
        given = words.str.to_lowercase().replace_strict(meanings, default=meanings.get("*"), return_dtype=VERDICTS)
        found = found.fill_null(given.zip_with(words.is_not_null(), found))
        cause = pl.format(f"{field} '{{}}' is not {', '.join(others)} or {last}", pl.lit(words).str.head(40))
        faults.append((found.is_null() & words.is_not_null(), cause))
    return found
