"""What runs in a worker process."""

import contextlib
import functools
import gc
import os
import pickle
import queue
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data._utils import worker

from feedline._base import random_generators
from feedline._datasets import generator_states
from feedline._datasets.arguments import Setup
from feedline._datasets.channel import WorkerEnd
from feedline._datasets.failure import Failure
from feedline._datasets.stacking import WorkerStacker

# Does one task after another. It is made in the process that runs it.
Job = Callable[[Any], Any]
MakeJob = Callable[[Setup], Job]

# A worker whose trainer has gone gets this long to finish its batch.
GRACE_SECONDS = 5


def run(
    connection: socket.socket, make_job: MakeJob, setup: Setup, number: int, seed: int, greets: bool
) -> None:
    """With `greets`, it first sends one byte to say that it can use the global generators."""
    # The collector would write to every object of the trainer's, and so copy their pages.
    gc.freeze()
    # Ctrl-C is for the trainer, and so is any handler of its own.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    torch.set_num_threads(1)
    connection.setblocking(True)
    if greets:
        generator_states.save(random_generators.global_generators())
        connection.sendall(b"\1")
    end = WorkerEnd(connection)
    setup = setup._replace(stacker=WorkerStacker(end.lender))
    worker._worker_info = worker.WorkerInfo(
        id=number, num_workers=setup.num_workers, seed=seed, dataset=setup.dataset
    )
    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive_tasks, args=(end, tasks), daemon=True).start()

    @functools.cache
    def job() -> Job:
        generator_states.seed_globals(seed)
        if setup.worker_init_fn is not None:
            setup.worker_init_fn(number)
        return make_job(setup)

    with contextlib.suppress(ConnectionError):
        while (task := tasks.get()) is not None:
            try:
                packed = end.pack(job()(task))
            except Exception as error:
                packed = end.pack(_failure(error, number))
            setup.stacker.end()
            end.send(packed)


def _receive_tasks(end: WorkerEnd, tasks: queue.SimpleQueue[Any]) -> None:
    """In a thread, so that the trainer never waits to send, and its end is noticed."""
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            tasks.put(end.receive())
    tasks.put(None)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


class _Copy:
    """Unpickles as an exception, without the call of `__init__` that many don't survive."""

    def __init__(self, kind: type[Exception], args: Any, attributes: dict[str, Any]) -> None:
        self._parts = kind, args, attributes

    def __reduce__(self) -> Any:
        return _make_exception, self._parts


def _make_exception(kind: type[Exception], args: Any, attributes: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return error


def _failure(error: Exception, number: int) -> Failure:
    """With the exception itself if that survives pickling, or else with the nearest that does."""
    text = f"in the loader's worker {number}:\n{''.join(traceback.format_exception(error))}"
    kinds = [kind for kind in type(error).__mro__ if issubclass(kind, Exception)]
    copies = [_Copy(type(error), error.args, vars(error))]
    copies += [_Copy(kind, (str(error),), {}) for kind in kinds]
    for candidate in (error, *copies):
        with contextlib.suppress(Exception):
            if str(pickle.loads(pickle.dumps(candidate))) == str(error):
                return Failure(candidate, text)  # type: ignore[arg-type]
    return Failure(Exception(), text)
