"""Nothing comes from the future: changing later events changes no earlier answer."""

import random

import msgspec
import numpy as np
import pytest

from skipwise.evaluation.offline.baselines import BASELINES, rankers_of
from skipwise.evaluation.offline.baselines.boosted import BoostedRanker, BoostedSkips, Boosting
from skipwise.evaluation.offline.baselines.vowpal import VOWPAL, vowpal_policy
from skipwise.evaluation.offline.core import run_core
from skipwise.evaluation.offline.history import history_of
from skipwise.evaluation.offline.lists import Lister
from skipwise.evaluation.offline.ranks import Span
from skipwise.evaluation.offline.recording import Recording
from skipwise.evaluation.offline.rulebook import Rulebook
from skipwise.models.policies import POLICIES
from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Learning
from skipwise.streams.logs import read_log

CUT, END = 800, 900


@pytest.fixture(scope="module")
def logs(events, write_log):
    """Two logs that part at event CUT, of which they share only who, what and when."""
    draw, replace = random.Random(0), msgspec.structs.replace
    turned = replace(events[CUT], type="play" if events[CUT].type == "skip" else "skip", played_ms=100_000)
    later = [
        replace(event, track=draw.choice([f"unheard {event.id}", events[0].track]), type=draw.choice(["play", "skip"]))
        for event in events[CUT + 1 : END]
    ]
    return read_log(write_log(events[:END])), read_log(write_log([*events[:CUT], turned, *later]))


def answers(name, log, settings, frozen_at=None):
    history, lists = history_of(log.events, settings.batches, frozen_at), []
    if name in BASELINES:
        lister = Lister(Rulebook(log, history, settings.rules), rankers_of(BASELINES[name], history))
        found = lister(np.arange(len(history.at)))
        return np.hstack(found[1:]), np.zeros(END)
    policy = vowpal_policy(history.at[CUT - 100]) if name == VOWPAL else None
    learning = msgspec.structs.replace(settings.learning, policy="skipwise" if policy else name)
    settings = msgspec.structs.replace(settings, learning=learning)
    predictions, _ = run_core(log, history, settings, lists.append, lambda share: None, policy)
    return np.vstack([np.hstack(each[1:]) for each in lists]), np.column_stack(predictions)


@pytest.mark.parametrize("name", [*BASELINES, *POLICIES, VOWPAL])
def test_later_events_change_no_earlier_answer(name, logs, settings):
    (lists, predictions), (other_lists, other_predictions) = (answers(name, log, settings) for log in logs)
    np.testing.assert_array_equal(lists[:CUT], other_lists[:CUT])
    np.testing.assert_array_equal(predictions[: CUT + 1], other_predictions[: CUT + 1])
    assert (lists[CUT:] != other_lists[CUT:]).any()


def test_later_events_change_no_earlier_answer_of_the_trees(logs, settings):
    found, events, how = [], np.arange(END), Boosting(10, 8, 0.2, 5, 1.0)
    for log in logs:
        history = history_of(log.events, settings.batches)
        recording = Recording(history, Span(0, END), events)
        run_core(log, history, settings, lambda _: None, lambda _: None, observers=[recording])
        ranker, skips = BoostedRanker(history, recording, how), BoostedSkips(history, recording, how)
        found.append((ranker(events), skips.chances(events)))
    (lists, chances), (other_lists, other_chances) = found
    assert (lists[CUT - 1] >= 0).any() and 0 < chances[CUT] < 1
    np.testing.assert_array_equal(lists[:CUT], other_lists[:CUT])
    np.testing.assert_array_equal(chances[: CUT + 1], other_chances[: CUT + 1])
    assert (lists[CUT:] != other_lists[CUT:]).any()


@pytest.mark.parametrize("name", ["skipwise", "v-sknn", "als", "own-successor"])
def test_once_frozen_a_listener_is_answered_the_same_whatever_the_others_do(name, events, settings, write_log):
    """The catalogue still grows, so the log has no track that first comes after the freeze. Every weight is 1,
    since the others' events decide how soon a weight comes back."""
    settings = msgspec.structs.replace(settings, learning=Learning(weighting="none"))
    known, listener = {event.track for event in events[:CUT]}, events[-1].listener
    later = [event for event in events if event.at >= events[CUT].at and event.track in known]
    earlier, lists = [event for event in events if event.at < events[CUT].at], {}
    for frozen_at in (round(events[CUT].at.timestamp() * 1000), None):
        for others in (True, False):
            kept = [event for event in later if others or event.listener == listener]
            log = read_log(write_log(earlier + kept))
            own = (log.events["listener"] == listener).to_numpy()
            lists[bool(frozen_at), others] = answers(name, log, settings, frozen_at)[0][own]
    np.testing.assert_array_equal(lists[True, True], lists[True, False])
    assert (lists[False, True] != lists[False, False]).any()


def test_baselines_get_shared_statistics_when_the_core_does(log, events, settings):
    history = history_of(log.events, settings.batches)
    models = Loop(settings).feed(events).rows["model"]
    assert models.max() >= 3
    assert np.flatnonzero(np.diff(models)).tolist() == np.flatnonzero(np.diff(history.shared)).tolist()
    assert (history.shared <= np.arange(len(events))).all()
