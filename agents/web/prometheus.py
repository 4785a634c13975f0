"""The page that Prometheus scrapes. Lag has the names and labels of kafka-lag-exporter, so its dashboards fit."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from ...schemas.web import Arm
from ...streams.lag import Lag
from ..metrics.arms import SKIPS, VERDICTS, WEIGHTED
from ..metrics.latency import LATENCY_MS, SCRAPED_MS
from ..metrics.meter import Meter
from ..runtime.health import CAUSES
from ..runtime.worker import Worker

Rows = Iterable[tuple[Sequence[Any], float | None]]

_ATTENTION_FIGURES = {
    "attention": "The last model's mean attention, over the events of its run.",
    "attention_error": "Its calibration: the mean distance between predicted and observed skips, by play streak.",
    "attention_after_20": "Its attention after 20 untouched plays. Near 1, it has everybody listening.",
}


class _Page(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def metrics_page(worker: Worker, statuses: Mapping[int, int], arms: list[Arm], lag: Lag | None) -> bytes:
    requests = (([status], count) for status, count in statuses.items())
    families = [
        *PROCESS_COLLECTOR.collect(),
        *_state(worker),
        *_work(worker.meter),
        *_arms(arms),
        *(_lag(lag, worker.cluster.brokers) if lag else ()),
        _counter("skipwise_http_requests", "HTTP requests answered.", requests, ["status"]),
    ]
    return generate_latest(_Page(families))


def _state(worker: Worker) -> Iterator[Metric]:
    served = sum(worker.serving(partition) is not None for partition in range(worker.cluster.partitions))
    yield _gauge("skipwise_ready", "1 while this worker has recovered its state and is serving.", worker.ready())
    trouble = worker.trouble()
    causes = (([cause], trouble is not None and trouble.cause == cause) for cause in CAUSES)
    yield _gauge("skipwise_trouble", "1 for what keeps this worker from its work, if anything.", causes, ["cause"])
    setbacks = (([cause], count) for cause, count in worker.health.setbacks.items())
    yield _counter("skipwise_setbacks", "Errors on which it gave up its partitions.", setbacks, ["cause"])
    yield _gauge("skipwise_partitions", "Partitions that this worker serves.", served)
    stores = worker.services.stores
    yield _gauge("skipwise_standby_partitions", "Others' partitions that it has a copy of.", len(stores[0].copies))
    behind = sum(shard.behind for store in stores for shard in store.copies.values())
    yield _gauge("skipwise_standby_lag", "Changelog records that those copies have yet to read.", behind)
    recovered = sum(store.recovered for store in stores)
    yield _counter("skipwise_recovered_records", "Changelog records read while a partition waited.", recovered)
    unused = len(vectors := worker.shared.catalogue.vectors) - len(vectors.used)
    yield _gauge("skipwise_unused_vectors", "Tracks whose vector has another length than most.", unused)
    yield _gauge("skipwise_model", "The number of the model in use.", worker.shared.model)
    yield _gauge(
        "skipwise_model_pinned", "1 while a model is pinned, and nothing is learnt.", bool(worker.shared.pinned)
    )
    if latest := worker.models.latest:
        yield _gauge(
            "skipwise_model_refused", "1 if the last batch run's parameters were refused.", bool(latest.refused)
        )
        yield _gauge(
            "skipwise_model_movement", "How far the last model's weights moved.", latest.figures.get("movement", 0.0)
        )
        for name, text in _ATTENTION_FIGURES.items():
            if name in latest.figures:
                yield _gauge(f"skipwise_model_{name}", text, latest.figures[name])


def _work(meter: Meter) -> Iterator[Metric]:
    yield _counter("skipwise_events", "Records read from the events topic.", int(meter.latency.sum()))
    yield _counter("skipwise_recommendations", "Recommendations sent.", meter.answers)
    yield _counter("skipwise_dead_letters", "Records refused.", meter.dropped["refused"])
    dropped = (([cause], count) for cause, count in meter.dropped.items())
    yield _counter("skipwise_dropped_records", "Records not applied, by cause.", dropped, ["cause"])
    yield _counter("skipwise_forwarded_records", "Records passed on to their listener's partition.", meter.forwarded)
    for name, text, column in (
        ("verdicts", "Plays and skips.", VERDICTS),
        ("skips", "Skips.", SKIPS),
        ("weighted_plays", "Plays, each counted by its weight.", WEIGHTED),
    ):
        by_policy = [*zip(meter.policies, meter.arms, strict=True), ("none", meter.others)]
        rows = (([policy], sums[column]) for policy, sums in by_policy)
        yield _counter(f"skipwise_{name}", text, rows, ["policy"])
    bounds = [*(str(bound / 1000) for bound in SCRAPED_MS.tolist()), "+Inf"]
    buckets = list(
        zip(bounds, meter.latency.cumsum()[[*LATENCY_MS.searchsorted(SCRAPED_MS), -1]].tolist(), strict=True)
    )
    text = "From an event's Kafka timestamp to the sending of its answer."
    yield HistogramMetricFamily("skipwise_latency_seconds", text, buckets, meter.latency_ms / 1000)


def _arms(arms: list[Arm]) -> Iterator[Metric]:
    for measure in ("skip_rate", "weighted_reward"):
        family = GaugeMetricFamily(
            f"skipwise_arm_{measure}", "Over the whole pipeline, with its 95% interval over listeners."
        )
        for arm in arms:
            whose = {"arm": arm.arm} if arm.arm else {"policy": arm.policy}
            for bound, value in msgspec.structs.asdict(getattr(arm.results, measure)).items():
                if value is not None:
                    family.add_sample(family.name, whose | {"bound": bound}, value)
        yield family


def _lag(lag: Lag, cluster: str) -> Iterator[Metric]:
    ends = (([cluster, row.topic, row.partition], row.end) for row in lag.partitions)
    yield _gauge("kafka_partition_latest_offset", "A partition's end.", ends, ["cluster_name", "topic", "partition"])

    group, names = [cluster, lag.group], ["cluster_name", "group"]
    for name, text, field in (
        ("offset", "The committed offset.", "committed"),
        ("lag", "Records waiting.", "lag"),
        ("lag_seconds", "The age of the oldest record waiting.", "seconds"),
    ):
        rows = (
            ([*group, row.topic, row.partition, row.host, row.consumer, row.client], getattr(row, field))
            for row in lag.partitions
        )
        labels = [*names, "topic", "partition", "member_host", "consumer_id", "client_id"]
        yield _gauge(f"kafka_consumergroup_group_{name}", text, rows, labels)

    for name, text, value in (
        ("max_lag", "The most records waiting on one partition.", max((row.lag for row in lag.partitions), default=0)),
        ("max_lag_seconds", "The age of the oldest record waiting on any partition.", lag.seconds),
        ("sum_lag", "Records waiting on all partitions.", lag.total),
    ):
        yield _gauge(f"kafka_consumergroup_group_{name}", text, [(group, value)], names)
    topics: Counter[str] = Counter()
    for row in lag.partitions:
        topics[row.topic] += row.lag
    sums = (([*group, topic], total) for topic, total in topics.items())
    yield _gauge("kafka_consumergroup_group_topic_sum_lag", "Records waiting on one topic.", sums, [*names, "topic"])


def _gauge(name: str, text: str, rows: Rows | float | None, labels: Sequence[str] = ()) -> Metric:
    return _filled(GaugeMetricFamily(name, text, labels=labels), rows)


def _counter(name: str, text: str, rows: Rows | float, labels: Sequence[str] = ()) -> Metric:
    return _filled(CounterMetricFamily(name, text, labels=labels), rows)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Rows | float | None) -> Metric:
    """Takes labelled rows or one plain value. What is unknown is left out."""
    for labels, value in rows if isinstance(rows, Iterable) else [((), rows)]:
        if value is not None and not math.isnan(value):
            family.add_metric(["" if label is None else str(label) for label in labels], float(value))
    return family
