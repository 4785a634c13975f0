import numpy as np
import pytest

from skipwise.evaluation.listeners import Audience, World
from skipwise.evaluation.offline.history import history_of
from skipwise.evaluation.offline.lists import Lists
from skipwise.evaluation.offline.logged import Choices, join, read_served
from skipwise.evaluation.offline.off_policy import estimate
from skipwise.evaluation.offline.ranks import Span
from skipwise.models.steps.loop import Loop
from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.settings import Batches, Rules, Settings
from skipwise.streams.logs import read_log


def test_the_estimators_match_values_worked_by_hand():
    agrees, probability, reward = np.array([1, 0, 1, 1]), np.array([0.5, 0.5, 0.25, 1]), np.array([1.0, 1, 0, 1])
    found = estimate(agrees, probability, reward, np.zeros((4, 0)), np.array([0, 0, 1, 1]))
    assert found.ips.value == pytest.approx(3 / 4)
    assert found.snips.value == pytest.approx(3 / 7)
    # Listener 0 is expected to earn what listener 1 does, 1/5, and listener 1 what listener 0 does, 1.
    assert found.doubly_robust.value == pytest.approx((0.2 + 2 * 0.8 + 0.2 + 1 - 4 + 1) / 4)
    assert (found.effective_lists, found.mean_weight) == pytest.approx((49 / 21, 7 / 4))


def test_estimates_from_served_lists_find_what_the_simulator_knows(write_log):
    world = World(seed=5, listeners=300, tracks=100)
    audience = Audience(world, seed=5, own_choice=0.0)
    loop = Loop(
        Settings(rules=Rules(tracks=4, explore=0.6, allow_repeats=True), batches=Batches(batch_events=10**6)),
        partitions=1,
    )
    for track in world.tracks:
        loop.catalogue.put(track)
    plays, served = [], []
    while len(plays) < 12_000:
        plays += (step := audience.step())
        for recommendation in loop.feed([play.event for play in step]).recommendations():
            audience.hear(recommendation)
            served.append(recommendation)
    log = read_log(write_log([play.event for play in plays]))
    history = history_of(log.events, Batches())
    logged = join(read_served([write_log(served + served[:50])], "utf-8"), log, history, Span(0, len(plays)))
    assert (len(logged.events), logged.unmatched) == (len(served), 0)

    events = next(log.batches(len(plays)))
    lists = {found.after: found for found in served}
    attentive = {play.event.recommendation: play.attentive for play in plays}
    relevance = np.zeros(logged.tracks.shape)
    for row, event in enumerate(events):
        picks = lists[event.id].tracks
        relevance[row] = [world.relevance(event.listener, picks[column % len(picks)].track) for column in range(4)]
    present = np.array([attentive.get(lists[event.id].id, np.nan) for event in events], float)

    for pick in (np.argmax, np.argmin):  # the best and the worst that a policy could do with these lists
        columns, rows = pick(relevance, axis=1), np.arange(len(events))
        truth = np.nan_to_num(present * relevance[rows, columns] + 1 - present).mean()
        choices, chosen = Choices(logged), logged.tracks[rows, columns][:, None]
        choices.add(Lists(logged.events, chosen, chosen))
        found = choices.estimates(history.listener)
        # An interval's width is four standard errors: wide enough for any seed, too narrow for the logged reward.
        for value, low, high in (found.ips, found.snips, found.doubly_robust):
            assert abs(value - truth) < high - low
        assert abs(logged.reward.mean() - truth) > found.snips.high - found.snips.low
        assert found.mean_weight == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Low – Words", "JSON is malformed"),
        ('{"id": "r"}', "missing required field"),
        (
            '{"id":"r","listener":"a","after":"e","policy":"p","model":0,"attention":1,"tracks":[],"probability":0}',
            "`probability` is 0",
        ),
    ],
)
def test_a_bad_logged_line_is_named(tmp_path, line, cause):
    (tmp_path / "lists.jsonl").write_text(f"\n{line}\n", encoding="utf-8-sig")
    with pytest.raises(SkipwiseError, match=rf"lists\.jsonl, line 2: .*{cause}"):
        read_served([tmp_path / "lists.jsonl"], "utf-8")
