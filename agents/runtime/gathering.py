"""The positives of a home's latest steps, which go to attention as one record."""

from ...models import rows
from ...schemas.internal import Positives


class Gathering:
    def __init__(self) -> None:
        self.parts: list[Positives] = []
        self.events = 0
        self.through = 0  # they account for the events before this offset

    def add(self, positives: Positives, through: int) -> None:
        self.parts.append(positives)
        self.events += len(positives.rows)
        self.through = through

    def joined(self) -> Positives:
        parts = self.parts
        tracks = list({track.track: track for part in parts for track in part.tracks}.values())
        baskets = rows.joined([part.baskets for part in parts if len(part.baskets)] or [parts[0].baskets])
        arms = {offset: arm for part in parts for offset, arm in part.arms.items()}
        return Positives(parts[0].partition, rows.joined([part.rows for part in parts]), tracks, baskets, arms)
