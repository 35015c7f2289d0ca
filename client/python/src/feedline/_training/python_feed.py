"""A loader's batches from a PyTorch dataset."""

from __future__ import annotations

import concurrent.futures
import contextlib
from collections.abc import Generator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from feedline._base.cardinality import UNKNOWN_CARDINALITY
from feedline._base.error import Error, invalid
from feedline._client.description import Description
from feedline._datasets import cursors
from feedline._datasets.arguments import Arguments
from feedline._datasets.epoch_follower import epoch_of
from feedline._datasets.epochs import Epochs
from feedline._datasets.failure import Failure
from feedline._datasets.indexed import IndexedEpochs
from feedline._datasets.iterated import IteratedEpochs
from feedline._training.feed import Batches, Lengths
from feedline._transport.lazy_cursors import LazyCursor
from feedline.v1 import service_pb2
from feedline.v1.python_cursor_pb2 import PythonCursor
from feedline.v1.service_pb2 import StreamRequest

if TYPE_CHECKING:
    from feedline._client.read_ahead import Prepare


class PythonFeed:
    """A `Feed`. An epoch starts when its first batch is asked for, since the trainer may change the
    dataset or the sampler until then."""

    reads_epochs_apart = True
    mismatch = (
        "see different data, or in another order. Sort lists of files, and seed random splits, "
        "shuffles and samplers the same on all ranks"
    )

    def __init__(self, arguments: Arguments, seed: int | None) -> None:
        self._name = type(arguments.dataset).__name__
        self._kind = "iterated" if arguments.is_iterable else "indexed"
        self.epochs: Epochs = (
            IteratedEpochs(arguments, seed) if arguments.is_iterable else IndexedEpochs(arguments)
        )
        self.seed = self.epochs.seed

    @property
    def is_divided(self) -> bool:
        return self.epochs.is_divided

    @property
    def client(self) -> NoReturn:
        raise AttributeError("no daemon reads a PyTorch dataset, so the loader has no client")

    def request(self, rank: int, world_size: int, seed: int) -> StreamRequest:
        if not 0 <= rank < world_size:
            raise invalid(
                f"rank is {rank}; with a world size of {world_size}, use 0 to {world_size - 1}"
            )
        return StreamRequest(rank=rank, world_size=world_size, seed=seed)

    def restore(self, request: StreamRequest) -> bytes:
        if not request.cursor:
            return b""
        cursor = cursors.parse(request.cursor)
        if cursor.WhichOneof("kind") != self._kind:
            kinds = {"indexed": "a map-style Dataset", "iterated": "an IterableDataset"}
            raise Error(
                "FAILED_PRECONDITION",
                f"the state is that of {kinds.get(cursor.WhichOneof('kind') or '', 'a pipeline')}, "
                f"not {kinds[self._kind]}. To go on at an epoch's start, call set_epoch instead",
            )
        self.epochs.restore(request, cursor)
        return cursors.serialize(cursor)

    def open(self, request: StreamRequest, prepare: Prepare | None) -> Batches:
        return _Epoch(self.epochs, request, prepare)

    def lengths(self, request: StreamRequest, stream: Batches) -> Lengths:
        return _Lengths(self.epochs, request)

    def identity(self, request: StreamRequest) -> str:
        return f"{self._name}/{self.epochs.kind}"

    def before_reading(self, request: StreamRequest, stream: Batches) -> None:
        pass

    def after_reading(self, stream: Batches) -> None:
        stream.close()

    def is_regrouped(self, request: StreamRequest, cursor: LazyCursor) -> bool:
        return self.epochs.is_regrouped(request, cursors.parse(bytes(cursor)))

    def has_ended(self, request: StreamRequest, cursor: LazyCursor) -> bool:
        return self.epochs.has_ended(request, cursors.parse(bytes(cursor)))

    def close(self) -> None:
        self.epochs.close()


class _Lengths(NamedTuple):
    epochs: Epochs
    request: StreamRequest

    def batches(self, epoch: int) -> int:
        return self.epochs.count(self.request)[0]

    def examples(self, epoch: int) -> int:
        return self.epochs.count(self.request)[1]


class _Epoch:
    def __init__(self, epochs: Epochs, request: StreamRequest, prepare: Prepare | None) -> None:
        self._epochs, self._request, self._prepare = epochs, request, prepare
        self._cursor: LazyCursor = request.cursor
        self.epoch: int | None = None
        self._header = epochs.header()
        self._header.seed = epochs.variation.summary(request.seed)
        execution = service_pb2.Execution(fixed_length=True, never_ends=False)
        self.description = Description(
            service_pb2.Description(cardinality=UNKNOWN_CARDINALITY, execution=execution)
        )
        self._to_skip, self._is_open = 0, True
        self._batches: Generator[tuple[bytes, Any], None, None] | None = None

    def __next__(self) -> Any:
        if not self._is_open:
            raise Error("CANCELLED", "the loader is closed")
        if self._batches is None:
            self._batches = _read(self._epochs, self._request, self._to_skip, self._header)
            if self._prepare:
                self._batches = _prepared_ahead(self._batches, self._prepare)
        self._cursor, batch = next(self._batches)
        self.epoch = self._request.first_epoch
        if batch is _END:
            raise StopIteration
        return batch

    def skip(self, batches: int) -> None:
        """Before the first batch."""
        self._to_skip += batches

    def close(self) -> None:
        self._is_open = False
        if self._batches is not None:
            self._batches.close()


# In place of a batch, with the cursor after the end.
_END = object()


def _read(
    epochs: Epochs, request: StreamRequest, skip: int, header: service_pb2.StreamHeader
) -> Generator[tuple[bytes, Any], None, None]:
    cursor = cursors.parse(request.cursor)
    if not request.cursor or cursor.epoch != request.first_epoch:
        cursor = PythonCursor(version=cursors.VERSION, epoch=request.first_epoch)
        if (own_epoch := epoch_of(epochs.with_epoch)) is not None:
            cursor.own_epoch = own_epoch
    batches = epochs.read(request, cursor, skip, header)
    with contextlib.closing(batches):
        for batch in batches:
            yield cursors.serialize(cursor), batch
    yield cursors.serialize(cursor), _END


def _prepared_ahead(
    batches: Generator[tuple[bytes, Any], None, None], prepare: Prepare
) -> Generator[tuple[bytes, Any], None, None]:
    """Prepares each batch in a thread, while the trainer has the one before."""

    def prepared(cursor: bytes, batch: Any) -> tuple[bytes, Any]:
        return cursor, batch if batch is _END or isinstance(batch, Failure) else prepare(batch)

    with concurrent.futures.ThreadPoolExecutor(1) as thread, contextlib.closing(batches):
        coming = thread.submit(prepared, *next(batches))
        for item in batches:
            ready, coming = coming, thread.submit(prepared, *item)
            yield ready.result()
        yield coming.result()
