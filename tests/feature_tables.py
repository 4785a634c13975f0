"""Writes the tables of docs/features.md from the features' declarations: `python tests/feature_tables.py`."""

from itertools import groupby

from manual import ROOT

from skipwise.models.candidates.context import CONTEXT_TABLE
from skipwise.models.candidates.evidence import EVIDENCE
from skipwise.models.candidates.features import FEATURE_TABLE

PAGE = ROOT / "docs" / "features.md"
MARK = "<!-- The rest is written by tests/feature_tables.py. -->\n"


def table(title, features, *fields):
    """Neighbours with one meaning share a row."""
    rows = [["Name", "Meaning", *map(str.capitalize, fields)], ["---"] * (2 + len(fields))]
    for meaning, group in groupby(features, lambda feature: feature.meaning):
        alike = list(group)
        values = (getattr(alike[0], field) for field in fields)
        cells = ("" if not value else f"`{value}`" if isinstance(value, str) else f"{value:.2g}" for value in values)
        rows.append([", ".join(f"`{feature.name}`" for feature in alike), meaning, *cells])
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def page():
    return (
        PAGE.read_text().partition(MARK)[0]
        + MARK
        + table("Evidence from the sources", EVIDENCE, "reason", "prerank", "choice", "relevance")
        + table("Other features of a candidate", FEATURE_TABLE[len(EVIDENCE) :], "choice", "relevance")
        + table("The context", CONTEXT_TABLE, "relevance")
    )


if __name__ == "__main__":
    PAGE.write_text(page())
