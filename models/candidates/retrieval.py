"""Retrieval: calls the sources, and cuts the pool down to the most promising tracks that pass the filters."""

import numpy as np

from ..catalogue.songs import same_song
from ..kernels import Record, Rows, inlined, leaf, quick_log
from ..kernels.prefetch import prefetch
from ..kernels.top_k import keep_best, order_key, place_of
from ..listeners.history import History, length, own_cell, prefetch_own_cell
from .environment import Environment
from .evidence import INTENT_SIMILAR, SIMILAR_TAGS, TRENDING
from .exclusion import exclusion_of
from .filters import passes
from .pool import POOL, Pool
from .radio import rank_pool
from .request import Request
from .sources.album import from_album
from .sources.artist import from_artists
from .sources.content import from_content
from .sources.everyone import from_everyone, from_neighbours, from_pair, prefetch_everyone
from .sources.own import from_favourites, from_like_sessions, from_own_past
from .sources.popular import LAUNCH, from_releases, widen
from .sources.radio import from_company, from_likes, from_old_favourites
from .sources.station import from_station

CANDIDATES = 100  # that the rules allow
EXCLUDED_CANDIDATES = 12  # that they do not: the policy still learns from them, and they fill a list as a last resort
STATION_TRACKS, BESIDE_OTHERS = 110, 16  # that a station is asked for: in a radio, and in any other list
SESSION_TRACKS = 12  # whose neighbours are looked up
AHEAD = 12  # places of the pool, by which prefetching runs ahead
RESERVED = 250  # places of the pool that are left for `widen`, in case filters remove all that the sources name


@leaf
def gather(environment: Environment, history: History, request: Request, action: Record, radio: bool) -> None:
    """Fills the pool. When it is full, later sources only add evidence for the tracks in it."""
    pool, now, position = environment.pool, length(history.head) - 1, history.head.position
    for back in range(min(SESSION_TRACKS, position)):
        prefetch_everyone(environment.statistics, history.entries[now - back].track)
    found, wanted = 0, STATION_TRACKS if radio else max(BESIDE_OTHERS, environment.variety)
    if radio or environment.intent.size[0]:
        found = from_station(environment, history, request, action, wanted)
    enough = radio and found >= CANDIDATES
    from_company(environment, history)
    from_likes(pool, request)
    if environment.content.present:
        from_content(environment, history, request, action, not enough)
    if enough:
        pool.size[1] = pool.size[0]
    from_album(environment, history, action)
    if position > 1:
        from_pair(pool, environment.statistics, history.entries[now - 1].track, history.entries[now].track)
    for back in range(min(4, position)):
        from_everyone(pool, environment.statistics, history.entries[now - back].track, back)
        from_own_past(pool, history.entries, now, back)
    from_artists(environment, history, action)
    from_like_sessions(pool, history.entries, now, position)
    from_favourites(pool, history)
    for back in range(4, min(SESSION_TRACKS, position)):
        from_everyone(pool, environment.statistics, history.entries[now - back].track, back)
    from_neighbours(pool, environment.statistics)
    if radio:
        from_old_favourites(pool, history, action)
        rank_pool(environment, request)


@leaf
def shortlist(environment: Environment, history: History, request: Request, action: Record) -> tuple[int, int]:
    """Leaves the keys of the most promising tracks at the start of `pool.keys`, those that no rule excludes first.
    Returns how many those are, and how many there are in all.

    Versions of a song are all candidates, since any may be played next, unless they leave too few songs for a list.
    """
    pool, keys = environment.pool, environment.pool.keys
    free, excluded = _sort_out(environment, history, request, action, False)
    size = keep_best(keys[:free], CANDIDATES)
    if _count_songs(environment.table, pool, keys[:size], environment.style.length) < min(
        size, environment.style.length
    ):
        free, excluded = _sort_out(environment, history, request, action, True)
        size = keep_best(keys[:free], CANDIDATES)
    spare = keep_best(keys[excluded:], max(EXCLUDED_CANDIDATES, CANDIDATES - size))
    for i in range(spare):
        keys[size + i] = keys[excluded + i]
    return size, size + spare


@leaf
def _sort_out(
    environment: Environment, history: History, request: Request, action: Record, one_version: bool
) -> tuple[int, int]:
    """Lists the keys of allowed tracks from the front of `pool.keys`, and of excluded ones from its back, and widens
    the pool until there are enough. Returns where the first end and the others begin."""
    pool, keys = environment.pool, environment.pool.keys
    pool.size[1] = POOL
    free, excluded, looked = 0, POOL, 1
    varied, wanted = 0, max(CANDIDATES - pool.size[0], environment.variety)
    from_releases(environment, history, action)
    for attempt in range(8):
        widen(environment, request.filters, action, wanted)
        for place in range(looked, pool.size[0]):
            prefetch(environment.table, pool.tracks[min(place + AHEAD, pool.size[0] - 1)])
            prefetch_own_cell(history, pool.tracks[min(place + AHEAD, pool.size[0] - 1)])
            track = pool.tracks[place]
            if not passes(environment, request.filters, track, action.at):
                continue
            cell, priority = own_cell(history, track), pool.priority[place]
            trending = pool.evidence[place, TRENDING]
            related = pool.evidence[place, INTENT_SIMILAR] + pool.evidence[place, SIMILAR_TAGS]
            adds_variety = varied < environment.variety and trending + related > 0 and cell.id == 0
            varied += adds_variety
            priority += adds_variety or trending >= LAUNCH  # which makes sure that it is a candidate
            if exclusion_of(environment, history, request, track, cell):
                excluded -= 1
                keys[excluded] = order_key(priority, place)
            else:
                key = order_key(priority * (1 + quick_log(cell.events)), place)
                rival = _find_song(environment.table, pool, keys[:free], track) if one_version else free
                keys[rival] = max(keys[rival], key) if rival < free else key
                free += rival == free
        wanted = max(CANDIDATES - free, environment.variety - varied) << attempt
        if wanted <= 0 or (attempt and looked == pool.size[0]):
            break
        looked = pool.size[0]
    return free, excluded


@leaf
def _count_songs(table: Rows, pool: Pool, keys: np.ndarray, enough: int) -> int:
    found = 0
    for i in range(len(keys)):
        found += _find_song(table, pool, keys[:i], pool.tracks[place_of(keys[i])]) == i
        if found == enough:
            break
    return found


@inlined
def _find_song(table: Rows, pool: Pool, keys: np.ndarray, track: int) -> int:
    """The place of a version of the track among the keys, or their number."""
    for i in range(len(keys)):
        if same_song(table[pool.tracks[place_of(keys[i])]], table[track]):
            return i
    return len(keys)
