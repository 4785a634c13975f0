"""What one worker process has once, and keeps across rebalances."""

from collections.abc import Sequence
from pathlib import Path

from ...models.shared import Shared
from ...schemas.cluster import Cluster
from ...schemas.settings import Settings
from ...streams.erasure import ErasureLog
from ...streams.topics import EVENTS
from ..metrics.meter import Meter
from .adapter import App
from .catalogue_copy import CatalogueCopy
from .guard import Guard
from .quarantine import Quarantine
from .tables import ShardStore
from .track_follower import TrackFollower
from .training_process import TrainingProcess


class Services:
    def __init__(
        self, cluster: Cluster, settings: Settings, app: App, stores: Sequence[ShardStore], tracks_folder: Path
    ) -> None:
        """`stores` are those of the sessions, attention and batch tables."""
        self.cluster = cluster
        self.settings = settings
        self.app = app
        self.stores = stores
        self.events_topic = EVENTS.name(cluster)
        # The start of the id of the sessions table, by which `data_dir.table_folders` names its folder.
        self.state_id = stores[0].folder.suffix[1:9].encode()
        self.shared = Shared(settings)
        self.guard = Guard(self.shared)
        self.tracks = TrackFollower(cluster, self.shared, CatalogueCopy(tracks_folder, self.state_id), self.guard)
        self.meter = Meter(self.shared)
        self.erasures = ErasureLog(cluster, self.shared.erasures)
        self.quarantine = Quarantine()
        self.training = TrainingProcess()
