"""A stream that several daemons compute. This has the threads and calls; schedule.py decides."""

import dataclasses
import logging
import threading
import time

from feedline._base.error import Error, invalid
from feedline._base.user_errors import prefixed
from feedline._fleet.schedule import GRACE_SECONDS, POLL_SECONDS, Assignment, Schedule
from feedline._transport.assembler import ReceivedBatch
from feedline._transport.call import Call
from feedline._transport.daemons import Daemons
from feedline._transport.damage_log import DamageLog
from feedline._transport.interrupts import shielded
from feedline._transport.lazy_cursors import LazyCursor
from feedline._transport.messages import with_cursor
from feedline._transport.retry import Action, Retry, is_transient
from feedline.v1 import service_pb2

_log = logging.getLogger("feedline")

# So that the indices assigned ahead fit their type.
_MAX_STRIDE = 2**32


@dataclasses.dataclass(eq=False)
class _Member:
    """One daemon of the fleet. It has a thread, which opens its calls and receives its batches."""

    address: str
    # Set from when a call has opened until it is closed, which may be long after it has ended.
    call: Call | None = None
    has_tried: bool = False
    # The last report of a closed call.
    report: service_pb2.StreamReport = dataclasses.field(default_factory=service_pb2.StreamReport)


class FleetSource:
    def __init__(
        self, daemons: Daemons, request: service_pb2.StreamRequest, damage: DamageLog
    ) -> None:
        if request.stride > _MAX_STRIDE:
            raise invalid(f"stride is {request.stride}; with a fleet, use at most {_MAX_STRIDE}")
        self._daemons = daemons
        self._request = request
        self._damage = damage
        self._retry = Retry(daemons.retry_timeout)
        first = daemons.try_each(
            lambda address: Call(daemons, address, request, damage, is_fetch=True), self._retry
        )
        self.header, self.address = first.header, first.address

        # Guards all that follows. The main thread takes the lock itself, since an interrupt can
        # leave a lock held that is taken through a Condition.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._cursor: LazyCursor = self.header.cursor
        self._schedule = Schedule(
            self.header.next_index,
            request.stride,
            request.offset,
            self.header.consumed_ahead,
            self.header.description.execution.parallel_calls,
        )
        self._members: dict[str, _Member] = {}
        self._arrived: dict[int, ReceivedBatch] = {}
        # What the stream ends with, once the schedule is over.
        self._error: Error | None = None
        self._last_failure = ""
        self._has_begun = False
        self._is_closed = False
        self._addresses: tuple[str, ...] = ()
        with self._changed:
            self._add_member(first.address, first)
            self._follow_addresses()
            # Waits for the others, so that one which sees other data fails the opening.
            members = self._members.values()
            self._changed.wait_for(lambda: all(m.has_tried for m in members), GRACE_SECONDS)
            self._has_begun = True
            self._assign()
            refusal = self._error if self._schedule.is_stopped else None
        if refusal is not None:
            self.close()
            raise refusal

    def next(self) -> ReceivedBatch | None:
        with self._changed:
            while not self._schedule.is_over:
                if self._addresses != self._daemons.addresses:
                    self._follow_addresses()
                if received := self.poll():
                    return received
                self._wait()
            if self._error is not None:
                raise self._error
            self._finish()
            return None

    def poll(self) -> ReceivedBatch | None:
        with self._lock:
            if self._schedule.is_over or self._addresses != self._daemons.addresses:
                return None
            if received := self._arrived.pop(self._schedule.next_index, None):
                self._cursor = received[1]
                self._retry.batch_received()
                self._schedule.batch_consumed()
                self._assign()
            return received

    def reports(self) -> list[service_pb2.StreamReport]:
        with self._lock:
            return [m.call.report if m.call else m.report for m in self._members.values()]

    def close(self) -> None:
        with self._changed:
            self._stop(Error("CANCELLED", "the stream is closed"))
            self._arrived.clear()
            self._close_all()

    def _wait(self) -> None:
        start, has_daemon = time.monotonic(), self._schedule.has_workloads
        self._changed.wait(POLL_SECONDS)
        if not has_daemon and self._retry.waited(time.monotonic() - start) is Action.GIVE_UP:
            raise self._retry.timeout_error(self._last_failure)

    def _finish(self) -> None:
        """Collects the daemons' last reports."""
        if not self._is_closed:
            self._send(self._schedule.finish())
            self._changed.wait_for(lambda: not self._schedule.has_workloads, GRACE_SECONDS)
            self._close_all()

    def _close_all(self) -> None:
        self._is_closed = True
        for member in self._members.values():
            self._lose(member)

    def _follow_addresses(self) -> None:
        self._addresses = self._daemons.addresses
        for address in self._members.keys() - self._addresses:
            self._lose(self._members.pop(address))
        for address in self._addresses:
            if address not in self._members:
                self._add_member(address, None)
        self._assign()

    def _add_member(self, address: str, open_call: Call | None) -> None:
        member = self._members[address] = _Member(address)
        threading.Thread(
            target=self._serve, args=(member, open_call), name="feedline-fleet", daemon=True
        ).start()

    def _is_member(self, member: _Member) -> bool:
        return not self._is_closed and self._members.get(member.address) is member

    def _serve(self, member: _Member, call: Call | None) -> None:
        """The member's thread."""
        while call is not None or (self._is_member(member) and not self._daemons.closed.is_set()):
            try:
                if call is None:
                    request = with_cursor(self._request, self._cursor)
                    call = Call(self._daemons, member.address, request, self._damage, is_fetch=True)
                if self._on_open(member, call):
                    while self._on_batch(member, call, call.next()):
                        pass
            except Error as error:
                self._on_error(member, call, error)
            except Exception as error:  # Or the trainer would wait for ever.
                with self._changed:
                    self._stop(Error("INTERNAL", f"{member.address}: {error!r}"))
            with self._changed:
                # A call that has ended is replaced only if the schedule rewinds its daemon.
                self._changed.wait_for(lambda: member.call is None)
                delay = self._schedule.reopen_delay(member.address)
            if call is not None:
                call.close()
            call = None
            time.sleep(delay)

    def _on_open(self, member: _Member, call: Call) -> bool:
        """Returns whether the call is still wanted."""
        with self._changed:
            if not self._is_member(member):
                return False
            member.call, member.has_tried = call, True
            self._schedule.call_opened(member.address, call.header.next_index)
            self._assign()
            self._changed.notify_all()
            return True

    def _on_batch(self, member: _Member, call: Call, received: ReceivedBatch | None) -> bool:
        """Returns whether to read on."""
        with self._changed:
            if member.call is not call:
                return False
            if received is None:
                self._end(member, None)
                return False
            index, size = received[0].index, call.bytes_of(received[0])
            if not self._schedule.batch_received(member.address, index, size, call.arrival):
                raise Error("INTERNAL", f"the daemon sent batch {index}, which was not asked for")
            self._arrived[index] = received
            if index == self._schedule.next_index:
                self._changed.notify_all()
            return True

    def _on_error(self, member: _Member, call: Call | None, error: Error) -> None:
        """`call` is None if it could not be opened."""
        with self._changed:
            if not self._is_member(member) or member.call is not call:  # It was closed on purpose.
                return
            member.has_tried = True
            if is_transient(error):
                self._last_failure = f"{member.address}: {error.message}"
                if call is not None and not self._daemons.closed.is_set():
                    _log.warning("%s: %s; the others take over", member.address, error)
                self._lose(member)
                self._assign()
            elif call is None:
                self._stop(prefixed(error, member.address))
                self._lose(member)
            else:
                self._end(member, error)

    def _end(self, member: _Member, error: Error | None) -> None:
        if self._schedule.call_ended(member.address):
            self._error = error
        self._assign()
        self._changed.notify_all()

    def _stop(self, error: Error) -> None:
        if self._schedule.stop():
            self._error = error
        self._changed.notify_all()

    def _lose(self, member: _Member) -> None:
        self._schedule.call_lost(member.address)
        self._close_call(member)

    def _close_call(self, member: _Member) -> None:
        if member.call is not None:
            member.report = member.call.report
            shielded(member.call.close)
        member.call = None
        self._changed.notify_all()

    def _assign(self) -> None:
        if self._has_begun:
            self._send(self._schedule.assign(time.monotonic()))
            if (address := self._schedule.rewind()) is not None:
                self._close_call(self._members[address])

    def _send(self, assignments: list[Assignment]) -> None:
        for address, indices in assignments:
            if call := self._members[address].call:
                call.assign(indices)
