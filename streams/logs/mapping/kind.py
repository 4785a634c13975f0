"""What mappings of events and of tracks share: finding the paths, and the rows to leave out."""

import difflib
from collections.abc import Collection, Iterator

import polars as pl

from .. import values
from ..columns import Early, Kind, Shape, listed
from ..nested import readings_of
from .file import Mapping, Test

# The readers' advice names flags. With a mapping, the same settings are its keys.
_ADVICE = {
    "--time-format": "time_format in the mapping",
    "--columns takes": "a mapping takes",
    "--timezone": "timezone",
}
_ADVICE |= {"; --columns zone= ignores it": ""}


class Mapped(Kind):
    """A table whose columns a mapping names, letter for letter. It needs one of the fields `known_by`."""

    known_by: tuple[str, ...]

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        self._paths = {
            field + (f" {number}" if number > 1 else ""): path
            for field in mapping.columns
            for number, path in enumerate(mapping.paths_of(field), 1)
        }
        tested = dict.fromkeys(
            path for test in (mapping.chosen, mapping.only, *mapping.leave_out.values()) for path in test
        )
        self._tested = {path: f"test{number}" for number, path in enumerate(tested)}
        self._paths |= {field: path for path, field in self._tested.items()}
        self.asked = list(dict.fromkeys(self._paths.values()))
        self.paths = [reading for path in self.asked for reading in readings_of(path)]
        self.optional = self.optional | {*self._tested.values()}

    def columns(self, names: Collection[str]) -> dict[str, str]:
        present = {name: name for name in names}  # a column that is a path knows its steps
        return {field: present[path] for field, path in self._paths.items() if path in present}

    def fields(self, names: list[str]) -> dict[str, str] | None:
        return self.columns(names) or None

    def recognise(self, names: list[str]) -> "Mapped | None":
        return self if any(field.partition(" ")[0] in self.known_by for field in self.columns(names)) else None

    def shape(self, cells: list[str]) -> Shape | None:
        """Warehouses export their headings in capitals."""
        paths = {path.casefold(): path for path in self.asked if path not in cells}
        return super().shape([paths.get(cell.casefold(), cell) for cell in cells])

    def complaint(self, early: Early) -> str:
        path = next(path for field in self.known_by for path in self.mapping.paths_of(field))
        return f"{_absence(path, early)} among {listed(list(early))}"

    def absences(self, names: Collection[str]) -> list[str]:
        """For the account of a file: the paths that none of its rows has, which may be misspelt."""
        return [f"The mapping finds {_absence(path, names)}." for path in self.asked if path not in names]

    def holds(self, test: Test, cells: pl.DataFrame) -> pl.Series:
        every = pl.repeat(True, cells.height, eager=True)
        for path, wanted in test.items():
            words, found = values.column(cells, self._tested[path]).fill_null(""), ~every
            for value in wanted if isinstance(wanted, list) else [wanted]:
                found |= values.flags(words).eq_missing(value) if isinstance(value, bool) else words == str(value)
            every &= found
        return every

    def left_out(self, cells: pl.DataFrame) -> Iterator[pl.Expr]:
        """For each of the mapping's tests, its cause in the rows that it leaves out. A row that could not be split or
        decoded has no values, and no test says anything of it."""
        readable = cells.select(pl.any_horizontal(pl.exclude("line", "fault").is_not_null(), pl.col("fault").is_null()))
        for path, wanted in self.mapping.only.items():
            other = ~self.holds({path: wanted}, cells) & readable.to_series()
            yield pl.when(other).then(pl.lit(f"{path} is not as [only] has it"))
        for cause, test in self.mapping.leave_out.items():
            yield pl.when(self.holds(test, cells) & readable.to_series()).then(pl.lit(cause))

    def missing(self, *fields: str) -> str:
        return "no value at " + " or ".join(path for field in fields for path in self.mapping.paths_of(field))


def reworded(faults: pl.Series) -> pl.Series:
    return faults.str.replace_many(_ADVICE) if faults.count() else faults


def _absence(path: str, names: Collection[str]) -> str:
    near = difflib.get_close_matches(path, [name[:200] for name in names], 1, 0.75)
    return f"no column {path!r}" + (f" (did you mean {near[0]!r}?)" if near else "")
