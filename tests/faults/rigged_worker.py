"""`skipwise worker`, with trip wires for the fault harness.

The harness arms a wire by writing "POINT SIGNAL" into the file that TRIP_WIRE names. The worker that next passes
that point takes the file and sends itself the signal. DEDUPLICATION makes the core take repeats for news:
`no-ids` resent events, and `no-offsets` the internal records that a crash has sent twice.
"""

import os
import signal
import sys
from pathlib import Path
from unittest.mock import patch

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from skipwise.agents.runtime import batch_state, lease, tables, training_process
from skipwise.cli.main import main
from skipwise.models.steps import sessions
from skipwise.models.steps.attention import Attention
from skipwise.models.steps.batch import Batch

WIRE = Path(os.environ["TRIP_WIRE"])


def trip(point):
    try:
        armed, name = WIRE.read_text().split()
        if armed != point:
            return
        WIRE.rename(WIRE.with_suffix(f".{os.getpid()}"))
    except FileNotFoundError:
        return
    os.kill(os.getpid(), getattr(signal, name))


def wire(owner, name, before=None, after=None):
    usual = getattr(owner, name)

    async def wired(*arguments, **options):
        trip(before)
        result = await usual(*arguments, **options)
        trip(after)
        return result

    setattr(owner, name, wired)


wire(training_process.TrainingProcess, "train", after="training")  # the model is made, and nothing of it is in Kafka
wire(batch_state, "write_model", after="publication")  # its chunks are in Kafka, in an open transaction
wire(lease.Lease, "_write", before="checkpoint")  # the outputs are in Kafka, and the state is not
wire(tables.Shard, "save", before="saving")  # the state is in Kafka, but not on disk, nor are the offsets committed


def forgetful(owner, name, forget):
    usual = getattr(owner, name)
    setattr(owner, name, lambda self, record: (forget(self), usual(self, record))[1])


if os.environ["DEDUPLICATION"] == "no-ids":
    patch.object(sessions, "_hashed", lambda _: int.from_bytes(os.urandom(8))).start()
if os.environ["DEDUPLICATION"] == "no-offsets":
    forgetful(Attention, "step", lambda self: setattr(self, "_offset", -1))
    forgetful(Batch, "receive", lambda self: self._pending.received.update(dict.fromkeys(self._pending.received, -1)))

sys.exit(main())
