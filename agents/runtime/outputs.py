"""All that an assignment sends outside its checkpoints' transactions."""

from typing import NamedTuple

from ...streams.outbox import Outbox
from .answer_writer import AnswerWriter


class Outputs(NamedTuple):
    outbox: Outbox
    answers: AnswerWriter

    async def room(self) -> None:
        for output in self:
            await output.room()

    async def flush(self) -> None:
        for output in self:
            await output.flush()

    def close(self) -> None:
        for output in self:
            output.close()
