"""Where a loader's batches come from: a daemon, or the workers that read a PyTorch dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from feedline._client.description import Description
from feedline._transport.lazy_cursors import LazyCursor
from feedline.v1.service_pb2 import StreamHeader, StreamRequest

if TYPE_CHECKING:
    from feedline._client.client import Client
    from feedline._client.read_ahead import Prepare


class Batches(Protocol):
    """What a loader uses of a `Stream`."""

    _cursor: LazyCursor
    epoch: int | None
    description: Description

    @property
    def _header(self) -> StreamHeader: ...
    def __next__(self) -> Any: ...
    def skip(self, batches: int) -> None: ...
    def close(self) -> None: ...


class Lengths(Protocol):
    """Of this rank's epochs."""

    def batches(self, epoch: int) -> int: ...
    def examples(self, epoch: int) -> int: ...


class Feed(Protocol):
    # The seed that the dataset or its sampler states.
    seed: int | None
    # Each epoch needs a stream of its own.
    reads_epochs_apart: bool
    # What to tell the user if the ranks' fingerprints differ.
    mismatch: str

    @property
    def client(self) -> Client: ...

    @property
    def is_divided(self) -> bool:
        """Whether the ranks read one order, of which each takes a part."""

    def request(self, rank: int, world_size: int, seed: int) -> StreamRequest: ...

    def restore(self, request: StreamRequest) -> bytes:
        """Is given a state that the user has loaded. Returns the cursor to open a stream with."""

    def open(self, request: StreamRequest, prepare: Prepare | None) -> Batches: ...

    def lengths(self, request: StreamRequest, stream: Batches) -> Lengths: ...

    def identity(self, request: StreamRequest) -> str:
        """The same on all ranks for loaders that are meant to divide the same data."""

    def before_reading(self, request: StreamRequest, stream: Batches) -> None:
        """Called as each epoch begins, when the ranks are known for certain."""

    def after_reading(self, stream: Batches) -> None:
        """Called when an epoch ends, or its iterator is dropped."""

    def close(self) -> None: ...
