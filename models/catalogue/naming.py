"""What a track's names say: who is credited, which song it is a version of, and whether it belongs to a season."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from ...schemas.wire import Track
from ..rows import key_of
from . import songs
from .forms import is_form
from .table import label_key

# "feat" without its full stop counts only in lower case, for the sake of Little Feat.
_FEATURING = r"(?:(?i:feat\.|ft\.|featuring\s)|(?:feat|ft)\s)"
_BETWEEN_CREDITS = re.compile(rf";|\s{_FEATURING}")
_GUESTS = re.compile(rf"[(\[]{_FEATURING}([^()\[\]]+)[)\]]")
# Spotify writes "(with Guest)". With a capital, as in "(With You)", it is part of the title.
_TITLE_GUESTS = re.compile(rf"[(\[](?:{_FEATURING}|with\s)([^()\[\]]+)[)\]]|\s(?:- )?{_FEATURING}((?:(?! - )[^(\[])+)")

# The endings are the commonest in the Spotify histories and Last.fm 1K.
_ENDING = re.compile(r"\(([^()]*)\)$|\[([^\[\]]*)\]$| - ((?:(?! - ).)*)$")
_REISSUE = re.compile(
    r"\bre-?master|\b(mono|stereo|bonus|deluxe|explicit|clean|soundtrack|edition)\b|^(single|original|(19|20)\d\d)$"
    r"|^from (the (original|motion|film|movie|series)\b|[\"“])"
)
_ALTERED = re.compile(
    r"^live( (at|in|from|on|for|with)\b| ?[\d@/,;:-])|\blive$|\b(en|ao) vivo\b|\bre-?record|\btake \d|^radio$"
    r"|\b(versi[oó]n|ver|edit|mix|remix(ed)?|rmx|dub|acoustic|unplugged|demo|instrumental|extended|sessions?)\b"
    r"|\b(lo-?fi|sped up|slowed)\b"
)
_PART = re.compile(
    r"\b(parts?|pt|no|nr|op|act|scene|movement|mvt|var|variation)\b\.? ?[\divx]+\b|^[ivx]+\.|\breprise\b"
)
_PUNCTUATION = re.compile(r'[-.,:!?"“”()\[\]]')

# In a title or an album's name, only words that can mean nothing else: "Holiday" is a genre, and also a summer song.
_CHRISTMAS = re.compile(
    r"christmas|x-?mas\b|weihnacht|navidad|santa claus|santa baby|jingle bell|sleigh (ride|bells)|silent night"
    r"|holy night|let it snow|winter wonderland|deck the hall|mistletoe|red-nosed reindeer"
)
_SEASONAL_TAGS = {
    songs.CHRISTMAS: re.compile(r"christmas|x-?mas\b|weihnacht|navid|\bcarols?\b|^(holidays?( music)?|no[eë]l)$"),
    songs.HALLOWEEN: re.compile("halloween"),
}
SEASONAL_TAGS = 8  # a track's first; far down a crowd's tags, "christmas" is on everyone who once sang a carol


def split_credit(artist: str) -> list[str]:
    """An ampersand or a comma does not part names: Simon & Garfunkel and Tyler, The Creator are one artist each."""
    guests = _GUESTS.findall(artist)
    parts = (name for part in (_GUESTS.sub("", artist), *guests) for name in _BETWEEN_CREDITS.split(part))
    return [name for part in parts if (name := part.strip())]


def main_artist_key(credit: str) -> int:
    return label_key(next(iter(split_credit(credit)), credit))


def credits_of(track: Track) -> dict[int, str]:
    """Each artist's name by its `label_key`, the main one first. It must not be changed."""
    if track.artists:
        return _keyed(tuple(track.artists))
    if track.artist and track.title and _may_have_guests(track.title):
        # A title lists guests as "B, C & D". That may also be one band's name, so the whole is a credit too.
        guests = [match[1] or match[2] for match in _TITLE_GUESTS.finditer(track.title)]
        return _credited(
            ";".join([track.artist, *guests, *(re.sub(r", (?![Tt]he )| & ", ";", each) for each in guests)])
        )
    return _credited(track.artist or "")


def song_of(track: Track, main_artist: int) -> tuple[int, int]:
    """The key that a song's versions share, and this track's `version`. See `songs.same_song`."""
    if track.song:
        return key_of(f"\0{track.song}"), songs.STATED
    if not track.title or not main_artist:
        return key_of(track.track), songs.STATED
    title = _TITLE_GUESTS.sub("", track.title) if _may_have_guests(track.title) else track.title
    title, version = unicodedata.normalize("NFKC", title).casefold(), 0
    if not title.replace(" ", "").isalnum():  # most titles are plain words
        title, version = _without_endings(title.strip().replace("–", "-").replace("—", "-"))
        bare = _PUNCTUATION.sub(" ", title.replace("'", "").replace("’", "").replace("&", " and "))
        title = bare if bare.strip() else title
    words = title.split()
    return key_of(f"{main_artist}\0{' '.join(words)}"), version | songs.FORM * is_form(words)


def _without_endings(title: str) -> tuple[str, int]:
    version = 0
    while (title.endswith((")", "]")) or " - " in title) and (match := _ENDING.search(title)) and match.start():
        ending = match[match.lastindex or 0].strip()
        altered = _ALTERED.search(ending)
        if not (altered or _REISSUE.search(ending)) or _PART.search(ending):
            break
        title, version = title[: match.start()].strip(), version | songs.ENDING | songs.ALTERED * bool(altered)
    return title, version


def oddities_of(track: Track, tags: Sequence[str]) -> int:
    """`tags` are `indexed`."""
    length = track.duration_ms or 0
    found = songs.SHORT * (0 < length < songs.SHORTEST_SONG_MS) | songs.LONG * (length > songs.LONGEST_SONG_MS)
    if _CHRISTMAS.search(f"{track.title or ''} {track.album or ''}".lower()):
        found |= songs.CHRISTMAS
    for tag in tags[:SEASONAL_TAGS]:
        found |= _season_of(tag)
    return found


def _may_have_guests(title: str) -> bool:
    """A quick test, which most titles fail."""
    lower = title.lower()
    return "feat" in lower or "ft" in lower or "with" in lower


@lru_cache(4096)
def _credited(artist: str) -> dict[int, str]:
    return _keyed(tuple(split_credit(artist)))


@lru_cache(4096)
def _keyed(names: tuple[str, ...]) -> dict[int, str]:
    return {key: name for name in names[: songs.MAX_CREDITS] if (key := label_key(name))}


@lru_cache(4096)
def _season_of(tag: str) -> int:
    return sum(season for season, pattern in _SEASONAL_TAGS.items() if pattern.search(tag))
