"""The socket on which a daemon on the same host sends its responses, at less cost than gRPC's."""

import contextlib
import select
import socket

_SIZE_BYTES = 8


class ResponseSocket:
    """One thread reads, and any may call `shut`. Dropping it closes it."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._socket.set_inheritable(False)
        self._poller = select.poll()
        self._poller.register(descriptor, select.POLLIN)

    def is_readable(self, milliseconds: int) -> bool:
        """Whether a response begins, or the socket ends, within that time."""
        return bool(self._poller.poll(milliseconds))

    def receive(self) -> bytes | None:
        """The next response, or None if the socket ends before all of it has come."""
        size = self._read(_SIZE_BYTES)
        return size and self._read(int.from_bytes(size, "little"))

    def shut(self) -> None:
        """Ends the socket after what has already come. Closing would not wake a reader."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def __del__(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytes | None:
        data = b""
        # A signal can cut even this call short.
        while len(data) < size:
            if not (more := self._socket.recv(size - len(data), socket.MSG_WAITALL)):
                return None
            data += more
        return data
