"""Real worker processes for tests."""

import multiprocessing
import os
import runpy
import signal
import sys
import threading
from contextlib import contextmanager
from unittest.mock import patch

from commands import SKIPWISE, until

from skipwise.cli.options import as_environment
from skipwise.streams.child import Child
from skipwise.streams.lag import LagMonitor

START_SECONDS = 400  # the first start compiles


class WorkerProcess:
    def __init__(self, cluster, folder, *groups, command=(SKIPWISE,), env=None):
        """`groups` are its settings."""
        self.folder = folder
        self._command = [*command, "worker", "--data-dir", str(folder)]
        self._env = os.environ | as_environment(cluster, *groups) | (env or {})
        self.start()

    def __enter__(self):
        self.await_serving()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self.child.pid

    def start(self):
        self.child = Child(self._command, self.folder.with_suffix(".log"), self._env)
        self.stopped = False

    def await_serving(self):
        until(lambda: "serving partitions" in self.child.output() or not self.child.running, START_SECONDS)
        assert self.child.running, self.child.output()

    def await_end(self):
        """Returns the exit status and the last line of a worker that ends by itself."""
        until(lambda: not self.child.running, START_SECONDS)
        self.kill()
        return self.child.wait(), self.child.output().splitlines()[-1]

    def restart(self):
        assert self.stopped or self.stop() == 0, self.child.output()
        self.start()
        self.await_serving()

    @contextmanager
    def absent(self):
        assert self.stop() == 0, self.child.output()
        try:
            yield
        finally:
            self.restart()

    @contextmanager
    def paused(self):
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def stop(self):
        """Returns the exit status after SIGTERM."""
        self.child.stop(60)
        self.stopped = True
        return self.child.wait()

    def kill(self):
        """Only the worker's own process gets the signal, as in a crash."""
        if self.child.running:
            os.kill(self.pid, signal.SIGKILL)
        if not self.stopped:
            self.child.wait()
            self.child.stop(0)
        self.stopped = True


class ForkedWorker(WorkerProcess):
    """Starts in a second or two, as a copy of a process that has loaded the kernels. `command` is a Python script."""

    def start(self):
        self.child = _Fork(self._command, self.folder.with_suffix(".log"), self._env)
        self.stopped = False


class _Fork:
    """Stands in for a Child."""

    def __init__(self, command, log, env):
        log.touch()
        self._log, self._log_start = log, log.stat().st_size
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["warm"])
        self._process = context.Process(target=_run_script, args=(command, log, dict(env)), daemon=True)
        with (
            patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)),  # or the server would not find `warm`
            patch.object(sys.modules["__main__"], "__file__", None, create=True),  # or each copy would import it
        ):
            self._process.start()
        self.pid = self._process.pid

    @property
    def running(self):
        return self._process.is_alive()

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def output(self):
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def stop(self, grace_seconds):
        self._process.terminate()
        self._process.join(grace_seconds)
        self._process.kill()
        self._process.join()


def _run_script(command, log, env):
    with log.open("ab") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    os.environ.clear()
    os.environ.update(env)
    threading.Thread(target=lambda: (multiprocessing.parent_process().join(), os._exit(1)), daemon=True).start()
    sys.argv = list(command)
    runpy.run_path(command[0], run_name="__main__")


def await_rest(cluster, seconds=90, check=lambda: None):
    """Until the workers have committed the end of every topic that they read."""
    with LagMonitor(cluster) as monitor:
        until(lambda: check() or ((lag := monitor.read()).total == 0 and lag.state == "Stable"), seconds)
