"""A loader's batches from a daemon."""

import contextlib
import hashlib

from google.protobuf import message

from feedline._base.error import Error, invalid
from feedline._client.client import Address, Client, connect
from feedline._client.host_daemon import ranks_on_host
from feedline._client.local import local, shared_on_host
from feedline._client.read_ahead import Prepare
from feedline._spec.dataset import Dataset
from feedline._training.epoch_lengths import EpochLengths
from feedline._training.feed import Batches, Lengths
from feedline._training.repeated_work import log_repeated_work
from feedline.v1.pipeline_pb2 import Pipeline
from feedline.v1.python_cursor_pb2 import PythonCursor
from feedline.v1.service_pb2 import StreamRequest


class PipelineFeed:
    """A `Feed`.

    Args:
        batch_size: For each rank. With None, the dataset has its own batches.
        threads: A private daemon's, for each rank. By default it has one for each core.
    """

    is_divided = True
    mismatch = (
        "see different data or Python code, or have daemons of different releases. Give them the "
        "same files, or one daemon"
    )

    def __init__(
        self,
        dataset: Dataset,
        client: Client | Address | None,
        world_size: int = 1,
        *,
        batch_size: int | None = None,
        drop_last: bool = False,
        threads: int | None = None,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise invalid(
                f"the dataset must be a feedline.Dataset, not {type(dataset).__name__}. Use "
                "fl.from_python(dataset), or feedline.torch.DataLoader, which takes it as it is"
            )
        self._dataset, self._batch_size, self._drop_last = dataset, batch_size, drop_last
        self._threads, settings = threads, dataset._settings
        self.seed = settings.get("seed")
        self.reads_epochs_apart = self._has_checked_work = False
        is_side_by_side = settings.get("lane_merge") == Pipeline.SIDE_BY_SIDE
        self._lanes: int = settings["lanes"] if is_side_by_side else 1
        self._owns_client = not isinstance(client, Client)
        # The ranks may not be known yet, as when Lightning's first process is about to start them.
        self._has_daemon_alone = client is None and world_size == 1 and ranks_on_host() == 1
        if client is not None:
            self.client = client if isinstance(client, Client) else connect(client)
        else:
            self.client = (
                local(threads=threads) if self._has_daemon_alone else shared_on_host(threads)
            )

    def request(self, rank: int, world_size: int, seed: int) -> StreamRequest:
        return StreamRequest(
            pipeline=self.client._pipeline(self._batched(world_size)),
            rank=rank,
            world_size=world_size,
            seed=seed,
            stride=1,
            refuses_empty_slices=True,
        )

    def restore(self, request: StreamRequest) -> bytes:
        with contextlib.suppress(message.DecodeError):
            if PythonCursor.FromString(request.cursor).WhichOneof("kind"):
                raise Error(
                    "FAILED_PRECONDITION",
                    "the state is that of a PyTorch dataset, not of a pipeline. To go on at an "
                    "epoch's start, call set_epoch instead",
                )
        return request.cursor

    def open(self, request: StreamRequest, prepare: Prepare | None) -> Batches:
        if not (self._has_daemon_alone and request.world_size > 1):
            return self.client._open(request, prepare)
        shared = shared_on_host(self._threads)
        stream = shared._open(request, prepare)
        self.client.close()
        self.client, self._has_daemon_alone = shared, False
        return stream

    def lengths(self, request: StreamRequest, stream: Batches) -> Lengths:
        return EpochLengths(self.client, request, stream.description.proto, bytes(stream._cursor))

    def identity(self, request: StreamRequest) -> str:
        serialized = request.pipeline.SerializeToString(deterministic=True)
        return hashlib.sha256(serialized).hexdigest()[:16]

    def before_reading(self, request: StreamRequest, stream: Batches) -> None:
        if self._batch_size and self._batch_size * request.world_size % self._lanes:
            raise invalid(
                f"{request.world_size} ranks with a batch_size of {self._batch_size} can't have an "
                f"equal share from each of {self._lanes} lanes side by side"
            )
        if not self._has_checked_work:
            self._has_checked_work = True
            log_repeated_work(self.client, request, stream.description)

    def after_reading(self, stream: Batches) -> None:
        """The stream stays, for its report and for the next epoch."""

    def close(self) -> None:
        if self._owns_client:
            self.client.close()

    def _batched(self, world_size: int) -> Dataset:
        if self._batch_size is None:
            return self._dataset
        size = self._batch_size * world_size
        if self._lanes > 1:
            # The ranks may not be known yet, so `before_reading` checks that this divides.
            return self._dataset.batch(max(size // self._lanes, 1), self._drop_last)
        batched = self._dataset.batch(size, self._drop_last)
        if world_size > 1 and not self._drop_last:
            batched._node.batch.min_size = world_size
        return batched
