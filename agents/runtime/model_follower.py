"""Every worker reads every model, outside the group."""

import logging

from ...models.shared import Shared
from ...streams.model_store import ModelGone, ModelIndex
from .guard import Guard
from .turns import in_turns

log = logging.getLogger(__name__)


class ModelFollower:
    """Takes up each model, and the pin. Events go on while its counts are folded in; its parameters come at the end."""

    def __init__(self, index: ModelIndex, shared: Shared, guard: Guard) -> None:
        self._index = index
        self._shared = shared
        self._guard = guard
        self._pin = None

    async def follow(self) -> None:
        while True:
            await self._index.refresh(10)
            await self.take_up()

    async def take_up(self) -> None:
        try:
            for entry in self._index.chain(self._shared.latest):
                await in_turns(self._shared.taking_up(await self._index.read(entry)), self._guard)
                log.debug("took up model %d", entry.number)
            if (pin := self._index.pin) != self._pin:
                model = await self._index.read(pin) if pin else None
                async with self._guard as shared:
                    shared.pin(model)
                self._pin = pin
                log.info(f"pinned model {pin.number}" if pin else "resumed the latest model")
        except ModelGone as error:
            log.warning("%s; the index will name a newer one", error)
