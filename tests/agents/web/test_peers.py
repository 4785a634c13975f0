import asyncio

import pytest

from skipwise.agents.web import peers
from skipwise.agents.web.guards import Refused
from skipwise.agents.web.load import Load
from skipwise.schemas.web import Question, Reply
from skipwise.streams.topics import ensure_topics


def test_a_question_that_times_out_is_overload_only_if_its_owner_is_answering_others(cluster, monkeypatch):
    async def answer(partition, question):
        await asyncio.sleep(600 if question.listener == "slow" else 0)
        return Reply.of(200, question.listener)

    async def status(asker, listener, partition):
        with pytest.raises(Refused) as refusal:
            await asker.ask(Question("rank", listener), partition)
        return refusal.value.status

    async def ask():
        asker, owner = (peers.Peers(cluster, owned.__contains__, answer, Load(10)) for owned in ([], [0]))
        await asyncio.gather(asker.start(), owner.start())
        try:
            assert (await asker.ask(Question("rank", "quick"), 0)).status == 200
            monkeypatch.setattr(peers, "WAIT_SECONDS", 3)
            slow, unowned = asyncio.create_task(status(asker, "slow", 0)), asyncio.create_task(status(asker, "ana", 1))
            assert (await asker.ask(Question("rank", "quick"), 0)).status == 200
            return await slow, await unowned
        finally:
            await asyncio.gather(asker.stop(), owner.stop())

    ensure_topics(cluster)
    assert asyncio.run(ask()) == (429, 503)
