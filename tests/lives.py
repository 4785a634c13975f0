"""Seeded stories of all that can happen to a `Recommender`, as lists of calls."""

import random
from datetime import timedelta

from core import START

from skipwise import Event, Listener, Track

LISTENERS = [f"listener-{number}" for number in range(14)]
TRACKS = [f"track-{number}" for number in range(90)]
QUICK_MODELS = {"batch_hours": 2.0, "batch_events": 100}


def life(seed, length):
    """Calls as (method, arguments, keywords). Most are events, of which some are late and some come twice."""
    draw, calls, heard, now, places = random.Random(seed), [], [], START, {}
    listener = LISTENERS[0]
    while len(calls) < length:
        listener = listener if draw.random() < 0.6 else draw.choice(LISTENERS)
        now += timedelta(seconds=draw.choice([20, 100, 200]) if draw.random() < 0.98 else 9000)
        place = places[listener] = (places.get(listener, 0) + 1 if draw.random() < 0.7 else draw.randrange(90)) % 90
        track, artist, luck = TRACKS[place], f"artist-{place // 6}", draw.random()
        if luck < 0.85:
            kind = draw.choices(["play", "skip", "stop", "like", "dislike", "touch"], [60, 25, 4, 4, 2, 3])[0]
            at = now - timedelta(minutes=draw.randrange(600)) if draw.random() < 0.05 else now
            event = Event(f"{seed}.{len(calls)}", listener, track, kind, at, artist if place % 3 else None)
            event.played_ms = draw.choice([None, 4000, 200_000])
            event.recommendation, event.chosen = draw.choice([(None, False)] * 2 + [(None, True), ("r", False)])
            heard.append(event)
            calls.append(("hear", [event], {}))
        elif luck < 0.88 and heard:
            calls.append(("hear", [draw.choice(heard)], {}))
        elif luck < 0.93 and heard:
            track = draw.choice(heard).track
            query = draw.choice([{}, {"playlist": True, "count": 4}, {"seed_tracks": [track]}, {"require_tags": ["a"]}])
            once = {"blocked_tracks": [str(len(calls))]}  # a saved state does not hold what was last asked for
            calls.append(("next", [listener], query | once | {"at": now}))
        elif luck < 0.97:
            released, vector = draw.choice([None, now]), [draw.random() for _ in range(4)]
            entry = Track(f"new-{place}" if place % 2 else track, artist, "Song", 200_000, released, vector=vector)
            entry.tags = draw.sample("abc", 2)
            calls.append(("put_track", [entry], {}))
        elif luck < 0.985:
            calls.append(("put_listener", [Listener(listener, age=30, blocked_artists=[artist])], {}))
        else:
            calls.append(draw.choice([("retire_track", [track], {}), ("forget", [listener], {})]))
    return calls


def live(recommender, calls):
    """What each call gives."""
    return [getattr(recommender, method)(*arguments, **keywords) for method, arguments, keywords in calls]


def lists(recommender, listeners=LISTENERS):
    return {listener: recommender.next(listener).tracks for listener in listeners}
