"""Receives and unpacks a stream's next batches while the trainer works on those before."""

import collections
import functools
import itertools
from collections.abc import Callable
from typing import Any

from feedline._base.error import Error
from feedline._fleet.batch_source import BatchSource
from feedline._transport.assembler import ReceivedBatch
from feedline._transport.interrupts import Background

# Work on a batch that belongs in the background too, such as copying it to a device.
Prepare = Callable[[Any], Any]

_MAX_BATCHES = 1024

# Some batches, and what follows them: an exception, the end, or None if there are more.
_Delivery = tuple[list[ReceivedBatch], BaseException | None]


class ReadAhead:
    """Keeps one delivery ahead of the one in use, which bounds its memory.

    A delivery is a batch, and those that have come in the same reply. Used by one thread at a time.
    """

    def __init__(self, source: BatchSource, prepare: Prepare | None) -> None:
        self._receive = functools.partial(_receive, source, prepare)
        self._stop = source.close
        self._coming: Background[_Delivery] | None = None
        self._ending: BaseException | None = None
        self.ready: collections.deque[ReceivedBatch] = collections.deque()
        # The error came while nobody was waiting, so its cause may have passed.
        self.has_stale_error = False

    def fill(self) -> collections.deque[ReceivedBatch]:
        """Returns `ready` once it has a batch. Raises the stream's error, or StopIteration."""
        if self._ending is None:
            coming = self._coming or Background(self._receive, self._stop)
            was_done = coming is self._coming and coming.is_done
            batches, self._ending = coming.result()
            self._coming = None if self._ending else Background(self._receive, self._stop)
            self.ready.extend(batches)
            self.has_stale_error = was_done and isinstance(self._ending, Error)
        if not self.ready:
            # Asking again asks the source again.
            ending, self._ending = self._ending, None
            assert ending is not None
            try:
                raise ending
            finally:
                del ending  # Or a cycle would keep all that its traceback holds.
        return self.ready


def _receive(source: BatchSource, prepare: Prepare | None) -> _Delivery:
    batches: list[ReceivedBatch] = []
    try:
        if (received := source.next()) is None:
            return batches, StopIteration()
        arrived = [received, *itertools.islice(iter(source.poll, None), _MAX_BATCHES)]
        batches.extend(
            ((header, cursor, prepare(batch)) for header, cursor, batch in arrived)
            if prepare
            else arrived
        )
    except Exception as error:
        return batches, error
    return batches, None
