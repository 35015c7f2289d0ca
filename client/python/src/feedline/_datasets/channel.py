"""Messages between the trainer and a worker. Large tensors and arrays go in shared memory."""

import io
import os
import pickle
import socket
from typing import Any, NamedTuple

import numpy as np
import torch

from feedline._datasets.segments import MIN_BYTES, Borrower, Lender, Loan

_LENGTH_BYTES = 8


class _NewSegment(NamedTuple):
    number: int
    size: int


class _Reply(NamedTuple):
    pickled: bytes | Loan
    buffers: list[Loan]


class WorkerEnd:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.lender = Lender(self._announce)

    def receive(self) -> Any:
        """Raises EOFError or ConnectionError once the trainer has closed its end."""
        return _receive(self._connection)[0]

    def pack(self, value: Any) -> Any:
        """Returns what `send` takes."""
        buffers: list[pickle.PickleBuffer] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            is_small = buffer.raw().nbytes < MIN_BYTES
            buffers.extend(() if is_small else (buffer,))
            return is_small

        file = io.BytesIO()
        _Pickler(file, 5, buffer_callback=stays_inside).dump(value)
        self.lender.forget_dropped()
        parts = [self._part(buffer.raw()) for buffer in buffers]
        return _Reply(self._part(file.getbuffer()), parts)

    def send(self, packed: Any) -> None:
        _send(self._connection, packed)

    def _part(self, data: memoryview) -> Any:
        return (data.nbytes >= MIN_BYTES and self.lender.lend(data)) or bytearray(data)

    def _announce(self, number: int, size: int, file: int) -> None:
        message = _framed(_NewSegment(number, size))
        self._connection.sendall(message[socket.send_fds(self._connection, [message], [file]) :])


class TrainerEnd:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._borrower = Borrower()

    def send(self, task: Any) -> None:
        _send(self.connection, task)

    def receive(self) -> _Reply | None:
        """None if the message was no reply. Raises EOFError if the worker has gone."""
        message, files = _receive(self.connection)
        if isinstance(message, _Reply):
            return message
        if not files:
            raise OSError("no file descriptor is left for a worker's batch. Raise `ulimit -n`")
        try:
            self._borrower.add(message.number, message.size, files[0])
        finally:
            os.close(files[0])
        return None

    def unpack(self, reply: _Reply) -> Any:
        self._borrower.batches += 1
        pickled, *buffers = (
            self._borrower.borrow(part) if isinstance(part, Loan) else part
            for part in (reply.pickled, *reply.buffers)
        )
        return pickle.loads(pickled, buffers=buffers)

    def close(self) -> None:
        self.connection.close()
        self._borrower.close()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # The trainer's copy is its own to change.
        if type(value) is np.ndarray and not value.flags.writeable:
            return value.copy("K").__reduce_ex__(5)
        if not isinstance(value, torch.Tensor) or not _is_plain(value):
            return NotImplemented
        tensor = torch.Tensor.as_subclass(value, torch.Tensor)
        # A clone has no gaps, and keeps an order of the axes such as channels_last.
        tensor = tensor if tensor.is_contiguous() else tensor.clone()
        data = tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8).numpy()
        layout = str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), tensor.stride()
        return _make_tensor, (pickle.PickleBuffer(data), *layout, type(value), vars(value))


def _is_plain(tensor: Any) -> bool:
    """Whether its bytes, its layout, its class and its attributes are all there is to it."""
    kind = type(tensor)
    return bool(
        kind.__reduce_ex__ is torch.Tensor.__reduce_ex__
        and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.requires_grad)
        and not (tensor.is_conj() or tensor.is_neg())
        and tensor.numel()
    )


def _make_tensor(
    data: Any, dtype: str, shape: Any, strides: Any, kind: type, attributes: dict[str, Any]
) -> Any:
    flat = torch.frombuffer(data, dtype=getattr(torch, dtype))
    # PyTorch's own memory is aligned, and some of its sums depend on that in their last bit.
    flat = flat.clone() if isinstance(data, bytearray) else flat
    tensor = flat.as_strided_(shape, strides)
    tensor = tensor if kind is torch.Tensor else tensor.as_subclass(kind)
    vars(tensor).update(attributes)
    return tensor


def _framed(message: Any) -> bytes:
    pickled = pickle.dumps(message, 5)
    return len(pickled).to_bytes(_LENGTH_BYTES, "little") + pickled


def _send(connection: socket.socket, message: Any) -> None:
    connection.sendall(_framed(message))


def _receive(connection: socket.socket) -> tuple[Any, list[int]]:
    length, files, _, _ = socket.recv_fds(connection, _LENGTH_BYTES, 1)
    if not length:
        raise EOFError
    pickled = bytearray(int.from_bytes(length, "little"))
    rest = memoryview(pickled)
    while rest:
        if not (size := connection.recv_into(rest)):
            raise EOFError
        rest = rest[size:]
    return pickle.loads(pickled), files
