"""From a stream's responses to NumPy arrays. This runs for every batch, so it is kept lean."""

import collections
import ctypes
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline._base import dtypes, nests
from feedline._base.error import Error
from feedline._base.tensors import Array, RaggedTensor, SparseTensor
from feedline._transport.lazy_cursors import LazyCursor, Pieces
from feedline._transport.shared_memory import SharedMemoryReader
from feedline.v1 import service_pb2, tensor_pb2

ReceivedBatch = tuple[service_pb2.BatchHeader, LazyCursor, Any]

# What JAX and AVX-512 want, to use an array without copying it.
_ALIGNMENT = 64
_ENVELOPE_TAG = service_pb2.StreamResponse.ENVELOPE_FIELD_NUMBER << 3 | 2
_PAYLOAD_TAG = service_pb2.StreamResponse.PAYLOAD_FIELD_NUMBER << 3 | 2

_BYTE = np.dtype(np.uint8)
# For the dtypes that NumPy lacks.
_TEXT = np.dtype(object)
_BFLOAT16_BITS = np.dtype("V2")
_STAND_IN_DTYPES: dict[int, np.dtype[Any]] = {
    tensor_pb2.STRING: _TEXT,
    tensor_pb2.BFLOAT16: _BFLOAT16_BITS,
}


@functools.cache
def raise_malloc_thresholds() -> None:
    """Frees one large block, after which glibc keeps freed pages for reuse.

    Until then it returns each response's pages to the system, and faulting them in again is a third
    of what a batch costs the trainer.
    """
    np.empty(24 << 20, _BYTE)


def split_response(message: bytes) -> tuple[service_pb2.Envelope, memoryview]:
    """Finds the payload in place. Protobuf would copy it twice."""
    view = memoryview(message)
    fields = {}
    position = 0
    while position < len(message) and (tag := message[position]) in (_ENVELOPE_TAG, _PAYLOAD_TAG):
        size = 0
        for shift in itertools.count(0, 7):
            position += 1
            size |= (message[position] & 0x7F) << shift
            if message[position] < 0x80:
                break
        fields[tag] = view[position + 1 : position + 1 + size]
        position += 1 + size
    if position < len(message):  # A newer daemon has added a field.
        response = service_pb2.StreamResponse.FromString(message)
        return response.envelope, memoryview(response.payload)
    envelope = service_pb2.Envelope.FromString(bytes(fields.get(_ENVELOPE_TAG, b"")))
    return envelope, fields.get(_PAYLOAD_TAG, view[:0])


class Assembler:
    """Gives each tensor an aligned, writable array of its own, one batch at a time."""

    def __init__(
        self, spec: tensor_pb2.ElementSpec, shared_memory: SharedMemoryReader | None
    ) -> None:
        self._shared_memory = shared_memory
        self._pack = nests.packer(spec.structure)
        self._storage_dtypes = [
            _storage_dtype(dtype) for leaf in spec.leaves for dtype in _part_dtypes(leaf)
        ]
        self._leaves = None if all(map(_is_plain, spec.leaves)) else spec.leaves
        self._headers: collections.deque[service_pb2.BatchHeader] = collections.deque()
        self._payload = memoryview(b"")
        self._position = 0
        # Of the batch before.
        self._cursor_pieces = Pieces()
        # The first batch's parts so far, and the start of one that has been cut between responses.
        self._values: list[Any] = []
        self._split_part: Array | None = None
        self._filled = 0
        # The parts that have come on the data socket.
        self._received: collections.deque[Array] = collections.deque()

    @property
    def is_partial(self) -> bool:
        return bool(self._headers)

    def add(self, envelope: service_pb2.Envelope, payload: memoryview) -> None:
        """Only after `pop` has returned None."""
        if self._position < len(self._payload):
            raise Error("INTERNAL", "the daemon sent more bytes than it announced")
        self._headers.extend(envelope.batches)
        self._payload, self._position = payload, 0

    @property
    def needs_socket(self) -> bool:
        """Only after `pop` has returned None."""
        return bool(self._headers) and self._headers[0].on_data_socket

    def make_room(self) -> list[memoryview]:
        """The buffers that the data socket must fill, before `pop` is called again."""
        sizes = [part.size for header in self._headers for part in header.parts]
        self._received.extend(_empty([size], _BYTE, size) for size in sizes)
        return [raw.data for raw in self._received if raw.size]

    def clear(self) -> None:
        """Drops the batches whose bytes will never come."""
        self._headers.clear()
        self._received.clear()

    def pop(self) -> ReceivedBatch | None:
        """The next batch, if all of it has come."""
        if not self._headers:
            return None
        header, values = self._headers[0], self._values
        parts, is_on_socket = header.parts, header.on_data_socket
        if is_on_socket and parts and not self._received:
            return None
        for number in range(len(values), len(self._storage_dtypes)):
            part, dtype = parts[number], self._storage_dtypes[number]
            shape = part.shape[:]
            if (lent_size := part.lent_size) and self._shared_memory:
                value = self._shared_memory.view(part.lent_offset, lent_size, shape, dtype)
            elif (
                raw := self._received.popleft() if is_on_socket else self._take(part.size)
            ) is None:
                return None
            elif dtype is _TEXT:
                value = unpack_strings(np.frombuffer(raw, np.uint8), tuple(shape))
            elif part.narrowed or part.padding:
                value = _expand(raw, part, shape, dtype)
            elif isinstance(raw, memoryview):
                value = _copy(raw, shape, dtype)
            else:
                value = np.ndarray(shape, dtype, raw)
            if dtype is _BFLOAT16_BITS:
                value = _widened_bfloat16(value)
            # As in tf.data's as_numpy_iterator, a tensor with no axes becomes a scalar.
            values.append(value if shape else value[()])
        self._values = []
        cursor: LazyCursor = header.cursor
        if not cursor:
            cursor = self._cursor_pieces = self._cursor_pieces.replaced(header.cursor_pieces[:])
        if self._leaves is not None:
            values = _join_parts(self._leaves, iter(values))
        return self._headers.popleft(), cursor, self._pack(values)

    def bytes_of(self, header: service_pb2.BatchHeader) -> int:
        """The memory that a batch takes, with its compact parts expanded."""
        size = 0
        for number, part in enumerate(header.parts):
            if part.narrowed or part.padding:
                size += math.prod(part.shape[:]) * self._storage_dtypes[number].itemsize
            else:
                size += part.size + part.lent_size
        return size

    def _take(self, size: int) -> memoryview | Array | None:
        """The next bytes: a view of the response, or an aligned array that gathers them."""
        start = self._position
        piece = self._payload[start : start + size - self._filled]
        self._position = start + len(piece)
        if len(piece) == size and self._split_part is None:
            return piece
        if self._split_part is None:
            self._split_part = _empty([size], _BYTE, size)
        self._split_part.data[self._filled : self._filled + len(piece)] = piece
        self._filled += len(piece)
        if self._filled < size:
            return None
        whole, self._split_part, self._filled = self._split_part, None, 0
        return whole


def _aligned_block(size: int) -> tuple[Array, int]:
    block = np.empty(size + _ALIGNMENT, _BYTE)
    # Several times as quick as `block.ctypes.data`.
    return block, -ctypes.addressof(ctypes.c_char.from_buffer(block.data)) % _ALIGNMENT


def _empty(shape: list[int], dtype: np.dtype[Any], size: int) -> Array:
    return np.ndarray(shape, dtype, *_aligned_block(size))


def _copy(raw: memoryview, shape: list[int], dtype: np.dtype[Any]) -> Array:
    block, start = _aligned_block(len(raw))
    block.data[start : start + len(raw)] = raw
    return np.ndarray(shape, dtype, block, start)


def _expand(
    raw: memoryview | Array,
    part: service_pb2.BatchHeader.Part,
    shape: list[int],
    dtype: np.dtype[Any],
) -> Array:
    """Puts back what the daemon left out of a compact part."""
    count = math.prod(shape)
    expanded = _empty(shape, dtype, count * dtype.itemsize)
    sent = dtypes.to_numpy(part.narrowed) if part.narrowed else dtype
    if not part.padding:
        expanded[...] = np.ndarray(shape, sent, raw)
        return expanded
    width = shape[-1]
    lengths = np.frombuffer(raw, np.uint32, count // width)
    expanded[...] = np.frombuffer(part.padding, dtype).reshape(())
    # Row n of `masks` is true, except in its last n places.
    masks: Array = np.ndarray((width + 1, width), np.bool_, b"\1" * width + bytes(width), 0, (1, 1))
    values = np.frombuffer(raw, sent, -1, lengths.nbytes).astype(dtype)
    expanded.reshape(-1)[masks[width - lengths].reshape(-1)] = values
    return expanded


def _storage_dtype(dtype: int) -> np.dtype[Any]:
    numpy_dtype = dtypes.to_numpy(dtype)
    return _STAND_IN_DTYPES[dtype] if numpy_dtype is None else numpy_dtype


def _is_plain(leaf: tensor_pb2.LeafSpec) -> bool:
    return leaf.tensor_class != tensor_pb2.SPARSE_TENSOR and leaf.ragged_rank == 0


def _part_dtypes(leaf: tensor_pb2.LeafSpec) -> list[int]:
    if leaf.tensor_class == tensor_pb2.SPARSE_TENSOR:
        return [tensor_pb2.INT64, leaf.dtype, tensor_pb2.INT64]
    return [*[leaf.row_splits_dtype] * leaf.ragged_rank, leaf.dtype]


def _join_parts(leaves: Sequence[tensor_pb2.LeafSpec], parts: Iterator[Any]) -> list[Any]:
    joined: list[Any] = []
    for leaf in leaves:
        if leaf.tensor_class == tensor_pb2.SPARSE_TENSOR:
            joined.append(SparseTensor(next(parts), next(parts), next(parts)))
        elif row_splits := tuple(itertools.islice(parts, leaf.ragged_rank)):
            joined.append(RaggedTensor(next(parts), row_splits))
        else:
            joined.append(next(parts))
    return joined


def unpack_strings(raw: Array, shape: tuple[int, ...]) -> Array:
    strings = np.empty(shape, object)
    ends = raw[: 8 * strings.size].view(np.int64).tolist()
    text = raw[8 * strings.size :].tobytes()
    strings.reshape(-1)[:] = [text[start:end] for start, end in itertools.pairwise([0, *ends])]
    return strings


def _widened_bfloat16(bits: Array) -> Array:
    wide = bits.reshape(-1).view(np.uint16).astype(np.uint32) << 16
    return wide.view(np.float32).reshape(bits.shape)
