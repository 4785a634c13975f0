"""The kinds of evidence that sources give for a track. Each is also a feature, under the same index."""

import numpy as np

from .declarations import FeatureTable

EVIDENCE = FeatureTable()
_declare = EVIDENCE.declare

# sources/own.py: the listener has played it ...
OWN_NEXT = _declare("own_next", prerank=4, choice=1, reason="your-order")  # right after the last track
OWN_LAST = _declare("own_last", prerank=4, choice=0.5, reason="your-order")  # so, on the most recent occasion
OWN_MATCH = _declare("own_match", prerank=4, choice=1, reason="your-order")  # after the last two tracks or more
OWN_AHEAD = _declare("own_ahead", prerank=1.5, choice=0.5, reason="played-together")  # a few places after them
OWN_BEFORE = _declare("own_before", prerank=0.6, reason="played-together")  # right before the last track
OWN_NEAR = _declare("own_near", prerank=1.5, choice=0.7, reason="played-together")  # near the last track
OWN_NEAR_EARLIER = _declare("own_near_earlier", prerank=1.5, choice=0.7, reason="played-together")  # or those before
OWN_SESSION = _declare("own_session", prerank=1.5, reason="played-together")  # in a stretch like this session
FAVOURITE = _declare("favourite", prerank=0.25, reason="favourite")  # often, or just now
RECENT = _declare("recent", prerank=0.5, reason="favourite")  # in their last sessions

# sources/artist.py: it is by one of the session's last artists, and ...
OWN_ARTIST = _declare("own_artist", prerank=0.8, reason="same-artist")  # among the listener's latest by them
ARTIST_TOP = _declare("artist_top", prerank=1, reason="same-artist")  # among their most played

# sources/album.py: it is on the last track's album ...
SAME_ALBUM = _declare("same_album", prerank=1, choice=1.5, reason="same-album")  # anywhere
ALBUM_NEXT = _declare("album_next", prerank=4, choice=2, reason="next-on-album")  # and comes next

# sources/everyone.py: for listeners in general, it ...
FOLLOWS = _declare("follows", prerank=6, choice=2, reason="follows")  # follows the last track
FOLLOWS_PAIR = _declare("follows_pair", prerank=6, choice=1.5, reason="follows")  # follows the last two tracks
FOLLOWS_EARLIER = _declare("follows_earlier", prerank=1.5, reason="similar")  # follows the one before
TWO_STEPS = _declare("two_steps", prerank=1.5, reason="similar")  # follows the last track's followers
NEIGHBOUR = _declare("neighbour", prerank=2, choice=0.7, reason="similar")  # is played near the last track
NEIGHBOUR_EARLIER = _declare("neighbour_earlier", prerank=2, reason="similar")  # or near those before
NEIGHBOUR_SESSION = _declare("neighbour_session", prerank=2, reason="similar")  # or near still earlier ones
NEIGHBOUR_VOTES = _declare("neighbour_votes", prerank=0.2, reason="similar")  # near how many of the session's tracks
TWO_NEIGHBOURS = _declare("two_neighbours", prerank=2, reason="similar")  # is played near the session's neighbours

# sources/popular.py: it is trending, a new release, or drawn at random
TRENDING = _declare("trending", prerank=0.02, reason="trending")

# sources/station.py and sources/radio.py: it is ...
INTENT_ARTIST = _declare("intent_artist", prerank=4, reason="same-artist")  # by an artist of the intent
INTENT_OWN = _declare("intent_own", prerank=4, reason="played-together")  # played near the intent by this listener
INTENT_SIMILAR = _declare("intent_similar", prerank=4, reason="similar")  # by a related artist, or played near it
LIKED = _declare("liked", prerank=4, choice=0.5, relevance=0.5, reason="liked")  # a track that they have liked

# sources/content.py: it is like a track of the intent or of the listener's ...
SIMILAR_TAGS = _declare("similar_tags", prerank=1, reason="similar-tags")  # by its tags, or it has a seed tag
SIMILAR_SOUND = _declare("similar_sound", prerank=1, reason="similar-sound")  # by its vector

SOURCES = len(EVIDENCE)
PRERANK_WEIGHTS = np.array([kind.prerank for kind in EVIDENCE], np.float32)
GAIN = 64.0  # by which evidence is multiplied before its log becomes the feature
