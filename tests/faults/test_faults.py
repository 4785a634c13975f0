"""The short form of the fault harness."""

import pytest
from faults.harness import Harness

from skipwise.schemas.cluster import Cluster
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import Broker

QUICK = Hosting(session_timeout=3)


def test_nothing_is_lost_or_counted_twice(tmp_path):
    faults = [
        ("kill-in-checkpoint", "reversed-backfill"),
        ("resend", None),
        ("grow", None),
        ("pause-in-publication", "erase"),
        ("restart-broker", "switch-producers"),
        ("wipe", "backfill"),
        ("remove", "resend"),
    ]
    with (
        Broker(tmp_path / "broker") as broker,
        Harness(broker, Cluster(broker.address, partitions=4), tmp_path, 1, hosting=QUICK) as run,
    ):
        for fault, amid in faults:
            run.suffer(fault, amid)
    assert run.audit.models >= 1
    assert run.audit.repeats > 0
    total, by_track = run.audit.weighted_drift()
    assert total < 0.12 and by_track < 0.12  # 0.002 and 0.024 as a rule; more if a model comes amid a redelivery


@pytest.mark.parametrize(("without", "fault"), [("no-ids", "resend"), ("no-offsets", "kill-in-checkpoint")])
@pytest.mark.long
def test_the_harness_fails_without_deduplication(broker, cluster, tmp_path, without, fault):
    harness = Harness(broker, cluster, tmp_path, 1, hosting=QUICK, deduplication=without)
    with harness, pytest.raises(AssertionError, match="have wrong counts"):
        harness.suffer(fault)
        for _ in range(20):  # a track's double count shows once a model holds it
            harness.suffer("resend")
