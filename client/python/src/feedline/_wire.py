"""From a stream's responses to NumPy arrays. This runs for every batch, so it is kept lean."""

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from feedline import _dtypes, _nest
from feedline._error import Error
from feedline._tensors import Array, RaggedTensor, SparseTensor
from feedline.v1 import service_pb2, tensor_pb2

# What JAX and AVX-512 want, to use an array without copying it.
_ALIGNMENT = 64
_ENVELOPE_TAG = service_pb2.StreamResponse.ENVELOPE_FIELD_NUMBER << 3 | 2
_PAYLOAD_TAG = service_pb2.StreamResponse.PAYLOAD_FIELD_NUMBER << 3 | 2

# A part's bytes and shape. Its value is made only once the bytes are all there.
_Part = tuple[Array, tuple[int, ...]]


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
    """Copies each tensor into an aligned, writable array of its own, one batch at a time."""

    def __init__(self, spec: tensor_pb2.ElementSpec) -> None:
        self._pack = _nest.packer(spec.structure)
        self._leaves = [_leaf_maker(leaf) for leaf in spec.leaves]
        self._headers: collections.deque[service_pb2.BatchHeader] = collections.deque()
        self._payload = memoryview(b"")
        # Of the first batch: its parts, and the stretches of them that are still to be filled.
        self._parts: list[_Part] | None = None
        self._gaps: collections.deque[memoryview] = collections.deque()

    @property
    def is_partial(self) -> bool:
        return bool(self._headers)

    def add(self, envelope: service_pb2.Envelope, payload: memoryview) -> None:
        """Only after `pop` has returned None."""
        if self._payload:
            raise Error("INTERNAL", "the daemon sent more bytes than it announced")
        self._headers.extend(envelope.batches)
        self._payload = payload

    def pop(self) -> tuple[service_pb2.BatchHeader, Any] | None:
        """The next batch, if all of it has come."""
        if not self._headers:
            return None
        gaps = self._gaps
        if self._parts is None:
            self._parts = [
                (_aligned(part.size), tuple(part.shape)) for part in self._headers[0].parts
            ]
            gaps.extend([raw.data for raw, _ in self._parts])
        while gaps:
            size = len(gaps[0])
            piece, self._payload = self._payload[:size], self._payload[size:]
            gaps[0][: len(piece)] = piece
            if len(piece) < size:
                gaps[0] = gaps[0][len(piece) :]
                return None
            gaps.popleft()
        parts, self._parts = iter(self._parts), None
        return self._headers.popleft(), self._pack([make(parts) for make in self._leaves])


def _aligned(size: int) -> Array:
    block = np.empty(size + _ALIGNMENT, np.uint8)
    start = -block.ctypes.data % _ALIGNMENT
    return block[start : start + size]


def _leaf_maker(leaf: tensor_pb2.LeafSpec) -> Callable[[Iterator[_Part]], Any]:
    values = _tensor_maker(leaf.dtype)
    if leaf.tensor_class == tensor_pb2.SPARSE_TENSOR:
        indices = _tensor_maker(tensor_pb2.INT64)
        return lambda parts: SparseTensor(
            indices(*next(parts)), values(*next(parts)), indices(*next(parts))
        )
    if leaf.ragged_rank == 0:
        return lambda parts: values(*next(parts))
    splits = _tensor_maker(leaf.row_splits_dtype)
    levels = range(leaf.ragged_rank)

    def make_ragged(parts: Iterator[_Part]) -> RaggedTensor:
        row_splits = tuple(splits(*next(parts)) for _ in levels)
        return RaggedTensor(values(*next(parts)), row_splits)

    return make_ragged


def _tensor_maker(dtype: int) -> Callable[[Array, tuple[int, ...]], Any]:
    """As in tf.data's as_numpy_iterator, a tensor with no axes becomes a scalar."""
    numpy_dtype = _dtypes.to_numpy(dtype)
    if numpy_dtype is not None:
        return lambda raw, shape: (
            np.ndarray(shape, numpy_dtype, raw) if shape else raw.view(numpy_dtype)[0]
        )
    return _strings if dtype == tensor_pb2.STRING else _widened_bfloat16


def _strings(raw: Array, shape: tuple[int, ...]) -> Any:
    strings = np.empty(shape, object)
    ends = raw[: 8 * strings.size].view(np.int64).tolist()
    text = raw[8 * strings.size :].tobytes()
    strings.reshape(-1)[:] = [text[start:end] for start, end in itertools.pairwise([0, *ends])]
    return strings if shape else strings[()]


def _widened_bfloat16(raw: Array, shape: tuple[int, ...]) -> Any:
    wide = (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
    return wide if shape else wide[()]
