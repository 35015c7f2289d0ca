"""The order of a map-style dataset's indices in each epoch."""

import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler, SequentialSampler

from feedline._base import random_generators, seeding
from feedline._base.error import Error
from feedline._datasets import (
    fingerprints,
    generator_states,
    plain_pickles,
    sampler_effects,
    steps,
    undoing,
)
from feedline._datasets.arguments import Arguments
from feedline._datasets.epoch_follower import epoch_of
from feedline._datasets.generator_states import PrivateGlobals
from feedline._datasets.in_trainer import call_in_fork
from feedline._datasets.threads import TrainerThread
from feedline._datasets.variation import Variation
from feedline.v1.python_cursor_pb2 import PythonCursor

# A sampler with no length, or with a longer one, may never end. It is drawn in chunks.
_MAX_LENGTH = 2**25
_CHUNK = 4096
_MAX_NESTING = 8


class Order:
    """Takes the loader's samplers apart.

    Attributes:
        sampler: What gives the indices, or with `has_batches` lists of them.
        part: The rank and the world size that a sampler states.
        divides_itself: That sampler gives only its rank's indices.
        with_epoch: The sampler that has `set_epoch`, or None.
        is_drawn: The sampler is iterated. If not, only its settings are used.
        seed: What the arguments say of it.
        generator: The torch.Generator that has given that seed, or None.
    """

    def __init__(self, arguments: Arguments) -> None:
        self._arguments, self._trainer = arguments, TrainerThread()
        self.variation = Variation()
        outer = arguments.batch_sampler
        self.has_batches = outer is not None and not works_as(outer, BatchSampler)
        self.sampler = arguments.sampler if outer is None else outer
        self._batcher = None if self.has_batches else outer
        if self._batcher is not None:
            self.sampler = outer.sampler
        sampler = self.sampler
        self.part = next(filter(None, map(_part_of, self._nested())), None)
        self.with_epoch: Any = next(
            (own for own in self._nested() if hasattr(own, "set_epoch")), None
        )
        self.is_distributed = works_as(sampler, DistributedSampler)
        self.divides_itself = self.part is not None and not self.is_distributed
        is_random = works_as(sampler, RandomSampler)
        is_random = is_random and not sampler.replacement and sampler._num_samples is None
        self.is_drawn = not (
            self.is_distributed or is_random or works_as(sampler, SequentialSampler)
        )
        self.is_shuffled = is_random or (self.is_distributed and sampler.shuffle)

        generator = (sampler.generator if is_random else None) or arguments.generator
        self.seed: int | None = None if generator is None else seed_of(generator)
        self.generator = generator
        if self.is_distributed:
            self.seed, self.generator = int(sampler.seed), None
        # Making one takes ten times as long as seeding it.
        self._shuffler = np.random.RandomState(0)
        # The epochs for which the sampler has been iterated.
        self._epochs: list[int] = []
        self._next_epoch: int | None = None

    @property
    def batch_size(self) -> int | None:
        """A script may change it in the BatchSampler between epochs."""
        return None if self._batcher is None else int(self._batcher.batch_size)

    @property
    def drop_last(self) -> bool:
        return self._batcher is not None and bool(self._batcher.drop_last)

    @property
    def kind(self) -> int:
        return fingerprints.of_values(
            self.is_drawn, self.is_shuffled, self.has_batches, self.divides_itself
        )

    def __len__(self) -> int:
        """Raises TypeError if the sampler has no length."""
        if self.is_drawn:
            return len(self.sampler)
        return len(self.sampler.dataset if self.is_distributed else self.sampler.data_source)

    def begin(self, seed: int, cursor: PythonCursor) -> Iterator[Any]:
        """From the cursor's position. Notes in it what `go_back` needs."""
        place = cursor.indexed
        if not self.is_drawn:
            if not self.is_shuffled:
                return iter(range(place.position, len(self)))
            epoch = self.sampler.epoch if self.is_distributed else cursor.epoch
            own_seed = fingerprints.of_values(*self.variation.of(seed, int(epoch)))
            return _permuted(self._shuffler, len(self), own_seed, place.position)
        self._draw_passed_over(seed, cursor.epoch)
        cursor.earlier_epochs[:] = self._epochs
        generators = random_generators.find([self.sampler]).generators
        place.generators = plain_pickles.dumps(generator_states.save(generators))
        items, fingerprint = self._draw(seed, cursor.epoch)
        if place.order not in (0, fingerprint):
            raise Error(
                "FAILED_PRECONDITION",
                f"the sampler gives another order for epoch {cursor.epoch} than when the state was "
                "saved. Make it as it was, or load the state with allow_changes=True",
            )
        place.order = fingerprint
        if self.has_batches and not self.divides_itself:
            return steps.after(items, place.position)
        return itertools.islice(items, place.position, None)

    def go_back(self, seed: int, cursor: PythonCursor, is_past: bool) -> None:
        """Makes the sampler as it was before the cursor's epoch, or with `is_past` after it."""
        has_own_epoch = cursor.HasField("own_epoch") and self.with_epoch is not None
        if not self.is_drawn:
            if has_own_epoch and not is_past:
                self.with_epoch.set_epoch(cursor.own_epoch)
            return
        states = cursor.indexed.generators and plain_pickles.loads(cursor.indexed.generators)
        # PyTorch's samplers keep only their generators. Others may shuffle a list in place.
        if states == b"" or not all(map(_is_stateless, self._nested())):
            for missed in cursor.earlier_epochs[len(self._epochs) :]:
                self._draw(seed, missed)
        was_drawn = self._epochs == [*cursor.earlier_epochs, cursor.epoch]
        if is_past and was_drawn:
            return
        self._epochs = list(cursor.earlier_epochs)
        generator_states.restore(random_generators.find([self.sampler]).generators, states or {})
        if has_own_epoch:
            self.with_epoch.set_epoch(cursor.own_epoch)
        self._next_epoch = None if is_past else cursor.epoch
        if is_past:
            self._draw(seed, cursor.epoch)

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        before = list(self._epochs), self._next_epoch
        try:
            with undoing.undone(*self._nested() if self.is_drawn else ()):
                yield
        finally:
            self._epochs, self._next_epoch = before

    def _draw_passed_over(self, seed: int, epoch: int) -> None:
        """The trainer may go on to a later epoch than the one that `go_back` has prepared."""
        prepared, self._next_epoch = self._next_epoch, None
        if prepared is not None and prepared < epoch:
            own_epoch = epoch_of(self.with_epoch)
            self._draw(seed, prepared)
            if own_epoch != epoch_of(self.with_epoch):
                self.with_epoch.set_epoch(own_epoch)

    def _draw(self, seed: int, epoch: int) -> tuple[Iterator[Any], int]:
        """The items, and a fingerprint. A sampler that has a length is iterated to its end at once,
        so that what it keeps does not depend on how much is used."""
        own_seed = fingerprints.seed_of(*self.variation.of(seed, epoch), "sampler")
        try:
            size = len(self.sampler) + 1
        except (TypeError, NotImplementedError, OverflowError):
            size = sys.maxsize
        size = max(size, _CHUNK) if size <= _MAX_LENGTH else _CHUNK
        first = self._draw_in_fork(own_seed, size) if self._trainer.is_elsewhere() else None
        chunks = self._chunks(own_seed, size, PrivateGlobals(own_seed))
        first = next(chunks, []) if first is None else first
        self._epochs.append(epoch)
        rest = itertools.chain.from_iterable(chunks) if len(first) == size else ()
        return itertools.chain(first, rest), fingerprints.of_values(first)

    def _chunks(self, seed: int, size: int, private: PrivateGlobals) -> Iterator[list[Any]]:
        with self._seeded(seed, private):
            # A batch sampler may fill one list again and again.
            items = map(list, self.sampler) if self.has_batches else iter(self.sampler)
        # With workers, PyTorch's loader would not show a sampler's changes to it either.
        dataset = None if self._arguments.num_workers else self._arguments.dataset
        settable = sampler_effects.settable(dataset, self._nested())
        for chunk_seed in itertools.count(seed + 1):
            with self._seeded(chunk_seed, private):
                chunk = sampler_effects.drawn(itertools.islice(items, size), settable)
            if not chunk:
                return
            yield chunk

    @contextlib.contextmanager
    def _seeded(self, seed: int, private: PrivateGlobals) -> Iterator[None]:
        is_beside_trainer = self._trainer.is_elsewhere()
        if is_beside_trainer and private.has_drawn:
            raise _needs_trainers_thread()
        seeding.begin_call(seed)
        borrowed = contextlib.nullcontext() if is_beside_trainer else private.in_place()
        with borrowed, seeding.replaced_entropy():
            yield

    def _draw_in_fork(self, seed: int, size: int) -> list[Any] | None:
        """A thread beside the trainer's can't borrow the global generators. Returns None if the
        sampler does not use them, and so can be iterated here."""

        def held() -> Any:
            generators = random_generators.find([self.sampler]).generators
            attributes = [getattr(own, "__dict__", None) for own in self._nested()]
            return generator_states.save(generators), fingerprints.of_values(*attributes)

        def draw() -> tuple[list[Any] | None, bool]:
            private, before = PrivateGlobals(seed), held()
            first = next(self._chunks(seed, size, private), [])
            return first if private.has_drawn else None, held() != before or len(first) == size

        first, is_needed_again = call_in_fork(self._arguments, draw)
        if first is not None and is_needed_again:
            raise _needs_trainers_thread()
        return first

    def _nested(self) -> list[Any]:
        found = [self.sampler]
        while len(found) < _MAX_NESTING:
            held = getattr(found[-1], "__dict__", {})
            inner = (held.get(name) for name in ("batch_sampler", "sampler", "_sampler"))
            if (sampler := next((own for own in inner if own is not None), None)) is None:
                break
            found.append(sampler)
        return found


def seed_of(generator: Any) -> int:
    """What a torch.Generator was seeded with, as an int64."""
    return (int(generator.initial_seed()) + 2**63) % 2**64 - 2**63


def works_as(sampler: Any, kind: type[Any]) -> bool:
    return isinstance(sampler, kind) and type(sampler).__iter__ is kind.__iter__


def _needs_trainers_thread() -> Error:
    return Error(
        "FAILED_PRECONDITION",
        "the sampler draws from a global random generator, which a thread beside the trainer's "
        "can't do without changing the trainer's numbers. Give the sampler a generator of its own, "
        "or read the loader in the trainer's thread",
    )


def _is_stateless(sampler: Any) -> bool:
    return type(sampler).__module__.startswith(("torch.", "builtins", "numpy"))


def _part_of(sampler: Any) -> tuple[int, int] | None:
    def number(*names: str) -> int | None:
        values = (getattr(sampler, prefix + name, None) for name in names for prefix in ("", "_"))
        return next((value for value in values if isinstance(value, int)), None)

    rank = number("rank", "global_rank", "process_index")
    size = number("num_replicas", "world_size", "num_processes", "dp_size")
    return None if rank is None or size is None else (rank, size)


def _permuted(shuffler: Any, size: int, seed: int, position: int) -> Iterator[int]:
    # NumPy promises that RandomState gives the same in every release.
    shuffler.seed([seed >> 32, seed % 2**32])
    order = shuffler.permutation(size)
    chunks = (order[begin : begin + _CHUNK].tolist() for begin in range(position, size, _CHUNK))
    return itertools.chain.from_iterable(chunks)
