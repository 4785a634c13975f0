"""Every operation, in a seeded order, against a plain model: no filter is broken, nothing that was erased or retired
returns, and nothing else is lost."""

import random
import time
from collections import defaultdict
from datetime import UTC, datetime

import msgspec
import pytest
from commands import until, where
from confluent_kafka import Producer
from histories import run, write_log
from msgspec.structs import replace
from restored import serving
from serving import of
from workers import await_rest

from skipwise import Event, Listener, Recommender, Track
from skipwise.schemas.listener_data import Export
from skipwise.streams.topics import EVENTS, LISTENERS, TRACKS

PEOPLE = [f"person-{number}" for number in range(6)]
SONGS = [f"track-{number}" for number in range(24)]
ARTISTS, TAGS = ["Ash", "Birch", "Cedar", "Elm"], ["calm", "explicit", "live"]
EVERYDAY = {"listen": 10, "rate": 4, "profile": 3, "put": 4, "retire": 2, "erase": 1, "resend": 2}
EVERYDAY |= {"change": 2, "merge": 1}
FILTERS = ("blocked_tracks", "blocked_artists", "require_tags", "exclude_tags")
RARE = ["replay", "learn", "backup", "restore", "restart"]


class Model:
    def __init__(self):
        self.sent = []  # every event, erased or not
        self.events = defaultdict(list)
        self.profiles, self.tracks, self.retired = {}, {}, set()
        self.erased = {}  # when
        self.into = {}  # the account of each person who has been merged
        self.merged = defaultdict(set)  # into each account, also by way of another

    def owner(self, person):
        return self.owner(self.into[person]) if person in self.into else person

    def rated(self, person, kind):
        latest = {event.track: event.type for event in self.events[person] if event.type not in ("play", "skip")}
        return {track for track, last in latest.items() if last == kind}

    def merge(self, person, into):
        self.into[person] = into
        self.merged[into] |= {person, *self.merged.pop(person, ())}
        moved = [
            event
            for event in self.events.pop(person, [])
            if event.at > self.erased.get(into, datetime.fromtimestamp(0, UTC))
        ]
        self.events[into] = sorted(self.events[into] + moved, key=lambda event: event.at)
        theirs, own = self.profiles.pop(person, Listener(person)), self.profiles.get(into, Listener(into))
        both = {name: list(dict.fromkeys(getattr(own, name) + getattr(theirs, name))) for name in FILTERS}
        self.profiles[into] = replace(own, **both | {"require_tags": own.require_tags or theirs.require_tags})

    def erase(self, person):
        erased = {person, *self.merged[person]}
        for each in erased:
            self.erased[each] = datetime.now(UTC)
            for held in (self.events, self.profiles, self.into, self.merged):
                held.pop(each, None)
        self.into = {each: into for each, into in self.into.items() if into not in erased}
        for others in self.merged.values():
            others -= erased

    def heard(self, person):
        return sorted(event.track for event in self.events[person] if event.type in ("play", "skip"))

    def allowed(self, person):
        profile = self.profiles.get(person, Listener(person))
        return {
            name
            for name, track in self.tracks.items()
            if name not in [*self.retired, *profile.blocked_tracks]
            and track.artist not in profile.blocked_artists
            and set(profile.require_tags) <= set(track.tags or ()) <= set(TAGS) - set(profile.exclude_tags)
            and name not in self.rated(person, "dislike")
        }


class Story:
    """Draws operations, and does each to the model and, through a subclass, to the product."""

    def __init__(self, seed, folder, capsys):
        self.draw, self.model, self.folder, self.capsys = random.Random(seed), Model(), folder, capsys

    def tell(self, rounds):
        for name in SONGS:
            self.put(name)
        self.backup()
        for rare in [name for _ in range(rounds) for name in self.draw.sample(RARE, len(RARE))]:
            for name in self.draw.choices(list(EVERYDAY), list(EVERYDAY.values()), k=25):
                getattr(self, name)()
            getattr(self, rare)()
            self.check(rare)

    def check(self, after):
        self.settle()
        for person in PEOPLE:
            heard, ranked, offered = self.look(person)
            assert sorted(heard) == self.model.heard(person), f"{person} after {after}"
            assert offered <= ranked == self.model.allowed(person), f"{person} after {after}"
            exported, profile = self.export(person), self.model.profiles.get(person, Listener(person))
            played = [
                (each.track, each.type, each.at) for each in self.model.events[person] if each.type in ("play", "skip")
            ]
            assert [(each.track, each.type, each.at) for each in exported.history] == played, f"{person} after {after}"
            for kind, rated in (("like", exported.likes), ("dislike", exported.dislikes)):
                assert {each.track for each in rated} == self.model.rated(person, kind), f"{person} after {after}"
            assert all(getattr(exported.profile, name) == getattr(profile, name) for name in FILTERS)
            assert set(exported.merged) == self.model.merged[person], f"{person} after {after}"
        for name in self.model.tracks.keys() - self.model.retired:
            assert self.track(name) == self.model.tracks[name], f"after {after}"

    def new_event(self, *types):
        time.sleep(0.002)  # so that no two operations have the same time
        person, track, kind = (self.draw.choice(each) for each in (PEOPLE, SONGS, types))
        event = Event(f"e{len(self.model.sent)}", person, track, kind, datetime.now(UTC))
        event.at = event.at.replace(microsecond=event.at.microsecond // 1000 * 1000)
        self.model.sent.append(event)
        self.model.events[self.model.owner(person)].append(event)
        return event

    def listen(self):
        self.send_events([self.new_event("play", "skip")])

    def rate(self):
        self.send_events([self.new_event("like", "dislike", "dislike", "unrate")])

    def resend(self):
        self.send_events(self.draw.choices(self.model.sent, k=min(len(self.model.sent), 20)))

    def filters(self):
        time.sleep(0.002)
        some = [self.draw.sample(each, self.draw.choice([0, 0, 1])) for each in (SONGS, ARTISTS, TAGS, TAGS)]
        return dict(zip(FILTERS, some, strict=True))

    def profile(self):
        profile = Listener(self.draw.choice(PEOPLE), **self.filters())
        self.model.profiles[profile.listener] = profile
        self.send_profile(profile)

    def change(self):
        person, changes = self.draw.choice(PEOPLE), dict([self.draw.choice(list(self.filters().items()))])
        self.model.profiles[person] = replace(self.model.profiles.get(person, Listener(person)), **changes)
        self.send_changes(person, changes)

    def merge(self):
        time.sleep(0.002)
        if len(free := [person for person in PEOPLE if person not in self.model.into]) > 2:
            person, into = self.draw.sample(free, 2)
            self.model.merge(person, into)
            self.send_merge(person, into)

    def put(self, name=None):
        name, vector = name or self.draw.choice(SONGS), self.draw.choice([None, [1.0, 0.5, 0.0], [0.0, 1.0, 2.0, 3.0]])
        tags = self.draw.sample(TAGS, self.draw.randrange(3)) or None
        self.model.tracks[name] = Track(name, self.draw.choice(ARTISTS), f"Song of {name}", tags=tags, vector=vector)
        self.model.retired.discard(name)
        self.send_track(name, self.model.tracks[name])

    def retire(self):
        self.model.retired.add(name := self.draw.choice(SONGS))
        self.send_track(name, None)

    def erase(self):
        time.sleep(0.002)
        person = self.draw.choice(PEOPLE)
        linked = person in self.model.into or self.model.merged[person]
        if linked:  # what is on its way from one of them to another has no order with the erasure
            self.settle()
        self.model.erase(person)
        self.forget(person)
        if linked:
            self.settle()

    def files(self):
        """A log of all events so far and a few new ones, and profiles that state no filter."""
        for _ in range(5):
            self.new_event("play", "skip")
        (profiles := self.folder / "profiles.csv").write_text(
            "\n".join(["id,age,country", *(f"{p},30,Peru" for p in PEOPLE)])
        )
        return write_log(self.folder / "log.jsonl", self.model.sent), profiles

    def learnt(self, state):
        log, profiles = self.files()
        run(self.capsys, "learn", log, "--state", state, "--profiles", profiles, "--output", self.folder / "learnt")
        return self.folder / "learnt"


class LibraryStory(Story):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.recommender = Recommender()

    def send_events(self, events):
        for event in events:
            self.recommender.hear(event)

    def send_profile(self, profile):
        self.recommender.put_listener(profile)

    def send_track(self, name, track):
        self.recommender.put_track(track) if track else self.recommender.retire_track(name)

    def forget(self, person):
        if self.draw.random() < 0.5:
            self.recommender.forget(person)
        else:
            run(self.capsys, "forget", person, "--state", self.backup())
            self.recommender = Recommender.load(self.folder / "state")

    def send_changes(self, person, changes):
        self.recommender.listener(person, **changes)

    def send_merge(self, person, into):
        self.recommender.merge(person, into=into)

    def export(self, person):
        return self.recommender.export(person)

    def replay(self):
        log, profiles = self.files()
        self.recommender.replay(log, profiles=str(profiles))

    def learn(self):
        self.recommender = Recommender.load(self.learnt(self.backup()))

    def backup(self):
        self.recommender.save(self.folder / "state")
        return self.folder / "state"

    def restore(self):
        self.recommender = Recommender.load(self.backup(), seed=self.draw.randrange(99))  # without working memory

    def restart(self):
        self.recommender = Recommender.load(self.backup())

    def settle(self):
        """Its calls are done when they return."""

    def look(self, person):
        loop, ranked = self.recommender._loop, self.recommender.rank(person, SONGS).tracks
        heard = [
            loop.catalogue.names[row] for row in loop.partition_of(person).relevance.history(person)["track"].tolist()
        ]
        offered = {pick.track for pick in self.recommender.next(person).tracks}
        return heard, {pick.track for pick in ranked if pick.reason != "unavailable"}, offered

    def track(self, name):
        return self.recommender.track(name)


class PipelineStory(Story):
    def __init__(self, worker, cluster, *arguments):
        super().__init__(*arguments)
        self.worker, self.cluster, self.backups = worker, cluster, []
        self.profile_on_its_way = False
        self.producer = Producer({"bootstrap.servers": cluster.brokers, "linger.ms": 0})  # with its own partitioner

    def command(self, *words):
        return run(self.capsys, *words, "--partitions", self.cluster.partitions, *where(self.cluster))

    def send(self, topic, records):
        for key, record in records:
            self.producer.produce(topic.name(self.cluster), record and msgspec.json.encode(record), key)
        assert self.producer.flush(60) == 0

    def send_events(self, events):
        self.send(EVENTS, [(event.listener, event) for event in events])

    def send_profile(self, profile):
        if self.draw.random() < 0.5:
            assert self.worker.http("PUT", of(profile.listener), profile).status == 202
        else:
            self.send(LISTENERS, [(profile.listener, profile)])
            self.profile_on_its_way = True

    def send_track(self, name, track):
        self.send(TRACKS, [(name, track)])

    def forget(self, person):
        assert self.worker.http("DELETE", of(person)).status == 202

    def send_changes(self, person, changes):
        self.await_profiles()
        assert self.worker.http("PATCH", of(person), changes).status == 202

    def send_merge(self, person, into):
        self.await_profiles()
        assert self.worker.http("POST", f"{of(person)}/merge", {"into": into}).status == 202

    def await_profiles(self):
        """HTTP follows its own writes, but a producer's profile may have to change partitions first."""
        if self.profile_on_its_way:
            self.settle()

    def export(self, person):
        return msgspec.convert(self.worker.http.get(f"{of(person)}/export"), Export)

    def replay(self):
        log, profiles = self.files()
        self.command("replay", log, "--profiles", profiles, "--learn-only", "--no-pace")

    def learn(self):
        self.settle()
        self.backups = []  # no topic has the events that are learnt, so an older backup would rightly lack them
        self.replace_state(self.learnt(self.backup()))
        self.backups = []
        self.backup()

    def backup(self):
        self.backups.append(self.folder / f"backup-{len(self.model.sent)}")
        self.command("backup", self.backups[-1])
        return self.backups[-1]

    def restore(self):
        self.replace_state(self.draw.choice(self.backups))

    def replace_state(self, state):
        with self.worker.absent():
            self.command("restore", state, "--replace")

    def restart(self):
        self.worker.kill()
        self.worker.restart()

    def settle(self):
        await_rest(self.cluster)
        until(self.worker.http.ready)
        self.profile_on_its_way = False

    def look(self, person):
        http = self.worker.http
        ranked, session = http("POST", f"{of(person)}/rank", {"tracks": SONGS}).body, http.get(f"{of(person)}/session")
        available = {pick["track"] for pick in ranked["tracks"] if pick["reason"] != "unavailable"}
        return [step["track"] for step in session["steps"]], available, {pick["track"] for pick in session["picks"]}

    def track(self, name):
        return msgspec.convert(self.worker.http.get(f"/v1/tracks/{name}"), Track)


@pytest.mark.parametrize("seed", range(4))
def test_the_library(seed, tmp_path, capsys):
    LibraryStory(seed, tmp_path, capsys).tell(rounds=3)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 5))])
def test_the_pipeline(seed, cluster, tmp_path, capsys):
    cluster = replace(cluster, partitions=3)
    with serving(cluster, tmp_path / "data") as worker:
        PipelineStory(worker, cluster, seed, tmp_path, capsys).tell(rounds=2)
