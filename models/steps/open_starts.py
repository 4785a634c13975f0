"""The sessions step's part in `start` events: it pairs each with its outcome, or takes it for a stop."""

from ...schemas.wire import Event
from ..catalogue.tracks import Catalogue
from ..listeners.playing import playing_rows, start_row
from ..listeners.session import Session, Start
from ..rows import SKIP, STOP, actions_of, key_of
from .actions import Actions, Unended

USUAL_DURATION_MS = 210_000


def length_of(event: Event, known_ms: int) -> int:
    """Of an event's track, in milliseconds, or a guess."""
    return event.duration_ms or known_ms or USUAL_DURATION_MS


def begin(
    catalogue: Catalogue, actions: Actions, key: int, session: Session, event: Event, at: int, track: int
) -> None:
    length = length_of(event, catalogue.duration_ms(track))
    start = Start(key_of(event.track), at, length, event.chosen, event.recommendation is not None)
    if start.fits(session.unstarted, session.until):  # its outcome has overtaken it
        session.unstarted = 0
    else:
        _stop(catalogue, actions, key, session, [start] if at < session.until else session.begin(start))
    actions.started[len(actions.events)] = playing_rows(key, session, catalogue)


def end(
    catalogue: Catalogue, actions: Actions, key: int, session: Session, track: int, at: int, kind: int
) -> tuple[Start | None, bool]:
    """An outcome's start, if the session has it, and whether the outcome is late."""
    last = session.unended
    rivals = (each for each in session.starts if last and each.track == track)
    if last and last.fits(track, at) and all(abs(each.at - at) > abs(last.at - at) for each in rivals):
        session.unended, session.skipped = None, kind == SKIP
        return last, True
    behind, start = session.end(track, at)
    _stop(catalogue, actions, key, session, behind)
    return start, not start and at < session.until


def _stop(catalogue: Catalogue, actions: Actions, key: int, session: Session, starts: list[Start]) -> None:
    for start in starts:
        if start.at < session.until:
            joined = session.join_late(start.at, start.chosen)
        else:
            joined = session.join(start.at, STOP, start.lasts, start.chosen)
            session.unended, session.ended = start, 0
        row = start_row(key, session, start, STOP, joined, catalogue)
        actions.asides.append(Unended(len(actions.events), start, actions_of([row])))
