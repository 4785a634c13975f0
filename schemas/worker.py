"""A worker's own settings, and what it stores about models."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class Hosting(Struct, frozen=True, forbid_unknown_fields=True):
    """Where one worker keeps its files, and how it behaves in the group."""

    data_dir: Annotated[str, Meta(min_length=1, description="this worker's copy of its tables")] = "skipwise-data"
    session_timeout: Annotated[
        float, Meta(ge=1, le=300, description="seconds of silence after which a worker's partitions move")
    ] = 8.0
    log_format: Annotated[Literal["text", "json"], Meta(description="how log lines are written")] = "text"
    hang_timeout: Annotated[
        float, Meta(ge=1, le=3600, description="seconds after which a worker that hangs leaves the group")
    ] = 300.0
    static_membership: Annotated[
        bool, Meta(description="keep the partitions through a restart that is shorter than the session timeout")
    ] = False
    standbys: Annotated[int, Meta(ge=0, le=8, description="copies of each partition's tables on other workers")] = 0
    keep_seconds: Annotated[
        float, Meta(ge=0, le=86400, description="how long the files of a partition that moved away are kept up to date")
    ] = 600.0


class Entry(Struct):
    """One model in the index: its figures, and where its chunks lie."""

    number: int
    boundary: int  # event time, in milliseconds
    published: int  # wall time, in milliseconds
    whole: bool
    figures: dict[str, float]
    refused: str
    key: bytes
    offset: int  # of the first chunk
    end: int  # the offset after the last; another writer's chunks may lie between
    chunks: int
    size: int
    checksum: int
