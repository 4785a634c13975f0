"""`skipwise settings`: shows and changes the core's settings of a pipeline."""

import argparse

import msgspec

from ..schemas.cluster import Cluster
from ..schemas.settings import Settings
from ..streams.settings import record_settings, recorded_settings
from ..streams.topics import LAYOUT, require_topic
from .options import CORE, add_settings, given_core, load_settings
from .terminal import json_line

_ACTIONS = {
    "show": "print them, as a file for --config",
    "set": "change those that are given, on every worker",
    "reset": "return the named ones to their defaults",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = " ".join(f"{action}: {summary}." for action, summary in _ACTIONS.items())
    parser.add_argument("action", nargs="?", default="show", choices=_ACTIONS)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the settings to reset, such as blocked_artists")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_settings(parser, Cluster, *CORE)
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> int:
    cluster, changes = load_settings(args, Cluster), _changes(args)
    require_topic(cluster, LAYOUT)
    before = Settings.of(recorded_settings(cluster)).by_name()
    after = Settings.of(before | changes).by_name()
    if changes.keys() & {"policy", "challenger"}:
        from ..models.policies import policy_classes  # the core takes a second to import

        policy_classes(Settings.of(after).learning)  # or no worker could start
    record_settings(cluster, changes)
    if args.json:
        print(json_line(after))
    elif args.action == "show":
        print("\n".join(_line(name, value) for name, value in after.items() if value is not None))
    elif changed := [_line(name, value) for name, value in after.items() if value != before[name]]:
        print("\n".join(changed), "Running workers now save their work, and restart with these settings.", sep="\n")
    else:
        print("The pipeline has these settings already.")
    return 0


def _changes(args: argparse.Namespace) -> dict[str, object]:
    defaults, names = Settings().by_name(), [name.replace("-", "_") for name in args.names]
    if (args.action == "reset") != bool(names):
        args.refuse("reset takes the names of settings, and the other actions take none")
    if unknown := [name for name in names if name not in defaults]:
        args.refuse(f"there is no setting {unknown[0]!r}: choose from {', '.join(defaults)}")
    if args.action == "show" and any(getattr(args, name) is not None for name in defaults):
        args.refuse("to change a setting, use `skipwise settings set`")
    if args.action == "set" and not given_core(args):
        args.refuse("set takes the settings to change, as in --challenger ndb")
    return given_core(args) if args.action == "set" else {name: defaults[name] for name in names}


def _line(name: str, value: object) -> str:
    return f"{name} = {json_line(msgspec.to_builtins(value))}"
