"""Keeps the listener's mixes and discoveries as playlists.

One is ours only while its comment holds a mark made from its own id. So neither a playlist of the same name nor a copy
of ours is ever changed, and to clear the comment is to keep it.
"""

import hashlib
import logging
import re
from datetime import UTC, datetime

from msgspec import Struct

from ...schemas.wire import Query
from ..faults import Fault
from ..link import Link
from .server import Server

TRACKS = 30  # of the discoveries
DISCOVERIES = "discoveries"
_COMMENT = "Skipwise renews this playlist. To keep it as it is, clear this comment. [{slot} {mark}]"

log = logging.getLogger(__name__)


class Playlist(Struct):
    id: str | int
    name: str | float | None = None
    comment: str | None = None
    owner: str | None = None


class Contents(Struct):
    name: str
    tracks: list[str]
    recommendation: str
    day: str


class Playlists:
    def __init__(self, server: Server, link: Link, mixes: int) -> None:
        self._server, self._link, self._mixes = server, link, mixes
        self._written: dict[str, Contents] = link.store.note("playlists", dict[str, Contents], {})  # by slot

    @property
    def has_mixes(self) -> bool:
        return not self._mixes or bool(self._written.keys() - {DISCOVERIES})

    def list_of(self, tracks: set[str]) -> str | None:
        return next((each.recommendation for each in self._written.values() if tracks <= set(each.tracks)), None)

    def renew(self) -> None:
        wanted, held = self._wanted(), self._held()
        for slot, contents in wanted.items():
            if slot not in held or contents != self._written.get(slot):
                if key := held.get(slot):
                    self._server.call("createPlaylist", playlistId=key, songId=contents.tracks)
                    self._server.call("updatePlaylist", playlistId=key, name=contents.name)
                else:
                    self._create(slot, contents)
                log.info("wrote %d tracks to the playlist %s", len(contents.tracks), contents.name)
        for slot in held.keys() - wanted.keys() if wanted else ():
            self._server.call("deletePlaylist", id=held[slot])
        self._written = wanted
        self._link.store.save({"playlists": wanted})

    def _wanted(self) -> dict[str, Contents]:
        link, today, wanted = self._link, datetime.now(UTC).date().isoformat(), {}
        for number, mix in enumerate(link.mixes(self._mixes) if self._mixes else (), 1):
            slot, name = f"mix-{number}", f"Skipwise mix {number}: {mix.name}"[:200]
            wanted[slot] = Contents(name, [pick.track for pick in mix.tracks], f"{slot} of {today}", today)
        if not (discoveries := self._standing(today)):
            found = link.ask(Query(TRACKS, playlist=True, discoveries=1.0, per_artist=3))
            discoveries = Contents("Skipwise discoveries", [pick.track for pick in found.tracks], found.id, today)
        return {slot: each for slot, each in (wanted | {DISCOVERIES: discoveries}).items() if each.tracks}

    def _standing(self, today: str) -> Contents | None:
        """Today's discoveries, unless a track has since been disliked or has left the library."""
        held, ratings = self._written.get(DISCOVERIES), self._link.ratings or {}
        if not held or held.day != today:
            return None
        return (
            held if all(each in self._link.tracks and ratings.get(each) != "dislike" for each in held.tracks) else None
        )

    def _own(self) -> list[Playlist]:
        listed = self._server.listed("getPlaylists", "playlists", "playlist", Playlist)
        return [each for each in listed if (each.owner or self._server.user).casefold() == self._server.user.casefold()]

    def _held(self) -> dict[str, str]:
        """The ids of ours, by slot."""
        self._mark_new()
        marks = ((str(each.id), re.search(r"\[(\S+) (\w+)\]", each.comment or "")) for each in self._own())
        return {found[1]: key for key, found in marks if found and found[2] == _mark(key)}

    def _create(self, slot: str, contents: Contents) -> None:
        """Older servers do not say which playlist they have made, and a crash may come before it has its mark."""
        self._link.store.save({"creating": (slot, contents.name, [str(each.id) for each in self._own()])})
        self._server.call("createPlaylist", name=contents.name, songId=contents.tracks)
        made = self._mark_new()
        if slot in self._held():
            return
        if made:  # or each attempt would leave another behind
            self._server.call("deletePlaylist", id=made)
        raise Fault(f"{self._server.url} does not keep the comment by which our playlists are known", denied=True)

    def _mark_new(self) -> str | None:
        if not (creating := self._link.store.note("creating", tuple[str, str, list[str]] | None)):
            return None
        slot, name, before = creating
        key = next((str(each.id) for each in self._own() if str(each.id) not in before and each.name == name), None)
        if key:
            self._server.call("updatePlaylist", playlistId=key, comment=_COMMENT.format(slot=slot, mark=_mark(key)))
        self._link.store.save({"creating": None})
        return key


def _mark(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:6]
