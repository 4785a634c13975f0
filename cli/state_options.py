"""Starting from a saved state, shared by every command that can."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ..models.listeners.cache import MemoryTable
from ..models.saving.load import fill, saved_choices
from ..models.steps.loop import Loop, Table
from ..schemas.settings import Settings
from ..streams.saved import StateFile
from .options import core_settings, given_core


def add_state(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--state", type=Path, metavar="STATE", help="start from a saved state, with its settings")


def saved_settings(args: argparse.Namespace, state: StateFile) -> Settings:
    """The state's settings, but for those that a flag, a variable or the file gives."""
    given = given_core(args)
    return Settings.of(saved_choices(state.header, given) | given)


def starting_settings(args: argparse.Namespace) -> Settings:
    """For a command with `add_state`."""
    if not args.state:
        return core_settings(args)
    with StateFile(args.state) as state:
        return saved_settings(args, state)


def load_loop(args: argparse.Namespace, path: str | Path, new_table: Callable[[], Table] = MemoryTable) -> Loop:
    with StateFile(path) as state:
        loop = Loop(saved_settings(args, state), new_table=new_table)
        fill(loop, state.header, state)
    return loop
