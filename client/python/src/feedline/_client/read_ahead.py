"""Receives and unpacks a stream's next batches while the trainer works on those before."""

import collections
import functools
import itertools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from feedline._base.error import Error
from feedline._fleet.batch_source import BatchSource
from feedline._fleet.failover_source import FailoverSource
from feedline._transport.assembler import ReceivedBatch
from feedline._transport.interrupts import Background

# Work on a batch that belongs in the background too, such as copying it to a device.
Prepare = Callable[[Any], Any]

_MAX_BATCHES = 1024
# For each batch. Handing so little work to another thread costs the trainer as much as doing it.
_LIGHT_SECONDS = 50e-6


class _Delivery(NamedTuple):
    batches: list[ReceivedBatch]
    # What follows them: an exception, the end, or None if there are more.
    ending: BaseException | None = None
    # They took next to no work to receive.
    is_light: bool = False


class ReadAhead:
    """Keeps one delivery ahead of the one in use, which bounds its memory.

    A delivery is a batch, and those that have come in the same reply. After a light one from a
    daemon on this host, the next waits in the socket instead. Used by one thread at a time.
    """

    def __init__(self, source: BatchSource, prepare: Prepare | None) -> None:
        self._source = source
        self._receive = functools.partial(_receive, source.next, source.poll, prepare)
        self._single = source if isinstance(source, FailoverSource) and not prepare else None
        # Neither is set before the first delivery, or after an ending.
        self._coming: Background[_Delivery] | None = None
        self._waiting_in: FailoverSource | None = None
        self._ending: BaseException | None = None
        self.ready: collections.deque[ReceivedBatch] = collections.deque()
        # The error came while nobody was waiting, so its cause may have passed.
        self.has_stale_error = False

    def fill(self) -> collections.deque[ReceivedBatch]:
        """Returns `ready` once it has a batch. Raises the stream's error, or StopIteration."""
        if self._ending is None:
            was_done = self._coming is not None and self._coming.is_done
            batches, self._ending, is_light = self._take()
            self._coming = self._waiting_in = None
            if is_light and self._single and self._single.call.has_response_socket:
                self._waiting_in = self._single
            elif not self._ending:
                self._coming = Background(self._receive, self._source.close)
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

    def _take(self) -> _Delivery:
        if source := self._waiting_in:
            delivery = _receive(source.next_soon, source.poll, None)
            if not isinstance(delivery.ending, StopIteration):
                return delivery
        return (self._coming or Background(self._receive, self._source.close)).result()


def _receive(
    wait: Callable[[], ReceivedBatch | None],
    poll: Callable[[], ReceivedBatch | None],
    prepare: Prepare | None,
) -> _Delivery:
    batches: list[ReceivedBatch] = []
    start = time.thread_time()
    try:
        if (received := wait()) is None:
            return _Delivery(batches, StopIteration())
        arrived = [received, *itertools.islice(iter(poll, None), _MAX_BATCHES)]
        batches.extend(
            ((header, cursor, prepare(batch)) for header, cursor, batch in arrived)
            if prepare
            else arrived
        )
    except Exception as error:
        return _Delivery(batches, error)
    return _Delivery(batches, None, time.thread_time() - start < _LIGHT_SECONDS * len(batches))
