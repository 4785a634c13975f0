"""Keeps a few of our picks at the end of MPD's queue. It deletes only entries that it has added."""

import logging
import time
from collections import deque
from typing import NamedTuple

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


class Wish(NamedTuple):
    """For a new list, which follows so many of the follower's turns and leaves out what is in the queue."""

    turns: int
    blocked: list[str]


class Radio:
    def __init__(self, settings: Mpd, link: Link, follower: Follower) -> None:
        self.files: dict[str, str] = {}  # by track
        self.wish: Wish | None = None
        self._link, self._follower, self._count = link, follower, settings.picks
        self._starting = settings.play
        self._list, plan = link.store.note("plan", tuple[str, list[str]], ("", []))
        self._plan: deque[str] = deque(plan)
        self._used, self._asked, self._turns = 0, time.time(), -1
        self._fresh = False  # a list has come to replace the picks that wait
        self._removed: deque[str] = deque(maxlen=200)  # tracks that the listener took out of the queue
        self._own_left = False  # whether any of the listener's tracks is still to come
        self._repeating = False

    def renew(self, wish: Wish) -> None:
        found = self._link.ask(Query(ASKED, playlist=True, blocked_tracks=wish.blocked))
        if not found.tracks:  # a library so small that those were all of it
            found = self._link.ask(Query(ASKED, playlist=True))
        if not found.tracks:
            raise Fault("Skipwise has no track of this library that passes the listener's filters")
        with self._follower.lock:
            self._list, self._plan = found.id, deque(pick.track for pick in found.tracks)
            self._fresh |= wish.turns != self._turns
            self._used, self._asked, self._turns, self.wish = 0, time.time(), wish.turns, None
            self._link.store.save({"plan": (self._list, list(self._plan))})

    def tend(self, client: Client, patient: bool) -> None:
        """Needs no answer from Skipwise. If `patient`, it adds nothing from a list that is about to be replaced."""
        follower = self._follower
        client.command_list_ok_begin()
        client.status()
        client.playlistinfo()
        status, queue = client.command_list_end()  # before the lock, since a long queue takes a while
        with follower.lock:
            if not follower.status:
                return
            follower.look(client)
            if status["playlist"] != follower.status["playlist"]:
                return  # it has just changed, which brings us back here
            self._note_repeat()
            kept, unwanted = self._sort_picks(queue)
            self._fresh, self.wish = False, self._new_wish(queue) if self._is_on() else None
            waits = patient and self.wish and (kept or self._own_left or self._starting)
            added = self._add(client, self._count - len(kept), kept) if self._is_on() and not waits else []
            # The listener may skip before the next look, to a pick that MPD has not yet named as the next.
            follower.in_turn |= set(added[:1])
            for key in reversed(unwanted):
                self._delete(client, key)
            if added and self._starting and follower.status["state"] == "stop":
                client.playid(added[0])
            elif added and self._starting:
                client.pause(0)
            self._starting &= not added
            if added or unwanted:
                follower.look(client)

    def _new_wish(self, queue: list[Song]) -> Wish | None:
        follower, outdated = self._follower, self._follower.turns != self._turns
        if not outdated and self._used < max(USED, 2 * self._count) and time.time() - self._asked < STALE_SECONDS:
            return None
        coming = queue[int(follower.status.get("song", -1)) + 1 :][-500:]
        staying = [track_id(song["file"]) for song in coming if not (outdated and song["id"] in follower.ours)]
        return Wish(follower.turns, [*staying, *self._removed])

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
        outdated = had_own and not self._own_left  # picks should follow the last of the listener's tracks
        kept, unwanted, played = [], [], []
        for place, song in enumerate(queue):
            if entry := ours.get(song["id"]):
                entry.place, track = place, track_id(entry.file)
                if entry.started or place == here:
                    played += [song["id"]] if place < here else []
                elif self._fresh or self._repeating or not (shuffled or place > max(here, last_own)):
                    unwanted.append(song["id"])
                    outdated |= not (self._fresh or self._repeating)
                else:
                    kept.append(track)
        self._follower.turns += outdated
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
