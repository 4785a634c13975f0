import asyncio

import numpy as np
import pytest
from msgspec.structs import replace

from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.internal import Model
from skipwise.streams.model_store import (
    KEPT_MODELS,
    ModelIndex,
    list_models,
    pin_model,
    retire_models,
    write_model,
)
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.topics import MODEL_CHUNKS, MODELS, ensure_topics


@pytest.fixture
def cluster(cluster):
    ensure_topics(cluster, (MODELS, MODEL_CHUNKS))
    return cluster


def model(number, whole=False, size=4):
    weights = np.random.default_rng(number).random(size)
    return Model(number, number * 1000, whole, {"p": {"weights": weights}}, {}, np.zeros(0), {}, [], 0, {}, {})


def publish(cluster, models, commit=True):
    async def write():
        async with ModelIndex(cluster) as index, new_producer(cluster, f"{cluster.prefix}test") as producer:
            outbox, entries = Outbox(producer), list(index.entries.values())
            await producer.begin_transaction()
            for each in models:
                entries = retire_models(outbox, cluster, [*entries, await write_model(outbox, cluster, each)])
            await outbox.flush()
            await (producer.commit_transaction() if commit else producer.abort_transaction())
            await index.catch_up()

    asyncio.run(write())


def inspect(cluster, question):
    async def ask():
        async with ModelIndex(cluster) as index:
            await index.catch_up()
            return await question(index)

    return asyncio.run(ask())


def weights(found):
    return found.policies["p"]["weights"]


def test_a_model_larger_than_a_record_comes_back_whole(cluster):
    large = model(1, whole=True, size=400_000)
    publish(cluster, [large, model(2)])

    async def read(index):
        return index.entries[1].chunks, [await index.read(index.entries[number]) for number in (1, 2, 1)]

    chunks, found = inspect(cluster, read)
    assert chunks == 4
    assert [each.number for each in found] == [1, 2, 1]
    assert np.array_equal(weights(found[0]), weights(large))


def test_a_wrong_checksum_is_refused(cluster):
    publish(cluster, [model(1, whole=True)])
    with pytest.raises(SkipwiseError, match=r"model 1 .* fails its checksum"):
        inspect(cluster, lambda index: index.read(replace(index.latest, checksum=1)))


def test_an_unfinished_publication_leaves_no_trace(cluster):
    publish(cluster, [model(1, whole=True, size=7)], commit=False)
    assert list_models(cluster) == ([], None)
    publish(cluster, [model(1, whole=True)])
    assert len(weights(inspect(cluster, lambda index: index.read(index.latest)))) == 4


def test_retirement_never_cuts_a_chain_and_a_start_reads_only_the_last(cluster):
    publish(cluster, [model(number, whole=number % 20 == 1) for number in range(1, 66)])

    async def numbers(index):
        return list(index.entries), *([entry.number for entry in index.chain(held)] for held in (0, 45, 63, 65))

    kept, start, behind, near, current = inspect(cluster, numbers)
    assert KEPT_MODELS == 30
    assert kept == list(range(21, 66))  # the newest thirty begin at 36, which builds on 21
    assert start == behind == [61, 62, 63, 64, 65]
    assert (near, current) == ([64, 65], [])


def test_a_pin_outlives_its_model(cluster):
    publish(cluster, [model(1, whole=True)])
    pin_model(cluster, 1)
    publish(cluster, [model(number, whole=True) for number in range(2, 40)])
    entries, pin = list_models(cluster)
    assert (entries[0].number, pin.number) == (10, 1)
    assert np.array_equal(weights(inspect(cluster, lambda index: index.read(index.pin))), weights(model(1)))
    with pytest.raises(SkipwiseError, match="there is no model 1: 10 to 39 are kept"):
        pin_model(cluster, 1)
    pin_model(cluster, None)
    assert list_models(cluster)[1] is None
