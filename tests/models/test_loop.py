from skipwise.evaluation.listeners import Audience, World
from skipwise.models.steps.loop import Loop
from skipwise.schemas.settings import Batches, Settings


def test_hearing_an_event_is_feeding_it_alone():
    events = Audience(World(seed=0)).history(1500)
    events[700:700] = events[100:103]
    heard, fed = (Loop(Settings(batches=Batches(batch_hours=1, batch_events=300))) for _ in range(2))
    for event in events:
        assert [heard.hear(event)] == (fed.feed([event]).recommendations() or [None])
    assert heard.shared.latest == fed.shared.latest > 0
    assert heard.latest == fed.latest
