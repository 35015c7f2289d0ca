"""An open stream."""

import collections
import copy
import itertools
import logging
import sys
from collections.abc import Callable, Mapping
from typing import Any

from feedline._base.error import Error, invalid
from feedline._base.user_errors import UnforeseenShapeError
from feedline._client.description import Description
from feedline._client.read_ahead import Prepare, ReadAhead
from feedline._code import parcels
from feedline._fleet.batch_source import BatchSource, SourceKind, choose_source
from feedline._fleet.failover_source import FailoverSource
from feedline._fleet.fleet_source import FleetSource
from feedline._fleet.lane_source import LaneSource
from feedline._trace import inferred_outputs
from feedline._transport.assembler import ReceivedBatch
from feedline._transport.daemons import Daemons
from feedline._transport.damage_log import DamageLog
from feedline._transport.interrupts import clean_up, close_if_abandoned, shielded
from feedline._transport.lazy_cursors import LazyCursor
from feedline._transport.messages import first_step_of, with_cursor
from feedline._transport.retry import is_transient
from feedline.v1 import service_pb2

# Closing takes longer only in a signal's handler, if the read that it has paused holds a lock.
_CLOSE_SECONDS = 2

_log = logging.getLogger("feedline")

_SOURCES: dict[SourceKind, Callable[..., BatchSource]] = {
    SourceKind.FAILOVER: FailoverSource,
    SourceKind.FLEET: FleetSource,
    SourceKind.LANES: LaneSource,
}


class Stream:
    """Iterates over batches of NumPy arrays, nested as the elements are. Dropping it cancels it.

    Attributes:
        index: The number of the last batch that was returned, counted through the epochs; None
            before the first.
        epoch: That batch's epoch.
        seed: The seed of whatever has none of its own.
        changes: What `allow_changes` has changed and carried over, in sentences. They are logged.
    """

    _cursor: LazyCursor
    index: int | None
    epoch: int | None
    seed: int
    changes: list[str]

    def __init__(
        self,
        daemons: Daemons,
        request: service_pb2.StreamRequest,
        client: object,
        prepare: Prepare | None = None,
    ) -> None:
        self._is_open = self._was_interrupted = False
        self._daemons = daemons
        self._request = request
        # Keeps the connection, and a private daemon, alive.
        self._client = client
        self._damage = DamageLog()
        self.index = None
        self._prepare = prepare
        self._source = self._open(request.cursor, request.allow_changes, first_step_of(request))
        self._ahead = ReadAhead(self._source, prepare)
        self._start()

    @property
    def cursor(self) -> bytes:
        """Resumes just after the last batch that was returned."""
        return bytes(self._cursor)

    @property
    def id(self) -> int:
        """On the daemon at `address`, which is one of those that serve it."""
        return self._source.header.stream_id

    @property
    def address(self) -> str:
        return self._source.address

    @property
    def reports(self) -> list[service_pb2.StreamReport]:
        """The latest statistics of each lane, or else daemon. The last come with the end."""
        return self._source.reports()

    @property
    def report(self) -> service_pb2.StreamReport:
        """The first of them. Among its statistics are choose-fastest's."""
        return self.reports[0]

    @property
    def output_classes(self) -> Any:
        return self.description.output_classes

    @property
    def output_types(self) -> Any:
        return self.description.output_types

    @property
    def output_shapes(self) -> Any:
        return self.description.output_shapes

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Any:
        if not self._is_open:
            raise Error("CANCELLED", "the stream is closed")
        self._daemons.refuse_if_inherited()
        try:
            if self._was_interrupted or (not self._ahead.ready and self._has_outgrown_failover()):
                self._replace_source(self.cursor)
            header, cursor, batch = (self._ahead.ready or self._fill()).popleft()
            self._cursor, self.index, self.epoch = cursor, header.index, header.epoch
            return batch
        except (Error, StopIteration):
            raise
        except BaseException:
            # Such as Ctrl-C, which may have lost a message. Reading on starts from the cursor.
            self._was_interrupted = True
            clean_up(self._source.close, 0)
            raise

    def skip(self, batches: int) -> None:
        """Passes over so many batches, and evaluates only what the order depends on."""
        if batches < 0:
            raise invalid(f"batches is {batches}; use 0 or more, or first_step to go back")
        if not self._is_open:
            raise Error("CANCELLED", "the stream is closed")
        # Only a batch tells where a later epoch begins, and which batch has overtaken which.
        to_read = int(self._request.first_epoch > 0 and self.index is None)
        to_read = min(batches, to_read) if self.description.execution.deterministic else batches
        collections.deque(itertools.islice(self, to_read), maxlen=0)
        if batches > to_read:
            step = self._header.next_index if self.index is None else self.index + 1
            step += (batches - to_read) * max(self._request.stride, 1)
            self._replace_source(self.cursor, first_step=step)
            self._cursor, self.index = self._header.cursor, step - 1

    def state_dict(self) -> dict[str, bytes]:
        """The cursor, in the form that checkpoints take."""
        return {"cursor": self.cursor}

    def load_state_dict(self, state: Mapping[str, Any], *, allow_changes: bool = False) -> None:
        """Goes on from where that state was saved. If it is refused, the stream stays as it was.

        Args:
            allow_changes: As for `Client.stream`.
        """
        cursor = state.get("cursor")
        if not isinstance(cursor, bytes | bytearray) or not cursor:
            raise invalid('the state has no "cursor"; pass what `state_dict` returned')
        index, self.index = self.index, None
        try:
            self._replace_source(bytes(cursor), allow_changes)
        finally:
            self.index = index
        self._start()

    def close(self) -> None:
        """Cancels the stream, and frees what the daemons hold for it. The cursor stays valid."""
        self._close(_CLOSE_SECONDS)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit other threads are stopped, perhaps holding a lock that closing would wait for.
        if not is_exiting():
            self._close(0)

    def __repr__(self) -> str:
        place = "at its start" if self.index is None else f"after batch {self.index}"
        place += "" if self.epoch is None else f", in epoch {self.epoch}"
        return (
            f"<feedline.Stream {self.id} from {self.address}: {self.output_types} of "
            f"{self.output_shapes}, {place}{'' if self._is_open else ', closed'}>"
        )

    @property
    def _header(self) -> service_pb2.StreamHeader:
        return self._source.header

    def _close(self, seconds: float) -> None:
        if self._is_open and not self._daemons.is_inherited:
            self._is_open = False
            # Frees the batches that have come.
            self._ahead = ReadAhead(self._source, None)
            clean_up(self._source.close, seconds)

    def _fill(self) -> collections.deque[ReceivedBatch]:
        try:
            return self._ahead.fill()
        except UnforeseenShapeError as error:
            self._go_on_with_wider_shapes(error)
            return self._fill()
        except Error as error:
            # The retries may have run out during a pause in which the trainer needed no daemon.
            if not (
                self._ahead.has_stale_error and is_transient(error) and self._daemons.retry_timeout
            ):
                raise
            self._replace_source(self.cursor)
            return self._ahead.fill()

    def _widen_shapes(self) -> bool:
        """Inferred shapes don't count in a cursor, so the stream can go on with others."""
        self._request = copy.deepcopy(self._request)
        return inferred_outputs.widen(list(parcels.calls_in(self._request.pipeline)))

    def _go_on_with_wider_shapes(self, error: UnforeseenShapeError) -> None:
        if not self._widen_shapes():
            raise error
        try:
            source = self._open(self.cursor, False, None)
        except Error as refusal:
            # Such as by a kernel that must know a size.
            raise (error if refusal.kind == "bad_spec" else refusal) from None
        description = Description(source.header.description)
        if description.output_classes != self.output_classes:
            clean_up(source.close, _CLOSE_SECONDS)
            raise error
        self.description = description
        self._take_source(source)

    def _has_outgrown_failover(self) -> bool:
        """A DNS name may gain daemons, and a stream that seeks an epoch starts on one daemon."""
        return (
            len(self._daemons.addresses) > 1
            and isinstance(self._source, FailoverSource)
            and self._source_kind() is SourceKind.FLEET
        )

    def _source_kind(self) -> SourceKind:
        return choose_source(self._request, len(self._daemons.addresses), self.index is not None)

    def _open(self, cursor: bytes, allow_changes: bool, first_step: int | None) -> BatchSource:
        request = with_cursor(
            self._request, cursor, allow_changes=allow_changes, first_step=first_step
        )
        kind = _SOURCES[self._source_kind()]

        def open_source() -> BatchSource:
            source = kind(self._daemons, request, self._damage)
            close_if_abandoned(source.close)
            return source

        try:
            return shielded(open_source)
        except UnforeseenShapeError:
            if not self._widen_shapes():
                raise
        return self._open(cursor, allow_changes, first_step)

    def _replace_source(
        self, cursor: bytes, allow_changes: bool = False, first_step: int | None = None
    ) -> None:
        self._take_source(self._open(cursor, allow_changes, first_step))

    def _take_source(self, source: BatchSource) -> None:
        old, self._source = self._source, source
        self._ahead = ReadAhead(self._source, self._prepare)
        self._was_interrupted = False
        clean_up(old.close, _CLOSE_SECONDS)

    def _start(self) -> None:
        header = self._source.header
        self.seed = header.seed
        self._cursor = header.cursor
        self.index = None
        self.epoch = None
        self.description = Description(header.description)
        self.changes = list(header.changes)
        if self.changes and self._request.rank == 0 and not self._request.origins_only:
            _log.warning(
                "the stream changes at step %d: %s", header.next_index, "; ".join(self.changes)
            )
        self._is_open = True
