"""Reads an IterableDataset: each worker iterates over its own copy, and they take turns."""

import collections
import contextlib
import itertools
from collections.abc import Generator, Iterator
from typing import Any

import torch

from feedline._base.error import Error
from feedline._datasets import fingerprints, undoing
from feedline._datasets.arguments import Arguments
from feedline._datasets.epochs import refuse_other
from feedline._datasets.failure import Failure
from feedline._datasets.in_trainer import make_workers
from feedline._datasets.orders import seed_of
from feedline._datasets.reading import Begin, Place, Reader
from feedline._datasets.variation import Variation
from feedline.v1.python_cursor_pb2 import PythonCursor
from feedline.v1.service_pb2 import StreamHeader, StreamRequest


class IteratedEpochs:
    """As with PyTorch, it is the dataset's job to divide itself among workers and ranks. So each
    rank keeps its own seed, and its own cursor."""

    part: tuple[int, int] | None = None
    kind = 0

    def __init__(self, arguments: Arguments, seed: int | None) -> None:
        self._arguments, dataset = arguments, arguments.dataset
        self.with_epoch = dataset if hasattr(dataset, "set_epoch") else None
        self.seed = seed_of(arguments.generator) if seed is None and arguments.generator else seed
        self.generator, self.variation = arguments.generator, Variation()
        # Without a given one, that of a loaded cursor, or PyTorch's when it is first read.
        self._settled_seed = self.seed
        self.is_divided = False
        self._workers = make_workers(arguments, Reader)
        # Whether the same copies of the dataset read every epoch, and how many they have read.
        self._are_copies_kept = arguments.persistent_workers or not arguments.num_workers
        self._epochs_read = self._latest_size = 0
        # The cursor that was read or loaded last.
        self._latest, self._is_loaded = PythonCursor(), False

    def divide_as_accelerate(self, is_even: bool) -> None:
        """Accelerate's users write datasets that know nothing of ranks."""
        self.is_divided = getattr(self._arguments.dataset, "_distributed", None) is None

    def last_step_size(self, request: StreamRequest) -> int | None:
        return self._latest_size if self.is_divided else None

    def header(self) -> StreamHeader:
        name = type(self._arguments.dataset).__name__
        return StreamHeader(
            spec_fingerprint=fingerprints.of_values(name), ignores_seed=not self.is_divided
        )

    def count(self, request: StreamRequest) -> tuple[int, int]:
        size, ranks = len(self._arguments.dataset), request.world_size if self.is_divided else 1
        step = (self._arguments.batch_size or 1) * ranks
        return size // step if self._arguments.drop_last else -(-size // step), size // ranks

    def restore(self, request: StreamRequest, cursor: PythonCursor) -> None:
        place = cursor.iterated
        if cursor.epoch >= request.first_epoch:
            self._check(request, cursor)
        self._restore_seed(request, cursor)
        if (
            cursor.epoch >= request.first_epoch
            and cursor.HasField("own_epoch")
            and self.with_epoch is not None
        ):
            self.with_epoch.set_epoch(cursor.own_epoch)
        for worker in place.workers if request.allow_changes else ():
            worker.first_batch = 0
        self._latest, self._is_loaded = cursor, True

    def is_regrouped(self, request: StreamRequest, cursor: PythonCursor) -> bool:
        return False

    def has_ended(self, request: StreamRequest, cursor: PythonCursor) -> bool:
        workers = cursor.iterated.workers
        with contextlib.suppress(TypeError, NotImplementedError):  # It has no length.
            if sum(worker.batches for worker in workers) >= self.count(request)[0]:
                return True
        return all(worker.has_ended for worker in workers)

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        arguments = self._arguments
        # Workers start again, from this process's copy of the dataset.
        epochs_read = 0 if arguments.num_workers else self._epochs_read
        latest = self._latest
        try:
            with undoing.undone(None if arguments.num_workers else arguments.dataset):
                yield
        finally:
            self._workers.close()
            self._epochs_read, self._latest, self._is_loaded = epochs_read, latest, True

    def allow_padding(self) -> None:
        pass

    def read(
        self, request: StreamRequest, cursor: PythonCursor, skip: int, header: StreamHeader
    ) -> Generator[Any, None, None]:
        place = cursor.iterated
        is_resumed, self._is_loaded = self._is_loaded or bool(place.workers), False
        if not place.workers:
            self._begin(request, cursor)
        else:
            self._check(request, cursor)
        if not self._is_own(request, cursor):
            # Its workers' places are of no use, but the ranks have had equally many batches.
            skip += sum(worker.batches for worker in place.workers)
            for worker in place.workers:
                worker.CopyFrom(Place(uses_seed=worker.uses_seed))
            place.seed, place.next_worker = self._seed(), 0
        self._latest = cursor
        cursor.rank, cursor.world_size = 0 if self.is_divided else request.rank, request.world_size
        cursor.batch_size = self._arguments.batch_size or 0

        workers, epochs_read = self._workers, self._epochs_read
        workers.begin(self._epoch_seed(place.seed, cursor.epoch))
        try:
            for batch in itertools.islice(self._in_turns(request, cursor, is_resumed), skip, None):
                header.content_fingerprint = place.workers[0].first_batch
                yield batch
        finally:
            # What the dataset has become in a fork is lost, so the next epoch starts as a resume.
            if workers.has_forked:
                self._is_loaded = True
                self._epochs_read = self._epochs_read if workers.has_read_here else epochs_read
            workers.end()

    def close(self) -> None:
        self._workers.close()

    def _in_turns(
        self, request: StreamRequest, cursor: PythonCursor, is_resumed: bool
    ) -> Iterator[Any]:
        place, workers = cursor.iterated, self._workers
        begins = dict(enumerate(self._first_tasks(request, cursor, is_resumed)))
        turns = collections.deque(range(workers.count))
        turns.rotate(-place.next_worker)
        pending: collections.deque[int] = collections.deque()

        def submit() -> None:
            while turns and len(pending) < workers.window:
                pending.append(turns[0])
                workers.submit(turns[0], begins.pop(turns[0], True))
                turns.rotate(-1)

        submit()
        while pending:
            number = pending.popleft()
            result = workers.receive(number)
            if isinstance(result, Failure) and isinstance(result.error, Error):
                raise result.error
            if not isinstance(result, Failure):
                place.workers[number].ParseFromString(result.place)
                self._latest_size = result.size or self._latest_size
            if place.workers[number].has_ended and number in turns:
                turns.remove(number)
            place.next_worker = (number + 1) % workers.count
            submit()
            yield from [result] if isinstance(result, Failure) else result.batches

    def _begin(self, request: StreamRequest, cursor: PythonCursor) -> None:
        """Fills in a new epoch's cursor."""
        place, latest = cursor.iterated, self._latest
        self._settled_seed = request.seed if self.is_divided else self._seed()
        place.seed, place.num_workers = self._settled_seed, self._arguments.num_workers
        place.is_divided, cursor.rank = self.is_divided, request.rank
        place.workers.extend([Place()] * self._workers.count)
        if not (self._are_copies_kept and latest.iterated.workers):
            return
        cursor.earlier_epochs[:] = [*latest.earlier_epochs, latest.epoch]
        is_own = self._is_own(request, latest) and latest.iterated.num_workers == place.num_workers
        for worker, before in zip(place.workers, latest.iterated.workers, strict=False):
            worker.start, worker.uses_seed = before.state if is_own else b"", before.uses_seed

    def _first_tasks(
        self, request: StreamRequest, cursor: PythonCursor, is_resumed: bool
    ) -> Iterator[Begin]:
        place = cursor.iterated
        missed = cursor.earlier_epochs[self._epochs_read :] if self._are_copies_kept else []
        is_new = not self._are_copies_kept or not (self._epochs_read or missed)
        self._epochs_read = len(cursor.earlier_epochs) + 1
        for number, worker in enumerate(place.workers):
            yield Begin(
                seed=self._epoch_seed(place.seed, cursor.epoch) + number,
                entropy=self._epoch_seed(place.seed, cursor.epoch, cursor.rank, number),
                part=(request.rank, request.world_size) if self.is_divided else (0, 1),
                is_seeded=is_new and place.num_workers > 0,
                place=worker.SerializeToString(),
                is_resumed=is_resumed,
                missed=[self._epoch_seed(place.seed, epoch) + number for epoch in missed],
            )

    def _epoch_seed(self, seed: int, epoch: int, *others: int) -> int:
        return fingerprints.seed_of(*self.variation.of(seed, epoch), *others)

    def _seed(self) -> int:
        return seed_of(torch) if self._settled_seed is None else self._settled_seed

    def _restore_seed(self, request: StreamRequest, cursor: PythonCursor) -> None:
        place, is_own = cursor.iterated, self._is_own(request, cursor)
        if is_own and self.seed is None:
            self._settled_seed = place.seed
        is_needed = cursor.epoch >= request.first_epoch and not request.allow_changes
        if is_needed and place.seed != self._seed() and any(own.uses_seed for own in place.workers):
            raise Error(
                "FAILED_PRECONDITION",
                f"rank {cursor.rank} saved the state with the seed {place.seed}, but rank "
                f"{request.rank} has {self._seed()}, and the dataset draws random numbers. Load "
                f"each rank's own state, or give the loader seed={place.seed} if all had that one",
            )

    def _is_own(self, request: StreamRequest, cursor: PythonCursor) -> bool:
        return cursor.iterated.is_divided or cursor.rank == request.rank

    def _check(self, request: StreamRequest, cursor: PythonCursor) -> None:
        arguments, place = self._arguments, cursor.iterated
        why = "an IterableDataset can't be divided anew within an epoch"
        refuse_other("a world size", cursor.world_size, request.world_size, why)
        refuse_other("a num_workers", place.num_workers, arguments.num_workers, why)
        refuse_other("a batch_size", cursor.batch_size, arguments.batch_size or 0, why)
        if place.is_divided != self.is_divided:
            raise Error(
                "FAILED_PRECONDITION",
                f"the state is of a loader that Accelerate had {'' if place.is_divided else 'not '}"
                "prepared. Do the same with this one before you load the state",
            )
        if len(place.workers) != self._workers.count:
            raise Error("INVALID_ARGUMENT", "the state is damaged: it lacks a worker's place")
