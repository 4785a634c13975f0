"""A worker's directory: locked while it runs, and holding copies of the present changelogs and catalogue only."""

import fcntl
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...schemas.cluster import Cluster
from ...schemas.errors import SkipwiseError
from ...streams.files import private_folder
from ...streams.layout import topic_ids
from ...streams.topics import CHANGELOGS, EVENTS, LISTENERS, TRACKS, Topic

_COPIED = (*CHANGELOGS, TRACKS)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        lock = (path / "worker.lock").open("w")
    except OSError as error:
        raise SkipwiseError(f"cannot write to {path} ({error.strerror}): choose another --data-dir") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SkipwiseError(f"another worker uses {path}: give each its own --data-dir") from None
        yield


def instance_id(path: Path) -> str:
    """A static member's name in the group. It goes with the directory, so the partitions stay with their files."""
    file = path / "instance-id"
    if not (file.exists() and file.read_text().strip()):
        file.write_text(f"skipwise-{uuid.uuid4().hex[:12]}\n")
    return file.read_text().strip()


def table_folders(path: Path, cluster: Cluster) -> dict[Topic, Path]:
    """Folders go by the id of the topic, so that a copy never meets another topic of the same name."""
    ids = topic_ids(cluster, (*_COPIED, EVENTS, LISTENERS))  # with those that a backup, which writes nothing, needs
    if missing := [copied.name(cluster) for copied in _COPIED if copied not in ids]:
        raise SkipwiseError(f"the topic {missing[0]} has just been deleted: start the worker again")
    folders = {copied: path / f"{copied.suffix}.{ids[copied]}" for copied in _COPIED}
    for copied, folder in folders.items():
        for other in set(path.glob(f"{copied.suffix}.????????-????-*")) - {folder}:
            shutil.rmtree(other)
        private_folder(folder)
    return folders
