"""Attention as it comes out of a worker: on the topics, and on the page."""

import json
from collections import defaultdict

import msgspec
import numpy as np
import pytest
from browsing import Visitor, chromium, expect
from commands import finish, read, start, until, where
from serving import Client, of
from workers import WorkerProcess, await_rest

from skipwise.evaluation.listeners import Audience, World
from skipwise.models.rows import key_of
from skipwise.models.steps.loop import Loop
from skipwise.schemas.internal import Rewards, unpack
from skipwise.schemas.settings import Batches, Settings
from skipwise.streams.broker import free_port
from skipwise.streams.logs import read_log
from skipwise.streams.topics import RECOMMENDATIONS, REWARDS


def means_in_the_pipeline(cluster, path, folder, batches):
    """By listener: how many answers, their mean attention, and the mean weight of the rewards."""
    with WorkerProcess(cluster, folder, batches):
        flags = "--batch-events", batches.batch_events, "--batch-hours", batches.batch_hours
        result = finish(start("replay", path, *where(cluster), *flags), 900)
        assert result.returncode == 0, result.stderr
        await_rest(cluster)
    answers = [json.loads(record.value) for record in read(cluster, RECOMMENDATIONS)]
    assert max(each["model"] for each in answers) >= 4
    rewards = np.concatenate([unpack(record.value, Rewards).rows for record in read(cluster, REWARDS)])
    return _means([(each["listener"], each["attention"]) for each in answers], rewards["listener"], rewards["weight"])


def means_in_the_library(path, batches):
    log, loop = read_log(path), Loop(Settings(batches=batches))
    [events] = log.batches(log.summary.events)
    fed = loop.feed(events)
    answers = [(each.listener, each.attention) for each in fed.recommendations()]
    return _means(answers, np.array([key_of(name) for name, _ in answers]), fed.weight[fed.answered])


def _means(answers, keys, weights):
    own = defaultdict(list)
    for listener, attention in answers:
        own[listener].append(attention)
    return {name: (len(found), np.mean(found), weights[keys == key_of(name)].mean()) for name, found in own.items()}


def test_a_paced_replay_and_the_library_agree_for_every_listener(cluster, tmp_path):
    path, batches = tmp_path / "log.jsonl", Batches(batch_events=2000)
    path.write_bytes(msgspec.json.Encoder().encode_lines(Audience(World(4, listeners=16), 4).history(48_000)))
    found, expected = (
        means_in_the_pipeline(cluster, path, tmp_path / "data", batches),
        means_in_the_library(path, batches),
    )
    assert len(expected) == 16
    for name, (events, attention, weight) in expected.items():
        assert events > 1000 and attention < 0.9
        assert found[name] == pytest.approx((events, attention, weight), abs=0.05)


def test_walking_away_from_the_demo_after_its_fifth_model_lowers_attention_and_a_skip_restores_it(cluster):
    worker = Client(free_port())
    demo = start("demo", *where(cluster), "--web-port", worker.port, "--limit", 25_000, "--json", "--stay")
    try:
        assert json.loads(demo.stdout.readline() or pytest.fail(demo.stderr.read()))["models_taken_up"] > 5
        with chromium() as browser, Visitor(browser, worker, "mouse") as visitor:
            visitor.press("Listener’s page", "link")
            visitor.press("Be a new listener", "link")
            visitor.press("Start my radio")
            visitor.press("Skip")
            expect(visitor("#attention")).to_contain_text("attention now 100%")
            visitor.press("Walk away")
            expect(visitor("#timeline .bar.play").nth(15)).to_be_attached()
            visitor.press("Come back")
            assert int(visitor("#attention").inner_text().split()[-1].rstrip("%")) < 35
            session = f"{of(visitor.page.evaluate('localStorage.listener'))}/session"
            steps = until(lambda: (steps := worker.get(session)["steps"])[15]["attention"] and steps)
            assert steps[1]["weight"] == 1 > steps[15]["weight"]
            visitor.press("Skip")
            expect(visitor("#attention")).to_contain_text("attention now 100%")
    finally:
        demo.kill()
        finish(demo)
