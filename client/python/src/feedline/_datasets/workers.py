"""Runs tasks in worker processes, and gives each one's results in order."""

import collections
import contextlib
import itertools
import logging
import multiprocessing
import os
import select
import signal
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any, Protocol

import torch

from feedline._datasets import worker_process
from feedline._datasets.arguments import Arguments
from feedline._datasets.channel import TrainerEnd
from feedline._datasets.failure import Failure
from feedline._datasets.worker_process import MakeJob

# How long a worker that was forked beside a running trainer may take to start, each time.
_START_SECONDS = (1, 1, 2, 2, 4, 8, 16)

_log = logging.getLogger("feedline")

# A worker learns of the trainer's end by its socket, so no other child may keep that open.
_ends: weakref.WeakSet[TrainerEnd] = weakref.WeakSet()


def _close_inherited() -> None:
    for end in _ends:
        end.close()


# Reading the state waits for a draw in another thread, whose lock a child would inherit.
os.register_at_fork(before=torch.default_generator.get_state, after_in_child=_close_inherited)


class Workers(Protocol):
    # How many there are, at least 1, and how many tasks they should have between them.
    count: int
    window: int
    # For a loader with no workers: where this epoch's tasks have run.
    has_read_here: bool
    has_forked: bool

    def begin(self, seed: int) -> None:
        """Begins an epoch. The first worker has that seed, and each later one the next."""

    def map(self, tasks: Iterator[Any]) -> Iterator[Any]:
        """The result of each of an epoch's tasks, or a Failure. Any worker may do any of them."""

    def submit(self, worker: int, task: Any) -> None: ...

    def receive(self, worker: int) -> Any:
        """The result of that worker's oldest task, or a Failure."""

    def end(self) -> None:
        """Ends the epoch, and drops the tasks that are left."""

    def close(self) -> None: ...


class WorkerTraceback(Exception):
    """The cause of an exception that came from a worker."""


class Processes:
    has_read_here = has_forked = False

    def __init__(self, arguments: Arguments, make_job: MakeJob) -> None:
        self._arguments, self._make_job = arguments, make_job
        self.count, depth = arguments.num_workers, arguments.prefetch_factor or 1
        # The batch that the trainer holds counts as one, which saves each worker a segment.
        self.window = self.count * depth - (self.count > 1 and depth > 1)
        self._workers: list[_Worker] = []
        self._pid = os.getpid()
        weakref.finalize(self, _stop, self._workers, self._pid)

    def begin(self, seed: int) -> None:
        if self._pid != os.getpid():
            self._workers.clear()
            self._pid = os.getpid()
        try:
            for number, worker in enumerate(self._workers):
                while worker.tasks:
                    self.receive(number)
            while (number := len(self._workers)) < self.count:
                self._workers.append(self._start(number, seed + number))
        except BaseException:
            self.close()
            raise

    def map(self, tasks: Iterator[Any]) -> Iterator[Any]:
        turns = zip(itertools.cycle(range(self.count)), tasks, strict=False)
        pending: collections.deque[int] = collections.deque()
        coming = next(turns, None)

        def fill() -> None:
            nonlocal coming
            while coming and len(pending) < self.window:
                pending.append(coming[0])
                self.submit(*coming)
                coming = next(turns, None)
                if not coming and not self._arguments.persistent_workers:
                    # They then exit while the trainer has the last batches.
                    for worker in self._workers:
                        worker.send(None)

        fill()
        while pending:
            result = self.receive(pending.popleft())
            fill()
            yield result

    def submit(self, worker: int, task: Any) -> None:
        self._workers[worker].submit(task)

    def receive(self, worker: int) -> Any:
        try:
            result = self._receive(worker)
        except BaseException:
            # Part of a message may have been read.
            _stop(self._workers, self._pid, grace=0)
            raise
        if isinstance(result, Failure):
            result.error.__cause__ = WorkerTraceback(result.text)
        return result

    def end(self) -> None:
        if not self._arguments.persistent_workers:
            self.close()

    def close(self) -> None:
        _stop(self._workers, self._pid)

    def _start(self, number: int, seed: int) -> "_Worker":
        """A fork hangs if another thread had locked a generator just then. It is made again."""
        context = self._arguments.multiprocessing_context or multiprocessing
        is_main = threading.current_thread() is threading.main_thread()
        for seconds in () if is_main or context.get_start_method() != "fork" else _START_SECONDS:
            worker = _Worker(self._arguments, self._make_job, number, seed, greets=True)
            if worker.has_greeted(seconds):
                return worker
            _stop([worker], self._pid, grace=0)
        return _Worker(self._arguments, self._make_job, number, seed, greets=False)

    def _receive(self, number: int) -> Any:
        worker = self._workers[number]
        with contextlib.suppress(EOFError):
            return worker.receive(self._arguments.timeout)
        death = worker.describe_death()
        # A map-style dataset's batch does not depend on those before.
        if not self._arguments.is_iterable:
            _log.warning("%s; a new one takes over", death)
            tasks = worker.tasks
            worker = self._workers[number] = self._start(number, worker.seed)
            for task in tasks:
                worker.submit(task)
            with contextlib.suppress(EOFError):
                return worker.receive(self._arguments.timeout)
            death = f"{worker.describe_death()}, as the one before it had on the same batch"
        raise RuntimeError(
            f"{death}. See what it has printed. If memory ran out, use fewer workers or smaller "
            "batches. With num_workers=0 the dataset runs in this process, and needs no pickling"
        )


class _Worker:
    def __init__(
        self, arguments: Arguments, make_job: MakeJob, number: int, seed: int, greets: bool
    ) -> None:
        self.number, self.seed = number, seed
        self.tasks: collections.deque[Any] = collections.deque()
        own, other = socket.socketpair()
        own.setblocking(True)
        self.end = TrainerEnd(own)
        _ends.add(self.end)
        with other:
            self.process = (arguments.multiprocessing_context or multiprocessing).Process(
                target=worker_process.run,
                args=(other, make_job, arguments.setup, number, seed, greets),
                daemon=True,
            )
            self.process.start()
        self._poll = select.poll()
        self._poll.register(own, select.POLLIN)

    def has_greeted(self, seconds: float) -> bool:
        return bool(self._poll.poll(1000 * seconds) and self.end.connection.recv(1))

    def submit(self, task: Any) -> None:
        self.send(task)
        self.tasks.append(task)

    def send(self, message: Any) -> None:
        # If it has died, `receive` tells.
        with contextlib.suppress(ConnectionError):
            self.end.send(message)

    def receive(self, timeout: float) -> Any:
        """Raises EOFError if it has died."""
        deadline = time.monotonic() + (timeout or float("inf"))
        while True:
            if self._poll.poll(1000 * max(min(deadline - time.monotonic(), 1), 0)):
                try:
                    reply = self.end.receive()
                except ConnectionError:
                    raise EOFError from None
                if reply is not None:
                    self.tasks.popleft()
                    return self.end.unpack(reply)
            # A child of the worker's may keep the socket open.
            elif not self.process.is_alive() and not self._poll.poll(0):
                raise EOFError
            elif time.monotonic() >= deadline:
                raise RuntimeError(
                    f"DataLoader timed out after {timeout} seconds: worker {self.number} has not "
                    "finished its batch. Raise `timeout`, or find the cause with num_workers=0"
                )

    def describe_death(self) -> str:
        _stop([self], os.getpid())
        code = self.process.exitcode
        how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
        return f"the loader's worker {self.number} (pid {self.process.pid}) {how}"


def _stop(workers: list[_Worker], pid: int, grace: float = worker_process.GRACE_SECONDS) -> None:
    stopping, workers[:] = workers[:] if pid == os.getpid() else [], []
    for worker in stopping:
        worker.end.close()
    deadline = time.monotonic() + grace
    for worker in stopping:
        worker.process.join(max(deadline - time.monotonic(), 0))
        worker.process.kill()
        worker.process.join()
