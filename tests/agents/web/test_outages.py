"""What the dashboard and the probes say as a worker, a topic and then Kafka go away."""

import json
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from browsing import WIDTHS, Visitor, chromium, expect
from commands import finish, start, until
from serving import event, new_cluster, workers

from skipwise.schemas.web import Web
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.connection import admin
from skipwise.streams.topics import SERVED


@pytest.fixture
def own_broker(tmp_path):
    broker = Broker(tmp_path / "broker")
    broker.start()
    yield broker
    broker.kill()


def assert_old(visitor, status, words, since):
    expect(visitor("#status")).to_have_text(status)
    visitor.reads("#problems", words)
    expect(visitor("#problems")).to_be_in_viewport()
    expect(visitor("#lag-total")).to_have_text("unknown")
    expect(visitor("#dead-letters")).to_have_text("unknown")
    assert not re.search(r"[a-z](Error|Exception)", visitor("#problems").inner_text())
    expect(visitor("#lag li")).to_have_count(0)
    expect(visitor(".tile > p").first).to_have_css("opacity", "0.55")
    dated = re.search(r"figures are from (\d+ \w{3})\w* (.*) UTC", visitor("#problems").inner_text())
    at = datetime.strptime(" ".join(dated.groups()), "%d %b %Y, %H:%M:%S").replace(tzinfo=UTC)
    assert since - timedelta(minutes=1) < at < since + timedelta(seconds=1)


def test_the_page_says_what_is_wrong_and_dims_and_dates_old_figures(own_broker, tmp_path):
    cluster, webs = new_cluster(own_broker), (Web(free_port()), Web(free_port()))
    with ExitStack() as stack:
        # With so long a timeout, the lost worker's partitions stay with it, and their lag stands still.
        staying, lost = stack.enter_context(workers(cluster, tmp_path, *webs, flags=["--session-timeout", "200"]))
        assert staying("POST", "/v1/events", event("only")).status == 202
        browser = stack.enter_context(chromium())
        at_staying, at_lost = (
            [stack.enter_context(Visitor(browser, worker, way)) for way in WIDTHS] for worker in (staying, lost)
        )
        for visitor in (*at_staying, *at_lost):
            expect(visitor("#session-title")).to_have_text("Session of only")  # whichever worker has heard them
            expect(visitor("#lag li.ok")).to_have_count(cluster.partitions)
            expect(visitor("#status")).to_have_text("Live")
            expect(visitor("#problems")).to_be_hidden()

        lost.child.stop(0)
        gone = datetime.now(UTC)
        assert staying("POST", "/v1/events", [event(f"listener-{n}") for n in range(200)]).status == 202
        for n in range(20):
            assert staying("PUT", f"/v1/tracks/t-{n}", {}).status == 202
        with admin(cluster) as client:
            client.delete_topics([SERVED.name(cluster)])
        for visitor in at_lost:
            assert_old(visitor, "No answer", "The worker does not answer", gone)
            visitor.page.close()

        for visitor in at_staying:
            visitor.reads("#problems", "The workers make no progress on")
            expect(visitor("#status")).to_have_text("Trouble")
            visitor.reads("#problems", f"The topic {SERVED.name(cluster)} has been deleted")
        for probe in ("/readyz", "/healthz"):
            assert staying("GET", probe)[:2] == (503, {"error": f"the topic {SERVED.name(cluster)} has been deleted"})
        lag = json.loads(finish(start("lag", "--json", "--max-seconds", 0.1, cluster=cluster)).stdout)
        of_events = sum(row["lag"] for row in lag["partitions"] if row["topic"].endswith("events"))
        assert 0 < of_events < lag["total"]
        for visitor in at_staying:
            expect(visitor("#lag-total")).to_have_text(f"{lag['total']:,} records")
            expect(visitor("#lag-topics")).to_contain_text(f"events {of_events}")

        own_broker.kill()
        gone = datetime.now(UTC)
        for visitor in at_staying:
            assert_old(visitor, "No Kafka", "Kafka at", gone)
        until(lambda: staying("GET", "/readyz").body == {"error": f"Kafka at {cluster.brokers} does not answer"})
        assert staying("GET", "/healthz").status == 200  # a restart would not bring Kafka back
