"""A made-up catalogue, made-up listeners, and the chance that each of them likes each track."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
from scipy.special import expit

from ...schemas.wire import Listener, Track

ALBUM = 10  # tracks; each artist has one album, in consecutive rows
GENRES = ("ambient", "folk", "house", "jazz", "metal", "pop", "punk", "soul")
_STYLES = 4  # latent dimensions that tell artists of one genre apart

_ADJECTIVES = (
    "Amber Borrowed Brass Copper Distant Drowsy Electric Faded Gentle Hollow Humming Idle Late Linen Lunar Marble "
    "Narrow Northern Paper Patient Quiet Restless Salted Second Slow Tangled Tidal Upstairs Velvet Wooden"
)
_BANDS = (
    "Almanacs Beekeepers Cartographers Chimneys Commuters Ferries Gardeners Herons Kettles Ladders Lanterns "
    "Locksmiths Magnets Moths Orchards Otters Pendulums Postcards Pylons Radiators Semaphores Sextants Turnstiles"
)
_THINGS = (
    "Afternoon Avenue Balcony Bicycle Compass Daybreak Detour Echo Estuary Harbour Holiday Kite Letter Lighthouse "
    "Lullaby Meadow Motorway Parade Promise Rain Rooftop Signal Snowfall Staircase Summer Telephone Waltz Window"
)
_PEOPLE = "ana bo cleo dev eli fay gus hana ivo jun kit lena milo nia omar pia quin rosa sam tove uma vic wen yara zed"
_COUNTRIES = ("Brazil", "Canada", "Finland", "Japan", "Kenya", "Poland", "Portugal")


class World:
    """Everything that a seed fixes before anybody presses play."""

    def __init__(self, seed: int = 0, listeners: int = 200, tracks: int = 1000) -> None:
        random = np.random.default_rng([seed, 0])
        artists = -(-tracks // ALBUM)
        genres = random.integers(len(GENRES), size=artists)
        self.tracks = _catalogue(random, tracks, genres)
        self.listeners = _profiles(random, listeners)
        self.track_rows = {track.track: row for row, track in enumerate(self.tracks)}
        self.listener_rows = {listener.listener: row for row, listener in enumerate(self.listeners)}

        styles = np.hstack([np.eye(len(GENRES))[genres], random.normal(0, 0.5, (artists, _STYLES))])
        self._styles = np.repeat(styles, ALBUM, axis=0)[:tracks]
        self._appeal = np.repeat(random.normal(0, 0.7, artists), ALBUM)[:tracks] + random.normal(0, 0.7, tracks)
        favourites = random.random((listeners, len(GENRES))).argsort(axis=1) < 2
        self._tastes = np.hstack([np.where(favourites, 1.8, -1.2), random.normal(0, 1, (listeners, _STYLES))])

    def relevance(self, listener: str, track: str) -> float:
        """The chance that the listener, if attentive, lets the track play. A track from elsewhere is a coin toss."""
        row = self.track_rows.get(track)
        if row is None:
            return 0.5
        return float(expit(self._styles[row] @ self._tastes[self.listener_rows[listener]] + self._appeal[row]))


def _catalogue(random: np.random.Generator, size: int, genres: np.ndarray) -> list[Track]:
    artists = _names(random, len(genres), _BANDS)
    titles = _names(random, size, _THINGS)
    seconds = random.integers(150, 330, size).tolist()
    days = random.integers(0, 7000, len(genres)).tolist()
    return [
        Track(
            track=f"t-{row}",
            artist=f"The {artists[row // ALBUM]}",
            title=titles[row],
            duration_ms=seconds[row] * 1000,
            released=datetime(1990, 1, 1, tzinfo=UTC) + timedelta(days=days[row // ALBUM]),
            class_="catalogue",
            category=GENRES[genres[row // ALBUM]],
        )
        for row in range(size)
    ]


def _names(random: np.random.Generator, count: int, nouns: str) -> list[str]:
    names = [" ".join(words) for words in product(_ADJECTIVES.split(), nouns.split())]
    return _numbered([names[index] for index in random.permutation(len(names))], count, " ")


def _numbered(names: Sequence[str], count: int, separator: str) -> list[str]:
    """`count` distinct names: once the list runs out it starts again, with a number."""
    places = (divmod(index, len(names)) for index in range(count))
    return [f"{names[place]}{separator}{lap + 1}" if lap else names[place] for lap, place in places]


def _profiles(random: np.random.Generator, size: int) -> list[Listener]:
    return [
        Listener(name, age=int(random.integers(16, 70)), country=_COUNTRIES[random.integers(len(_COUNTRIES))])
        for name in _numbered(_PEOPLE.split(), size, "-")
    ]
