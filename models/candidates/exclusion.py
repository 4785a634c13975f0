"""Which of the session's tracks a list should not offer again."""

from ..kernels import inlined

FREE, PLAYED, SKIPPED = range(3)  # a candidate's exclusion; the higher, the later it gives way


@inlined
def exclusion(in_session: bool, skipped: bool, looping: bool) -> int:
    """`skipped` is how the track last ended. A listener is looping if their last track was itself a repeat."""
    return FREE if not in_session else SKIPPED if skipped else FREE if looping else PLAYED
