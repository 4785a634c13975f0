"""What attention weights are worth when listeners leave for hours, and a catalogue's worth is not known beforehand.

The listeners and tracks are made up (see evaluation/listeners/). Nothing here is from the paper or from a log.
"""

from typing import Any

import numpy as np

from ...listeners import World
from ...listeners.audience import START
from ...listeners.world import ALBUM
from .contenders import POLICIES, SKIPWISE_ABLATIONS
from .environment import Scale
from .play import Outcome, Round, Stage

LISTENERS, TRACKS, CANDIDATES = 128, 600, 30
STAYS = 0.25  # the share of a session for which a listener stays, on average
NIGHT_ALBUMS = 5  # every fifth album is on the night playlist, whatever its worth

SCENARIOS = {
    "nobody leaves": "Sessions end when the listener goes.",
    "our picks play on": "The listener goes, and our picks play to nobody for hours.",
    "a playlist plays on": "The listener goes, and leaves on a night playlist, which holds a fifth of the catalogue.",
}
CONTENDERS = {"skipwise": POLICIES["skipwise"], **SKIPWISE_ABLATIONS, "oracle": POLICIES["oracle"]}


def play_absence(scenario: str, seed: int, scale: Scale) -> dict[str, Outcome]:
    stage = absence_stage(scenario, seed, scale)
    return {name: stage.play(contender, attentive) for name, contender in CONTENDERS.items()}


def attentive(streak: np.ndarray, present: Any) -> np.ndarray:
    """A listener who is there hears everything. One who has gone has draws of 1, which no attention passes."""
    return np.ones(len(streak))


def absence_stage(scenario: str, seed: int, scale: Scale) -> Stage:
    world, random = World(seed, LISTENERS, TRACKS), np.random.default_rng([seed, 1])
    names = [profile.listener for profile in world.listeners]
    relevance = np.array([[world.relevance(name, track.track) for track in world.tracks] for name in names], np.float32)
    rounds = [_round(scenario, relevance, scale, random) for _ in range(scale.rounds)]
    return Stage(names, world.listeners, world.tracks, rounds, START, seed)


def _round(scenario: str, relevance: np.ndarray, scale: Scale, random: np.random.Generator) -> Round:
    listeners, stay = random.permutation(LISTENERS)[: scale.lanes], max(round(STAYS * scale.steps), 1)
    leaving = scenario != "nobody leaves"
    steps = np.arange(1 + (scale.steps if leaving else stay))[:, None]
    gone = leaving & (steps > random.geometric(1 / stay, len(listeners)))
    on_playlist = gone & (scenario == "a playlist plays on")
    order = random.random((*gone.shape, TRACKS), np.float32)
    order += on_playlist[:, :, None] & (np.arange(TRACKS) // ALBUM % NIGHT_ALBUMS > 0)
    candidates = random.permuted(np.argpartition(order, CANDIDATES)[:, :, :CANDIDATES], axis=2).astype(np.int32)
    draws = random.random((len(steps), 2, len(listeners)))
    draws[:, 0] = gone
    own = on_playlist | (steps == 0)
    return Round(listeners, candidates, relevance[listeners[:, None], candidates], draws, own, np.zeros_like(own, int))
