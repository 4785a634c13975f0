"""`skipwise models`: the published models, and the pin."""

import argparse
from datetime import UTC, datetime
from typing import Any

from ..schemas.cluster import Cluster
from ..schemas.worker import Entry
from ..streams.model_store import list_models, pin_model
from .options import add_settings, between, load_settings
from .terminal import columns, json_line

_ACTIONS = {
    "list": "show the models that are kept, with their figures",
    "rollback": "pin a model's parameters on every worker",
    "resume": "follow the latest model again",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = " ".join(f"{action}: {summary}." for action, summary in _ACTIONS.items())
    parser.add_argument("action", nargs="?", default="list", choices=_ACTIONS)
    parser.add_argument("number", nargs="?", type=between(1), metavar="N", help="the model to roll back to")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_settings(parser, Cluster)
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> int:
    if (args.action == "rollback") != (args.number is not None):
        args.refuse("rollback takes a model's number, and the other actions take none")
    cluster = load_settings(args, Cluster)
    if args.action != "list":
        pin_model(cluster, args.number)
        text = f"Model {args.number} is pinned until `skipwise models resume`."
        print(json_line({"pinned": args.number}) if args.json else text if args.number else "No model is pinned.")
        return 0
    entries, pin = list_models(cluster)
    pinned = pin.number if pin else None
    models = [_describe(entry) for entry in entries]
    print(json_line({"pinned": pinned, "models": models}) if args.json else _text(models, pinned))
    return 0


def _describe(entry: Entry) -> dict[str, Any]:
    return {
        "number": entry.number,
        "boundary": _moment(entry.boundary),
        "published": _moment(entry.published),
        "whole": entry.whole,
        "bytes": entry.size,
        "figures": entry.figures,
        "refused": entry.refused or None,
    }


def _text(models: list[dict[str, Any]], pinned: int | None) -> str:
    if not models:
        return "No model has been published yet."
    names = list(dict.fromkeys(name for model in models for name in model["figures"]))
    rows: list[list[object]] = [["MODEL", "BOUNDARY", "PUBLISHED", "BYTES", *map(str.upper, names), "NOTE"]]
    for model in models:
        figures = (_figure(model["figures"].get(name)) for name in names)
        note = f"kept the previous parameters: {model['refused']}" if model["refused"] else None
        rows.append([model["number"], model["boundary"], model["published"], model["bytes"], *figures, note])
    return columns(rows) + (f"\nModel {pinned} is pinned until `skipwise models resume`." if pinned else "")


def _figure(value: float | None) -> str | None:
    return None if value is None else f"{value:.0f}" if value % 1 == 0 else f"{value:.3g}"


def _moment(milliseconds: int) -> str:
    return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
