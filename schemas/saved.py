"""The records of a saved state, in the order in which it holds them. docs/state.md describes the file.

The lasting records belong to no partition and hold no offset, so they fit any pipeline and any later release. Working
memory is all else that a `Recommender` needs in order to go on exactly, and only the code that wrote it reads it.
"""

import numpy as np
from msgspec import Struct

from .internal import Model
from .settings import Settings
from .wire import Listener, Track


class Origin(Struct):
    """The pipeline that a backup was taken from."""

    prefix: str
    topic_ids: dict[str, str]  # Kafka's ids of its public topics, by suffix
    offsets: dict[str, dict[int, int]]  # by suffix and partition, the first record that the state may not hold


class Header(Struct, tag="header"):
    settings: Settings
    partitions: int  # of the library or pipeline that it came from
    origin: Origin | None = None
    code: str = ""  # a hash of the code that wrote the working memory, if there is any


class Erased(Struct, tag="erased"):
    """The times of erasures, by their names: see listeners/erasures.py."""

    times: dict[bytes, int]


class CataloguePiece(Struct, tag="catalogue"):
    """Working memory: see catalogue/export.py."""

    piece: bytes


class Tracks(Struct, tag="tracks"):
    """What belongs in the tracks topic. Models name the tracks that only events have."""

    tracks: list[Track] = []
    retired: list[str] = []


class Pin(Struct, tag="pin"):
    model: Model


class Sightings(Struct, tag="sightings"):
    """Tracks that events have named since the last model."""

    tracks: list[Track]


class Counts(Struct, tag="counts"):
    """COUNT rows that no model holds yet. Their offsets rise to -1, so that any event to come lies after them."""

    rows: np.ndarray


class Parameters(Struct, tag="parameters"):
    """What one partition has learnt since the last model, as the records of its table."""

    partition: int
    records: dict[bytes, bytes]


class SavedListener(Struct, array_like=True):
    key: int
    records: dict[bytes, bytes]  # of the sessions and attention tables, as they are stored there
    working: bytes | None = None


class Listeners(Struct, tag="listeners"):
    listeners: list[SavedListener]


class Profiles(Struct, tag="profiles"):
    """What belongs in the listeners topic."""

    profiles: list[Listener]


class TrainingSessions(Struct, tag="sessions"):
    """Working memory: POSITIVE rows that the attention network has yet to be trained on."""

    parts: list[np.ndarray]


class Working(Struct, tag="working"):
    """Working memory: all that names no listener, in a form that only the code which wrote it reads."""

    fields: dict[str, bytes]


Record = (
    Header
    | Erased
    | CataloguePiece
    | Tracks
    | Model
    | Pin
    | Sightings
    | Counts
    | Parameters
    | Listeners
    | Profiles
    | TrainingSessions
    | Working
)
