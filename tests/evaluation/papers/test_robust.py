import json

import msgspec
import numpy as np
import polars as pl
import pytest

from skipwise.cli.main import main
from skipwise.evaluation.listeners import Audience, World
from skipwise.evaluation.papers.robust import default_policy, experiment, launch
from skipwise.evaluation.papers.robust.basket import Campaign, rotate_basket
from skipwise.evaluation.papers.robust.experiment import CONFIGURATIONS
from skipwise.evaluation.papers.robust.results import BASELINE, PROPOSED, UNSMOOTHED, compare
from skipwise.evaluation.papers.robust.runs import MEASURES, exposure, play, split_runs
from skipwise.models.candidates.recency import HOUR
from skipwise.models.catalogue.tracks import milliseconds
from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.wire import Track


@pytest.fixture(scope="module")
def events():
    """A hundred days in which tracks keep being released, and the newest are played most."""
    random, count = np.random.default_rng(0), 30_000
    at = np.sort(random.integers(2400 * HOUR, size=count))
    tracks = 1000 + at // (6 * HOUR) - random.geometric(0.01, count)
    return pl.DataFrame(
        {
            "listener": [f"l{number}" for number in random.integers(40, size=count)],
            "track": [f"t{number}" for number in tracks],
            "type": "play",
            "artist": [f"a{number // 5}" for number in tracks],
            "at": pl.Series(at + 10**12).cast(pl.Datetime("ms", "UTC")),
        }
    )


@pytest.fixture(scope="module")
def launched():
    runs = split_runs(launch.simulate_launch(0, listeners=60))
    chosen = {name: CONFIGURATIONS[name] for name in (BASELINE, PROPOSED, UNSMOOTHED)}
    return runs, {name: play(runs, each.settings(0), each.tuning) for name, each in chosen.items()}


def test_the_basket_turns_over_by_five_and_holds_only_tracks_already_seen(events):
    campaign = rotate_basket(events, 8)
    names = [{track.track for track in basket} for basket in campaign.baskets]
    assert [len(basket) for basket in names] == [50] * 8
    assert [len(names[run] - names[run - 1]) for run in range(1, 8)] == [5] * 7
    for basket, start in zip(campaign.baskets, campaign.boundaries[:-1], strict=True):
        assert start - 72 * HOUR <= max(milliseconds(track.released) for track in basket) < start


def test_nothing_comes_from_the_future(events):
    def outcome(events):
        campaign = rotate_basket(events, 8)
        return campaign, play(
            split_runs(campaign), CONFIGURATIONS[PROPOSED].settings(0), CONFIGURATIONS[PROPOSED].tuning
        )

    campaign, found = outcome(events)
    later = pl.col("at").dt.epoch("ms") >= campaign.boundaries[5]
    changed = (pl.when(later).then(pl.col(name).reverse()).otherwise(name).alias(name) for name in ("track", "artist"))
    other_campaign, other = outcome(events.with_columns(*changed))
    assert campaign.baskets[:6] == other_campaign.baskets[:6]
    assert np.array_equal(found["voice"][:6], other["voice"][:6])
    assert np.array_equal(found["weights"][:5], other["weights"][:5])
    assert not np.array_equal(found["weights"][5], other["weights"][5])


def test_a_short_log_is_refused(events):
    with pytest.raises(SkipwiseError, match="too short for 50 runs"):
        rotate_basket(events.head(1000), 50)


def test_visits_positives_and_impressions_of_a_run():
    rows = [
        ("ana", "x", "play", "low", -3),
        ("ana", "x", "play", "low", -2),  # one distinct stream in the newest slot
        ("ana", "x", "play", "low", 1),
        ("ana", "y", "skip", None, 1.5),
        *(("ben", "other", "play", "low", hour) for hour in range(2, 7)),
        ("ben", "y", "play", None, 6.5),  # after the window
        ("ana", "y", "play", None, 9),
    ]
    frame = pl.DataFrame(
        [(*row[:4], int(row[4] * HOUR)) for row in rows], ["listener", "track", "type", "artist", "at"], orient="row"
    )
    (run,) = split_runs(Campaign(np.array([0, 24 * HOUR]), [[Track("x", "low"), Track("y")]], frame))
    assert (run.visits / HOUR).tolist() == [1, 2, 9]
    assert run.streamed.tolist() == [[True, False], [False, False], [False, True]]
    assert run.impressions.tolist() == [2, 3]
    assert [(columns.tolist(), end / HOUR) for columns, end in run.slots] == [([], -48), ([], -24), ([0], 0)]


def test_share_of_voice_counts_first_places():
    found = exposure(np.array([[0.9, 0.5, 0.1], [0.9, 0.1, 0.5], [0.2, 0.8, 0.1], [0.7, 0.6, 0.1]]))
    assert found["voice"][:3].tolist() == [0.75, 0.25, 0]
    assert found["rank"][:3].tolist() == [1.25, 2, 2.75]


def test_smoothing_halves_the_movement_of_the_weights(launched):
    _, smoothing = compare({name: [result] for name, result in launched[1].items()}, warm_up=6)
    assert smoothing.movement_ratio.high < 0.5


def test_the_remedies_lift_a_hit_and_drop_a_flop(launched):
    runs, results = launched
    plain, remedied = (launch.follow(results[name], runs) for name in (BASELINE, PROPOSED))
    (hit, flop), (plain_hit, plain_flop) = (found["rank"][:, 3:].mean(axis=1) for found in (remedied, plain))
    assert hit < 5 and plain_hit > 10
    assert flop > 2 * plain_flop
    assert remedied["voice"][1, 0] > 3 * remedied["voice"][1, 2]  # priority buys the flop its first day only


def test_the_quick_command_reports_every_configuration_and_resumes_to_the_same_result(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(experiment, "QUICK", experiment.QUICK._replace(runs=4, seeds=1, listeners=8))
    monkeypatch.setattr(default_policy, "QUICK_EVENTS", 2000)
    log = tmp_path / "log.jsonl"
    log.write_bytes(msgspec.json.Encoder().encode_lines(Audience(World(0, listeners=10, tracks=300)).history(12_000)))
    command = ["simulate", str(log), "--paper", "robust", "--quick", "--json", "--output", str(tmp_path)]
    assert main(command) == 0
    first, page = capsys.readouterr().out, (tmp_path / "robust.html").read_text()
    found = json.loads(first)
    assert list(found["configurations"]) == list(CONFIGURATIONS)
    assert all(
        0 < each["measures"][name]["mean"][0] < 1 for each in found["configurations"].values() for name in MEASURES
    )
    assert list(found["default_policy"]["variants"]) == list(default_policy.VARIANTS)
    assert len({variant["skip_auc"] for variant in found["default_policy"]["variants"].values()}) == 5
    assert page.count("<img") == 16 and "too small to rank" in page

    steps = sorted(tmp_path.glob("steps/*/*.step"))
    for step in steps[::6]:
        step.unlink()
    assert main(command) == 0
    again = capsys.readouterr()
    assert again.out == first
    assert f"Resumed: {len(steps) - len(steps[::6])} finished steps" in again.err
