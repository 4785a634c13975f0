"""What a radio leaves out unless it is asked for: tracks far shorter or longer than songs, and those out of season."""

from ..catalogue.postings import Postings, member, member_count
from ..catalogue.songs import CHRISTMAS, HALLOWEEN, LONG, LONGEST_SONG_MS, ODDITIES, SHORT, SHORTEST_SONG_MS
from ..kernels import Number, Rows, inlined, leaf
from ..listeners.history import CHOSEN, OURS, History, length, rejected
from .environment import Environment
from .filters import ANY_TAGS, MAX_DURATION, MIN_DURATION, REQUIRED_TAGS, count, item
from .intent import DAY_MS, LOOK_BACK, has_seeds
from .request import Request

YEAR_DAYS = 365.2425
CHRISTMAS_DAYS, HALLOWEEN_DAYS = (318, 6), (273, 305)  # 15 November to 6 January, and October
SAMPLE = 16  # of an artist's or a tag's tracks
USUAL_OF_SAMPLE, USUAL_OF_CATALOGUE = 0.75, 0.9  # the shares at which an oddity is what these tracks are


@leaf
def left_out(environment: Environment, history: History, request: Request, at: int) -> int:
    """The `oddities` that this radio may not have."""
    filters, table = request.filters, environment.table
    wanted = _in_season(at) | _usual_in_catalogue(environment.oddity_counts)
    if count(filters, MIN_DURATION) + count(filters, MAX_DURATION):
        wanted |= _within_limits(request)
    if not has_seeds(request):
        wanted |= _last_put_on(table, history)
    for track in request.seed_tracks:
        wanted |= table[track].oddities
    for artist in request.seed_artists:
        wanted |= _usual_among(table, environment.by_artist, artist)
    for tag in request.seed_tags:
        wanted |= _usual_among(table, environment.content.tags, tag)
    for kind in (REQUIRED_TAGS, ANY_TAGS[0], ANY_TAGS[1]):
        for i in range(count(filters, kind)):
            wanted |= _usual_among(table, environment.content.tags, item(filters, kind, i))
    return (SHORT | LONG | CHRISTMAS | HALLOWEEN) & ~wanted


@inlined
def _within_limits(request: Request) -> int:
    """Limits ask for odd lengths if they name one. "At most five minutes" does not ask for skits."""
    wanted = 0
    for kind in (MIN_DURATION, MAX_DURATION):
        for i in range(count(request.filters, kind)):
            limit = item(request.filters, kind, i)
            wanted |= SHORT * (limit <= SHORTEST_SONG_MS) | LONG * (limit >= LONGEST_SONG_MS)
            wanted |= LONG * (kind == MIN_DURATION and 2 * limit >= LONGEST_SONG_MS)
    return wanted


@inlined
def _in_season(at: int) -> int:
    day = at / DAY_MS % YEAR_DAYS
    christmas = day >= CHRISTMAS_DAYS[0] or day < CHRISTMAS_DAYS[1]
    return CHRISTMAS * christmas | HALLOWEEN * (HALLOWEEN_DAYS[0] <= day < HALLOWEEN_DAYS[1])


@leaf
def _last_put_on(table: Rows, history: History) -> int:
    """Those of the session's last track that was not our pick. An album's skit that merely came up asks for none."""
    now = length(history.head) - 1
    for place in range(now, now - min(history.head.position, now + 1, LOOK_BACK), -1):
        entry = history.entries[place]
        if entry.origin != OURS and not rejected(entry):
            return table[entry.track].oddities & ~(0 if entry.origin == CHOSEN else SHORT)
    return 0


@leaf
def _usual_among(table: Rows, postings: Postings, shared: Number) -> int:
    size, usual = member_count(postings, shared), 0
    sample = min(size, SAMPLE)
    for bit in range(ODDITIES):
        found = 0
        for i in range(sample):
            found += table[member(postings, shared, i * size // sample)].oddities >> bit & 1
        usual |= (found > USUAL_OF_SAMPLE * sample) << bit
    return usual


@leaf
def _usual_in_catalogue(counts: Rows) -> int:
    usual = 0
    for bit in range(ODDITIES):
        found = total = 0
        for oddities in range(len(counts)):
            found, total = found + counts[oddities] * (oddities >> bit & 1), total + counts[oddities]
        usual |= (found > USUAL_OF_CATALOGUE * total) << bit
    return usual
