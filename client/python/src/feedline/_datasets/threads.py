"""Tells whether the current thread may borrow the global random generators."""

import sys
import threading
from types import FrameType

from feedline._base import libraries


class TrainerThread:
    """Make it in the thread that makes the loader."""

    def __init__(self) -> None:
        self._maker = threading.current_thread()
        self._is_maker_trainer = False

    def is_elsewhere(self) -> bool:
        """Whether the trainer may be drawing random numbers while this thread reads."""
        thread = threading.current_thread()
        if thread is not self._maker:
            return thread is not threading.main_thread()
        # Some frameworks, such as Ray Train, run the whole trainer in a thread.
        self._is_maker_trainer = (
            self._is_maker_trainer
            or thread is threading.main_thread()
            or not _main_thread_runs_users_code()
        )
        return not self._is_maker_trainer


def _main_thread_runs_users_code() -> bool:
    frame: FrameType | None = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None and libraries.is_library(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None
