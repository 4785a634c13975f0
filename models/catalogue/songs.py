"""Songs and credits as kernels read them. naming.py finds them in a track's names."""

from ..kernels import Number, Record, Rows, inlined
from .postings import Postings, term

MAX_CREDITS = 64

# Bits of a track's `version`: what its title says, and so how far its length may be from the song's other tracks'.
FORM = 1  # many pieces have this title, such as "Prelude"
ENDING = 2  # such as "- 2011 Remaster"
ALTERED = 4  # the ending says that it is live, edited or remixed
STATED = 8  # the catalogue gives its `song`
FORM_MS, PLAIN_RATIO, ALTERED_RATIO = 3000, 4 / 3, 2.5

# Bits of a track's `oddities`: why it does not suit every radio.
SHORT, LONG, CHRISTMAS, HALLOWEEN = 1, 2, 4, 8
ODDITIES = 4
SHORTEST_SONG_MS, LONGEST_SONG_MS = 60_000, 20 * 60_000


@inlined
def same_song(one: Record, other: Record) -> bool:
    """It is decided for each pair, so it does not depend on the order in which a process met the tracks."""
    if one.song != other.song:
        return False
    says: Number = one.version | other.version
    if one.key == other.key or says & STATED:
        return True
    shorter, longer = min(one.duration_ms, other.duration_ms), max(one.duration_ms, other.duration_ms)
    if says & FORM and (not says & ENDING or (one.album and other.album)):
        movements = one.album == other.album and one.position != other.position
        return shorter > 0 and longer - shorter <= FORM_MS and not movements
    return shorter == 0 or longer <= shorter * (ALTERED_RATIO if says & ALTERED else PLAIN_RATIO)


@inlined
def credited(table: Rows, credits: Postings, track: Number, i: int) -> Number:
    """The row of a track's i-th artist, of `table[track].credits`. Only a guest costs a look at the index."""
    return term(credits, track, i) if i else table[track].artist_row


@inlined
def is_credited(table: Rows, credits: Postings, track: Number, artist: Number) -> bool:
    found = False
    for i in range(table[track].credits):
        found |= credited(table, credits, track, i) == artist
    return found
