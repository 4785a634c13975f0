"""The routes about tracks. Each worker answers them from its own catalogue."""

import msgspec

from ...models.catalogue.tracks import Catalogue
from ...schemas.errors import BadRecord
from ...schemas.parsing import parse_track
from ...schemas.web import Accepted, TrackList
from ...schemas.wire import Track
from ...streams.topics import TRACKS
from ..runtime.worker import Worker
from .guards import Refused
from .peers import Peers
from .routing import LIBRARY, LISTENER, Route, opened


class Tracks:
    def __init__(self, worker: Worker, peers: Peers) -> None:
        self._shared, self._peers = worker.shared, peers

    def routes(self) -> list[Route]:
        track = "/v1/tracks/{track}"
        return opened(
            LISTENER,
            Route("GET", track, self.get_track, Track, errors=(404,)),
        ) + opened(
            LIBRARY,
            Route("POST", "/v1/tracks", self.put_tracks, Accepted, 202, TrackList),
            Route("PUT", track, self.put_track, Accepted, 202, Track),
            Route("DELETE", track, self.retire_track, Accepted, 202),
        )

    async def get_track(self, track: str) -> Track:
        """A track's entry in the catalogue."""
        require_track(self._shared.catalogue, track)
        return self._shared.catalogue.describe(track)

    async def put_track(self, body: Track) -> Accepted:
        """Add or replace a track."""
        return await self.put_tracks(body)

    async def put_tracks(self, body: Track | list[Track]) -> Accepted:
        """Add or replace a list of tracks. If one is bad, none is sent."""
        tracks = body if isinstance(body, list) else [body]
        records = [(track.track.encode(), msgspec.json.encode(track)) for track in tracks]
        for index, record in enumerate(records):
            try:
                parse_track(*record)  # as the workers will, but here it can be told
            except BadRecord as error:
                raise BadRecord(f"{error} - at `$[{index}]`" if tracks is body else str(error)) from None
        await self._peers.send(TRACKS, records)
        return Accepted(len(records))

    async def retire_track(self, track: str) -> Accepted:
        """Stop offering a track, until it is put again."""
        await self._peers.send(TRACKS, [(track.encode(), None)])
        return Accepted(1)


def require_track(catalogue: Catalogue, track: str) -> None:
    if track not in catalogue.rows or catalogue.table["retired"][catalogue.rows[track]]:
        raise Refused(404, "this worker's catalogue has no such track, or it is retired")
