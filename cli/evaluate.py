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

from ..evaluation.offline.baselines import BASELINES
from ..evaluation.offline.baselines.vowpal import VOWPAL
from ..evaluation.offline.evaluate import Plan, evaluate
from ..evaluation.offline.logged import read_served
from ..evaluation.offline.tables import introduction, tables_of
from ..models.policies import POLICIES
from ..schemas.errors import SkipwiseError
from ..schemas.reading import Reading
from .log_options import add_log, open_log
from .options import CORE, add_settings, between, core_settings, load_settings

PEERS = {"als": "implicit", VOWPAL: "vowpalwabbit"}  # the packages that they need
_INSTALL = "install skipwise with its `peers` extra"


def configure(parser: argparse.ArgumentParser) -> None:
    add_log(parser)
    add = parser.add_argument
    add("--from", dest="start", type=_date, metavar="DATE", help="score from here on; what is earlier is only learnt")
    add("--until", type=_date, metavar="DATE", help="read nothing from here on")
    add("--policies", metavar="A,B", help=f"default: --policy, ndb and all baselines. From: {', '.join(_names())}")
    add("--ablation", action="store_true", help="also run skipwise with every weight 1, and with a cutoff")
    add("--logged", type=Path, metavar="FILE", help="served lists (`tail --json`), to score and to estimate from")
    add(
        "--vowpal-events",
        type=between(1),
        default=Plan([]).window,
        metavar="N",
        help="events that Vowpal Wabbit warms up on, and is then scored on (%(default)s)",
    )
    add("--json", action="store_true", help="print the results as JSON")
    add("--report", type=Path, metavar="FILE", help="also write an HTML report with plots")
    add_settings(parser, *CORE)


def run(args: argparse.Namespace) -> int:
    settings = core_settings(args)
    policies = _policies(args.policies, settings.learning.policy, settings.learning.challenger)
    if args.start and args.until and args.start >= args.until:
        raise SkipwiseError("--from must come before --until")
    if args.report and (args.report.is_dir() or not args.report.parent.is_dir()):
        raise SkipwiseError(f"cannot write {args.report}: give --report a file in a folder that exists")
    served = read_served(args.logged, load_settings(args, Reading).encoding) if args.logged else None
    log = open_log(args)
    if args.until:
        log = dataclasses.replace(log, events=log.events.filter(pl.col("at") < args.until))
        if log.events.is_empty():
            raise SkipwiseError(f"no event comes before --until; the log starts on {log.summary.first:%Y-%m-%d}")

    plan = Plan(policies, args.start, args.ablation, served, args.vowpal_events)
    results = evaluate(log, settings, plan, _Progress())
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


def _date(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a date such as 2009-01-01, not {text!r}") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)


def _names() -> list[str]:
    return [*POLICIES, *BASELINES, VOWPAL]


def _policies(asked: str | None, *served: str) -> list[str]:
    names = [*filter(None, served), *BASELINES, "ndb", VOWPAL] if asked is None else asked.lower().split(",")
    chosen = []
    for name in dict.fromkeys(name.strip() for name in names):
        if name not in _names():
            raise SkipwiseError(f"there is no policy {name!r}; choose from {', '.join(_names())}")
        if name not in PEERS or find_spec(PEERS[name]):
            chosen.append(name)
        elif asked:
            raise SkipwiseError(f"{name} needs the package {PEERS[name]}: {_INSTALL}")
        else:
            print(f"Leaving out {name}, which needs the package {PEERS[name]}: {_INSTALL}.", file=sys.stderr)
    return chosen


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
