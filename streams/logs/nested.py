"""Paths into nested records, and the way to the records inside a document.

A path is keys joined by dots. In a list, a number takes that item, and `?key` takes the first item whose `key` is
true, or else the first item.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from .columns import MAX_COLUMNS, Early, Sample, plain

DEEPEST = 6
_MOST_ROUTES = 50

Route = tuple[str, ...]  # the keys that lead to the records; lists on the way are gone through


class Nested(str):
    """A column that is a path. `steps` lead from the record to its value."""

    steps: list[str]


def nested(path: str, name: str = "") -> Nested:
    column = Nested(name or path)
    column.steps = path.split(".", 4 * DEEPEST)
    return column


def readings_of(path: str) -> list[Nested]:
    """The ways to follow a path whose keys may have dots of their own, as in {"attributes": {"user.id": 7}}."""
    steps = nested(path).steps
    found = [Nested(path) for _ in steps]
    for depth, each in enumerate(found):
        each.steps = [*steps[:depth], ".".join(steps[depth:])]
    return found[::-1]


class Records:
    """Reads records a column at a time. Paths that start alike share the work."""

    def __init__(self, records: list[dict]) -> None:
        self._found: dict[Route, list[Any]] = {(): records}

    def column(self, name: str) -> list[Any]:
        return self._at(tuple(name.steps) if isinstance(name, Nested) else (name,))

    def sample(self, paths: Sequence[str]) -> Sample:
        """Those of `paths` that lead to a value in any record."""
        found: Sample = {}
        for path in (path if isinstance(path, Nested) else nested(path) for path in paths):
            if path not in found and (first := next((v for v in self.column(path) if v is not None), None)) is not None:
                found[path] = first
        return found

    def _at(self, steps: Route) -> list[Any]:
        if steps not in self._found:
            step, outer = steps[-1], self._at(steps[:-1])
            self._found[steps] = [v.get(step) if type(v) is dict else _item(v, step) if v else None for v in outer]
        return self._found[steps]


def _item(value: Any, step: str) -> Any:
    if not isinstance(value, list):
        return None
    if step.startswith("?"):
        return next((item for item in value if isinstance(item, dict) and item.get(step[1:])), value[0])
    return value[int(step)] if step.isdecimal() and int(step) < len(value) else None


def sample_of(records: list[dict], paths: Sequence[str]) -> Sample:
    """The columns of these records: their keys, the paths to their plain values, and any of `paths` that they have."""
    sample: Sample = {}
    for record in records:
        for steps, value in islice(_leaves(record, ()), MAX_COLUMNS):
            name = steps[0] if len(steps) == 1 else Nested(".".join(steps))
            if sample.get(name) is None and len(sample) < MAX_COLUMNS:
                if isinstance(name, Nested):
                    name.steps = list(steps)
                sample[name] = value
    inner = {name.steps[0] for name in sample if isinstance(name, Nested)}
    sample = {name: value for name, value in sample.items() if value is not None or name not in inner}
    return sample | Records(records).sample([path for path in paths if path not in sample])


def early_values(records: list[dict], paths: Sequence[str]) -> Early:
    table = Records(records)
    return {name: table.column(name) for name in sample_of(records, paths)}


def full_paths(sample: Sample, route: Route, asked: Sequence[str]) -> Sample:
    """The columns that were asked for by their path from the top of the document."""
    wanted = {plain(column) for column in asked}
    full = {".".join((*route, name)): name for name in sample} if route else {}
    return {nested(name, path): sample[name] for path, name in full.items() if plain(path) in wanted}


def _leaves(value: Any, steps: Route) -> Iterator[tuple[Route, Any]]:
    if len(steps) > DEEPEST:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*steps, key))
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        yield from _leaves(value[0], (*steps, "0"))
    else:
        yield steps, None if value == [] else value


def routes(values: list[Any]) -> list[Route]:
    """The places where a document that starts with these values may keep its records, the nearest first."""
    found: list[Route] = [()]
    for route in found:
        for record, _ in islice(records_at(values, route), 10):
            inner = record.items() if isinstance(record, dict) and len(route) < DEEPEST else ()
            for key, value in inner:
                first = value[0] if isinstance(value, list) and value else value
                if isinstance(first, dict | list) and (*route, key) not in found and len(found) < _MOST_ROUTES:
                    found.append((*route, key))
    return found


def records_at(
    value: Any, route: Route, owners: Sequence[str] = (), owner: Any = None, depth: int = 0
) -> Iterator[tuple[Any, Any]]:
    """Each record, and the listener that an object around it names at one of the paths `owners`.

    Keys of the route that an object lacks are passed over, since some exporters save pages without their wrapper.
    """
    if isinstance(value, list) and depth < 2 * DEEPEST:
        for item in value:
            yield from records_at(item, route, owners, owner, depth + 1)
    elif route and isinstance(value, dict) and (keys := [key for key in route if key in value]):
        named = Records([value]).sample(owners).values()
        owner = next((name for name in named if isinstance(name, str | int)), owner)
        yield from records_at(value[keys[0]], route[route.index(keys[0]) + 1 :], owners, owner, depth + 1)
    else:
        yield value, owner
