"""The routes that look music up: search, similar tracks and related artists.

Each worker answers them from its own catalogue, unless a listener's filters are to hold: then their owner does.
"""

from functools import cached_property
from typing import Any, Literal

import msgspec

from ...models.steps import lookups
from ...models.steps.asking import NOBODY
from ...models.steps.relevance import Relevance
from ...schemas.web import Found, Lookup, Question, Search
from ...schemas.wire import Recommendation, SimilarArtist
from ..runtime.worker import Worker
from .answers import look_up
from .guards import Refused
from .load import Load
from .peers import Peers
from .routing import LISTENER, Route, opened
from .tracks import require_track


class Lookups:
    def __init__(self, worker: Worker, peers: Peers, load: Load) -> None:
        self._shared, self._peers, self._load = worker.shared, peers, load

    def routes(self) -> list[Route]:
        similar, either, errors = "/v1/tracks/{track}/similar", ("count", "listener"), (404, 503)
        return opened(
            LISTENER,
            Route("GET", "/v1/search", self.search, Found, query=("q", *either)),
            Route("POST", "/v1/search", self.filtered_search, Found, body=Search),
            Route("GET", similar, self.similar, Recommendation, query=either, errors=errors),
            Route("POST", similar, self.filtered_similar, Recommendation, body=Lookup, errors=errors),
            Route(
                "GET",
                "/v1/artists/{artist}/similar",
                self.related,
                list[SimilarArtist],
                query=("count",),
                errors=(404,),
            ),
        )

    async def search(self, q: str = "", count: int = 10, listener: str | None = None) -> Any:
        """Artists and offered tracks that have each word of `q` in their names, whatever the case and accents."""
        return await self._look_up("search", q, Lookup(count, listener=listener))

    async def filtered_search(self, body: Search) -> Any:
        """A search among the tracks that pass some filters."""
        fields = {name: getattr(body, name) for name in Lookup.__struct_fields__}
        return await self._look_up("search", body.q, Lookup(**fields))

    async def similar(self, track: str, count: int = 10, listener: str | None = None) -> Any:
        """Tracks like this one, mostly by other artists. They pass the filters of the listener, if one is named."""
        return await self.filtered_similar(track, Lookup(count, listener=listener))

    async def filtered_similar(self, track: str, body: Lookup) -> Any:
        """Tracks like this one that pass some filters."""
        require_track(self._shared.catalogue, track)
        return await self._look_up("similar", track, body)

    async def related(self, artist: str, count: int = 10) -> list[SimilarArtist]:
        """The artists most like this one, by who listens to them and by their tags and vectors."""
        if not self._shared.catalogue.find_artist(artist):
            raise Refused(404, "this worker's catalogue has no such artist")
        return await self._load.compute(lambda: lookups.similar_artists(self._relevance.ranker, artist, count))

    async def _look_up(self, kind: Literal["search", "similar"], subject: str, lookup: Lookup) -> Any:
        question = Question(kind, lookup.listener or NOBODY, [subject], lookup=lookup)
        if lookup.listener:
            return msgspec.Raw(await self._peers.body_of(question))
        return await self._load.compute(lambda: look_up(self._relevance, question))

    @cached_property
    def _relevance(self) -> Relevance:
        """One with no listeners, since a worker may hold no partition."""
        return Relevance(self._shared, 0)
