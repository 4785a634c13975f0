"""The child process that trains. It alone imports torch, yields the processor to serving, and dies with the worker.

Torch takes more memory than the rest of a worker, so the process ends when it has no work.
"""

import asyncio
import importlib
import itertools
import os
import struct
import sys
import threading
from queue import SimpleQueue

from ...models.training.batch_run import Job, Trained, train
from ...schemas.errors import SkipwiseError
from ...schemas.internal import pack, unpack

LINGER_SECONDS = 15  # after its last job, or the last sign that one is near

_LENGTH = struct.Struct("<Q")


class TrainingFailed(Exception):
    """A policy failed, or the child ended without an answer. The next job starts another."""


class TrainingProcess:
    def __init__(self) -> None:
        self._child: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._ending: asyncio.Task[None] | None = None

    async def prepare(self) -> None:
        """A job is near. Importing torch takes seconds, which can pass meanwhile."""
        if not self._turn.locked():
            async with self._turn:
                await self._start()
                self._linger()

    async def train(self, job: Job) -> Trained:
        # Shielded, so that a job given up in a rebalance does not leave its answer in the pipe for the next.
        exchange = asyncio.create_task(self._exchange(pack(job)))
        exchange.add_done_callback(lambda _: exchange.cancelled() or exchange.exception())  # nobody may be waiting
        answer: Trained | str = unpack(await asyncio.shield(exchange), Trained | str)
        if isinstance(answer, str):
            raise TrainingFailed(answer)
        return answer

    async def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            if child.returncode is None:
                child.kill()
            await child.wait()

    async def _start(self) -> asyncio.subprocess.Process:
        if self._child is None:
            self._child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                # Ctrl-C is for the worker. A new session would also do, but Linux would then ignore the priority.
                preexec_fn=os.setpgrp,
                limit=2**22,
            )
        return self._child

    async def _exchange(self, job: bytes) -> bytes:
        async with self._turn:
            child = await self._start()
            assert child.stdin and child.stdout
            try:
                if child.stdin.is_closing():
                    raise BrokenPipeError
                child.stdin.writelines([_LENGTH.pack(len(job)), job])
                (length,) = _LENGTH.unpack(await child.stdout.readexactly(_LENGTH.size))
                return await child.stdout.readexactly(length)
            except (asyncio.IncompleteReadError, ConnectionError):
                self._child = None
                raise TrainingFailed(f"the training process ended with status {await child.wait()}") from None
            finally:
                self._linger()

    def _linger(self) -> None:
        async def end() -> None:
            await asyncio.sleep(LINGER_SECONDS)
            async with self._turn:
                await self.stop()

        if self._ending:
            self._ending.cancel()
        self._ending = asyncio.create_task(end())


def _listen(jobs: SimpleQueue[bytes]) -> None:
    with open(0, "rb", closefd=False) as pipe:
        while len(length := pipe.read(_LENGTH.size)) == _LENGTH.size:
            jobs.put(pipe.read(*_LENGTH.unpack(length)))
    os._exit(0)  # the worker is gone, perhaps in the middle of a job


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not write into the answers
    jobs: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    importlib.import_module("...models.attention.training", __package__)  # torch, before the first job waits for it
    for number in itertools.count():
        # Torch goes on importing during its first job. At low priority, on a busy machine, that would take minutes.
        if number == 1:
            os.nice(10)
        try:
            answer = pack(train(unpack(jobs.get(), Job)))
        except SkipwiseError as error:
            answer = pack(str(error))
        answers.writelines([_LENGTH.pack(len(answer)), answer])
        answers.flush()


if __name__ == "__main__":
    _serve()
