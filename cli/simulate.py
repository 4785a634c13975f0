"""`skipwise simulate`: a paper's experiments, on a listening log or on simulated listeners."""

import argparse
import importlib
import sys
from pathlib import Path

import msgspec

from ..evaluation.listeners import Audience, World
from ..evaluation.papers.findings import QUICK_NOTE, Findings
from ..evaluation.papers.resume import Store, fingerprint, write
from ..models.policies import policy_class
from ..schemas.errors import SkipwiseError
from ..streams.logs import Log, read_log
from .log_options import add_log, open_log
from .options import between
from .policy_names import policy_names

PAPERS = ("attention", "robust")  # folders of evaluation.papers, each with `experiment.reproduce`


def configure(parser: argparse.ArgumentParser) -> None:
    add_log(parser, optional=True)
    parser.add_argument("--paper", choices=PAPERS, default=PAPERS[0], help="whose experiments (default: attention)")
    parser.add_argument("--quick", action="store_true", help="every policy, on far fewer events")
    parser.add_argument(
        "--policies", metavar="A,B", help="your own, as package.module:Class, to run beside the attention paper's"
    )
    parser.add_argument(
        "--seed", type=between(0, 2**31), default=0, metavar="N", help="the same seed repeats a run (default: 0)"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("simulation"),
        metavar="DIR",
        help="for the tables, the HTML report, and the finished steps that a second run resumes from "
        "(default: simulation)",
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def run(args: argparse.Namespace) -> int:
    policies = policy_names(args.policies) if args.policies else []
    if policies and args.paper != "attention":
        raise SkipwiseError(
            "--policies needs --paper attention: the other paper compares the remedies of fixed policies"
        )
    sources = [_source(name) for name in policies if name != "oracle"]
    log = open_log(args).without_starts() if args.log else _simulated_log(args.output, args.seed, args.quick)
    steps = (
        args.output
        / "steps"
        / fingerprint(log.events, log.listeners, args.paper, args.seed, args.quick, policies, sources)
    )
    write(steps / "paper", args.paper.encode())  # a folder that cannot be written fails now, not after the first step
    paper = importlib.import_module(f"..evaluation.papers.{args.paper}.experiment", __package__)
    further = {"policies": policies} if policies else {}
    with Store(steps) as store:
        findings: Findings = paper.reproduce(log, seed=args.seed, quick=args.quick, store=store, **further)
    if store.resumed:
        print(f"Resumed: {store.resumed:,} finished steps were read from {steps}", file=sys.stderr)

    summary = msgspec.json.format(msgspec.json.encode(findings.summary | {"quick": args.quick})).decode() + "\n"
    tables = f"{QUICK_NOTE}\n\n" * args.quick + "\n".join(table.markdown() for table in findings.tables)
    for suffix, text in {"json": summary, "md": tables, "html": findings.report.html()}.items():
        write(args.output / f"{args.paper}.{suffix}", text.encode())
    print(summary if args.json else tables, end="")
    print(f"Report: {args.output / args.paper}.html", file=sys.stderr)
    return 0


def _source(name: str) -> bytes:
    """The file of an outside policy, so that steps are not resumed after it has changed. A wrong name is refused."""
    policy_class(name)
    path = getattr(sys.modules.get(name.partition(":")[0]), "__file__", None) if ":" in name else None
    return Path(path).read_bytes() if path else b""


def _simulated_log(output: Path, seed: int, quick: bool) -> Log:
    print("No log was given, so this one comes from simulated listeners.", file=sys.stderr)
    world = World(seed, listeners=60, tracks=1000)
    events = Audience(world, seed, session_tracks=120).history(120_000 if quick else 600_000)
    path = output / "simulated.jsonl"
    write(path, msgspec.json.Encoder().encode_lines(events))
    return read_log(path)
