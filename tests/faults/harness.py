"""Real workers on a real broker, under a steady replay and one fault after another.

    uv run python tests/faults/harness.py --faults 100 --seed 1

After each fault the replay rests, and the audit reads back from Kafka that nothing was lost or counted twice.
"""

import argparse
import logging
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from commands import until
from faults.audit import Audit
from faults.feeder import Feeder
from workers import WorkerProcess, await_rest

from skipwise.schemas.cluster import Cluster
from skipwise.schemas.settings import Batches, Settings
from skipwise.schemas.worker import Hosting
from skipwise.streams.broker import Broker
from skipwise.streams.topics import ensure_topics

POINTS = ("training", "publication", "checkpoint", "saving")
FAULTS = (
    *("kill", "wipe", "pause", "add", "remove", "resend", "restart-broker", "kill-broker", "kill-trainer"),
    *(f"{blow}-in-{point}" for blow in ("kill", "pause") for point in POINTS),
)
MAX_WORKERS = 3
RIGGED = (sys.executable, str(Path(__file__).with_name("rigged_worker.py")))


class Harness:
    def __init__(self, broker, cluster, folder, seed, rate=100, hosting=None, deduplication="on"):
        self.broker, self.cluster, self.folder = broker, cluster, folder
        self.random = random.Random(seed)
        self.hosting = hosting or Hosting()
        self.settings = Settings(batches=Batches(batch_hours=1, batch_events=2 * rate))
        self.audit = Audit(cluster, self.settings)
        self.feeder = Feeder(cluster, seed, rate)
        self.workers = []
        self.waits = []  # after each kill, the longest that an event waited for its answer
        self._wire = folder / "wire"
        self._env = {"TRIP_WIRE": str(self._wire), "DEDUPLICATION": deduplication}
        self._started = 0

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

    def suffer(self, fault):
        first = len(self.feeder.events)
        self.feeder.flow()
        time.sleep(self.random.uniform(0.5, 2))
        blow, _, point = fault.partition("-in-")
        getattr(self, blow.replace("-", "_"))(*filter(None, [point]))
        time.sleep(1)
        self.feeder.rest()
        await_rest(self.cluster, check=self._check_alive)
        events = self.feeder.events
        self.audit.check(events)
        if blow in ("kill", "wipe"):
            answered = (self.audit.answers[event.listener, event.id][1] for event in events[first:])
            self.waits.append(max(at - sent for at, sent in zip(answered, self.feeder.sent_at[first:], strict=True)))

    def add(self):
        if len(self.workers) == MAX_WORKERS:
            self.remove()
        self._started += 1
        start = partial(WorkerProcess, self.cluster, self.folder / f"worker-{self._started}")
        self.workers.append(start(self.hosting, self.settings.batches, command=RIGGED, env=self._env))
        self.workers[-1].await_serving()

    def remove(self):
        if len(self.workers) == 1:
            self.add()
        worker = self.workers.pop(self.random.randrange(len(self.workers)))
        assert worker.stop() == 0, worker.child.output()

    def kill(self, point=None, wipe=False):
        worker = self._tripped(point, "SIGKILL") if point else self.random.choice(self.workers)
        worker.kill()
        if wipe:
            shutil.rmtree(worker.folder)
        worker.start()
        worker.await_serving()

    def wipe(self):
        self.kill(wipe=True)

    def pause(self, point=None):
        """Until another worker has served the partitions for a while, and so has state and models to be spoilt."""
        if len(self.workers) == 1:
            self.add()
        worker = self._tripped(point, "SIGSTOP") if point else self.random.choice(self.workers)
        os.kill(worker.pid, signal.SIGSTOP)
        other = next(other for other in self.workers if other is not worker)
        before = [_assignments(each) for each in (other, worker)]
        until(lambda: _assignments(other) > before[0], self.hosting.session_timeout + 60)
        time.sleep(self.random.uniform(2, 4))
        os.kill(worker.pid, signal.SIGCONT)
        until(lambda: self._check_alive() or _assignments(worker) > before[1], 90)

    def resend(self):
        """Recent events, whose ids are known, and the first ones, which in a long run are too old to tell."""
        events = self.feeder.events
        self.feeder.resend(events[-self.random.randint(20, 500) :] + events[:50])

    def restart_broker(self):
        self.broker.restart()

    def kill_broker(self):
        self.broker.kill()
        self.broker.start()

    def kill_trainer(self):
        for worker in self.workers:
            for child in psutil.Process(worker.pid).children():
                child.kill()

    def _tripped(self, point, blow):
        (armed := self._wire.with_suffix(".new")).write_text(f"{point} {blow}")
        armed.rename(self._wire)
        until(lambda: not self._wire.exists(), 120)
        [taken] = self.folder.glob("wire.*")
        taken.unlink()
        time.sleep(0.2)  # for the worker to send itself the signal
        return next(worker for worker in self.workers if taken.suffix == f".{worker.pid}")

    def _check_alive(self):
        for worker in self.workers:
            assert worker.child.running, f"a worker ended by itself:\n{worker.child.output()[-3000:]}"


def _assignments(worker):
    return worker.child.output().count("serving partitions")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS, metavar="FAULT", help=", ".join(FAULTS))
    parser.add_argument("--rate", type=int, default=100, help="events a second")
    parser.add_argument("--session-timeout", type=float, default=Hosting().session_timeout)
    parser.add_argument(
        "--deduplication", choices=("on", "no-ids", "no-offsets"), default="on", help="the others must fail"
    )
    args = parser.parse_args()
    logging.disable()  # the feeder's client complains ten times a second while the broker is away
    folder = Path(tempfile.mkdtemp(prefix="skipwise-faults-"))
    print(f"The logs stay in {folder} if the run fails.", file=sys.stderr)
    faults = random.Random(args.seed).choices(args.only, k=args.faults)
    with Broker(folder / "broker") as broker:
        cluster = Cluster(brokers=broker.address)
        hosting = Hosting(session_timeout=args.session_timeout)
        with Harness(broker, cluster, folder, args.seed, args.rate, hosting, args.deduplication) as harness:
            for number, fault in enumerate(faults, 1):
                print(f"{time.strftime('%X')} {number:3} {fault:20}", end=" ", file=sys.stderr, flush=True)
                kills = len(harness.waits)
                harness.suffer(fault)
                wait = f", served again in {harness.waits[-1]:.1f} s" if len(harness.waits) > kills else ""
                print(f"exact: {len(harness.feeder.events):,} events{wait}", file=sys.stderr)
    audit, waits = harness.audit, sorted(harness.waits)
    print(f"{len(faults)} faults: {', '.join(f'{n} {fault}' for fault, n in sorted(Counter(faults).items()))}")
    print(f"{len(audit.answers):,} events, none lost or counted twice; {audit.repeats:,} answers came again")
    print(f"{audit.models} models, each published once")
    if waits:
        print(
            f"After {len(waits)} kills, the longest wait: median {waits[len(waits) // 2]:.1f} s, most {waits[-1]:.1f} s"
        )
    total, tracks = audit.weighted_drift(harness.feeder.events)
    print(f"Weighted plays differ from an undisturbed run's by {total:.1%} in all, and {tracks:.1%} by track")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
