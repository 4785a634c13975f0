"""The processes that `demo` and `serve` start. Settings travel in the environment: others can read a command line."""

import argparse
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ..streams.child import Child
from .options import core_settings


def start_worker(variables: Mapping[str, str], log: Path | None) -> Child:
    return _python(f"from {__package__}.main import main; raise SystemExit(main(['worker']))", variables, log)


def start_compiler(variables: Mapping[str, str]) -> Child:
    """Fills the cache of kernels, on another core while Kafka starts. The compiler's memory goes with the process."""
    return _python(f"from {__name__} import compile_core; compile_core()", variables, None)


def compile_core() -> None:
    from ..models.steps.warm_up import warm_up

    warm_up(core_settings(argparse.Namespace()))


def _python(program: str, variables: Mapping[str, str], log: Path | None) -> Child:
    return Child([sys.executable, "-P", "-c", program], log, {**os.environ, "SKIPWISE_CONFIG": "", **variables})
