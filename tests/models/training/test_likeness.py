"""Baskets and their fit, against plain NumPy."""

from datetime import UTC, datetime, timedelta
from random import Random

import numpy as np
import pytest

from skipwise.models.catalogue.table import label_key
from skipwise.models.listeners import baskets
from skipwise.models.listeners.baskets import BASKET, LISTENER, SESSION, TAKEN_BACK
from skipwise.models.rows import SKIP, joined
from skipwise.models.steps.loop import Loop
from skipwise.models.training import likeness
from skipwise.schemas.internal import CountDeltas
from skipwise.schemas.settings import Batches, Settings
from skipwise.schemas.wire import Event

START = datetime(2020, 1, 1, tzinfo=UTC)


def basket(weights, kind=LISTENER):
    rows = np.zeros(np.count_nonzero(weights), BASKET)
    rows["artist"], rows["weight"], rows["kind"] = 1 + np.flatnonzero(weights), weights[weights > 0], kind
    rows["opens"][0] = True
    return rows


def gram(rows, keys):
    total = np.zeros((len(keys), len(keys)))
    for each in np.split(rows, np.flatnonzero(rows["opens"])[1:]):
        places = [keys.index(key) for key in each["artist"].tolist()]
        total[np.ix_(places, places)] += np.outer(each["weight"], each["weight"]) * (
            -1 if each["kind"][0] == TAKEN_BACK else 1
        )
    return total


def test_fits_in_turn_give_the_sum_over_the_listeners_last_baskets():
    random, fitted, last = np.random.default_rng(0), {}, {}
    for _ in range(6):
        rows = []
        for listener in random.choice(20, 8, replace=False):
            rows += [basket(last[listener], TAKEN_BACK)] if listener in last else []
            last[listener] = last.get(listener, 0) + random.random(150) * (random.random(150) < 0.1)
            rows.append(basket(last[listener]))
        fitted = likeness.fit(fitted, joined(rows))
    plays, factors = np.array([*last.values()])[:, fitted["likeness_artists"] - 1], fitted["likeness_factors"]
    assert factors @ factors.T == pytest.approx(plays.T @ plays, abs=2e-3)
    assert fitted["likeness_listeners"].tolist() == (plays > 0).sum(axis=0).tolist()
    assert fitted["likeness_seen"][1] == len(last)


def test_past_the_limit_the_least_heard_artists_have_no_vector(monkeypatch):
    monkeypatch.setattr(likeness, "MAX_ARTISTS", 5)
    fitted = likeness.fit({}, joined([basket(np.arange(1.0, 9)), basket(np.arange(1.0, 9) ** 2)]))
    assert fitted["likeness_artists"].tolist() == [4, 5, 6, 7, 8]
    assert len(fitted["likeness_vectors"]) == 5


@pytest.fixture
def heard():
    """A loop that has heard one listener, and the records that its batch step was sent."""
    draw, loop, records = Random(0), Loop(Settings(batches=Batches(batch_events=10**6)), 1), []
    receive = loop.batch.receive
    loop.batch.receive = lambda record: (records.append(record), receive(record))
    for number in range(700):
        artist, kind = f"a{int(draw.expovariate(0.2))}", "skip" if draw.random() < 0.05 else "play"
        loop.hear(
            Event(str(number), "ana", f"{artist}/{number % 7}", kind, START + timedelta(minutes=3 * number), artist)
        )
    return loop, [record for record in records if isinstance(record, CountDeltas) and len(record.baskets)]


def test_a_listeners_baskets_add_up_to_their_last_weighted_by_attention(heard):
    loop, records = heard
    rows, relevance = joined([record.baskets for record in records]), loop.partitions[0].relevance
    histories = relevance.ranker.histories
    entries = relevance.history("ana")[: histories.arrays.heads["basket_count"].max()]
    assert len(entries) > 600 and entries["heard"].mean() < 0.9 * 255
    entries = entries[entries["kind"] != SKIP]
    names = np.array([loop.catalogue.names[track].partition("/")[0] for track in entries["track"]])
    weights = np.log1p([baskets.FIRST_PLAY * entries["heard"][names == name].sum() / 255 for name in sorted({*names})])
    weights /= np.linalg.norm(weights) ** baskets.EVENNESS
    keys = [label_key(name) for name in sorted({*names})]
    assert gram(rows[rows["kind"] != SESSION], keys) == pytest.approx(np.outer(weights, weights), abs=1e-4)


def test_a_redelivered_basket_counts_once(heard):
    loop, records = heard
    waiting = sum(map(len, loop.batch.memory().kept.baskets.parts))
    for record in records:
        loop.batch.receive(record)
    assert sum(map(len, loop.batch.memory().kept.baskets.parts)) == waiting > 0
