"""The client's end of a stream's shared memory. docs/protocol.md has the exchange."""

import array
import collections
import contextlib
import os
import socket
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline._base.error import Error
from feedline._base.tensors import Array
from feedline._transport import memory_mapping, settings
from feedline._transport.response_socket import ResponseSocket
from feedline.v1 import service_pb2

_SECRET_BYTES = 16
_MAX_OFFSETS_PER_MESSAGE = 1023
_BACKLOG = 8


class _Region(weakref.ref[Array]):
    """A weak reference to an array, with its place in the shared memory."""

    __slots__ = ("begin", "end")
    begin: int
    end: int


class SharedMemoryReader:
    """Makes arrays of the regions that the daemon has written, and reports which are free again.

    Arrays may be dropped, and `close` called, on any thread. It takes no lock, since the garbage
    collector may drop an array in the middle of any method.
    """

    @classmethod
    def listen(cls) -> "SharedMemoryReader | None":
        """Opens the socket on which the daemon will send the memory. None if that fails."""
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                return cls()
        return None

    def __init__(self) -> None:
        name, greeting, answer = (os.urandom(_SECRET_BYTES) for _ in range(3))
        self.rendezvous = service_pb2.Rendezvous(
            name=name, greeting=greeting, answer=answer, wants_response_socket=True
        )
        # The first is cleared on closing. The second is weak, and works while any array lives.
        self._memory: Any = None
        self._mapped: Callable[[], Any] = lambda: None
        self._held: dict[int, _Region] = {}
        self._released: collections.deque[int] = collections.deque()
        self._is_closed = False
        # The listener, and then the connection.
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        try:
            self._socket.bind("\0feedline-" + name.hex())
            self._socket.listen(_BACKLOG)
        except OSError:
            self._socket.close()
            raise

    def accept(self, size: int) -> ResponseSocket | None:
        """Maps the memory, after the stream's header. If that fails, batches come over gRPC."""
        files: list[int] = []
        try:
            with self._socket as listener:
                self._socket, files = self._find_daemon(listener)
            if not files:
                raise OSError("there was no room for the descriptors")
            responses = ResponseSocket(files.pop()) if len(files) > 1 else None
            self._map(files[0], size)
            self._socket.settimeout(settings.SHARED_MEMORY_SEND_SECONDS)
            self._socket.send(self.rendezvous.answer, socket.MSG_NOSIGNAL)
            return responses
        except OSError:
            self._socket.close()
            return None
        finally:
            for file in files:
                os.close(file)

    def view(self, offset: int, size: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        """An array over a region, which is released when the array and its views are gone."""
        memory = self._memory
        if memory is not None:
            view: Array = np.ndarray(shape, dtype, memory, offset)
            region = _Region(view, self._release)
            region.begin, region.end = offset, offset + size
            self._held[offset] = region
            # Checked last: `close` may have freed the pages before it could see this region.
            if not self._is_closed:
                return view
        raise Error("CANCELLED", "the stream is closed")

    def acknowledge(self, receipt: int) -> None:
        """Tells the daemon that a message has arrived, and which regions it may use again."""
        released = self._released
        try:
            while True:
                count = min(len(released), _MAX_OFFSETS_PER_MESSAGE)
                numbers = array.array("q", [receipt, *[released.popleft() for _ in range(count)]])
                self._socket.send(numbers, socket.MSG_NOSIGNAL)
                if not released:
                    return
        except OSError:
            self._socket.close()

    def close(self) -> None:
        """Frees all of the memory that no array holds."""
        self._is_closed = True
        self._socket.close()
        memory, self._memory = self._memory, None
        if memory is None:
            return
        free_from = 0
        for offset, region in sorted(self._held.copy().items()):
            memory_mapping.discard(memory, free_from, offset)
            free_from = region.end
        memory_mapping.discard(memory, free_from, len(memory))

    def _map(self, file: int, size: int) -> None:
        self._memory = memory_mapping.map_file(file, size)
        self._mapped = weakref.ref(self._memory)
        self._memory.reader = self  # Keeps this reader alive for as long as any array is.
        key, readers = id(self), _readers
        readers[key] = weakref.ref(self, lambda _: readers.pop(key, None))

    def _find_daemon(self, listener: socket.socket) -> tuple[socket.socket, list[int]]:
        """Anyone on the host can connect, but only the daemon knows the greeting."""
        for _ in range(_BACKLOG + 1):
            try:
                connection = listener.accept()[0]
            except BlockingIOError:
                break
            connection.setblocking(False)
            files: list[int] = []
            is_daemon = False
            with contextlib.suppress(OSError):
                greeting, files, flags, _ = socket.recv_fds(connection, _SECRET_BYTES, 2)
                is_daemon = greeting == self.rendezvous.greeting
                if is_daemon and not flags & socket.MSG_CTRUNC:
                    return connection, files
            for file in files:
                os.close(file)
            if is_daemon:
                return connection, []
            connection.close()
        raise Error("INTERNAL", "the daemon's shared memory did not arrive")

    def _release(self, region: _Region) -> None:
        self._held.pop(region.begin, None)
        if not self._is_closed:
            self._released.append(region.begin)
        elif (memory := self._mapped()) is not None:
            memory_mapping.discard(memory, region.begin, region.end)

    def _snapshot(self) -> Callable[[], None]:
        """Called before a fork. The child calls the result, to make its arrays private copies."""
        memory = self._mapped()
        regions = [] if memory is None else self._held.copy().values()
        contents = [(region.begin, memory[region.begin : region.end]) for region in regions]

        def detach() -> None:
            self._is_closed, self._memory, self._mapped = True, None, lambda: None
            self._socket.close()
            if memory is not None:
                memory_mapping.make_private(memory, contents)

        return detach


# A forked child gets copies of its batches. Otherwise the daemon could overwrite them, and the
# child could write into its parent's.
_readers: dict[int, weakref.ref[SharedMemoryReader]] = {}
_forking = threading.local()


def _before_fork() -> None:
    readers = [reference() for reference in _readers.copy().values()]
    _forking.detachers = [reader._snapshot() for reader in readers if reader]


def _after_fork(is_child: bool) -> None:
    detachers, _forking.detachers = getattr(_forking, "detachers", []), []
    for detach in detachers if is_child else []:
        detach()


if sys.platform == "linux":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
