"""The core's steps wired by hand, with a dict for each table."""

from datetime import UTC, datetime, timedelta

from skipwise.models.shared import Shared
from skipwise.models.steps.attention import Attention
from skipwise.models.steps.relevance import Relevance
from skipwise.models.steps.sessions import Sessions
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Event

START = datetime(2020, 1, 1, tzinfo=UTC)


def event(number, track="t", type="play", listener="ana", minutes=None, **fields):
    at = START + timedelta(minutes=3 * number if minutes is None else minutes)
    return Event(f"e{number}", listener, track, type, at, **fields)


def story(text, listener="ana", start=0):
    """'a b- c' plays a, skips b and plays c."""
    words = enumerate(text.split(), start)
    return [event(n, word.rstrip("-"), "skip" if word.endswith("-") else "play", listener) for n, word in words]


class Steps:
    def __init__(self, settings=None, shared=None, tables=None, offset=0):
        self.shared = shared or Shared(settings or Settings())
        self.tables = tables or ({}, {})
        self.offset = offset
        self.sessions = Sessions(self.shared, 0, self.tables[0].get)
        self.relevance = Relevance(self.shared, 0, self.tables[0].get)
        self.attention = Attention(self.shared, 0, self.tables[1].get)

    def act(self, events):
        self.offset += len(events)
        return self.sessions.step(events, range(self.offset - len(events), self.offset))

    def feed(self, events):
        return self.carry(self.act(events))

    def carry(self, actions):
        answers, self.positives, self.snapshots = self.relevance.step(actions)
        self.rewards, self.deltas = self.attention.step(self.positives)
        self.relevance.reward(self.rewards)
        return answers.recommendations()

    def save(self):
        written = 0
        for step, table in zip((self.sessions, self.relevance, self.attention), (0, 0, 1), strict=True):
            for writes in step.changes().values():
                for key, value in writes.items():
                    if value is None:
                        self.tables[table].pop(key, None)
                    else:
                        self.tables[table][key] = value
                        written += len(value)
        return written

    def restarted(self):
        self.save()
        return Steps(shared=self.shared, tables=tuple(dict(table) for table in self.tables), offset=self.offset)
