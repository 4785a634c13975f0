"""Keeps a few of our picks at the end of MPD's queue. It deletes only entries that it has added."""

import logging
import time
from collections import deque

import mpd

from ...schemas.players import Mpd
from ...schemas.wire import Query
from ..faults import Fault
from ..link import Link
from ..tracks import track_id
from .follower import Entry, Follower
from .server import Client, Song

# A list is played in its order, since each track is picked to follow the last. Its rest is for when Skipwise is away.
ASKED, USED = 40, 12
STALE_SECONDS = 3600
KEPT = 50  # of our picks that have been played

log = logging.getLogger(__name__)


class Radio:
    def __init__(self, settings: Mpd, link: Link, follower: Follower) -> None:
        self.files: dict[str, str] = {}  # by track
        self.outdated = True  # the picks that wait are to be replaced
        self._link, self._follower, self._count = link, follower, settings.picks
        self._starting = settings.play
        self._list, plan = link.store.note("plan", tuple[str, list[str]], ("", []))
        self._plan: deque[str] = deque(plan)
        self._used, self._asked, self._turns = 0, time.time(), 0
        self._fresh = False  # a new list has come for picks that were outdated
        self._removed: deque[str] = deque(maxlen=200)  # tracks that the listener took out, or that MPD could not add
        self._waiting: list[str] = []  # the tracks after this one, ours or not
        self._own_left = False  # whether any of those is the listener's
        self._repeating = False

    @property
    def wants_list(self) -> bool:
        if not self._is_on():
            return False
        stale = self._used >= max(USED, 2 * self._count) or time.time() - self._asked > STALE_SECONDS
        return self.outdated or self._turns != self._follower.turns or stale or not self._plan

    def renew(self, turns: int) -> None:
        """Skipwise has the events of so many of the follower's turns."""
        replacing = self.outdated or turns != self._turns
        with self._follower.lock:
            ours = {track_id(entry.file) for entry in self._follower.ours.values() if not entry.started}
        queued = [track for track in self._waiting if not (replacing and track in ours)][-500:]
        found = self._link.ask(Query(ASKED, playlist=True, blocked_tracks=[*queued, *self._removed]))
        if not found.tracks:  # a library so small that those were all of it
            found = self._link.ask(Query(ASKED, playlist=True))
        if not found.tracks:
            raise Fault("Skipwise has no track of this library that passes the listener's filters")
        self._list, self._plan = found.id, deque(pick.track for pick in found.tracks)
        self._used, self._asked, self._turns = 0, time.time(), turns
        self._fresh, self.outdated = self._fresh or replacing, False
        self._link.store.save({"plan": (self._list, list(self._plan))})

    def tend(self, client: Client) -> None:
        """Needs no answer from Skipwise."""
        follower = self._follower
        queue = client.playlistinfo()  # before the lock, since a long queue takes a while
        with follower.lock:
            if not follower.status:
                return
            follower.look(client)
            if len(queue) != int(follower.status["playlistlength"]):
                return  # it has just changed, which brings us back here
            self._note_repeat()
            kept, unwanted = self._sort_picks(queue)
            self._fresh = False
            added = self._add(client, self._count - len(kept), kept) if self._is_on() else []
            for key in reversed(unwanted):
                self._delete(client, key)
            if added and self._starting and follower.status["state"] == "stop":
                client.playid(added[0])
            elif added and self._starting:
                client.pause(0)
            self._starting &= not added
            if added or unwanted:
                # The listener may skip before the next look, to a pick that MPD has not yet named as the next.
                follower.in_turn |= set(added[:1])
                follower.look(client)

    def _is_on(self) -> bool:
        """A queue that is stopped is being put together, or is done with. One on repeat needs no more."""
        status = self._follower.status
        return bool(
            self._count and status and status["repeat"] == "0" and (status["state"] != "stop" or self._starting)
        )

    def _note_repeat(self) -> None:
        before, self._repeating = self._repeating, self._follower.status["repeat"] == "1"
        if self._count and self._repeating and not before:
            log.info("MPD is on repeat, so no picks are added")

    def _sort_picks(self, queue: list[Song]) -> tuple[list[str], list[str]]:
        """The tracks of the waiting picks that stay, and the ids of our entries that are to go."""
        status, ours = self._follower.status, self._follower.ours
        here, shuffled = int(status.get("song", -1)), status["random"] == "1"
        self._forget_removed(queue)
        own = [song for song in queue if song["id"] not in ours]
        last_own = int(own[-1]["pos"]) if own else -1
        had_own, self._own_left = self._own_left, last_own > here and not shuffled
        self.outdated |= had_own and not self._own_left  # picks should follow the last of the listener's tracks
        kept, unwanted, played = [], [], []
        for place, song in enumerate(queue):
            if entry := ours.get(song["id"]):
                entry.place, track = place, track_id(entry.file)
                if entry.started or place == here:
                    played += [song["id"]] if place < here else []
                elif self._fresh or self._repeating or not (shuffled or place > max(here, last_own)):
                    unwanted.append(song["id"])
                    self.outdated |= not (self._fresh or self._repeating)
                else:
                    kept.append(track)
        self._waiting = [track_id(song["file"]) for song in queue[here + 1 :]]
        return kept, played[:-KEPT] + unwanted

    def _forget_removed(self, queue: list[Song]) -> None:
        """A pick that the listener has deleted is not offered again. One that they have moved up is theirs."""
        ours, songs = self._follower.ours, {song["id"]: song for song in queue}
        gone = [key for key, entry in ours.items() if songs.get(key, {}).get("file") != entry.file]
        cleared = len(gone) == len(ours) and len(gone) > 1
        for entry in map(ours.pop, gone):
            if not (entry.started or cleared):
                self._removed.append(track_id(entry.file))
        oldest = float("inf")  # of the ids of the listener's entries further down; MPD counts them upwards
        for song in reversed(queue):
            if song["id"] not in ours:
                oldest = min(oldest, int(song["id"]))
            elif not ours[song["id"]].started and ("prio" in song or oldest < int(song["id"])):
                del ours[song["id"]]

    def _add(self, client: Client, count: int, kept: list[str]) -> list[str]:
        added, ours, ratings = [], self._follower.ours, self._link.ratings or {}
        for _ in range(len(self._plan)):
            if len(added) >= count:
                break
            track = self._plan[0]
            self._plan.rotate(-1)
            self._used += 1
            if track in kept or track not in self.files or ratings.get(track) == "dislike":
                continue
            try:
                key = client.addid(self.files[track])
            except mpd.CommandError as error:
                if error.errno != mpd.FailureResponseCode.NO_EXIST:
                    raise
                continue  # it has just left the library
            ours[key] = Entry(self.files[track], int(self._follower.status["playlistlength"]) + len(added), self._list)
            added.append(key)
            self._follower.save()
        return added

    def _delete(self, client: Client, key: str) -> None:
        """MPD refuses `rangeid` for the current song, so a pick that the listener has just skipped to stays."""
        client.command_list_ok_begin()
        if self._follower.status["random"] == "0":  # or it takes a song's place for its turn, and refuses others
            client.rangeid(key, ())
        client.deleteid(key)
        try:
            client.command_list_end()
        except mpd.CommandError as error:
            if error.errno == mpd.FailureResponseCode.PERMISSION and "permission" in str(error):
                raise
            return
        del self._follower.ours[key]
