"""Runs the tasks of a loader that has no workers."""

import collections
import dataclasses
import multiprocessing
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from torch.utils.data._utils import worker as torch_worker

from feedline._base.error import Error
from feedline._datasets.arguments import Arguments, Setup
from feedline._datasets.failure import Failure
from feedline._datasets.stacking import TrainerStacker
from feedline._datasets.threads import TrainerThread
from feedline._datasets.worker_process import Job, MakeJob
from feedline._datasets.workers import Processes, Workers

_T = TypeVar("_T")


def make_workers(arguments: Arguments, make_job: MakeJob) -> Workers:
    return (Processes if arguments.num_workers else _InTrainer)(arguments, make_job)


def call_in_fork(arguments: Arguments, function: Callable[[], _T]) -> _T:
    fork = _fork(arguments, lambda _: lambda _: function())
    try:
        fork.submit(0, True)
        result = fork.receive(0)
    finally:
        fork.close()
    if isinstance(result, Failure):
        raise result.error
    return result  # type: ignore[no-any-return]


class _InTrainer:
    """Does each task when its result is asked for.

    A task borrows the global generators, which all threads share. So once a thread beside the
    trainer's asks, the rest of the epoch is read in a forked process.
    """

    count = window = 1

    def __init__(self, arguments: Arguments, make_job: MakeJob) -> None:
        self._arguments, self._make_job = arguments, make_job
        self._trainer = TrainerThread()
        self._job: Job | None = None
        self._fork: Processes | None = None
        self._tasks: collections.deque[Any] = collections.deque()
        self.has_read_here = self.has_forked = False

    def begin(self, seed: int) -> None:
        # Like a new worker, it looks at the dataset anew.
        self.end()
        self.has_read_here = self.has_forked = False

    def map(self, tasks: Iterator[Any]) -> Iterator[Any]:
        return map(self._run, tasks)

    def submit(self, worker: int, task: Any) -> None:
        self._tasks.append(task)

    def receive(self, worker: int) -> Any:
        return self._run(self._tasks.popleft())

    def end(self) -> None:
        if self._fork is not None:
            self._fork.close()
        self._job = self._fork = None
        self._tasks.clear()

    close = end

    def _run(self, task: Any) -> Any:
        if self._fork is None and self._trainer.is_elsewhere():
            job, make_job = self._job, self._make_job
            self._fork = _fork(self._arguments, lambda setup: job or make_job(setup))
            self.has_forked = True
        if self._fork is not None:
            self._fork.submit(0, task)
            return self._fork.receive(0)
        if self._job is None:
            self._job = self._make_job(self._arguments.setup._replace(stacker=TrainerStacker()))
            self.has_read_here = True
        try:
            return self._job(task)
        except Exception as error:
            return Failure(error)


def _fork(arguments: Arguments, make_job: MakeJob) -> Processes:
    """A copy of this process, in which the dataset can't tell that it is in a worker."""
    if multiprocessing.current_process().daemon:
        raise Error(
            "FAILED_PRECONDITION",
            "a thread beside the trainer's would disturb its random generators, and a daemonic "
            "process can start no other to read in. Read the loader in the main thread",
        )

    def make_hidden_job(setup: Setup) -> Job:
        torch_worker._worker_info = None
        return make_job(setup)

    own = dataclasses.replace(
        arguments,
        num_workers=1,
        timeout=0,
        worker_init_fn=None,
        persistent_workers=False,
        multiprocessing_context=multiprocessing.get_context("fork"),
    )
    fork = Processes(own, make_hidden_job)
    fork.begin(0)
    return fork
