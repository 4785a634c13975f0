"""Tags and vectors as a listener meets them: in filters, seeds and picks, all before any model."""

import random

import numpy as np
import pytest
from core import event

from skipwise import Recommender
from skipwise.schemas.wire import Listener, Track

GENRES, EACH = 20, 100


def genre_of(track):
    return int(track.split("-")[0])


@pytest.fixture(scope="module", params=["similar-tags", "similar-sound"])
def music(request):
    """Every track has an artist of its own, so that only its content says what it is like."""
    recommender, draws = Recommender(explore=0.0, batch_events=10**6), np.random.default_rng(0)
    centres = draws.normal(size=(GENRES, 96))
    for number in range(GENRES * EACH):
        genre = number % GENRES
        track = Track(f"{genre}-{number // GENRES}", f"Artist {number}")
        if request.param == "similar-tags":
            track.tags = ["region:PT", f"Genre {genre}", f"mood {draws.integers(4)}"]
        else:
            track.vector = (centres[genre] + draws.normal(0, 0.4, 96)).tolist()
        recommender.put_track(track)
    return recommender, request.param


def test_unplayed_tracks_go_to_the_listener_who_plays_their_like(music):
    recommender, reason = music
    for genre in (3, 11):
        for number in range(3):
            answer = recommender.hear(event(number, f"{genre}-{number}", listener=f"fan of {genre}"))
        alike = [pick for pick in answer.tracks if genre_of(pick.track) == genre]
        assert len(alike) >= 7 and reason in {pick.reason for pick in alike}
        assert all(pick in alike for pick in answer.tracks if pick.reason == reason)


def test_taste_outlasts_the_session(music):
    recommender, _ = music
    for number in range(5):
        recommender.hear(event(number, f"5-{number}", listener="returning"))
    tracks = recommender.next("returning", at="2020-02-01T00:00:00Z").tracks
    assert sum(genre_of(pick.track) == 5 for pick in tracks) >= 7


def test_similar_tracks_and_seeded_lists_are_of_the_seeds_kind(music):
    recommender, reason = music
    assert {(genre_of(pick.track), pick.reason) for pick in recommender.similar("7-0").tracks} == {(7, reason)}
    for seeds in ({"seed_tracks": ["8-0", "9-0"]}, {"seed_artists": ["Artist 8", "Artist 9"]}):
        genres = [genre_of(pick.track) for pick in recommender.next("new", count=30, **seeds).tracks]
        assert set(genres[:10]) == {8, 9} and sum(genre in (8, 9) for genre in genres) >= 27


def test_a_dislike_moves_what_is_like_the_track(music):
    recommender, _ = music
    seeds = {"seed_tracks": ["1-0", "2-0"], "count": 20}
    before = sum(genre_of(pick.track) == 1 for pick in recommender.next("picky", **seeds).tracks)
    recommender.hear(event(0, "1-1", "dislike", "picky"))
    assert sum(genre_of(pick.track) == 1 for pick in recommender.next("picky", **seeds).tracks) < before / 2


def test_a_seed_tag_finds_its_tracks_wherever_they_list_it():
    recommender = Recommender()
    for number in range(500):
        late = ["Slowcore"] * (number % 50 == 0)
        recommender.put_track(Track(str(number), tags=[f"tag {number + n}" for n in range(40)] + late))
    picks = recommender.next("new", seed_tags=["SLOWCORE"]).tracks
    assert {(int(pick.track) % 50, pick.reason) for pick in picks} == {(0, "similar-tags")}


@pytest.mark.parametrize("seed", range(3))
def test_tag_filters_are_never_broken_and_a_list_is_short_only_if_no_more_pass(seed):
    draw, recommender, tags_of = random.Random(seed), Recommender(), {}
    shares = {"all": 1, "most": 0.99, "half": 0.5, "other half": 0.5, "some": 0.02, "few": 0.002, "none": 0}

    def put(number):
        tags_of[str(number)] = {tag for tag, share in shares.items() if draw.random() < share}
        recommender.put_track(Track(str(number), tags=sorted(tags_of[str(number)])))

    for number in range(3000):
        put(number)
    for round_ in range(100):
        for _ in range(20):
            put(draw.randrange(3000 + 20 * round_))
        recommender.retire_track(retired := draw.choice(list(tags_of)))
        del tags_of[retired]
        required, excluded = (draw.sample(list(shares), draw.randrange(3)) for _ in range(2))
        passing = {name for name, tags in tags_of.items() if tags >= set(required) and not tags & set(excluded)}
        recommender.put_listener(Listener("ana", require_tags=required[:1], exclude_tags=excluded[:1]))
        query = {"require_tags": [tag.upper() for tag in required[1:]], "exclude_tags": excluded[1:]}
        count = draw.choice([1, 10, 100])
        tracks = [pick.track for pick in recommender.next("ana", count=count, **query).tracks]
        assert set(tracks) <= passing and len(set(tracks)) == min(count, len(passing))
        recommender.put_listener(Listener("ana", require_tags=required, exclude_tags=excluded))
        tracks = [pick.track for pick in recommender.hear(event(round_, draw.choice(list(tags_of)))).tracks]
        assert set(tracks) <= passing and len(set(tracks)) == min(10, len(passing))


def test_one_artist_does_not_take_all_of_a_seed_tags_places():
    recommender = Recommender()
    for number in range(6000):
        tags = ["fado"] if number < 200 else ["fado", "live"] if number < 300 else ["polka"]
        recommender.put_track(Track(str(number), f"Artist {max(number, 199)}", tags=tags))
    numbers = [int(pick.track) for pick in recommender.next("new", seed_tags=["fado"], count=20).tracks]
    assert max(numbers) < 300 and sum(number < 200 for number in numbers) <= 10
