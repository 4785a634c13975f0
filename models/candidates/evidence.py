"""The kinds of evidence that sources give for a track. Each is also a feature, under the same index."""

import numpy as np

from .declarations import FeatureTable

EVIDENCE = FeatureTable()
_declare = EVIDENCE.declare

# sources/own.py
OWN_NEXT = _declare(
    "own_next", "the listener has played it right after the last track", prerank=4, choice=1, reason="your-order"
)
OWN_LAST = _declare(
    "own_last",
    "it followed the last track when the listener last played that",
    prerank=4,
    choice=0.5,
    reason="your-order",
)
OWN_MATCH = _declare(
    "own_match",
    "the listener has played it after the last two tracks or more",
    prerank=4,
    choice=1,
    reason="your-order",
)
OWN_AHEAD = _declare(
    "own_ahead",
    "the listener has played it a few places after the last tracks",
    prerank=1.5,
    choice=0.5,
    reason="played-together",
)
OWN_BEFORE = _declare(
    "own_before", "the listener has played it right before the last track", prerank=0.6, reason="played-together"
)
OWN_NEAR = _declare(
    "own_near", "the listener has played it near the last track", prerank=1.5, choice=0.7, reason="played-together"
)
OWN_NEAR_EARLIER = _declare(
    "own_near_earlier",
    "the listener has played it near the tracks before the last",
    prerank=1.5,
    choice=0.7,
    reason="played-together",
)
OWN_SESSION = _declare(
    "own_session", "the listener has played it in a stretch like this session", prerank=1.5, reason="played-together"
)
FAVOURITE = _declare("favourite", "the listener has played it often, or just now", prerank=0.25, reason="favourite")
RECENT = _declare("recent", "the listener has played it in their last sessions", prerank=0.5, reason="favourite")

# sources/artist.py
OWN_ARTIST = _declare(
    "own_artist",
    "it is among the listener's latest by one of the session's last artists",
    prerank=0.8,
    reason="same-artist",
)
ARTIST_TOP = _declare(
    "artist_top", "it is among the most played by one of the session's last artists", prerank=1, reason="same-artist"
)

# sources/album.py
SAME_ALBUM = _declare("same_album", "it is on the last track's album", prerank=1, choice=1.5, reason="same-album")
ALBUM_NEXT = _declare(
    "album_next", "it comes next on the last track's album", prerank=4, choice=2, reason="next-on-album"
)

# sources/everyone.py
FOLLOWS = _declare("follows", "listeners play it after the last track", prerank=6, choice=2, reason="follows")
FOLLOWS_PAIR = _declare(
    "follows_pair", "listeners play it after the last two tracks", prerank=6, choice=1.5, reason="follows"
)
FOLLOWS_EARLIER = _declare(
    "follows_earlier", "listeners play it after the track before the last", prerank=1.5, reason="similar"
)
TWO_STEPS = _declare("two_steps", "listeners play it after the last track's followers", prerank=1.5, reason="similar")
NEIGHBOUR = _declare("neighbour", "listeners play it near the last track", prerank=2, choice=0.7, reason="similar")
NEIGHBOUR_EARLIER = _declare(
    "neighbour_earlier", "listeners play it near the tracks just before the last", prerank=2, reason="similar"
)
NEIGHBOUR_SESSION = _declare(
    "neighbour_session", "listeners play it near the session's earlier tracks", prerank=2, reason="similar"
)
NEIGHBOUR_VOTES = _declare(
    "neighbour_votes", "listeners play it near the session's tracks; each is one vote", prerank=0.2, reason="similar"
)
TWO_NEIGHBOURS = _declare(
    "two_neighbours", "listeners play it near the neighbours of the session's tracks", prerank=2, reason="similar"
)

# sources/popular.py
TRENDING = _declare("trending", "it is trending, a new release, or drawn at random", prerank=0.02, reason="trending")

# sources/station.py and sources/radio.py
INTENT_ARTIST = _declare("intent_artist", "it is by an artist of the radio's seeds", prerank=4, reason="same-artist")
INTENT_OWN = _declare(
    "intent_own", "the listener has played it near the radio's seeds", prerank=4, reason="played-together"
)
INTENT_SIMILAR = _declare(
    "intent_similar", "it is by an artist related to the seeds, or is played near them", prerank=4, reason="similar"
)
LIKED = _declare("liked", "the listener has liked it", prerank=4, choice=0.5, relevance=0.5, reason="liked")

# sources/content.py
SIMILAR_TAGS = _declare(
    "similar_tags",
    "it has a seed tag, or tags like a seed's or those of the listener's tracks",
    prerank=1,
    reason="similar-tags",
)
SIMILAR_SOUND = _declare(
    "similar_sound", "its vector is like a seed's, or those of the listener's tracks", prerank=1, reason="similar-sound"
)

SOURCES = len(EVIDENCE)
PRERANK_WEIGHTS = np.array([kind.prerank for kind in EVIDENCE], np.float32)
GAIN = 64.0  # by which evidence is multiplied before its log becomes the feature
