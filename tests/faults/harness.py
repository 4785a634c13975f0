"""Real workers on a real broker, under a steady replay and one fault after another.

    uv run python tests/faults/harness.py --faults 200 --pipelines 2

After each fault the replay rests, and the audit reads back from Kafka that nothing was lost or counted twice.
"""

import argparse
import itertools
import logging
import math
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from commands import grow, until
from faults.audit import Audit
from faults.brokers import Brokers
from faults.feeder import Feeder
from workers import ForkedWorker, await_rest

from skipwise.schemas.cluster import Cluster
from skipwise.schemas.settings import Batches, Settings
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import Broker
from skipwise.streams.topics import EVENTS, LISTENERS, TRACKS, ensure_topics

POINTS = ("training", "publication", "checkpoint", "saving")
AMID = ("resend", "backfill", "reversed-backfill", "erase", "switch-producers")
INPUTS = (*AMID, "grow", "binge")
FAULTS = (
    *INPUTS,
    *("kill", "wipe", "pause", "add", "remove", "roll", "restart-broker", "kill-broker", "kill-trainer"),
    *(f"{blow}-in-{point}" for blow in ("kill", "pause") for point in POINTS),
)
MAX_WORKERS = 3
BINGE_EVENTS = 25_000  # two of them pass what a history keeps
PATIENCE_SECONDS = 400  # only a hang takes so long, however busy the machine
RIGGED = [str(Path(__file__).with_name("rigged_worker.py"))]


class Harness:
    def __init__(self, broker, cluster, folder, seed, rate=100, hosting=None, deduplication="on"):
        self.broker, self.cluster, self.folder = broker, cluster, folder
        self.random = random.Random(seed)
        self.hosting = hosting or Hosting()
        self.settings = Settings(batches=Batches(batch_hours=1, batch_events=5 * rate))
        self.audit = Audit(cluster, self.settings)
        self.feeder = Feeder(cluster, seed, rate)
        self.workers = []
        self.waits = []  # after each kill, the longest that an event waited for its answer
        self._wire = folder / "wire"
        self._env = {"TRIP_WIRE": str(self._wire), "DEDUPLICATION": deduplication}
        self._started = 0
        self._amid = None
        self._partitions = cluster.partitions

    def __enter__(self):
        ensure_topics(self.cluster)
        try:
            self.add()
        except BaseException:
            self.__exit__()
            raise
        self.feeder.start()
        return self

    def __exit__(self, *_):
        self.feeder.finish()
        for worker in self.workers:
            worker.kill()

    def suffer(self, fault, amid=None):
        """`amid` names one of INPUTS, which comes just before the blow."""
        first = len(self.feeder.events)
        self.feeder.flow()
        self._await(lambda: len(self.feeder.events) > first)
        time.sleep(self.random.uniform(0.2, 1.2))  # to any moment between two checkpoints
        self._amid = amid
        blow, _, point = fault.partition("-in-")
        getattr(self, blow.replace("-", "_"))(*filter(None, [point]))
        time.sleep(0.3)
        self.feeder.rest()
        await_rest(self.cluster, PATIENCE_SECONDS, self._check_alive)
        self.audit.check(self.feeder.events, self.feeder.erased)
        if blow in ("kill", "wipe"):
            names = [(event.listener, event.id) for event in self.feeder.events[first:]]
            sent, answers = self.feeder.sent_at, self.audit.answers
            self.waits.append(max(answers[name][1] - sent[name] for name in names if name in sent and name in answers))

    def add(self):
        if len(self.workers) == MAX_WORKERS:
            assert self.workers.pop(0).stop() == 0
        self._started += 1
        self._disturb()
        start = partial(ForkedWorker, self.cluster, self.folder / f"worker-{self._started}")
        self.workers.append(start(self.hosting, self.settings.batches, command=RIGGED, env=self._env))
        self.workers[-1].await_serving()

    def remove(self):
        self._find_company()
        worker = self.workers.pop(self.random.randrange(len(self.workers)))
        self._disturb()
        assert worker.stop() == 0, worker.child.output()

    def roll(self):
        """Restarts each worker in turn, as an upgrade does."""
        self._find_company()
        self._disturb()
        for worker in self.workers:
            worker.restart()

    def kill(self, point=None, wipe=False):
        worker = self._victim(point, "SIGKILL")
        worker.kill()
        if wipe:
            shutil.rmtree(worker.folder)
        worker.start()
        worker.await_serving()

    def wipe(self):
        self.kill(wipe=True)

    def pause(self, point=None):
        """Until another worker has served the partitions for a while, and so has state and models to be spoilt."""
        self._find_company()
        worker = self._victim(point, "SIGSTOP")
        os.kill(worker.pid, signal.SIGSTOP)
        other = next(other for other in self.workers if other is not worker)
        before = [_assignments(each) for each in (other, worker)]
        time.sleep(self.hosting.session_timeout)  # or the rebalance that added it might pass for its removal
        self._await(lambda: _assignments(other) > before[0])
        time.sleep(self.random.uniform(1.5, 3))
        os.kill(worker.pid, signal.SIGCONT)
        self._await(lambda: _assignments(worker) > before[1])

    def resend(self):
        self.feeder.resend()

    def backfill(self):
        self.feeder.backfill(1)

    def reversed_backfill(self):
        self.feeder.backfill(-1)

    def erase(self):
        self.feeder.erase()

    def switch_producers(self):
        self.feeder.switch_producers()

    def binge(self):
        self.feeder.binge(BINGE_EVENTS)

    def grow(self):
        self._partitions += self.random.randint(1, 2)
        grow(self.cluster, (EVENTS, LISTENERS, TRACKS), self._partitions)
        time.sleep(2)  # the feeder notices within one, and the workers only later

    def restart_broker(self):
        self._disturb()
        self.broker.restart()

    def kill_broker(self):
        self._disturb()
        self.broker.kill()
        self.broker.start()

    def kill_trainer(self):
        self._disturb()
        for worker in self.workers:
            for child in psutil.Process(worker.pid).children():
                child.kill()

    def _disturb(self):
        amid, self._amid = self._amid, None
        if amid:
            getattr(self, amid.replace("-", "_"))()

    def _find_company(self):
        if len(self.workers) == 1:
            amid, self._amid = self._amid, None
            self.add()
            self._amid = amid

    def _victim(self, point, blow):
        """Any worker or, given a point, the one that next passes it and there deals itself the blow."""
        self._disturb()
        if not point:
            time.sleep(self.random.uniform(0, 0.3))
            return self.random.choice(self.workers)
        (armed := self._wire.with_suffix(".new")).write_text(f"{point} {blow}")
        armed.rename(self._wire)
        until(lambda: not self._wire.exists(), PATIENCE_SECONDS)
        [taken] = self.folder.glob("wire.*")
        taken.unlink()
        time.sleep(0.2)  # for the worker to send itself the signal
        return next(worker for worker in self.workers if taken.suffix == f".{worker.pid}")

    def _await(self, condition):
        until(lambda: self._check_alive() or condition(), PATIENCE_SECONDS)

    def _check_alive(self):
        for worker in self.workers:
            assert worker.child.running, f"a worker ended with {worker.child.wait()}:\n{worker.child.output()[-9000:]}"


def _assignments(worker):
    return worker.child.output().count("serving partitions")


def draw(kinds, count, seed):
    """In shuffled rounds, so that every kind comes about equally often."""
    shuffle = random.Random(seed).sample
    return [kind for _ in range(0, count, len(kinds)) for kind in shuffle(kinds, len(kinds))][:count]


def run(args, seed, count):
    """One pipeline on a broker of its own. Returns its figures."""
    logging.disable()  # the clients complain ten times a second while the broker is away
    folder = Path(tempfile.mkdtemp(prefix="skipwise-faults-"))
    print(f"The logs of seed {seed} stay in {folder} if it fails.", file=sys.stderr)
    faults, deadline = draw(args.only, count, seed), time.monotonic() + 60 * args.minutes
    hosting = Hosting(
        session_timeout=args.session_timeout, standbys=args.standbys, static_membership=args.static_membership
    )
    with (Brokers if args.replicated else Broker)(folder / "broker") as broker:
        cluster = Cluster(brokers=broker.address, partitions=args.partitions)
        with Harness(broker, cluster, folder, seed, args.rate, hosting, args.deduplication) as harness:
            for number, fault in enumerate(faults, 1):
                # Every other blow to a process lands while some awkward input is on its way.
                amid = harness.random.choice(AMID) if fault not in INPUTS and harness.random.random() < 0.5 else None
                name = f"seed {seed}, {number:3}: {fault}" + (f" amid {amid}" if amid else "")
                try:
                    harness.suffer(fault, amid)
                except BaseException:
                    print(f"{time.strftime('%X')} {name}: FAILED", file=sys.stderr)
                    raise
                print(f"{time.strftime('%X')} {name}: exact at {len(harness.feeder.events):,} events", file=sys.stderr)
                if time.monotonic() > deadline:
                    faults = faults[:number]
                    break
    audit, events = harness.audit, harness.feeder.events
    shutil.rmtree(folder)
    waits = sorted(harness.waits)
    kinds = ", ".join(f"{count} {fault}" for fault, count in sorted(Counter(faults).items()))
    lines = [
        f"Seed {seed}, {len(faults)} faults: {kinds}",
        f"{len(events):,} events, none lost or counted twice; {audit.repeats:,} answers came again",
        f"{len(events) - len(audit.applied)} events were kept out by their listener's erasure",
        f"{audit.models} models, each published once",
        "The largest listener takes {:,} bytes, after {:,} events".format(*audit.largest),
    ]
    if args.drift:
        total, by_track = audit.weighted_drift()
        lines += [f"Weighted plays differ from an undisturbed run's by {total:.1%} in all, and {by_track:.1%} by track"]
    if waits:
        lines += [f"After {len(waits)} kills, the longest wait: median {median(waits):.1f} s, most {waits[-1]:.1f} s"]
    return "\n  ".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=100, help="in all")
    parser.add_argument("--pipelines", type=int, default=1, help="side by side, each with the next seed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS, metavar="FAULT", help=", ".join(FAULTS))
    parser.add_argument("--rate", type=int, default=100, help="events a second")
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--session-timeout", type=float, default=4.0)
    parser.add_argument("--replicated", action="store_true", help="on three brokers, whose faults hit the main leader")
    parser.add_argument("--standbys", type=int, default=0)
    parser.add_argument("--static-membership", action="store_true", help="with a session timeout that covers a restart")
    parser.add_argument(
        "--deduplication", choices=("on", "no-ids", "no-offsets"), default="on", help="the others must fail"
    )
    parser.add_argument("--drift", action="store_true", help="also compare weighted plays with an undisturbed run's")
    parser.add_argument("--minutes", type=float, default=math.inf, help="after which no further fault begins")
    args = parser.parse_args()
    counts = [len(range(n, args.faults, args.pipelines)) for n in range(args.pipelines)]
    with ProcessPoolExecutor(args.pipelines) as pool:
        for figures in pool.map(partial(run, args), itertools.count(args.seed), counts):
            print(figures)


if __name__ == "__main__":
    main()
