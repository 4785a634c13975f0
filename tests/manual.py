"""The manual's examples, so that tests run what readers copy."""

import os
import re
import sys
from pathlib import Path

from commands import until
from core import event

from skipwise.streams.child import Child

ROOT = Path(__file__).parents[1]


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def follow_tutorial(name, changes, variables):
    """Runs a page's commands in one shell, in the current folder and beside its pretend.py. Returns all that they said.

    `changes` are replacements in both, as of fixed ports.
    """
    texts = "".join(examples(f"docs/{name}.md", "sh")), (ROOT / "docs" / name / "pretend.py").read_text()
    script, pretend = (re.sub("|".join(map(re.escape, changes)), lambda old: str(changes[old[0]]), t) for t in texts)
    Path("pretend.py").write_text(pretend)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = Child(["bash", "-ec", script], Path("log").absolute(), os.environ | variables | {"PATH": path})
    try:
        until(lambda: not shell.running, 900)
    finally:
        shell.stop(0)
        print(shell.output())  # which pytest shows if the test fails
    assert shell.wait() == 0
    return shell.output()


def example_policy():
    return next(code for code in examples("docs/library.md") if "class Logistic" in code)


def taste_for_the_known(listener, count, start=0):
    """Events of a listener who keeps five tracks and skips every new one, half an hour apart."""
    tracks = (f"new-{listener}-{n}" if n % 2 else f"known-{n % 10}" for n in range(start, start + count))
    return [
        event(n, track, "skip" if n % 2 else "play", listener, minutes=30 * n) for n, track in enumerate(tracks, start)
    ]
