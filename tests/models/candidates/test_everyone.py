"""What other listeners' sessions lead to."""

from core import story

from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Rules, Settings


def picks_after(own, *sessions):
    """The list for a new listener, once each session has been played by five others."""
    loop = Loop(Settings(rules=Rules(explore=0.0)), partitions=1)
    loop.feed([e for n, tracks in enumerate(5 * sessions) for e in story(tracks, f"other {n}")])
    loop.run_batch(loop.batch.due(overdue=True))
    return {pick.track: pick.reason for pick in loop.feed(story(own, "new")).recommendations()[-1].tracks}


def test_the_track_before_tells_apart_the_playlists_that_a_hit_is_on():
    playlists = ["jog hit sprint", "jog hit sprint", "dine hit linger"]
    assert next(iter(picks_after("dine hit", *playlists).items())) == ("linger", "follows")
    assert next(iter(picks_after("jog hit", *playlists))) == "sprint"


def test_a_track_is_found_through_a_neighbour_that_it_shares_with_the_session():
    reasons = picks_after("rare", "bridge rare", "far bridge", "something else")
    assert (reasons["far"], reasons["else"]) == ("similar", "trending")
