"""A pipeline as a training loop expects it: iterate once for each epoch."""

from __future__ import annotations

import base64
import dataclasses
from collections.abc import Generator, Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

from feedline._base.cardinality import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from feedline._base.error import Error, invalid
from feedline._client.description import Description
from feedline._datasets.failure import Failure
from feedline._training.feed import Batches, Feed
from feedline._transport.lazy_cursors import LazyCursor
from feedline._transport.messages import with_cursor
from feedline.v1.service_pb2 import StreamReport, StreamRequest

if TYPE_CHECKING:
    from feedline._client.client import Address, Client
    from feedline._client.inspection import Origin
    from feedline._client.read_ahead import Prepare
    from feedline._client.stream import Stream
    from feedline._spec.dataset import Dataset

_STATE_VERSION = 2


@dataclasses.dataclass(slots=True)
class _PreparedBatch:
    batch: Any
    cursor: LazyCursor
    epoch: int


class Loader:
    """Each `iter` gives the next epoch, unless `set_epoch` or `load_state_dict` has chosen another.

    An iterator takes effect at its first `next`. A pipeline that never ends goes on from where the
    last iterator stopped.

    Args:
        client: A client or an address. By default, a private daemon, which the ranks on one host
            share.
        seed: For whatever has no seed of its own. By default the pipeline's, or else 0.
    """

    _stream: Batches
    # The epoch that is being read if one has begun, or else the next.
    _epoch: int = 0
    _has_begun: bool = False
    # After the last batch that the trainer has had.
    _cursor: LazyCursor | None = None
    _cursor_epoch: int = -1
    # A token that identifies the current iterator, or None.
    _reading: object = None
    # It has been taken from the stream to see its epoch, and has not been delivered.
    _ready: _PreparedBatch | Error | None = None

    def __init__(
        self,
        dataset: Dataset,
        client: Client | Address | None = None,
        *,
        rank: int = 0,
        world_size: int = 1,
        seed: int | None = None,
    ) -> None:
        from feedline._training.pipeline_feed import PipelineFeed

        self._start(dataset, PipelineFeed(dataset, client, world_size), seed)
        self._open_first(rank, world_size, self._own_seed or 0)

    @property
    def dataset(self) -> Any:
        """As it was given."""
        return self._dataset

    @property
    def client(self) -> Client:
        return self._feed.client

    @property
    def description(self) -> Description:
        return self._stream.description

    @property
    def report(self) -> StreamReport:
        """As `Client.report`."""
        return self.client.report(cast("Stream", self._stream))

    @property
    def rank(self) -> int:
        return self._request.rank

    @property
    def world_size(self) -> int:
        return self._request.world_size

    @property
    def seed(self) -> int:
        return self._request.seed

    @property
    def epoch(self) -> int:
        """The one that is being read, or else the next."""
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """The next `iter` reads that epoch: from its start, unless a state was loaded within it."""
        if epoch < 0:
            raise invalid(f"epoch is {epoch}; use 0 or more")
        if self._is_endless or (epoch == self._epoch and not self._has_begun):
            return
        if epoch <= self._cursor_epoch:
            self._forget_cursor()
        self._epoch, self._has_begun, self._reading = epoch, False, None

    def __iter__(self) -> Iterator[Any]:
        self._begin()
        yield from self._read()

    def __len__(self) -> int:
        """Batches in the epoch that is being read, or else in the coming one."""
        epoch = self._epoch_to_measure()
        cardinality = self.description.cardinality
        return cardinality if cardinality >= 0 else self._lengths.batches(epoch)

    def __bool__(self) -> bool:
        return True

    def state_dict(self) -> dict[str, Any]:
        """Holds only numbers and strings, and resumes any rank."""
        return {
            "version": _STATE_VERSION,
            "seed": 0 if self._stream._header.ignores_seed else self.seed,
            "epoch": self._epoch,
            "cursor": base64.b64encode(bytes(self._cursor or b"")).decode(),
            "cursor_epoch": self._cursor_epoch,
        }

    def load_state_dict(self, state: Mapping[str, Any], *, allow_changes: bool = False) -> None:
        """The next `iter` goes on from there. If the state is refused, nothing changes.

        Args:
            allow_changes: As for `Client.stream`.
        """
        try:
            if state["version"] not in (1, _STATE_VERSION):
                raise invalid(f"the state has version {state['version']}; upgrade feedline")
            seed = (self._own_seed or 0) if state["version"] == 1 else int(state["seed"])
            epoch, cursor_epoch = int(state["epoch"]), int(state["cursor_epoch"])
            cursor = base64.b64decode(state["cursor"], validate=True)
        except (KeyError, TypeError, ValueError) as error:
            raise invalid(f"the state is not what a loader's state_dict gave: {error!r}") from None
        if self._stream._header.ignores_seed:
            seed = self._request.seed
        elif self._own_seed not in (None, seed):
            raise Error(
                "FAILED_PRECONDITION",
                f"the state was saved with the seed {seed}, not {self._own_seed}. Give the loader "
                "that seed, or none",
            )
        request = with_cursor(self._request, b"", seed=seed)
        cursor = self._feed.restore(
            with_cursor(request, cursor, first_epoch=epoch, allow_changes=allow_changes)
        )
        self._open_request(request, epoch, cursor, allow_changes)
        self._epoch, self._has_begun, self._reading = epoch, False, None
        # The stream's cursor belongs to the changed pipeline, so it resumes without allow_changes.
        self._cursor, self._cursor_epoch = self._stream._cursor if cursor else None, cursor_epoch

    def explain(self, step: int) -> list[list[Origin]]:
        """As `Client.explain`, for this rank's rows. Steps count from 0, through all epochs."""
        return self.client._explain(
            with_cursor(
                self._request, self._cursor or b"", first_step=step, epochs=-1, seed=self.seed
            )
        )

    def close(self) -> None:
        """Also closes the client, if it made that itself."""
        self._stream.close()
        self._ready = None
        self._feed.close()

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError(
            "a pipeline's loader can't go to another process. It already works in parallel, "
            "so use the loader itself, or wrap it with num_workers=0. Where ranks are spawned, "
            "make it in each. To save it, use state_dict"
        )

    def __repr__(self) -> str:
        return (
            f"<{type(self).__module__.replace('._training.loader', '')}.{type(self).__name__} of "
            f"{self._contents()}, rank {self.rank} of {self.world_size}, "
            f"epoch {self._epoch}>"
        )

    def _preparer(self) -> Prepare | None:
        """For subclasses: background work on each batch. It must not refer to the loader."""
        return None

    def _deliver(self, prepared: Any) -> Any:
        """For subclasses: turns a prepared batch into what the trainer gets."""
        return prepared

    def _contents(self) -> object:
        return self.description.output_types

    def _start(self, dataset: Any, feed: Feed, seed: int | None) -> None:
        self._dataset, self._feed = dataset, feed
        self._own_seed = feed.seed if seed is None else seed

    def _open_first(self, rank: int, world_size: int, seed: int) -> None:
        self._open_for_rank(rank, world_size, seed)
        self._is_endless = _never_ends(self.description)

    def _open_for_rank(self, rank: int, world_size: int, seed: int) -> None:
        """Opens a stream, so that the daemon checks it. The loader keeps its place."""
        self._open_request(self._feed.request(rank, world_size, seed), 0, b"")
        self._reading = None
        if self._cursor:
            self._stream_epoch = -1

    def _open_request(
        self, request: StreamRequest, epoch: int, cursor: bytes, allow_changes: bool = False
    ) -> None:
        self._replace_stream(with_cursor(request, cursor, allow_changes=allow_changes), epoch)
        self._request = request
        self._lengths = self._feed.lengths(request, self._stream)

    def _reopen(self) -> None:
        self._replace_stream(with_cursor(self._request, self._cursor or b""), self._epoch)

    def _replace_stream(self, request: StreamRequest, epoch: int) -> None:
        """One stream serves epoch after epoch, so that its caches and read-ahead carry over."""
        request.first_epoch = epoch
        request.epochs = epoch + 1 if self._feed.reads_epochs_apart else -1
        stream = self._feed.open(request, self._preparer())
        old: Batches | None = getattr(self, "_stream", None)
        self._ready = None
        self._stream, self._stream_epoch = stream, epoch
        if old is not None:
            old.close()

    def _forget_cursor(self) -> None:
        self._cursor, self._cursor_epoch, self._stream_epoch = None, -1, -1

    def _epoch_to_measure(self) -> int:
        if self._is_endless:
            raise TypeError("the pipeline never ends, so it has no length")
        return self._epoch + (self._has_begun and self._reading is None)

    def _begin(self) -> None:
        self._epoch += self._has_begun and not self._is_endless
        self._has_begun, self._reading = False, None
        if self._stream_epoch != self._epoch:
            self._reopen()
        self._feed.before_reading(self._request, self._stream)

    def _read(self, is_read_ahead: bool = False) -> Generator[Any, None, None]:
        """With `is_read_ahead`, the trainer has a batch only once the next has been asked for."""
        reading = self._reading = object()
        held: _PreparedBatch | None = None
        try:
            while True:
                if self._reading is not reading:
                    raise RuntimeError(
                        "the loader has moved on since this iterator was made. To read it in two "
                        "places at once, make a second loader"
                    )
                # Until the epoch is through, the stream is of use to no other iterator.
                self._stream_epoch = -1
                ready = self._ready = self._ready or self._take()
                if isinstance(ready, Error):
                    raise ready
                if held is not None:
                    self._record_delivery(held)
                if ready is None and not self._feed.reads_epochs_apart:
                    # An endless stream stops at its first empty epoch, so each now gets its own.
                    self._feed.reads_epochs_apart = True
                    self._reopen()
                    continue
                if ready is None or ready.epoch != self._epoch:
                    break
                self._ready = None
                if isinstance(ready.batch, Failure):
                    yield ready.batch
                    continue
                batch = self._deliver(ready.batch)
                if is_read_ahead:
                    held = ready
                else:
                    self._record_delivery(ready)
                yield batch
            if ready is None and self._stream.epoch == self._epoch:
                # An IterableDataset may change as it ends.
                self._cursor, self._cursor_epoch = self._stream._cursor, self._epoch
            self._epoch += 1
            self._stream_epoch = -1 if self._feed.reads_epochs_apart else self._epoch
            self._has_begun = False
        finally:
            if self._reading is reading:
                self._reading = None
                self._feed.after_reading(self._stream)

    def _is_at_last_batch(self) -> bool:
        """Whether the iterator has no more. It waits for the next batch to tell."""
        ready = self._ready = self._ready or self._take()
        return ready is None or (not isinstance(ready, Error) and ready.epoch != self._epoch)

    def _record_delivery(self, ready: _PreparedBatch) -> None:
        self._cursor, self._cursor_epoch, self._has_begun = ready.cursor, ready.epoch, True

    def _take(self) -> _PreparedBatch | Error | None:
        stream = self._stream
        try:
            return _PreparedBatch(next(stream), stream._cursor, stream.epoch or 0)
        except StopIteration:
            return None
        except Error as error:
            return error


def _never_ends(description: Description) -> bool:
    if description.cardinality != UNKNOWN_CARDINALITY:
        return description.cardinality == INFINITE_CARDINALITY
    if not description.execution.HasField("never_ends"):
        raise Error(
            "FAILED_PRECONDITION",
            "the daemon is too old to say whether the pipeline ends. Upgrade it",
        )
    return description.execution.never_ends
