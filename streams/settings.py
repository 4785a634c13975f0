"""The core's settings of a pipeline. They are recorded with its state, so that all workers have the same.

Each is a record of its own in the layout topic, and one that nobody has set has none. So a worker that is given no
settings writes nothing, and cannot undo those of one that starts at the same moment.
"""

from collections.abc import Mapping
from typing import Any

from aiokafka import ConsumerRecord

from ..schemas.cluster import Cluster
from ..schemas.internal import pack, unpack
from ..schemas.settings import Settings
from .follower import Follower
from .layout import read_layout, write_layout
from .topics import LAYOUT

_SETTING = b"setting "


def recorded_settings(cluster: Cluster) -> dict[str, Any]:
    """Those that have been set, by name."""
    return _settings_in(read_layout(cluster))


def record_settings(cluster: Cluster, values: Mapping[str, Any]) -> None:
    write_layout(cluster, {_SETTING + name.encode(): pack(value) for name, value in values.items()})


class SettingsFollower(Follower):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, LAYOUT)
        self._layout: dict[bytes, bytes | None] = {}

    @property
    def settings(self) -> Settings:
        return Settings.of(_settings_in(self._layout))

    def take(self, record: ConsumerRecord[bytes, bytes]) -> None:
        self._layout[record.key or b""] = record.value


def _settings_in(layout: Mapping[bytes, bytes | None]) -> dict[str, Any]:
    stored = {key.removeprefix(_SETTING): value for key, value in layout.items() if key.startswith(_SETTING)}
    values = {name.decode(): unpack(value, Any) for name, value in stored.items() if value}
    return {name: value for name, value in Settings.of(values).by_name().items() if name in values}
