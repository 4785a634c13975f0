"""`skipwise evaluate`: policies and baselines on a listening log, with no broker."""

import argparse
import dataclasses
import sys
import time
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import msgspec
import polars as pl

from ..evaluation.offline.baselines import BASELINES, SASREC
from ..evaluation.offline.baselines.boosted import LIGHTGBM
from ..evaluation.offline.baselines.vowpal import VOWPAL
from ..evaluation.offline.evaluate import evaluate
from ..evaluation.offline.logged import read_served
from ..evaluation.offline.passes import Plan
from ..evaluation.offline.tables import introduction, missing_lists, tables_of
from ..models.policies import POLICIES, policy_class
from ..models.saving.records import latest_time
from ..schemas.errors import SkipwiseError
from ..schemas.reading import Reading
from ..streams.logs import Log
from ..streams.saved import StateFile
from .learning import scheduled
from .log_options import add_log, open_log
from .options import CORE, add_settings, between, load_settings, moment
from .policy_names import policy_names
from .state_options import add_state, starting_settings

PEERS = {"als": "implicit", VOWPAL: "vowpalwabbit", LIGHTGBM: "lightgbm", SASREC: "cornac"}  # the packages they need
_INSTALL = "install skipwise with its `peers` extra"


def configure(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    add = parser.add_argument
    add("--from", dest="start", type=moment, metavar="DATE", help="score from here on; what is earlier is only learnt")
    add("--until", type=moment, metavar="DATE", help="read nothing from here on")
    add_state(parser)
    add("--freeze", action="store_true", help="learn nothing from --from on, but each listener's own history")
    add(
        "--policies",
        metavar="A,B",
        help=f"default: --policy, ndb and the baselines but {LIGHTGBM} and {SASREC}. "
        f"From: {', '.join(_names())}, or your own as package.module:Class",
    )
    add("--ablation", action="store_true", help="also run skipwise with every weight 1, and with a cutoff")
    add(
        "--logged",
        type=Path,
        action="append",
        metavar="FILE",
        help="served lists (`tail --json`), to score and to estimate from; repeat the flag for each file",
    )
    add(
        "--window",
        type=between(1),
        default=Plan([]).window,
        metavar="N",
        help=f"events that {VOWPAL}, {LIGHTGBM} and {SASREC} are scored on (%(default)s)",
    )
    add("--json", action="store_true", help="print the results as JSON")
    add("--report", type=Path, metavar="FILE", help="also write an HTML report with plots")
    add_settings(parser, *CORE)


def run(args: argparse.Namespace) -> int:
    settings = starting_settings(args)
    policies = _policies(args.policies, settings.learning.policy, settings.learning.challenger)
    if args.start and args.until and args.start >= args.until:
        raise SkipwiseError("--from must come before --until")
    if args.report and (args.report.is_dir() or not args.report.parent.is_dir()):
        raise SkipwiseError(f"cannot write {args.report}: give --report a file in a folder that exists")
    if args.freeze and not args.start:
        raise SkipwiseError("--freeze needs --from, the time at which learning stops")
    served = read_served(args.logged, load_settings(args, Reading).encoding) if args.logged else None
    log = open_log(args).without_starts()
    if args.until:
        log = dataclasses.replace(log, events=log.events.filter(pl.col("at") < args.until))
        if log.events.is_empty():
            raise SkipwiseError(f"no event comes before --until; the log starts on {log.summary.first:%Y-%m-%d}")

    plan = Plan(policies, args.start, args.ablation, served, args.window, args.freeze, args.state)
    if args.state:
        _check_unseen(log, args)
    results = evaluate(log, scheduled(settings, log.times(), args), plan, _Progress())
    if results.untrained:
        print(
            f"Not scored, since no model came in time to train them: {', '.join(results.untrained)}.", file=sys.stderr
        )
    if results.logged and results.logged.missing:
        print(missing_lists(results.logged), file=sys.stderr)
    if args.ablation and not results.ablation:
        print("No ablation: no scored event comes right after a skip.", file=sys.stderr)
    if args.json:
        print(msgspec.json.format(msgspec.json.encode(results)).decode())
    else:
        print(introduction(results) + "\n", *(table.markdown() for table in tables_of(results)), sep="\n", end="")
    if args.report:
        from ..evaluation.offline.page import report_of

        report_of(results, Path(args.log).name).write(args.report)
        print(f"Report: {args.report}", file=sys.stderr)
    return 0


def _check_unseen(log: Log, args: argparse.Namespace) -> None:
    with StateFile(args.state) as state:
        latest = datetime.fromtimestamp(latest_time(state) / 1000, UTC)
    if (args.start or log.summary.first or latest) <= latest:
        raise SkipwiseError(
            f"{args.state} has learnt events up to {latest:%Y-%m-%dT%H:%M:%S}, which it would be scored on: "
            "give a later --from"
        )
    print("The policies start from the saved state. The baselines know only the log.", file=sys.stderr)


def _names() -> list[str]:
    return [*POLICIES, *BASELINES, LIGHTGBM, VOWPAL]


def _policies(asked: str | None, *served: str) -> list[str]:
    usual = [*filter(None, served), *(name for name in BASELINES if name != SASREC), "ndb", VOWPAL]
    chosen = []
    for name in usual if asked is None else policy_names(asked):
        if ":" in name or "+" in name:
            policy_class(name)  # a class that cannot be imported, or a bad setting, is refused before the log is read
        elif name not in _names():
            raise SkipwiseError(f"there is no policy {name!r}; choose from {', '.join(_names())}, or name a class")
        if name not in PEERS or find_spec(PEERS[name]):
            chosen.append(name)
        elif asked:
            raise SkipwiseError(f"{name} needs the package {PEERS[name]}: {_INSTALL}")
        else:
            print(f"Leaving out {name}, which needs the package {PEERS[name]}: {_INSTALL}.", file=sys.stderr)
    return list(dict.fromkeys(chosen))


class _Progress:
    """One line on standard error for each pass. A terminal sees it count up; a file gets a line every half minute."""

    def __init__(self) -> None:
        self._began = self._shown = time.monotonic()
        self._live = sys.stderr.isatty()

    def __call__(self, name: str, share: float) -> None:
        now, done = time.monotonic(), share == 1
        if done or now - self._shown > (0.2 if self._live else 30):
            ending = "\r" if self._live and not done else "\n"
            print(f"{name:<20} {share:4.0%} {now - self._began:5.0f} s", end=ending, file=sys.stderr, flush=True)
            self._began, self._shown = now if done else self._began, now
