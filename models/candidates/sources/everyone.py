"""What listeners in general play after and around a track."""

from ...catalogue.statistics import TrackStatistics
from ...kernels import leaf
from ..evidence import FOLLOWS, FOLLOWS_EARLIER, NEIGHBOUR, NEIGHBOUR_EARLIER, TWO_STEPS
from ..pool import Pool, add_top


@leaf
def from_everyone(pool: Pool, statistics: TrackStatistics, track: int, back: int) -> None:
    """`track` is that of `back` entries ago."""
    totals = statistics.totals[track]
    follow, near = 1 / (totals.departures + 1), 1 / (totals.company + 4)
    if back == 0:
        add_top(pool, statistics.followers[track], FOLLOWS, follow)
        add_top(pool, statistics.neighbours[track], NEIGHBOUR, near)
        for i in range(2):
            step = statistics.followers[track, i]
            if step.weight > 0:
                scale = step.weight * follow / (statistics.totals[step.track].departures + 1)
                add_top(pool, statistics.followers[step.track, :4], TWO_STEPS, scale)
    else:
        if back == 1:
            add_top(pool, statistics.followers[track, :8], FOLLOWS_EARLIER, follow)
        add_top(pool, statistics.neighbours[track, : 32 // back], NEIGHBOUR_EARLIER, near / (1 + back))
