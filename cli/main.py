"""Finds the command, runs it, and turns a user's mistake into one line."""

import argparse
import importlib
import io
import os
import sys
import warnings
from typing import NoReturn

from ..schemas.errors import SkipwiseError

# Each lives in the module of its name, with `configure(parser)` and `run(args) -> exit code`. Only the one
# asked for is imported, so that `lag` does not wait for the numerical libraries.
COMMANDS = {
    "serve": "run the broker, a worker and the dashboard on one folder, for good",
    "connect": "follow MPD or a Subsonic server, and give it our picks",
    "demo": "run everything at once on the embedded broker",
    "broker": "run Apache Kafka on loopback",
    "worker": "run the four agents",
    "replay": "send a listening log to the events topic",
    "events": "print a listening log as events",
    "ingest": "read a service's own topic into the events topic, by a mapping",
    "catalogue": "send a library or a table of tracks to the tracks topic",
    "tail": "show recommendations",
    "lag": "show consumer lag",
    "models": "list published models, pin one, or resume",
    "settings": "show or change the settings that a pipeline's workers share",
    "dead-letters": "list or resend refused records",
    "token": "make, list or revoke a listener's tokens",
    "export": "print all that is held of a listener",
    "forget": "erase a listener",
    "playlist": "make a playlist from a listening log or a saved state",
    "learn": "learn a listening log into a saved state, with no broker",
    "weigh": "write a log's events with their attention, relevance and weight",
    "backup": "save a pipeline's state",
    "restore": "fill a pipeline's topics from a saved state",
    "evaluate": "score policies on a listening log",
    "radio": "play our own picks for a log's listeners, and measure how that sounds",
    "simulate": "run the papers' experiments",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # any title can be printed in any locale
    # Matrices here are small: more threads would only spin, and take the processor from other work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = sys.argv[1:] if argv is None else argv
    parser = _Parser(prog="skipwise", description="A streaming next-track recommender.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:
            module = importlib.import_module(f".{name.replace('-', '_')}", __package__)
            module.configure(command)
            command.set_defaults(run=module.run, words=words)
    args = parser.parse_args(words)
    warnings.formatwarning = lambda message, *_, **__: f"skipwise: {message}\n"
    try:
        return args.run(args)
    except SkipwiseError as error:
        print(f"skipwise: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return 0
