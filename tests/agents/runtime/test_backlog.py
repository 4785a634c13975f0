from collections import defaultdict
from random import Random

import pytest
from aiokafka import TopicPartition

from skipwise.agents.runtime.adapter.backlog import FETCH_RECORDS, Backlog

PARTITIONS = [TopicPartition(topic, number) for topic in ("events", "rewards") for number in range(4)]


@pytest.mark.parametrize("seed", range(5))
def test_every_record_is_handed_out_once_in_order_and_in_bounded_fetches_of_one_topic(seed):
    random, backlog, sent, got = Random(seed), Backlog(), defaultdict(list), defaultdict(list)
    for turn in range(100):
        for tp in filter(backlog.has_room, random.sample(PARTITIONS, 3 if turn < 50 else 0)):
            records = [(tp, len(sent[tp]) + n) for n in range(random.choice([1, 7, 1000]))]
            sent[tp] += records
            backlog.add([(tp, records)])
        for fetch in backlog.take():
            assert sum(map(len, fetch)) <= FETCH_RECORDS + len(fetch)
            assert len({records[0][0].topic for records in fetch}) == 1
            for records in fetch:
                got[records[0][0]] += records
    assert got == sent and not backlog


def test_a_few_records_go_before_a_backlog_which_every_partition_shares_in():
    backlog = Backlog()
    backlog.add([(PARTITIONS[0], ["long"] * 3000), (PARTITIONS[1], ["short"] * 1000), (PARTITIONS[4], ["reward"])])
    rewards, events = backlog.take()
    assert rewards == [["reward"]]
    assert list(map(len, events)) == [FETCH_RECORDS * 3 // 4, FETCH_RECORDS // 4]
