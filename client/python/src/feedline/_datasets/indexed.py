"""Reads a map-style dataset."""

import collections
import itertools
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from typing import Any

from feedline._base.error import Error
from feedline._datasets import fingerprints, steps
from feedline._datasets.arguments import Arguments
from feedline._datasets.epochs import refuse_other
from feedline._datasets.fetching import Fetch, Fetcher
from feedline._datasets.in_trainer import make_workers
from feedline._datasets.orders import Order
from feedline._datasets.steps import Grouping, Step
from feedline.v1.python_cursor_pb2 import PythonCursor
from feedline.v1.service_pb2 import StreamHeader, StreamRequest

# Where positions count batches, each batch has this many seeds for its examples.
_SEEDS_PER_BATCH = 2**20


class IndexedEpochs:
    """An example's seed follows from its place in the epoch, whichever rank or worker reads it."""

    def __init__(self, arguments: Arguments) -> None:
        self._dataset = arguments.dataset
        order = self._order = Order(arguments)
        self.with_epoch, self.part, self.seed = order.with_epoch, order.part, order.seed
        self.is_divided, self.kind = not order.divides_itself, order.kind
        self.generator, self.variation = order.generator, order.variation
        self._is_even = False
        # Only where PyTorch's loader would have been padded too.
        self._may_pad = order.is_distributed
        self._workers = make_workers(arguments, Fetcher)
        # Before anything has read it, and so filled its caches.
        self._known = 0, 0
        self._fingerprints()

    def divide_as_accelerate(self, is_even: bool) -> None:
        """If this looks like evaluation, the last step is padded to one size for all ranks."""
        self._is_even = is_even and not (self._order.is_shuffled or self._order.is_drawn)
        self._may_pad = True

    def allow_padding(self) -> None:
        self._may_pad = True

    def last_step_size(self, request: StreamRequest) -> int | None:
        grouping = self._grouping(request)
        if not self._is_even or grouping.drop_last or self._order.batch_size is None:
            return None
        return len(self._order) % (grouping.batch_size * grouping.world_size)

    def header(self) -> StreamHeader:
        length, content = self._fingerprints()
        return StreamHeader(
            spec_fingerprint=fingerprints.of_values(self.kind, length),
            data_fingerprint=length,
            # With a DistributedSampler, the user vouches that the ranks have the same data.
            content_fingerprint=0 if self._order.is_distributed else content,
        )

    def count(self, request: StreamRequest) -> tuple[int, int]:
        grouping, size = self._grouping(request), len(self._order)
        if self._order.has_batches:
            return -(-size // grouping.world_size), -1
        return grouping.totals(size, request.rank if self.is_divided else 0)

    def restore(self, request: StreamRequest, cursor: PythonCursor) -> None:
        place, is_past = cursor.indexed, cursor.epoch < request.first_epoch
        if not is_past:
            self._check_ranks(request, cursor)
        saved = place.length, place.content, place.kind
        now = (*self._fingerprints(), self.kind)
        changes = ["the dataset has another length", "the dataset has other contents"]
        changes += ["the loader has another `shuffle` or kind of sampler"]
        for change, one, other in zip(changes, saved, now, strict=True):
            if one != other and not request.allow_changes:
                raise Error(
                    "FAILED_PRECONDITION",
                    f"{change} than when the state was saved. Make it as it was, with a seed for "
                    "any random split, or load the state with allow_changes=True",
                )
        place.length, place.content, place.kind = now
        if request.allow_changes:
            place.order = 0
        if not self.is_divided and cursor.rank != request.rank:
            cursor.rank, place.generators, place.order = request.rank, b"", 0
        self._order.go_back(request.seed, cursor, is_past)

    def is_regrouped(self, request: StreamRequest, cursor: PythonCursor) -> bool:
        before = cursor.world_size * (cursor.batch_size or 1)
        now = request.world_size * (self._order.batch_size or 1)
        place = cursor.indexed
        return not place.has_ended and (
            place.is_regrouped or (place.position > 0 and before != now)
        )

    def has_ended(self, request: StreamRequest, cursor: PythonCursor) -> bool:
        return cursor.indexed.has_ended

    def undone(self) -> AbstractContextManager[None]:
        return self._order.undone()

    def read(
        self, request: StreamRequest, cursor: PythonCursor, skip: int, header: StreamHeader
    ) -> Generator[Any, None, None]:
        place, workers = cursor.indexed, self._workers
        rank = 0 if self.is_divided else request.rank
        if place.position:
            self._check_ranks(request, cursor)
            self._order.go_back(request.seed, cursor, is_past=False)
        place.is_regrouped = self.is_regrouped(request, cursor)
        place.length, place.content = self._fingerprints()
        place.kind = self.kind
        cursor.rank, cursor.world_size = rank, request.world_size
        cursor.batch_size = self._order.batch_size or 0
        coming = itertools.islice(self._steps(request, cursor), skip, None)
        if place.order:
            header.content_fingerprint = fingerprints.of_values(place.content, place.order)
        if place.has_ended:
            return
        # The rest of an epoch that has begun on another world size may not divide.
        may_pad = self._may_pad or place.position > 0
        if not may_pad and self._needs_padding(request):
            raise _cannot_divide(request.world_size)
        seed_and_epoch = self.variation.of(request.seed, cursor.epoch)
        first_seed = fingerprints.seed_of(*seed_and_epoch, rank)
        pending: collections.deque[Step] = collections.deque()

        def tasks() -> Iterator[Fetch]:
            for step in coming:
                if step.is_padded and not may_pad:
                    raise _cannot_divide(request.world_size)
                pending.append(step)
                yield step.indices, first_seed + step.first

        workers.begin(fingerprints.seed_of(*seed_and_epoch, request.rank, "workers"))
        try:
            for result in workers.map(tasks()):
                step = pending.popleft()
                place.position, place.has_ended = step.end, step.is_last
                yield result
        finally:
            workers.end()

    def close(self) -> None:
        self._workers.close()

    def _steps(self, request: StreamRequest, cursor: PythonCursor) -> Iterator[Step]:
        order, position = self._order, cursor.indexed.position
        items = order.begin(request.seed, cursor)
        if not order.has_batches:
            return self._grouping(request).steps(
                items, position, request.rank if self.is_divided else 0
            )
        if self.is_divided:
            return steps.dealt(items, position, request.rank, request.world_size)
        return (
            Step(batch, number * _SEEDS_PER_BATCH, number + 1, is_last=False)
            for number, batch in enumerate(items, position)
        )

    def _grouping(self, request: StreamRequest) -> Grouping:
        world_size = request.world_size if self.is_divided else 1
        order = self._order
        size = order.batch_size or 1
        # Larger batches can be divided without dropping anything.
        drops = order.drop_last or (size == 1 and order.is_distributed and order.sampler.drop_last)
        return Grouping(size, world_size, bool(drops), self._is_even)

    def _needs_padding(self, request: StreamRequest) -> bool:
        """So far as that is known before the epoch."""
        try:
            size = len(self._order)
        except (TypeError, NotImplementedError, OverflowError):
            return False
        return not self._order.has_batches and self._grouping(request).needs_padding(size)

    def _check_ranks(self, request: StreamRequest, cursor: PythonCursor) -> None:
        if not self.is_divided:
            why = "the sampler divides the data in its own way"
            refuse_other("a world size", cursor.world_size, request.world_size, why)

    def _fingerprints(self) -> tuple[int, int]:
        """Of the length and of the contents. With a sampler, a dataset need have no length."""
        try:
            length = fingerprints.of_values(len(self._dataset))
        except (TypeError, NotImplementedError):
            return 0, 0
        if length != self._known[0]:
            self._known = length, fingerprints.of_dataset(self._dataset)
        return self._known


def _cannot_divide(ranks: int) -> Error:
    return Error(
        "FAILED_PRECONDITION",
        f"the epoch's last step has fewer examples than the {ranks} ranks, and batches this small "
        "have none to spare. Use a batch_size of 2 or more, drop_last=True to leave those examples "
        "out, a DistributedSampler to repeat some, or distributed=False to read all on each rank",
    )
