"""Child processes, and a folder for them, that cannot outlive their parent."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path


class Child:
    """Runs a command with its output in a log file. That, and all that it creates, are for this user alone.
    With no file, its output goes where this process's does.

    The command joins the process group of a shell that waits on a pipe from this process. However this process
    ends, SIGKILL included, the pipe closes and the shell kills the group: the command and all that it started.
    The group also keeps Ctrl-C from the command, so that the parent decides the order of stopping.
    """

    def __init__(self, command: Sequence[str], log: Path | None, env: Mapping[str, str] | None = None) -> None:
        self.log = log
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP; read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        if log:
            log.touch(0o600)
        with log.open("ab") if log else nullcontext() as output:
            self._log_start = output.tell() if output else 0
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                process_group=self._guard.pid,
                umask=0o077,
            )
        self.pid = self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> int:
        return self._process.wait()

    def output(self) -> str:
        assert self.log
        with self.log.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def stop(self, grace_seconds: float) -> None:
        """SIGTERM, then SIGKILL after the grace; with no grace, SIGKILL alone."""
        try:
            if grace_seconds:
                self._process.terminate()
                self._process.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self._guard.communicate()
            self._process.wait()


@contextmanager
def scratch_dir(prefix: str) -> Iterator[Path]:
    """A temporary folder, removed by a waiting shell for the same reason. It tries twice: a dying child may write."""
    folder = tempfile.mkdtemp(prefix=prefix)
    script = 'trap "" HUP; read _; rm -rf "$0" 2>/dev/null || { sleep 1; rm -rf "$0"; }'
    with subprocess.Popen(["/bin/sh", "-c", script, folder], stdin=subprocess.PIPE, process_group=0):
        yield Path(folder)
