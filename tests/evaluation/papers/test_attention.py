import dataclasses
import json
from datetime import UTC, datetime

import msgspec
import numpy as np
import polars as pl
import pytest
from scipy import stats

from skipwise.cli.main import main
from skipwise.evaluation.listeners import ATTENTION_MODELS, Audience, World
from skipwise.evaluation.papers.attention import experiment
from skipwise.evaluation.papers.attention.contenders import POLICIES
from skipwise.evaluation.papers.attention.environment import Environment, Scale
from skipwise.evaluation.papers.attention.history import cut, sound_alike
from skipwise.evaluation.papers.attention.results import p_value, seed_interval
from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.logs import read_log

WORLD = World(seed=1, listeners=20, tracks=300)
SMALL = Scale(subsets=2, seeds=2, rounds=2, lanes=4, steps=10, tracks=200)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(Audience(WORLD, session_tracks=120).history(30_000)))
    return path


@pytest.fixture(scope="module")
def events(path):
    return read_log(path).events


@pytest.fixture(scope="module")
def built(events):
    history = cut(events)
    environment = Environment(history, sound_alike(history, 0))
    return environment, environment.learn_tastes(0)


def test_quick_runs_every_policy_with_no_log(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(experiment, "QUICK", experiment.QUICK._replace(seeds=2, lanes=16, steps=30))
    assert main(["simulate", "--quick", "--json", "--output", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    assert "simulated listeners" in printed.err
    assert set(summary["policies"]) == {"random", "sbucb", "exp3-b", "cdb", "sbucb-c", "ndb", "skipwise", "oracle"}
    for model in ("decay", "wander", "decay, with track counts"):
        policies = summary["attention_models"][model]["policies"]
        assert policies["random"]["true_reward"] < policies["skipwise"]["true_reward"]
        for figures in policies.values():
            assert figures["regret"] == pytest.approx(policies["oracle"]["true_reward"] - figures["true_reward"])
            assert figures["regret"] >= 0
        assert policies["random"]["observed_reward"] > policies["random"]["true_reward"] + 0.03
    assert len(summary["attention_models"]["decay"]["ablations"]) == 8
    assert len(summary["absences"]) == 3 and "Skips, by the untouched" in (tmp_path / "attention.md").read_text()
    assert (tmp_path / "attention.html").read_text().count("<img") == 8
    assert all("too small to rank" in (tmp_path / f"attention.{kind}").read_text() for kind in ("md", "html"))
    assert "| skipwise" in (tmp_path / "attention.md").read_text()


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(experiment, "QUICK", SMALL._replace(subsets=1))
    monkeypatch.setattr(experiment, "PAPER_ABLATIONS", {})
    monkeypatch.setattr(experiment, "SKIPWISE_ABLATIONS", {})


def test_an_interrupted_run_resumes_to_the_bytes_of_a_whole_one(path, tmp_path, capsys, monkeypatch, small):
    play, steps = experiment._play, []

    def interrupt_the_fourth(*arguments):
        steps.append(None)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return play(*arguments)

    def simulate(folder):
        return main(["simulate", str(path), "--quick", "--json", "--output", str(tmp_path / folder)])

    assert simulate("whole") == 0
    whole = capsys.readouterr().out
    monkeypatch.setattr(experiment, "_play", interrupt_the_fourth)
    assert (simulate("broken"), simulate("broken")) == (130, 0)
    assert len(steps) == 6 + 1
    assert capsys.readouterr().out == whole


def test_an_outside_policy_joins_every_table(path, tmp_path, capsys, small, outside_policy):
    command = ["simulate", str(path), "--quick", "--json", "--output", str(tmp_path), "--policies", outside_policy]
    assert main(command) == 0
    for model in json.loads(capsys.readouterr().out)["attention_models"].values():
        assert model["policies"][outside_policy]["regret"] > 0
        assert outside_policy in model["p_values"]["skipwise"] and outside_policy not in model["ablations"]
    assert f"| {outside_policy}" in (tmp_path / "attention.md").read_text()
    assert main([*command, "--paper", "robust"]) == 1
    assert "--policies needs --paper attention" in capsys.readouterr().err


def test_deepfm_recovers_the_tastes_of_listeners_who_always_attend(tmp_path):
    log = Audience(WORLD, attention=lambda streak, present: 1.0, session_tracks=120).history(30_000)
    (tmp_path / "log.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(log))
    history = cut(read_log(tmp_path / "log.jsonl").events)
    environment = Environment(history, sound_alike(history, 0))
    tastes = environment.learn_tastes(0)
    round_ = environment.rounds(tastes, 2, 0, SMALL)[0]
    agreement = []
    for lane, listener in enumerate(round_.listeners):
        offered = round_.candidates[:, lane].ravel()
        truth = [WORLD.relevance(history.listeners[listener], history.tracks[track]) for track in offered]
        agreement.append(stats.spearmanr(truth, round_.relevance[:, lane].ravel()).statistic)
    assert np.mean(agreement) > 0.4
    assert environment.held_out_auc(tastes) > 0.6


def test_candidates_are_the_logged_track_and_99_others(built):
    environment, tastes = built
    history = environment.history
    sessions = {(history.listener[at], history.track[at]): at for at in history.openings if history.period[at] == 2}
    for round_ in environment.rounds(tastes, 2, 0, SMALL._replace(rounds=1)):
        assert len(set(round_.listeners)) == len(round_.listeners)
        for listener, candidates in zip(round_.listeners, round_.candidates.transpose(1, 0, 2), strict=True):
            opening = sessions[listener, candidates[0, 0]]
            assert np.sum(history.session == history.session[opening]) > 100
            columns = [row.tolist().index(history.track[opening + step]) for step, row in enumerate(candidates)]
            assert len(set(columns)) > 5
            assert all(len(set(row)) == 100 for row in candidates)


def test_policies_are_told_only_of_events_before_their_subset(built, events):
    environment, _ = built
    earlier = events.filter(pl.col("at").dt.epoch("ms") < environment.history.boundaries[3])
    assert environment.counts_before(3).sum(axis=0).tolist() == [(earlier["type"] == t).sum() for t in ("skip", "play")]


@pytest.mark.parametrize("name", ["sbucb", "ndb", "skipwise"])
def test_only_a_contender_with_counts_is_moved_by_them(built, name):
    environment, tastes = built
    stage = environment.stage([], environment.rounds(tastes, 3, 0, SMALL), 3, 0)
    swapped = dataclasses.replace(stage, known=(stage.known[0][:, ::-1], stage.known[1]))
    for counts in (False, True):
        contender = experiment.POLICIES[name]._replace(counts=counts)
        rewards = [each.play(contender, ATTENTION_MODELS["decay"]).true_reward for each in (stage, swapped)]
        assert (rewards[0] != rewards[1]) == counts


def test_the_oracle_takes_the_best_candidate_and_inattention_inflates_what_is_observed(built):
    environment, tastes = built
    rounds = environment.rounds(tastes, 2, 0, SMALL._replace(steps=100))
    stage = environment.stage([], rounds, 2, 0)
    best = np.concatenate([round_.relevance[1:].max(axis=2) for round_ in rounds], axis=1).mean()
    assert stage.play(POLICIES["oracle"], ATTENTION_MODELS["decay"]).true_reward == pytest.approx(best)
    awake = stage.play(POLICIES["random"], lambda streak, present: np.ones(len(streak)))
    drowsy = stage.play(POLICIES["random"], ATTENTION_MODELS["decay"])
    assert awake.observed_reward == pytest.approx(awake.attentive_reward)
    assert awake.observed_reward == pytest.approx(awake.true_reward, abs=0.04)
    assert drowsy.observed_reward > awake.observed_reward + 0.03


def test_a_log_that_covers_the_papers_years_is_cut_into_its_half_years(events):
    first, span = events["at"].min(), events["at"].max() - events["at"].min()
    half_year = ((pl.col("at") - first) / span * 6.99).floor()
    moved = pl.col("at") - first + datetime(2006, 1, 15, tzinfo=UTC) + pl.duration(days=183 * half_year)
    starts = cut(events.with_columns(at=moved)).boundaries.astype("datetime64[ms]").astype("datetime64[M]")
    assert starts.astype(str).tolist() == ["2006-01", "2006-07", "2007-01", "2007-07", "2008-01", "2008-07", "2009-01"]


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        (pl.col("track").is_in(["t-0", "t-1"]), "2 tracks"),
        (pl.int_range(pl.len()) < 700, "sessions of over 100 events"),
        (pl.col("type") == "play", "too few skips"),
    ],
)
def test_a_log_that_cannot_make_an_environment_is_refused_with_the_cause(events, kept, cause):
    with pytest.raises(SkipwiseError, match=cause):
        cut(events.filter(kept))


def test_intervals_and_the_t_test_are_students():
    gaps = np.array([0.03, 0.01, 0.02, -0.005, 0.025])
    expected = stats.ttest_1samp(gaps, 0)
    assert p_value(gaps) == pytest.approx(expected.pvalue)
    assert seed_interval(gaps)[1:] == pytest.approx(tuple(expected.confidence_interval()))
    assert p_value(np.zeros(5)) == 1
