"""The sets of tracks whose tags and vectors a candidate's are compared with."""

from ..catalogue.postings import member, member_count
from ..catalogue.similarity import blend_tag, blend_track, clear_blend
from ..kernels import Record, inlined, leaf
from ..listeners.history import History, length, rejected
from .environment import INTENT_BLEND, SESSION_BLEND, TASTE_BLEND, Environment
from .request import Request

SESSION_TRACKS, SESSION_FADE = 4, 0.5
TASTE_TRACKS, TASTE_SPAN = 16, 256  # so many, spread over so many of the latest entries
TASTE_LIKES = 8
ARTIST_TRACKS = 4


@leaf
def blend_listener(environment: Environment, history: History, request: Request) -> None:
    """The session's last tracks, and a sample of what the listener has kept and liked."""
    content, session, taste = environment.content, environment.blends[SESSION_BLEND], environment.blends[TASTE_BLEND]
    entries, now = history.entries, length(history.head) - 1
    clear_blend(session)
    clear_blend(taste)
    for back in range(min(SESSION_TRACKS, history.head.position, now + 1)):
        if not rejected(entries[now - back]):
            blend_track(session, content, entries[now - back].track, SESSION_FADE**back)
    span = min(now + 1, TASTE_SPAN)
    for place in range(now, now - span, -max(-(-span // TASTE_TRACKS), 1)):
        if not rejected(entries[place]):
            blend_track(taste, content, entries[place].track, 1.0)
    for i in range(min(len(request.rated), TASTE_LIKES)):
        if request.liked[i]:
            blend_track(taste, content, request.rated[i], 1.0)


@leaf
def blend_intent(environment: Environment, request: Request) -> None:
    """The intent's anchors, and the seed tags."""
    blend, intent = environment.blends[INTENT_BLEND], environment.intent
    clear_blend(blend)
    seeds = len(request.seed_tracks) + len(request.seed_artists)
    for tag in request.seed_tags:
        blend_tag(blend, environment.content, tag, 1 / max(seeds, 1))
    for anchor in intent.anchors[: intent.size[0]]:
        count = min(stand_ins(environment, anchor), 1 + int(8 * anchor.weight))
        for i in range(count):
            blend_track(blend, environment.content, stand_in(environment, anchor, i), anchor.weight / count)


@inlined
def stand_ins(environment: Environment, anchor: Record) -> int:
    """How many tracks stand for an anchor: its own, or else a few from across its artist's."""
    return 1 if anchor.track >= 0 else min(member_count(environment.by_artist, anchor.artist), ARTIST_TRACKS)


@inlined
def stand_in(environment: Environment, anchor: Record, i: int) -> int:
    if anchor.track >= 0:
        return anchor.track
    place = i * member_count(environment.by_artist, anchor.artist) // stand_ins(environment, anchor)
    return member(environment.by_artist, anchor.artist, place)
