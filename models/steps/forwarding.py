"""Events that still come under the name of a listener who has been merged into an account."""

import xxhash
from msgspec.structs import replace

from ...schemas.wire import MAX_NAME, Event
from ..listeners.session import Session


def forward(event: Event, at: int, session: Session, account_erased_at: int) -> Event | None:
    """The event as the account's, unless that has been erased since the merge. Then a later event ends the merge.

    An account's erasure reaches the merged a moment later, or not at all if a restore has come between.
    """
    if account_erased_at < session.merged_at:
        name = f"{event.listener}/{event.id}"  # the account may have the same id for another event
        name = name if len(name) <= MAX_NAME else xxhash.xxh3_128_hexdigest(name.encode())
        return replace(event, id=name, listener=session.into)
    if at > account_erased_at:
        session.into = ""
    return None
