"""One Stream or Fetch call to one daemon."""

import collections
import functools
import queue
import threading
import time
from collections.abc import Sequence
from typing import Any

import grpc

from feedline._base.error import Error, from_rpc
from feedline._base.user_errors import with_users_type
from feedline._transport import assembler, progress, settings
from feedline._transport.assembler import ReceivedBatch
from feedline._transport.daemons import Daemons
from feedline._transport.damage_log import DamageLog
from feedline._transport.data_socket import DataSocket
from feedline._transport.interrupts import close_if_abandoned, shielded
from feedline._transport.response_socket import ResponseSocket
from feedline._transport.shared_memory import SharedMemoryReader
from feedline.v1 import service_pb2

# Several times as long as a daemon gathers quick batches.
_SOON_MILLISECONDS = 20

# Open calls are kept alive here. The garbage collector would cancel them on whichever thread it
# interrupts, which may be inside grpcio and hold a lock that closing the same stream needs.
_unclosed_rpcs: set[Any] = set()


class Call:
    """A Stream call gets every batch. A Fetch call gets only those that `assign` names."""

    def __init__(
        self,
        daemons: Daemons,
        address: str,
        request: service_pb2.StreamRequest,
        damage: DamageLog,
        is_fetch: bool = False,
    ) -> None:
        self.address = address
        self.report = service_pb2.StreamReport()
        # When the message with the latest batch arrived.
        self.arrival = 0.0
        self._damage = None if request.sizes_only else damage
        self._shows_progress = False
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        assembler.raise_malloc_thresholds()
        self._shared_memory = SharedMemoryReader.listen() if daemons.uses_shared_memory else None
        opening = service_pb2.StreamRequest(
            accepts_compact_parts=True,
            accepts_cursor_pieces=True,
            wants_data_socket=daemons.uses_data_sockets,
            rendezvous=self._shared_memory.rendezvous if self._shared_memory else None,
        )
        opening.MergeFrom(request)
        self._rpc: Any = None
        self._socket: DataSocket | None = None
        self._responses: ResponseSocket | None = None
        try:
            if is_fetch:
                self._requests.put(service_pb2.FetchRequest(open=opening).SerializeToString())
                self._rpc = daemons.start(address, "Fetch", iter(self._requests.get, None))
            else:
                self._rpc = daemons.start(address, "Stream", opening.SerializeToString())
            _unclosed_rpcs.add(self._rpc)
            close_if_abandoned(self.close)
            first = self._receive()
            if first is None:
                raise Error("INTERNAL", "the daemon sent no stream header")
            self.header: service_pb2.StreamHeader = first[0].header
            if self._shared_memory and self.header.shared_memory_bytes:
                self._listen_to(self._shared_memory.accept(self.header.shared_memory_bytes))
            elif self._shared_memory:
                self._shared_memory.close()
            if ticket := self.header.data_socket_ticket:
                self._socket = DataSocket.connect(address, ticket, daemons.silence_timeout)
        except BaseException:
            self.close()
            raise
        self._assembler = assembler.Assembler(
            self.header.description.element_spec, self._shared_memory
        )
        self._assembler.add(*first)

    def assign(self, indices: Sequence[int]) -> None:
        self._requests.put(service_pb2.FetchRequest(indices=indices).SerializeToString())

    def next(self) -> ReceivedBatch | None:
        while (assembled := self._assembler.pop()) is None:
            if self._assembler.needs_socket:
                self._receive_from_socket()
                continue
            response = self._receive()
            if response is None:
                if self._assembler.is_partial:
                    raise Error("DATA_LOSS", "the stream ended inside a batch")
                if self._shared_memory:
                    self._shared_memory.close()
                self._socket = None
                return None
            self._assembler.add(*response)
        return assembled

    @property
    def has_response_socket(self) -> bool:
        return self._responses is not None

    def next_soon(self) -> ReceivedBatch | None:
        """The next batch, if it comes on the response socket shortly. Safe to interrupt."""
        while (assembled := self._assembler.pop()) is None:
            responses = self._responses
            if not responses or not responses.is_readable(_SOON_MILLISECONDS):
                return None
            if (message := responses.receive()) is None:
                return None
            self._assembler.add(*self._unpack(message))
        return assembled

    def poll(self) -> ReceivedBatch | None:
        return self._assembler.pop()

    def bytes_of(self, header: service_pb2.BatchHeader) -> int:
        return self._assembler.bytes_of(header)

    def close(self) -> None:
        # The reference is dropped here, since the RPC's __del__ must not run on the main thread.
        rpc, self._rpc = self._rpc, None
        if rpc is not None:
            rpc.cancel()
            _unclosed_rpcs.discard(rpc)
        self._requests.put(None)
        sockets: list[DataSocket | ResponseSocket | None] = [self._socket, self._responses]
        self._socket = self._responses = None
        for socket in filter(None, sockets):
            socket.shut()
        if self._shared_memory:
            self._shared_memory.close()

    def _listen_to(self, responses: ResponseSocket | None) -> None:
        if responses and (rpc := self._rpc) is not None:
            self._responses = responses
            # Only gRPC notices a daemon that has frozen.
            if not rpc.add_callback(responses.shut):
                responses.shut()

    def _receive_from_socket(self) -> None:
        socket = self._socket
        if socket and socket.receive(self._assembler.make_room()):
            self.arrival = time.monotonic()
            return
        self._assembler.clear()
        # A daemon that ends a stream early closes its socket, and gives the reason as the status.
        if (rpc := self._rpc) is not None:
            patience = threading.Timer(settings.LOST_SOCKET_SECONDS, rpc.cancel)
            patience.start()
            try:
                collections.deque(iter(self._receive, None), maxlen=0)
            except Error as error:
                if error.code != "CANCELLED":
                    raise
            finally:
                patience.cancel()
        if self._rpc is None:
            raise Error("CANCELLED", "the stream is closed")
        self.close()
        raise Error("UNAVAILABLE", "the stream's data socket was lost")

    def _receive(self) -> tuple[service_pb2.Envelope, memoryview] | None:
        # In the opposite order to `close`, so that closing can't look like the socket's end.
        responses, rpc = self._responses, self._rpc
        if rpc is None:
            raise Error("CANCELLED", "the stream is closed")
        message = responses.receive() if responses else None
        if message is None:
            self._responses = None
            try:
                message = next(rpc, None)
            except grpc.RpcError as error:
                self._show_progress("")
                raise with_users_type(from_rpc(error)) from None
        if message is None:
            self._show_progress("")
            return None
        return self._unpack(message)

    def _unpack(self, message: bytes) -> tuple[service_pb2.Envelope, memoryview]:
        self.arrival = time.monotonic()
        if socket := self._socket:
            socket.claim()
        envelope, payload = assembler.split_response(message)
        if envelope.receipt and self._shared_memory:
            self._shared_memory.acknowledge(envelope.receipt)
        if self._shows_progress or envelope.HasField("report"):
            # Logging takes locks.
            shielded(functools.partial(self._tell_news, envelope, bool(payload)))
        return envelope, payload

    def _tell_news(self, envelope: service_pb2.Envelope, has_payload: bool) -> None:
        if envelope.batches:
            self._show_progress("")
        if envelope.HasField("report"):
            # A short stream's last report may come without a batch too, but is no sign of a wait.
            is_waiting = not envelope.batches and not has_payload and envelope.report.seconds >= 1
            if is_waiting and envelope.report.progress != self.report.progress:
                self._show_progress(envelope.report.progress)
            if self._damage:
                self._damage.add(envelope.report, self.report)
            self.report = envelope.report

    def _show_progress(self, text: str) -> None:
        if text or self._shows_progress:
            progress.show(text)
        self._shows_progress = bool(text)
