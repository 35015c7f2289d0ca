"""Makes an IterableDataset's batches in one worker, and notes how to get back to each."""

import contextlib
import itertools
import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

from torch.utils.data._utils import worker

from feedline._base import random_generators, seeding
from feedline._base.error import Error
from feedline._datasets import fingerprints, generator_states, plain_pickles
from feedline._datasets.arguments import Setup
from feedline._datasets.fetching import Fetcher
from feedline._datasets.generator_states import PrivateGlobals
from feedline._datasets.steps import Grouping
from feedline.v1.python_cursor_pb2 import PythonCursor

Place = PythonCursor.Iterated.Worker

# A larger state is saved less often, and the batches in between are replayed.
_STATE_BYTES_PER_BATCH = 64 * 1024


class Begin(NamedTuple):
    """The first task of an epoch. Each task is answered with the next batch."""

    seed: int
    # For generators that are made without a seed, which must differ from rank to rank.
    entropy: int
    # The rank and the world size, if each rank reads everything and keeps a part. Or else 0 and 1.
    part: tuple[int, int]
    # The worker is new, so its generators are seeded already, and perhaps by worker_init_fn.
    is_seeded: bool
    # A serialized Place. Before the first batch, its `start` is what the last epoch has left.
    place: bytes
    # This copy of the dataset may not be as that says, since it has not read what came before.
    is_resumed: bool
    # The seeds of the earlier epochs that it has missed.
    missed: list[int]


class Read(NamedTuple):
    # None or one.
    batches: list[Any]
    place: bytes
    # The examples of the step, on all ranks that divide it.
    size: int = 0


class Reader:
    def __init__(self, setup: Setup) -> None:
        self._dataset = setup.dataset
        # What the collate_fn draws is kept apart, so that a replay can do without it.
        self._collate = Fetcher(setup._replace(dataset=())).collate
        self._batch_size, self._drop_last = setup.batch_size or 1, setup.drop_last

    def __call__(self, task: Begin | bool) -> Read:
        with seeding.replaced_entropy():
            if isinstance(task, Begin):
                self._begin(task)
            if self._place.has_ended:
                return Read([], self._place.SerializeToString())
            examples = self._next()
        place, (rank, ranks) = self._place, self._part
        batches = []
        if examples:
            own = Grouping(self._batch_size, ranks, self._drop_last).part(examples, rank)[1]
            batches = [self._collate(own, fingerprints.seed_of(self._entropy, place.batches, rank))]
        since = place.batches - place.state_batches
        if place.has_ended or since * _STATE_BYTES_PER_BATCH >= len(place.state):
            self._save_state()
        return Read(batches, place.SerializeToString(), len(examples))

    def _begin(self, task: Begin) -> None:
        dataset = self._dataset
        self._place, self._part = Place(has_ended=True), task.part
        if (info := worker._worker_info) is not None:
            worker._worker_info = worker.WorkerInfo(
                id=info.id, num_workers=info.num_workers, seed=task.seed, dataset=dataset
            )
        self._globals, self._entropy = (
            PrivateGlobals(None if task.is_seeded else task.seed),
            task.entropy,
        )
        self._generators = random_generators.find([dataset]).generators
        self._has_state = hasattr(dataset, "state_dict") and hasattr(dataset, "load_state_dict")
        # Hugging Face's datasets keep nothing from one epoch to the next, and their state_dict
        # leaves out the shuffle buffer.
        self._is_hugging_face = type(dataset).__module__ == "datasets.iterable_dataset"
        if self._is_hugging_face:
            self._generators = {}
            self._has_state = not _has_shuffle_buffer(dataset._ex_iterable)
        saved = Place.FromString(task.place)
        if task.is_resumed and not self._is_hugging_face:
            self._catch_up(task.missed + [task.seed] * saved.has_ended, saved.uses_seed)
            self._load(saved.start, with_dataset=not saved.can_seek)
        self._first_epoch = _epoch_of(dataset)
        self._examples: Iterator[Any] | None = None
        self._place = Place(uses_seed=saved.uses_seed)
        if not self._is_hugging_face:
            self._place.start = self._snapshot(is_start=True)[0]
        if saved.has_ended or saved.can_seek:
            self._place.CopyFrom(saved)
            self._place.batches = saved.batches if saved.has_ended else saved.state_batches
            self._load(saved.state, with_dataset=not (saved.has_ended and self._is_hugging_face))
            if self._place.uses_seed:
                self._globals.states = plain_pickles.loads(saved.state)["globals"]
        self._replay(saved)

    def _catch_up(self, missed: list[int], uses_seed: bool) -> None:
        """Begins the earlier epochs, since many datasets then shuffle a list of theirs in place."""
        for seed in missed if (uses_seed or self._generators) and not self._has_state else ():
            seeding.begin_call(seed)
            with PrivateGlobals(seed).in_place():
                next(iter(self._dataset), None)

    def _replay(self, saved: Place) -> None:
        place = self._place
        while place.batches < saved.batches:
            before = place.batches
            self._next()
            if place.batches == before or saved.first_batch not in (0, place.first_batch):
                place.has_ended = True
                raise Error(
                    "FAILED_PRECONDITION",
                    "the IterableDataset gives other examples than when the state was saved, so "
                    "it can't be replayed. Make it as it was, give it state_dict and "
                    "load_state_dict, or load the state with allow_changes=True",
                )

    def _next(self) -> list[Any]:
        """The examples of a step."""
        place, size = self._place, self._batch_size * self._part[1]
        seeding.begin_call(self._entropy + place.batches)
        try:
            with self._globals.in_place():
                if self._examples is None:
                    self._examples = iter(self._dataset)
                examples = list(itertools.islice(self._examples, size))
                place.has_ended = len(examples) < size
                if not examples or (place.has_ended and self._drop_last):
                    return []
                place.batches += 1
                if place.batches == 1:
                    place.first_batch = fingerprints.of_values(*examples[:4])
                return examples
        finally:
            if self._is_hugging_face:
                self._dataset.load_state_dict(None)  # Or it would start there in each pass.
            has_drawn = seeding.has_made_generator() or self._globals.has_drawn
            place.uses_seed = place.uses_seed or has_drawn

    def _save_state(self) -> None:
        place = self._place
        place.state, place.can_seek = self._snapshot(is_start=False)
        place.state_batches = place.batches
        # What Hugging Face's `map` has drawn for a chunk of examples would be drawn again.
        place.can_seek &= not (self._is_hugging_face and place.uses_seed)

    def _snapshot(self, is_start: bool) -> tuple[bytes, bool]:
        """And whether it holds the dataset's state_dict."""
        parts: dict[str, Any] = {"generators": generator_states.save(self._generators)}
        epoch = _epoch_of(self._dataset)
        # An epoch that the trainer has set is the trainer's to set again.
        if epoch is not None and (is_start or epoch != self._first_epoch):
            parts["epoch"] = epoch
        if not is_start and self._place.uses_seed and (self._has_state or self._place.has_ended):
            parts["globals"] = self._globals.states
        if self._has_state:
            # Some datasets have no state before their first example.
            with contextlib.suppress(Exception if is_start else pickle.PicklingError):
                return plain_pickles.dumps(parts | {"dataset": self._dataset.state_dict()}), True
        return plain_pickles.dumps(parts), False

    def _load(self, snapshot: bytes, with_dataset: bool) -> None:
        if not snapshot:
            return
        parts = plain_pickles.loads(snapshot)
        epoch = parts.get("epoch", _epoch_of(self._dataset))
        generator_states.restore(self._generators, parts["generators"])
        if with_dataset and "dataset" in parts:
            self._dataset.load_state_dict(parts["dataset"])
        if epoch is not None:
            self._dataset.epoch = epoch


def _epoch_of(dataset: Any) -> int | None:
    epoch = getattr(dataset, "__dict__", {}).get("epoch")
    return int(epoch) if isinstance(epoch, int) else None


def _has_shuffle_buffer(examples: Any) -> bool:
    inner = [getattr(examples, "ex_iterable", None), *getattr(examples, "ex_iterables", ())]
    is_buffer = type(examples).__name__.startswith("BufferShuffled")
    return is_buffer or any(_has_shuffle_buffer(part) for part in inner if part is not None)
