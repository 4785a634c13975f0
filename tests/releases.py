"""Earlier releases and today's code, each driven from outside: by commands, topics and HTTP alone."""

import fcntl
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from commands import until
from serving import Client

from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.runtime import cache_dir

COMMITS = {"0.1": "41232c0", "0.2": "07455e3"}
ROOT = Path(__file__).parents[1]
START_SECONDS = 900  # the first start compiles
MAIN = "import sys; from skipwise.cli.main import main; sys.exit(main())"


class Release(NamedTuple):
    env: dict[str, str]

    def python(self, *words, **options):
        """Runs a program that imports this release, and returns what it prints."""
        command = [sys.executable, "-P", *map(str, words)]
        done = subprocess.run(
            command, env=os.environ | self.env, capture_output=True, text=True, timeout=START_SECONDS, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, *words):
        return self.python("-c", MAIN, *words)

    def json(self, *words):
        return json.loads(self.run(*words, "--json"))

    def with_settings(self, **settings):
        return Release(self.env | {f"SKIPWISE_{name.upper()}": str(value) for name, value in settings.items()})

    @contextmanager
    def worker(self, data_dir):
        """Gives the process and a client once the worker is ready, and kills it afterwards."""
        client = Client(free_port())
        flags = ["--data-dir", str(data_dir), "--web-port", str(client.port), "--web-rate", "100000"]
        command = [sys.executable, "-P", "-c", MAIN, "worker", *flags]
        child = Child(command, data_dir.with_suffix(".log"), os.environ | self.env)
        try:
            until(lambda: not child.running or (client.ready() and client.metric("skipwise_partitions")), START_SECONDS)
            assert child.running
            yield child, client
        except BaseException as error:
            error.add_note(f"The worker said:\n{child.output()[-3000:]}")
            raise
        finally:
            child.stop(0)


TODAY = Release({})


def released(version):
    """Taken from git into the cache: compiled kernels go by their source's path, so they are compiled once."""
    commit = COMMITS[version]
    folder = cache_dir() / "releases" / commit
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "skipwise").exists():
            archive = subprocess.run(["git", "archive", "--prefix=skipwise/", commit], cwd=ROOT, stdout=subprocess.PIPE)
            assert archive.returncode == 0, f"this clone lacks commit {commit}: run git fetch --unshallow"
            with TemporaryDirectory(dir=folder) as unpacked:
                subprocess.run(["tar", "-x", "-C", unpacked], input=archive.stdout, check=True)
                Path(unpacked, "skipwise").rename(folder / "skipwise")
    release = Release({"PYTHONPATH": str(folder)})
    assert release.python("-c", "import skipwise; print(skipwise.__file__)").startswith(str(folder))
    return release


if __name__ == "__main__":  # fills the cache of kernels
    released("0.1").python("-c", "from skipwise.agents.warm_up import Settings, warm_up; warm_up(Settings())")
    released("0.2").python("-m", "skipwise.agents.runtime.warm_up")
