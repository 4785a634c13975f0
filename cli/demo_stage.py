"""What the demo knows at any moment, for its views to draw."""

import time
from array import array
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from aiokafka import ConsumerRecord

from ..schemas.wire import ANSWERED, Event, Recommendation
from ..streams.names import label

REMEMBERED = 50_000  # sent events, among which an answer's own is looked up
ROWS = 12
ROW_SECONDS = 2  # of silence, after which a listener's row may go to another
CURVE = 120

decode = msgspec.json.Decoder(Recommendation).decode


@dataclass
class Row:
    """One listener's row. Rows stay put, or nobody could read them."""

    answer: Recommendation
    event: Event | None = None
    heard: float = 0.0
    curve: deque[tuple[float, bool]] = field(default_factory=lambda: deque(maxlen=CURVE))  # attention, skipped


class Stage:
    def __init__(self, source: str, total: int | None) -> None:
        self.source = source
        self.total = total
        self.status = "Starting"
        self.addresses = ""
        self.sent = self.answered = self.model = 0
        self._due = 0  # events sent that call for an answer
        self.clock: datetime | None = None
        self.early_times = array("q")  # in milliseconds, of the events sent before any answer came from a model
        self.names: dict[str, str] = {}
        self.rows: list[Row] = []
        self._recent: deque[dict[str, Event]] = deque([{}], maxlen=2)
        self._skips: deque[bool] = deque(maxlen=3000)
        self._readings: deque[tuple[float, int]] = deque(maxlen=11)

    @property
    def skip_rate(self) -> float | None:
        return sum(self._skips) / len(self._skips) if self._skips else None

    @property
    def rate(self) -> float:
        """Answers a second, over the last few readings."""
        if len(self._readings) < 2:
            return 0.0
        (start, before), (end, after) = self._readings[0], self._readings[-1]
        return (after - before) / (end - start)

    @property
    def waiting(self) -> int:
        """Events that have no answer yet. Kafka's lag is larger: it falls only once their work is saved."""
        return max(0, self._due - self.answered)

    def sample(self) -> None:
        self._readings.append((time.monotonic(), self.answered))

    def on_sent(self, events: list[Event]) -> None:
        self.sent += len(events)
        self._due += sum(event.type in ANSWERED for event in events)
        self.clock = events[-1].at
        if not self.model:
            self.early_times.extend(round(event.at.timestamp() * 1000) for event in events)
        if len(self._recent[-1]) > REMEMBERED:
            self._recent.append({})
        self._recent[-1].update((event.id, event) for event in events)
        self._skips.extend(event.type == "skip" for event in events)
        self.names.update((e.track, label(e)) for e in events if e.title and e.track not in self.names)

    def on_answers(self, records: list[ConsumerRecord]) -> None:
        """Decodes only what may be shown: the worker needs the CPU."""
        self.answered += len(records)
        rows, now = {row.answer.listener.encode(): row for row in self.rows}, time.monotonic()
        for record in records[-CURVE:]:
            if row := rows.get(record.key or b""):
                self._show(row, decode(record.value or b""), now)
        newest = decode(records[-1].value or b"")
        self.model = newest.model
        if records[-1].key not in rows:
            row = Row(newest)
            self._show(row, newest, now)
            quiet = [at for at, taken in enumerate(self.rows) if now - taken.heard > ROW_SECONDS]
            if len(self.rows) < ROWS:
                self.rows.append(row)
            elif quiet:
                self.rows[quiet[0]] = row

    def _show(self, row: Row, answer: Recommendation, now: float) -> None:
        event = self._recent[-1].get(answer.after) or self._recent[0].get(answer.after)
        row.answer, row.event, row.heard = answer, event, now
        row.curve.append((answer.attention, event is not None and event.type == "skip"))
