"""Starting from a saved state, shared by every command that can."""

import argparse
from pathlib import Path

from ..models.saving.load import fill, saved_choices
from ..models.steps.loop import Loop
from ..schemas.settings import Batches, Learning, Rules, Settings
from ..streams.saved import StateFile
from .options import CORE, given_settings


def saved_settings(args: argparse.Namespace, state: StateFile) -> Settings:
    """The state's settings, but for those that a flag, a variable or the file gives."""
    given = {name: value for group in CORE for name, value in given_settings(args, group).items()}
    choices = saved_choices(state.header, given) | given
    learning, rules, batches = ({name: choices[name] for name in group.__struct_fields__} for group in CORE)
    return Settings(Learning(**learning), Rules(**rules), Batches(**batches))


def load_loop(args: argparse.Namespace, path: str | Path) -> Loop:
    with StateFile(path) as state:
        loop = Loop(saved_settings(args, state))
        fill(loop, state.header, state)
    return loop
