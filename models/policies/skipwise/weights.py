"""The layout of the default policy's weights, their first values, and their migration from a stored layout."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....schemas.internal import Arrays
from ...candidates.context import ABOUT_ATTENTION, BIAS, CONTEXT_TABLE
from ...candidates.features import FEATURE_TABLE
from ..feature_names import decode_names, encode_names, rearranged

CHOICE_UNITS, RELEVANCE_UNITS = 32, 16
TASTE_CONTEXT = ABOUT_ATTENTION  # how much of the context the relevance head sees
PRIOR_PRECISION = 100.0


class Net(NamedTuple):
    """Views into one flat vector, which is what gets merged and smoothed."""

    gate: np.ndarray
    choice_in: np.ndarray
    choice_context: np.ndarray
    choice_out: np.ndarray
    theta: np.ndarray
    relevance_in: np.ndarray
    relevance_context: np.ndarray
    relevance_out: np.ndarray
    relevance_bias: np.ndarray


Layout = dict[str, Sequence[str]]  # the names along each kind of axis

# For each part of a Net, its axes: a number of hidden units, or a key of the layout.
_AXES: list[tuple[int | str, ...]] = [
    ("context", "features"),
    (CHOICE_UNITS, "features"),
    ("context", CHOICE_UNITS),
    (CHOICE_UNITS,),
    ("features",),
    (RELEVANCE_UNITS, "features"),
    ("taste", RELEVANCE_UNITS),
    (RELEVANCE_UNITS,),
    ("taste",),
]
LAYOUT: Layout = {
    "features": FEATURE_TABLE.names,
    "context": CONTEXT_TABLE.names,
    "taste": CONTEXT_TABLE.names[:TASTE_CONTEXT],
}

# Format 1 stored no names.
_FORMAT_1_FEATURES = """
    own_next own_last own_match own_ahead own_before own_near own_near_earlier own_session own_artist favourite recent
    follows follows_earlier two_steps neighbour neighbour_earlier artist_top trending new own_events own_skips
    own_decayed own_distance own_silence own_skipped_last in_session is_last same_artist artist_events artist_skips
    artist_decayed artist_distance fans trend skips verdicts opens cosine_last cosine_recent cosine_lasting own_cycle
    own_heard priority share_0 share_1 share_2 recency_0 recency_1 recency_2 recency_3"""
_FORMAT_1_CONTEXT = [
    *("bias", "pickiness", "mood", "sure_pickiness", "sure_mood", "experience"),
    *("last_events", "last_departures", "last_artist_unknown"),
    *(
        f"was_{signal}_{span}"
        for signal in ("same_artist", "own_next", "follower", "new", "repeat", "near", "candidate", "skipped")
        for span in ("last", "fast", "slow")
    ),
    *("position", "streak"),
]
_FORMAT_1: Layout = {
    "features": _FORMAT_1_FEATURES.split(),
    "context": _FORMAT_1_CONTEXT,
    "taste": _FORMAT_1_CONTEXT[:30],
}


def _shapes(layout: Layout) -> list[tuple[int, ...]]:
    return [tuple(axis if isinstance(axis, int) else len(layout[axis]) for axis in axes) for axes in _AXES]


SIZE = sum(map(math.prod, _shapes(LAYOUT)))
RELEVANCE_START = sum(map(math.prod, _shapes(LAYOUT)[: Net._fields.index("theta")]))


def views(flat: np.ndarray, layout: Layout = LAYOUT) -> Net:
    shapes = _shapes(layout)
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return Net._make(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))


def first_weights(seed: int) -> np.ndarray:
    """Random hidden layers that barely count yet, on top of the linear rule that the features declare."""
    flat, random = np.zeros(SIZE, np.float32), np.random.default_rng(seed)
    net = views(flat)
    for layer in (net.choice_in, net.choice_context, net.relevance_in, net.relevance_context):
        layer[:] = random.normal(0, 0.15, layer.shape)
    for layer in (net.choice_out, net.relevance_out):
        layer[:] = random.normal(0, 0.05, layer.shape)
    net.gate[BIAS] = [feature.choice for feature in FEATURE_TABLE]
    net.theta[:] = [feature.relevance for feature in FEATURE_TABLE]
    net.relevance_bias[:] = [feature.relevance for feature in CONTEXT_TABLE[:TASTE_CONTEXT]]
    return flat


def stored_layout() -> Arrays:
    return {f"names.{axis}": encode_names(names) for axis, names in LAYOUT.items()}


def migrated(stored: Arrays, deltas: bool) -> Arrays:
    """A feature that the stored parameters lack gets weights of zero, so it changes no score until it is learnt."""
    named = "names.features" in stored
    layout: Layout = {axis: tuple(decode_names(stored[f"names.{axis}"])) for axis in LAYOUT} if named else _FORMAT_1
    if named and layout == LAYOUT:
        return stored
    parts = []
    for part, axes in zip(views(stored["weights"], layout), _AXES, strict=True):
        for number, axis in enumerate(axes):
            part = part if isinstance(axis, int) else rearranged(part, number, layout[axis], LAYOUT[axis])
        parts.append(part.ravel())
    prior = 0 if deltas else PRIOR_PRECISION
    precision = rearranged(stored["precision"], 0, layout["features"], LAYOUT["features"], prior)
    return stored | {"weights": np.concatenate(parts), "precision": precision} | stored_layout()
