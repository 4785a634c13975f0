"""A report claims only what was measured."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright
from serving import program

from skipwise.cli.main import main
from skipwise.evaluation.offline import evaluate as offline
from skipwise.evaluation.offline.passes import Plan
from skipwise.evaluation.report import PANEL_INCHES
from skipwise.schemas.wire import Event
from skipwise.streams.logs import Log

BATCHES = ["--batch-hours", "6", "--batch-events", "300"]


def albums(sessions, hours_apart, listeners=1):
    """Each session is one of six albums of ten tracks, in order. The fourth track is always skipped."""
    start, random = datetime(2020, 1, 1, tzinfo=UTC), np.random.default_rng(0)
    return [
        Event(
            f"{session}.{n}",
            f"listener {session % listeners}",
            f"{album}.{n}",
            "skip" if n == 3 else "play",
            start + timedelta(hours=hours_apart * session, minutes=3 * n),
        )
        for session, album in enumerate(random.integers(6, size=sessions))
        for n in range(10)
    ]


@pytest.mark.parametrize(("hours_apart", "listeners"), [(5, 1), (0.1, 100)])
def test_a_short_log_gets_models_in_time_to_train_the_baselines(evaluate, write_log, hours_apart, listeners):
    results = evaluate(write_log(albums(100, hours_apart, listeners)), "--policies", "sequential-rules")
    assert results["models"] >= 3 and not results["untrained"]
    assert 0 < results["before_first_model"] < results["targets"]["all"] / 3
    assert results["policies"]["sequential-rules"]["mrr10"] > 0.7


def test_a_baseline_that_no_model_has_trained_has_no_figures(evaluate, write_log, capsys):
    flags = [str(write_log(albums(20, 5))), "--batch-events", "5000", "--policies", "skipwise,v-sknn,most-played"]
    results = evaluate(*flags)
    assert results["untrained"] == ["v-sknn"]
    assert results["policies"]["v-sknn"]["hr10"] is None and results["ratios"]["v-sknn"]["hr10"][0] is None
    assert main(["evaluate", *flags]) == 0
    out = capsys.readouterr().out
    assert "no figures: v-sknn" in out and "| v-sknn" not in out and "| most-played" in out


def test_one_persons_report_has_intervals_no_empty_table_and_fits_a_phone(evaluate, write_log, tmp_path):
    plays = [replace(event, type="play") for event in albums(40, 5)]
    results = evaluate(write_log(plays), "--policies", "skipwise,most-played", "--report", tmp_path / "report.html")
    ours = results["policies"]["skipwise"]
    value, low, high = ours["with_rules"]["all"]["mrr10"]
    assert results["resampled"] == "sessions" and low < value < high
    assert ours["microseconds"] > 0 and ours["microseconds_by_tenth"] == []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((tmp_path / "report.html").as_uri())
        text = page.inner_text("body")
        assert "resampling sessions" in text and "µs an event" not in text
        assert "Nobody had played 54 of the new ones" in text  # six albums, less their first tracks
        assert not page.query_selector("img[alt='New to the listener']")
        assert min(page.eval_on_selector_all("table", "tables => tables.map(table => table.rows.length)")) > 1
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        widths = page.eval_on_selector_all("img", "images => images.map(image => image.width)")
        assert min(widths) * 9 / (72 * PANEL_INCHES) >= 11  # pixels, for 9-point text


def test_longer_lists_are_scored_whole_and_the_top_ten_keep_their_keys(evaluate, events, write_log):
    path, flags = write_log(events), [*BATCHES, "--policies", "skipwise,most-played"]
    ten, twenty = evaluate(path, *flags), evaluate(path, *flags, "--tracks", 20)
    short, long = ten["policies"]["most-played"], twenty["policies"]["most-played"]
    assert (ten["k"], twenty["k"]) == (10, 20)
    assert short["hr"] == short["hr10"] == long["hr10"] < long["hr"]
    assert short["mrr"] == long["mrr10"] < long["mrr"]
    assert twenty["ratios"]["most-played"]["hr"][0] == pytest.approx(twenty["policies"]["skipwise"]["hr"] / long["hr"])


def test_candidate_recall_counts_the_targets_that_a_policy_could_have_hit(evaluate, write_log):
    """With 18 tracks in all, a list of 20 holds every candidate."""
    path = write_log([event for event in albums(60, 5, 8) if event.track[-1] in "012"])
    results = evaluate(path, "--policies", "skipwise", "--tracks", 20)
    recall, sources = results["candidates"]["recall"]["all"][0], results["candidates"]["sources"].values()
    assert 0.5 < recall == results["policies"]["skipwise"]["without_rules"]["all"]["hr"][0] < 1
    assert all(source["alone"] <= source["recall"] <= recall for source in sources)
    assert sum(source["alone"] for source in sources) <= recall <= sum(source["recall"] for source in sources)


def test_skips_that_are_too_short_to_be_scrobbles_are_left_out(log, settings):
    marked = (pl.col("type") == "skip") & (pl.int_range(pl.len()) % 2 == 0)
    events = log.events.with_columns(too_short=marked)
    results = offline.evaluate(Log(events, log.listeners, log.summary), settings, Plan(["most-played"]))
    assert results.too_short == events["too_short"].sum() > 0
    assert results.skip_events == log.events["labelled"].sum() - results.too_short


def test_lightgbm_and_sasrec_learn_albums_and_share_a_window(write_log, capsys):
    path = write_log(albums(300, 1, 300))
    flags = ["--from", "2020-01-12", "--window", "200", "--policies", "lightgbm,sasrec,most-played", "--json"]
    assert main(["evaluate", str(path), *flags]) == 0
    window = json.loads(capsys.readouterr().out)["window"]
    mrr = {name: accuracy["mrr10"][0] for name, accuracy in window["policies"].items()}
    assert window["targets"] == 160
    assert min(mrr["lightgbm"], mrr["sasrec"]) > 0.8 > 0.3 > mrr["most-played"]
    assert window["skips"]["lightgbm"]["roc_auc"][0] > 0.95
