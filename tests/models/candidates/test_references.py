"""Retrieval and the features, as a policy gets them, against plain Python that works from the list of events."""

import math
import random
from collections import Counter, defaultdict
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pytest
from core import START

from skipwise import Policy, Recommender
from skipwise.models.candidates.evidence import EVIDENCE, GAIN
from skipwise.models.candidates.retrieval import CANDIDATES
from skipwise.models.candidates.sources.popular import LAUNCH
from skipwise.schemas.wire import Event, Track

TRACKS = 400
DRAWS = np.random.default_rng(0)
VECTORS = DRAWS.normal(size=(TRACKS, 8))
TAGS = [[f"tag {tag}" for tag in DRAWS.permutation(12)[: DRAWS.integers(1, 5)]] for _ in range(TRACKS)]
TAGGED = Counter(tag for tags in TAGS for tag in tags)
POWERS, LOGS = 2.0 ** np.arange(40), np.arange(40) / 4


class Heard(NamedTuple):
    track: int
    skipped: bool
    session: int
    seconds: int


def artist(track):
    return track // 5


def released(track):
    return START - timedelta(hours=7 * track)


def log(x):
    """log2(1 + x) / 4, drawn straight between the powers of two."""
    return np.interp(1 + x, POWERS, LOGS)


def unlog(y):
    return np.interp(y, LOGS, POWERS) - 1


def listening(draw, count):
    """Runs through albums, with jumps, skips and pauses between sessions."""
    history, track, session, seconds = [], 0, 0, 0
    for _ in range(count):
        pause = draw.random() < 0.05
        session, seconds = session + pause, seconds + (9000 if pause else 200)
        track = (track + 1) % TRACKS if draw.random() < 0.6 else int(TRACKS * draw.random() ** 3)
        history.append(Heard(track, draw.random() < 0.25, session, seconds))
    return history


class Service:
    """Shows the features that its policy was last given. Every play counts as heard."""

    def __init__(self, **settings):
        service = self

        class Watching(Policy):
            def score(self, candidates):
                service.shown = {
                    int(track): dict(zip(candidates.feature_names, row.tolist(), strict=True))
                    for track, row in zip(candidates.tracks, candidates.features, strict=True)
                }
                return np.full(len(candidates.tracks), 0.5)

        self.recommender = Recommender(policy=Watching, weighting="none", **settings)
        for n in range(TRACKS):
            content = {"tags": TAGS[n], "vector": VECTORS[n].tolist()}
            self.recommender.put_track(Track(str(n), f"Artist {artist(n)}", released=released(n), **content))

    def hear(self, listener, heard):
        at, kind = START + timedelta(seconds=heard.seconds), "skip" if heard.skipped else "play"
        self.recommender.hear(Event(f"{listener} {heard.seconds}", listener, str(heard.track), kind, at))
        return self.shown

    def features_of_all(self, listener):
        found = {}
        for start in range(0, TRACKS, 100):
            self.recommender.rank(listener, [str(track) for track in range(start, start + 100)])
            found |= self.shown
        return found


@pytest.fixture(scope="module")
def moments():
    """Now and then in one listener's life: their history, the candidates, and the features of every track."""
    service, history, found = Service(batch_events=10**6), listening(random.Random(0), 600), []
    for count, heard in enumerate(history, 1):
        service.hear("ana", heard)
        if count < 4 or count % 25 == 0:
            service.recommender.next("ana")
            found.append((history[:count], service.shown, service.features_of_all("ana")))
    return found


def places_of(history, track):
    return [place for place, heard in enumerate(history) if heard.track == track]


def own_features(history, track):
    now, last, places = len(history) - 1, history[-1], places_of(history, track)
    by_artist = [place for place, heard in enumerate(history) if artist(heard.track) == artist(track)]
    fading = 0.995 ** np.arange(now, -1, -1)
    usual = np.clip((fading @ [heard.skipped for heard in history] + 0.25) / (fading.sum() + 1), 0.02, 0.9)

    def odds(places, strength):
        skips = sum(history[place].skipped for place in places)
        return 2 * (log(skips / (strength * usual)) - log((len(places) - skips) / (strength * (1 - usual))))

    def decayed(places):
        age = (now - places[-1]) / 500
        kept = sum(math.exp((place - places[-1]) / 500) for place in places if not history[place].skipped)
        return kept / (1 + age + age**2 / 2)

    features = defaultdict(float, new=not places)
    if places:
        latest, repeats = history[places[-1]], places_of(history, last.track)
        features |= {
            "own_events": log(len(places)),
            "own_heard": log(sum(not history[place].skipped for place in places)),
            "own_skips": odds(places, 2),
            "own_decayed": log(4 * decayed(places)),
            "own_distance": log(now - places[-1]) - 2,
            "own_silence": log((last.seconds - latest.seconds) / 600) - 2,
            "own_skipped_last": latest.skipped,
            "own_cycle": max(2 - log(abs(places[-1] - repeats[-2] - 1)), 0) if len(repeats) > 1 else 0,
            "in_session": latest.session == last.session,
            "is_last": track == last.track,
        }
    if by_artist:
        features |= {
            "same_artist": by_artist[-1] == now,
            "artist_events": log(len(by_artist) / 2),
            "artist_skips": odds(by_artist, 4),
            "artist_decayed": log(decayed(by_artist)),
            "artist_distance": max(3 - log(now - by_artist[-1]), 0) / 2,
        }
    return features


def test_the_features_of_a_listener_and_a_track(moments):
    names = {name for history, _, _ in moments for name in own_features(history, history[-1].track)}
    assert len(names) == 16
    for history, _, features in moments:
        for track in {*range(0, TRACKS, 11), *(heard.track for heard in history[-10:])}:
            expected = own_features(history, track)
            assert {name: features[track][name] for name in names} == pytest.approx(
                {name: float(expected[name]) for name in names}, abs=0.01
            )


def test_a_track_is_in_the_bin_of_its_age(moments):
    for history, _, features in moments:
        for track in range(TRACKS):
            hours = history[-1].seconds / 3600 + 7 * track
            bins = [features[track][f"recency_{age}"] for age in range(4)]
            assert bins == np.eye(4)[np.searchsorted([24, 7 * 24, 28 * 24], hours, "right")].tolist()


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def content_cosines():
    """[track, track]: the mean of the cosine of the weighted tags and that of the vectors."""
    weights = np.zeros((TRACKS, len(TAGGED)))
    for row, tags in zip(weights, TAGS, strict=True):
        for position, tag in enumerate(tags):
            row[list(TAGGED).index(tag)] = (log(TRACKS) - log(TAGGED[tag]) + 0.02) / (1 + position / 4)
    return (unit(weights) @ unit(weights).T + unit(VECTORS) @ unit(VECTORS).T) / 2


def test_the_features_of_tags_and_vectors(moments):
    cosines = content_cosines()
    for history, _, features in moments:
        session = [heard for heard in history[::-1] if heard.session == history[-1].session][:4]
        recent = history[::-1][:256]
        for name, weighted in {
            "content_session": [(heard, 0.5**back) for back, heard in enumerate(session)],
            "content_taste": [(heard, 1) for heard in recent[:: math.ceil(len(recent) / 16)]],
        }.items():
            kept = [(cosines[heard.track], weight) for heard, weight in weighted if not heard.skipped]
            expected = 2 * sum(row * weight for row, weight in kept) / sum(w for _, w in kept) if kept else 0
            assert np.array([features[track][name] for track in range(TRACKS)]) == pytest.approx(expected, abs=0.02)


def own_evidence(history):
    """From the earlier occasions of the last track, the latest counting most."""
    evidence, now = defaultdict(Counter), len(history) - 1
    for occasion, place in enumerate(places_of(history, history[-1].track)[-2::-1][:16]):
        amount = 0.25 * 0.8**occasion
        around = {
            other - place: history[other]
            for other in range(max(place - 10, 0), min(place + 10, now) + 1)
            if other != place and history[other].session == history[place].session
        }
        if follower := around.get(1):
            kept = 0.5 if follower.skipped else 1
            alike = [history[place - back].track == history[now - back].track for back in range(1, min(6, place) + 1)]
            evidence["own_next"][follower.track] += amount * kept
            evidence["own_last"][follower.track] += 0.25 * kept * (occasion == 0)
            evidence["own_match"][follower.track] += amount * kept * [*alike, False].index(False) / 3
        for step, heard in around.items() if occasion < 6 else ():
            evidence["own_near"][heard.track] += amount / 10
            evidence["own_before"][heard.track] += amount * (step == -1)
    return evidence


@pytest.mark.parametrize("source", ["own_next", "own_last", "own_match", "own_near", "own_before"])
def test_the_evidence_from_a_listeners_own_past(moments, source):
    assert any(own_evidence(history)[source].total() for history, _, _ in moments)
    for history, _, features in moments:
        expected = own_evidence(history)[source]
        found = [features[track][source] for track in range(TRACKS)]
        assert found == pytest.approx([log(GAIN * expected[track]) for track in range(TRACKS)], abs=1e-4)


def test_the_candidates_are_a_few_releases_and_the_tracks_with_the_most_evidence(moments):
    def priority(features):
        evidence = sum(kind.prerank * unlog(features[kind.name]) / GAIN for kind in EVIDENCE)
        return (evidence + (features["trending"] >= log(GAIN * LAUNCH))) * (1 + features["own_events"])

    crowded = 0
    for _, candidates, features in moments:
        lowest = min(priority(each) for each in candidates.values() if not each["in_session"])
        rest = [priority(each) for track, each in features.items() if not (track in candidates or each["in_session"])]
        assert len(candidates) >= CANDIDATES and max(rest) <= lowest + 1e-5
        crowded += max(rest) > 0
    assert crowded >= 5


def test_the_features_and_the_evidence_from_everyone():
    service, draw = Service(batch_events=1), random.Random(1)
    orders = {f"listener {n}": draw.sample(range(12), 6) for n in range(40)}
    skipped = {(name, track) for name, order in orders.items() for track in order if draw.random() < 0.3}
    for step in range(6):
        for name, order in orders.items():
            service.hear(name, Heard(order[step], (name, order[step]) in skipped, 0, 200 * step))
    for seconds in range(100_000, 100_020):  # the next day, which brings the first model
        service.hear("early", Heard(399, False, 0, seconds))
    features = service.hear("ana", Heard(3, False, 0, 100_100))

    follows = Counter()
    for name, order in orders.items():
        for track in order[order.index(3) + 1 :][:1] if 3 in order else ():
            follows[track] += 0.625 if (name, track) in skipped else 1
    for track in range(12):
        skips = sum((name, track) in skipped for name in orders)
        plays = sum(track in order for order in orders.values()) - skips
        expected = {
            "fans": log(plays / 2) - 1,
            "trend": log(4 * plays),
            "skips": 2 * (log(skips) - log(plays / 3)),
            "verdicts": log(skips + plays),
            "follows": log(GAIN * follows[track] / (follows.total() + 1)),
        }
        assert {name: features[track][name] for name in expected} == pytest.approx(expected, abs=0.02)


def test_similar_tracks_are_those_of_the_highest_cosine():
    recommender, cosines = Recommender(), unit(VECTORS) @ unit(VECTORS).T
    for number, vector in enumerate(VECTORS):
        recommender.put_track(Track(str(number), vector=vector.tolist()))
    for track in range(20):
        found = [cosines[track, int(pick.track)] for pick in recommender.similar(str(track)).tracks]
        assert found == pytest.approx(np.sort(cosines[track])[-2:-12:-1], abs=0.02)
