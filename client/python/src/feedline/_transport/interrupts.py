"""Keeps Ctrl-C and SIGTERM away from code that is not safe to interrupt.

A signal's handler runs on the main thread and may raise anywhere, also between taking a lock and
the block that would release it. grpcio and `threading` then hang or crash. So the main thread hands
such code to a helper thread, and waits on a SimpleQueue, which is safe to interrupt.
"""

import _thread
import atexit
import collections
import contextlib
import math
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")

# Helpers beyond so many end once they have been idle for a while.
_MAX_IDLE_HELPERS = 4
_IDLE_SECONDS = 0.5
# A signal that the kernel gives to another thread does not end the main thread's wait.
_WAKE_SECONDS = 0.1
_EXIT_SECONDS = 2
_ERRAND_SECONDS = 0.001


class _Abandoned(BaseException):
    """Unwinds a helper's task as the interrupt would have."""


class _Task:
    def __init__(
        self, function: Callable[[], Any], stop: Callable[[], object] | None = None
    ) -> None:
        self.function, self.stop = function, stop
        # The result and the exception, of which one is None.
        self.outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        self.closers: list[Callable[[], object]] = []
        self.is_abandoned = False

    def run(self) -> None:
        try:
            self.outcome.put((self.function(), None))
        except BaseException as error:
            self.outcome.put((None, error))
        finally:
            _unfinished.discard(self)

    def close_all(self) -> None:
        for close in self.closers[::-1]:
            close()


_idle: list[queue.SimpleQueue[_Task]] = []
# By the id of the helper thread.
_running: dict[int, _Task] = {}
# These include the tasks whose thread has yet to begin.
_unfinished: set[_Task] = set()
_is_exiting = False
_open_errands: set["Errands"] = set()


class Errands:
    """Has functions called by a thread of the user's, while that waits here for a result."""

    def __init__(self) -> None:
        self._waiting: collections.deque[_Task] = collections.deque()
        _open_errands.add(self)

    def run(self, function: Callable[[], _T]) -> _T:
        """Raises InterruptedError on closing, and if `function` raises in the user's thread."""
        task = _Task(function)
        self._waiting.append(task)
        while self in _open_errands:
            with contextlib.suppress(queue.Empty):
                result, error = task.outcome.get(timeout=_WAKE_SECONDS)
                if error is None:
                    return result  # type: ignore[no-any-return]
                break
        raise InterruptedError

    def close(self) -> None:
        _open_errands.discard(self)

    def run_next(self) -> None:
        try:
            task = self._waiting.popleft()
        except IndexError:
            return
        try:
            task.outcome.put((task.function(), None))
        except BaseException as error:
            task.outcome.put((None, error))
            raise


def shielded(function: Callable[[], _T]) -> _T:
    """Calls `function` off the main thread. An interrupt ends the wait, and abandons the call."""
    thread = threading.get_ident()
    if thread != threading.main_thread().ident and (thread in _running or not _open_errands):
        return function()
    task = _Task(function)
    try:
        _start(task)
    except BaseException:
        _abandon(task)
        raise
    return _result(task)  # type: ignore[no-any-return]


class Background(Generic[_T]):
    """Calls `function` on a helper thread. If the program exits meanwhile, `stop` must end it."""

    def __init__(self, function: Callable[[], _T], stop: Callable[[], object]) -> None:
        self._task = _Task(function, stop)
        _start(self._task)

    @property
    def is_done(self) -> bool:
        return not self._task.outcome.empty()

    def result(self) -> _T:
        """Call it once. An interrupt ends the wait, and abandons the call."""
        return _result(self._task)  # type: ignore[no-any-return]


def _result(task: _Task) -> Any:
    try:
        result, error = _wait_running_errands(task)
    except BaseException:
        _abandon(task)
        raise
    if error is None:
        return result
    try:
        raise error
    finally:
        del error  # Or a cycle would keep all that its traceback holds.


def _abandon(task: _Task) -> None:
    task.is_abandoned = True
    _start(_Task(task.close_all))


def close_if_abandoned(close: Callable[[], object]) -> None:
    """If the running `shielded` call is abandoned, calls `close`: maybe twice, on any thread."""
    if task := _running.get(threading.get_ident()):
        task.closers.append(close)
        if task.is_abandoned:
            close()
            raise _Abandoned


def stop_if_abandoned() -> None:
    if (task := _running.get(threading.get_ident())) and task.is_abandoned:
        raise _Abandoned


def clean_up(function: Callable[[], object], seconds: float) -> None:
    """Calls `function` on a helper thread, and waits up to `seconds`. It is never abandoned."""
    task = _Task(function)
    _start(task)
    if seconds > 0 and (error := _wait(task, seconds)[1]):
        raise error


def _start(task: _Task) -> None:
    """It takes no lock, since the collector or a signal's handler may call it at any point."""
    _unfinished.add(task)
    if _is_exiting:  # Nothing would wait for a thread.
        task.run()
        return
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        try:
            # Not Thread.start, which waits on an Event and so is not safe to interrupt.
            _thread.start_new_thread(_serve, (inbox,))
        except RuntimeError:  # As from Python 3.12 on, once the program has begun to exit.
            task.run()
            return
    inbox.put(task)


def _wait(task: _Task, seconds: float) -> tuple[Any, BaseException | None]:
    while seconds > 0:
        try:
            return task.outcome.get(timeout=_WAKE_SECONDS)
        except queue.Empty:
            seconds -= _WAKE_SECONDS
    return None, None


def _wait_running_errands(task: _Task) -> tuple[Any, BaseException | None]:
    while _open_errands:
        with contextlib.suppress(queue.Empty):
            return task.outcome.get(timeout=_ERRAND_SECONDS)
        for errands in _open_errands.copy():
            errands.run_next()
    return _wait(task, math.inf)


def _serve(inbox: queue.SimpleQueue[_Task]) -> None:
    helper = threading.get_ident()
    while True:
        try:
            is_spare = len(_idle) > _MAX_IDLE_HELPERS
            _running[helper] = inbox.get(timeout=_IDLE_SECONDS if is_spare else None)
        except queue.Empty:
            with contextlib.suppress(ValueError):  # A task is on its way.
                _idle.remove(inbox)
                return
            continue
        _running[helper].run()
        del _running[helper]
        _idle.append(inbox)


@atexit.register
def _let_helpers_finish() -> None:
    """Exiting would stop them inside grpcio, or before they have removed a daemon's folder.

    Up to Python 3.11, a thread that begins while the interpreter shuts down also crashes it.
    """
    global _is_exiting
    deadline = time.monotonic() + _EXIT_SECONDS
    for task in _unfinished.copy():
        if task.stop:
            _start(_Task(task.stop))
    _is_exiting = True
    with contextlib.suppress(KeyboardInterrupt):
        while _unfinished and time.monotonic() < deadline:
            time.sleep(0.01)


def _forget_helpers() -> None:
    _idle.clear()
    _running.clear()
    _unfinished.clear()
    _open_errands.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)
