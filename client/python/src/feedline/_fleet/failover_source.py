"""A stream from one daemon at a time, which goes on from its cursor when that one fails."""

import logging
import threading
import time

from feedline._base.error import Error
from feedline._base.user_errors import prefixed
from feedline._transport.assembler import ReceivedBatch
from feedline._transport.call import Call
from feedline._transport.daemons import Daemons
from feedline._transport.damage_log import DamageLog
from feedline._transport.lazy_cursors import LazyCursor
from feedline._transport.messages import with_cursor
from feedline._transport.retry import Action, Retry, is_transient
from feedline.v1 import service_pb2

_log = logging.getLogger("feedline")


class FailoverSource:
    def __init__(
        self, daemons: Daemons, request: service_pb2.StreamRequest, damage: DamageLog
    ) -> None:
        self._daemons = daemons
        self._request = request
        self._damage = damage
        self._closed = threading.Event()
        self._retry = Retry(daemons.retry_timeout, first=request.lane)
        self._cursor: LazyCursor | None = None
        self.call = self._open_anywhere()
        self.header, self.address = self.call.header, self.call.address
        # The header's cursor holds the seed, if one was drawn, and belongs to the changed pipeline.
        self._cursor = self.header.cursor

    def next(self) -> ReceivedBatch | None:
        while True:
            try:
                received = self.call.next()
            except Error as error:
                if self._closed.is_set() or self._daemons.closed.is_set():
                    raise
                if self._daemons.revived(self.address, error, self._retry):
                    self._replace_call(self._open_anywhere())
                    continue
                failures, now = self._daemons.failures, time.monotonic()
                action = self._retry.call_failed(self.address, error, failures, now)
                if action is Action.FAIL:
                    raise
                _log.warning("%s: %s; resuming", self.address, error)
                if action is Action.GIVE_UP:
                    raise self._retry.timeout_error(f"{self.address}: {error.message}") from None
                self._replace_call(self._open_anywhere())
                continue
            if received is not None:
                self._cursor = received[1]
                self._retry.batch_received()
            return received

    def next_soon(self) -> ReceivedBatch | None:
        """As that of Call. After None, `next` finds out what is the matter."""
        if received := self.call.next_soon():
            self._cursor = received[1]
            self._retry.batch_received()
        return received

    def poll(self) -> ReceivedBatch | None:
        # It came with a batch of `next`, which has told the retries of the progress.
        if received := self.call.poll():
            self._cursor = received[1]
        return received

    def move(self, address: str) -> None:
        """Continues on that daemon, or stays where it is if the daemon does not answer."""
        try:
            self._replace_call(self._open(address))
        except Error as error:
            if not is_transient(error):
                raise

    def reports(self) -> list[service_pb2.StreamReport]:
        return [self.call.report]

    def close(self) -> None:
        self._closed.set()
        self.call.close()

    def _open(self, address: str) -> Call:
        request = (
            self._request if self._cursor is None else with_cursor(self._request, self._cursor)
        )
        try:
            return Call(self._daemons, address, request, self._damage)
        except Error as error:
            if len(self._daemons.addresses) == 1 or is_transient(error):
                raise
            raise prefixed(error, address) from None

    def _open_anywhere(self) -> Call:
        return self._daemons.try_each(self._open, self._retry, self._closed)

    def _replace_call(self, call: Call) -> None:
        old, self.call = self.call, call
        self.header, self.address = call.header, call.address
        old.close()
        if self._closed.is_set():
            call.close()
