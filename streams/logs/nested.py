"""Paths into nested records, and the way to the records inside a document.

A path is keys joined by dots. In a list, a number takes that item, and `?key` takes the first item whose `key` is
true, or else the first item.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from .columns import Sample, plain

DEEPEST = 6
_MOST_ROUTES = 50

Route = tuple[str, ...]  # the keys that lead to the records; lists on the way are gone through


class Nested(str):
    """A column that is a path. `steps` lead from the record to its value."""

    steps: list[str]


def nested(path: str, name: str = "") -> Nested:
    column = Nested(name or path)
    column.steps = path.split(".")
    return column


def follow(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list) or not value:
            return None
        elif step.startswith("?"):
            value = next((item for item in value if isinstance(item, dict) and item.get(step[1:])), value[0])
        else:
            value = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
    return value


def sample_of(records: list[dict], paths: Sequence[str]) -> Sample:
    """The columns of these records: their keys, the paths to their plain values, and any of `paths` that they have."""
    sample: Sample = {}
    for record in records:
        for steps, value in _leaves(record, ()):
            name = steps[0] if len(steps) == 1 else Nested(".".join(steps))
            if sample.get(name) is None:
                if isinstance(name, Nested):
                    name.steps = list(steps)
                sample[name] = value
    inner = {name.steps[0] for name in sample if isinstance(name, Nested)}
    sample = {name: value for name, value in sample.items() if value is not None or name not in inner}
    return sample | found_paths(records, [path for path in paths if path not in sample])


def found_paths(records: list[dict], paths: Sequence[str]) -> Sample:
    found: Sample = {}
    for column in map(nested, paths):
        values = (follow(record, column.steps) for record in records)
        if (value := next((value for value in values if value is not None), None)) is not None:
            found[column] = value
    return found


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
    """Each record, and the listener that an object around it names at one of the paths `owners`."""
    if isinstance(value, list) and depth < 2 * DEEPEST:
        for item in value:
            yield from records_at(item, route, owners, owner, depth + 1)
    elif isinstance(value, dict) and (keys := [key for key in route if key in value]):  # a page may lack its wrapper
        named = (follow(value, path.split(".")) for path in owners)
        owner = next((name for name in named if isinstance(name, str | int)), owner)
        yield from records_at(value[keys[0]], route[route.index(keys[0]) + 1 :], owners, owner, depth + 1)
    else:
        yield value, owner
