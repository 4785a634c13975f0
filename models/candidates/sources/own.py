"""What this listener has played after and around the session's tracks, and what they play often."""

from ...kernels import Rows, inlined, leaf
from ...listeners.history import OURS, History, length, rejected
from ..evidence import (
    FAVOURITE,
    OWN_AHEAD,
    OWN_BEFORE,
    OWN_LAST,
    OWN_MATCH,
    OWN_NEAR,
    OWN_NEAR_EARLIER,
    OWN_NEXT,
    OWN_SESSION,
    RECENT,
)
from ..pool import Pool, add, add_top

STRETCH = 48  # entries to either side


@leaf
def from_own_past(pool: Pool, entries: Rows, now: int, back: int) -> None:
    """Looks around the earlier occasions on which the listener had the track of `back` entries ago."""
    place, amount = entries[now - back].earlier, 0.25
    for occasion in range(16 if back == 0 else 4):
        if place < 0:
            break
        if back == 0 and together(entries, place, place + 1, now):
            follower = entries[place + 1]
            kept = 0.5 if rejected(follower) else 1.0
            add(pool, follower.track, OWN_NEXT, amount * kept)
            if occasion == 0:
                add(pool, follower.track, OWN_LAST, 0.25 * kept)
            match = 0
            while match < min(6, place) and entries[place - match - 1].track == entries[now - match - 1].track:
                match += 1
            if match:
                add(pool, follower.track, OWN_MATCH, amount * kept * match / 3)
        if occasion < 6:
            _around(pool, entries, now, back, place, amount)
        place, amount = entries[place].earlier, amount * 0.8


@inlined
def _around(pool: Pool, entries: Rows, now: int, back: int, place: int, amount: float) -> None:
    source = OWN_NEAR if back == 0 else OWN_NEAR_EARLIER
    near = amount / (10 + 10 * back)
    for step in range(1, 11 if back < 2 else 7):
        if together(entries, place, place + step, now):
            add(pool, entries[place + step].track, source, near)
            if back < 2 and step <= 3 and back + step > 1:
                add(pool, entries[place + step].track, OWN_AHEAD, amount / (1 + abs(step - back - 1)) / (1 + back))
        if together(entries, place, place - step, now):
            add(pool, entries[place - step].track, source, near)
            if back == 0 and step == 1:
                add(pool, entries[place - 1].track, OWN_BEFORE, amount)


@inlined
def together(entries: Rows, place: int, other: int, now: int) -> bool:
    """Whether the listener put `other` in the session of `place`. Our own picks would only confirm themselves."""
    return 0 <= other <= now and entries[other].session == entries[place].session and entries[other].origin != OURS


@leaf
def from_like_sessions(pool: Pool, entries: Rows, now: int, position: int) -> None:
    """A playlist on shuffle never repeats its order, but its tracks keep turning up in the same stretch."""
    places, count = pool.keys, 0  # free until the pool is cut
    for back in range(min(8, position)):
        place = entries[now - back].earlier
        for _ in range(6):
            if place < 0:
                break
            if place <= now - position:
                places[count] = place
                count += 1
            place = entries[place].earlier
    for _ in range(2):
        centre, most = 0, 1
        for i in range(count):
            near = 0
            for j in range(count):
                near += abs(places[j] - places[i]) <= STRETCH
            if near > most and places[i] >= 0:
                centre, most = places[i], near
        if most == 1:
            return
        for place in range(max(centre - STRETCH, 0), min(centre + STRETCH, now - position) + 1):
            if entries[place].origin != OURS:
                add(pool, entries[place].track, OWN_SESSION, 0.004 * most)
        for i in range(count):
            if abs(places[i] - centre) <= STRETCH:
                places[i] = -2 * STRETCH


@leaf
def from_favourites(pool: Pool, history: History) -> None:
    now = length(history.head) - 1
    add_top(pool, history.favourites, FAVOURITE, 0.02)
    for place in range(now, max(now - min(max(history.head.position, 6), 16), -1), -1):
        add(pool, history.entries[place].track, FAVOURITE, 0.02)
    start = now - history.head.position
    for place in range(start, max(start - 32, -1), -1):
        add(pool, history.entries[place].track, RECENT, 0.02)
