import math
from collections import Counter

import numpy as np
import pytest

from skipwise.evaluation.offline.baselines import counts
from skipwise.evaluation.offline.baselines.als import Als, Factorising
from skipwise.evaluation.offline.baselines.counts import Counting
from skipwise.evaluation.offline.baselines.session_knn import Neighbourhood, SessionKnn, top_k
from skipwise.evaluation.offline.history import DAY_MS, history_of

ASKED = np.arange(5, 1500, 97)


@pytest.fixture(scope="module")
def history(log, settings):
    return history_of(log.events, settings.batches)


def session_before(history, event):
    while event >= 0:
        yield event
        event = history.previous[event]


def assert_ranked_by(ranked, totals):
    """Equal totals may come in any order."""
    best = sorted(totals.values(), reverse=True)[: counts.DEPTH]
    assert [totals[track] for track in ranked[ranked >= 0]] == pytest.approx(best)


@pytest.mark.parametrize(
    ("make", "key", "shared", "how"),
    [
        (counts.most_played_by_all, lambda h, e: 0, True, Counting(0.5, 0.2)),
        (counts.most_played, lambda h, e: h.listener[e], False, Counting(math.inf, 0.5)),
        (counts.sequential_rules, lambda h, e: h.track[e], True, Counting(2.0, 0.5, 3, 0.4)),
        (counts.own_successors, lambda h, e: (h.listener[e], h.track[e]), False, Counting(1.0, 1.0, 2, 0.3)),
    ],
)
def test_counts_rank_as_a_plain_recount_does(history, make, key, shared, how):
    h, nearest = history, int(how.steps > 1)
    for asked, ranked in zip(ASKED, make(h, how)(ASKED), strict=True):
        totals = Counter()
        for event in range(h.shared[asked] if shared else asked + 1):
            worth = (how.skip if h.skipped[event] else 1) * 2 ** ((h.at[event] - h.at[0]) / DAY_MS / how.half_life)
            for step, source in enumerate(list(session_before(h, event))[nearest : nearest + how.steps]):
                if key(h, source) == key(h, asked):
                    totals[h.track[event]] += worth * how.fade**step
        assert_ranked_by(ranked, totals)


def test_session_knn_adds_up_the_votes_of_similar_sessions(history):
    h, how = history, Neighbourhood(3, 0.6, 1000, 1000, 1000, 2.0, 1.0, 0.1)
    openings = [list(session_before(h, event))[-1] for event in range(len(h.at))]
    for asked, ranked in zip(ASKED, SessionKnn(h, how)(ASKED), strict=True):
        recent, seen = h.track[list(session_before(h, asked))[:3]].tolist(), h.shared[asked]
        sessions, totals = {}, Counter()
        for event in range(seen):
            sessions.setdefault(openings[event], set()).add(h.track[event])
        for tracks in sessions.values():
            similarity = sum(0.6**back for back, track in enumerate(recent) if track in tracks)
            for track in tracks if similarity else ():
                rarity = math.log1p(seen / (h.track[:seen] == track).sum())
                totals[track] += similarity**2 * rarity * 0.1 ** recent.count(track)
        assert_ranked_by(ranked, totals)


def test_als_folds_in_by_the_papers_normal_equations(history):
    als, asked = Als(history, Factorising(8, 10.0, 1.0, 3, 10, 10_000, 3, 0.5)), 1400
    [ranked] = als(np.array([asked]))
    factors = als._factors.astype(float)
    heard = factors[als._column[history.track[list(session_before(history, asked))[:3]]]]
    confidence = 10 * 0.5 ** np.arange(3)
    taste = np.linalg.solve(factors.T @ factors + np.eye(8) + heard.T * confidence @ heard, confidence @ heard)
    assert ranked[:10].tolist() == als._tracks[np.argsort(-factors @ taste)[:10]].tolist()


def test_top_k_is_the_start_of_a_stable_sort():
    scores = np.random.default_rng(0).integers(30, size=200).astype(float)
    for count in (1, 17, 500):
        best = np.zeros(count, int)
        assert best[: top_k(scores, best)].tolist() == np.argsort(-scores, kind="stable")[:count].tolist()
