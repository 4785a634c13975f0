"""Nothing comes from the future: changing later events changes no earlier answer."""

import random

import msgspec
import numpy as np
import pytest

from skipwise.evaluation.offline.baselines import BASELINES, rankers_of
from skipwise.evaluation.offline.baselines.vowpal import VOWPAL, vowpal_policy
from skipwise.evaluation.offline.core import run_core
from skipwise.evaluation.offline.history import history_of
from skipwise.evaluation.offline.lists import Lister
from skipwise.models.policies import POLICIES
from skipwise.models.steps.loop import Loop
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


def answers(name, log, settings):
    history, lists = history_of(log.events, settings.batches), []
    if name in BASELINES:
        found = Lister(history, settings.rules, rankers_of(BASELINES[name], history))(np.arange(END))
        return np.hstack(found[1:]), np.zeros(END)
    policy = vowpal_policy(history.at[CUT - 100]) if name == VOWPAL else None
    learning = msgspec.structs.replace(settings.learning, policy="skipwise" if policy else name)
    settings = msgspec.structs.replace(settings, learning=learning)
    predictions, _ = run_core(log, history, settings, lists.append, lambda share: None, policy)
    return np.hstack(lists[0][1:]), np.column_stack(predictions)


@pytest.mark.parametrize("name", [*BASELINES, *POLICIES, VOWPAL])
def test_later_events_change_no_earlier_answer(name, logs, settings):
    (lists, predictions), (other_lists, other_predictions) = (answers(name, log, settings) for log in logs)
    np.testing.assert_array_equal(lists[:CUT], other_lists[:CUT])
    np.testing.assert_array_equal(predictions[: CUT + 1], other_predictions[: CUT + 1])
    assert (lists[CUT:] != other_lists[CUT:]).any()


def test_baselines_get_shared_statistics_when_the_core_does(log, events, settings):
    history = history_of(log.events, settings.batches)
    models = Loop(settings).feed(events).rows["model"]
    assert models.max() >= 3
    assert np.flatnonzero(np.diff(models)).tolist() == np.flatnonzero(np.diff(history.shared)).tolist()
    assert (history.shared <= np.arange(len(events))).all()
