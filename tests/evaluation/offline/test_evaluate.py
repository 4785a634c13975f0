"""The command, as a user runs it."""

import json
import sys
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest

from skipwise.cli.main import main
from skipwise.evaluation.measures import log_loss, pr_auc, roc_auc
from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Rules, Settings
from skipwise.schemas.wire import Event

BATCHES = ["--batch-hours", "6", "--batch-events", "300"]


def plays(tracks):
    start = datetime(2020, 1, 1, tzinfo=UTC)
    return [Event(str(n), "ana", track, "play", start + timedelta(minutes=3 * n)) for n, track in enumerate(tracks)]


def test_figures_match_a_recount_from_the_recommendations(evaluate, events, settings, write_log, tmp_path):
    fed = Loop(settings).feed(events)
    start, report = events[900].at, tmp_path / "report.html"
    flags = ["--from", start.isoformat(), "--window", 100, "--ablation", "--report", report]
    results = evaluate(write_log(events), *BATCHES, *flags)

    last, heard, ranks, after_skip = {}, set(), {part: [] for part in results["targets"]}, []
    for number, (event, answer) in enumerate(zip(events, fed.recommendations(), strict=True)):
        before, listed, count = last.get(event.listener, (None, [], 0))
        if before and event.at >= start and event.at - before.at <= timedelta(hours=1):
            after_skip += [number] * (before.type == "skip")
            parts = ["all", "repeats" if (event.listener, event.track) in heard else "new"]
            parts += ["after_skip"] * (before.type == "skip") + ["first_20"] * (count < 20)
            for part in parts if event.type != "skip" else ():
                ranks[part].append(1 / (listed.index(event.track) + 1) if event.track in listed else 0)
        heard.add((event.listener, event.track))
        last[event.listener] = event, [pick.track for pick in answer.tracks], count + 1

    ours = results["policies"]["skipwise"]
    assert results["targets"] == {part: len(found) for part, found in ranks.items()}
    for part in ("all", "repeats", "new", "after_skip"):
        assert ours["with_rules"][part]["hr10"][0] == pytest.approx(np.mean(np.array(ranks[part]) > 0))
        assert ours["with_rules"][part]["mrr10"][0] == pytest.approx(np.mean(ranks[part]))
    skipped, scored = np.array([event.type == "skip" for event in events]), [event.at >= start for event in events]
    chance = fed.attention * (1 - fed.relevance)
    assert ours["skip_auc"] == pytest.approx(roc_auc(skipped[scored], chance[scored]), abs=1e-3)
    assert ours["skips"]["pr_auc"][0] == pytest.approx(pr_auc(skipped[scored], chance[scored]), abs=2e-3)

    weightings = results["ablation"]["weightings"]
    loss = log_loss(~skipped[after_skip], fed.relevance[after_skip])
    assert weightings["attention"]["log_loss"][0] == pytest.approx(loss)
    assert weightings["none"]["excess"][0] == pytest.approx(weightings["none"]["log_loss"][0] - loss)
    assert len({weighting["log_loss"][0] for weighting in weightings.values()}) == 3

    best = results["policies"][results["best_simple"]["hr10"]]
    assert best["hr10"] > 2 * results["policies"]["global-most-played"]["hr10"]
    assert results["ratios"][results["best_simple"]["hr10"]]["hr10"][0] == pytest.approx(ours["hr10"] / best["hr10"])
    assert 0 < results["window"]["targets"] == results["policies"]["vowpal-wabbit"]["targets"] <= 100
    assert report.read_text().count("<img") == 2 + len([size for size in results["targets"].values() if size])
    assert "Tuned less than skipwise, so they may do better: als, vowpal-wabbit." in report.read_text()


def test_served_lists_score_as_evaluate_does_and_their_draws_are_not_replayed(evaluate, events, write_log):
    served = write_log(Loop(Settings(rules=Rules(explore=0.9))).feed(events).recommendations())
    flags = ["--explore", 0.9, "--batch-events", 5000, "--policies", "skipwise"]
    logged = evaluate(write_log(events), "--logged", served, *flags)["logged"]
    accuracy = logged["accuracy"]["policies"]
    assert accuracy["logged"]["hr10"] == accuracy["skipwise"]["hr10"]
    assert logged["estimates"]["skipwise"]["mean_weight"] == pytest.approx(1, abs=0.25)


def test_an_outside_policy_is_named_with_its_letter_case(evaluate, events, write_log, outside_policy):
    path = write_log(events[:600])
    asked = evaluate(path, "--policies", f"RANDOM, {outside_policy}")["policies"]
    assert list(asked) == ["random", outside_policy]
    assert asked[outside_policy]["mrr10"] > 2 * asked["random"]["mrr10"]
    served = evaluate(path, "--policy", outside_policy, "--window", 10)["policies"]
    assert served[outside_policy]["mrr10"] == asked[outside_policy]["mrr10"]


def test_a_loop_of_three_tracks_is_learnt_at_once_and_a_log_without_skips_says_so(write_log, capsys, tmp_path):
    path = write_log(plays("abc" * 4))
    assert main(["evaluate", str(path), "--ablation", "--report", str(tmp_path / "report.html")]) == 0
    out = capsys.readouterr().out
    # Of eleven targets, the first b and c are unknown, and the second a comes third among the repeats.
    assert [cell.strip() for cell in out.split("| own-successor")[1].split("|")[1:3]] == ["0.818", "0.758"]
    assert "no skips" in out and "nan" not in out


def test_one_event_gives_no_figures_rather_than_wrong_ones(evaluate, write_log, tmp_path):
    results = evaluate(write_log(plays("abc")), "--until", "2020-01-01T00:01", "--report", tmp_path / "report.html")
    assert results["events"] == 1
    assert {(p["hr10"], p["mrr10"], p["skip_auc"]) for p in results["policies"].values()} == {(None, None, None)}


def test_without_the_peers_it_says_so_and_goes_on(write_log, capsys, monkeypatch):
    for package in ("implicit", "vowpalwabbit"):
        monkeypatch.setitem(sys.modules, package, None)
    assert main(["evaluate", str(write_log(plays("abab"))), "--json"]) == 0
    out, err = capsys.readouterr()
    assert "Leaving out als" in err and "Leaving out vowpal-wabbit" in err
    assert "als" not in json.loads(out)["policies"] and "v-sknn" in json.loads(out)["policies"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "2021-01-01"], "choose a --from before 2020-01-01 00:06"),
        (["--until", "2019-01-01"], "the log starts on 2020-01-01"),
        (["--from", "2020-02-01", "--until", "2020-01-01"], "--from must come before --until"),
        (["--policies", "skipwise,best"], "there is no policy 'best'; choose from skipwise"),
        (["--policies", "no.such:Class"], "cannot import the policy no.such:Class"),
        (["--freeze"], "--freeze needs --from"),
        (["--freeze", "--from", "2019-01-01"], "--freeze needs events to learn from"),
        (["--report", "no/such/report.html"], "a folder that exists"),
        (["--logged", "no-such.jsonl"], "no-such.jsonl: No such file"),
    ],
)
def test_a_mistake_gets_one_line(write_log, capsys, flags, message):
    assert main(["evaluate", str(write_log(plays("abc"))), *flags]) == 1
    out, err = capsys.readouterr()
    assert not out and message in err.splitlines()[-1]


def test_a_log_of_likes_alone_is_refused(write_log, capsys):
    assert main(["evaluate", str(write_log([msgspec.structs.replace(e, type="like") for e in plays("ab")]))]) == 1
    assert "no play, skip or stop" in capsys.readouterr().err
