"""What the agents report as they work."""

from collections.abc import Sequence

from ..schemas.internal import Rewards


class Meter:
    """Hears everything and keeps nothing."""

    def answered(self, partition: int, sent_ms: Sequence[int], answers: int, listener: str | None) -> None:
        """A run of events, sent at these times, has had its answers."""

    def rewarded(self, rewards: Rewards) -> None:
        """The attention agent has weighed some plays."""
