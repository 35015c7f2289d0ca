"""Makes a map-style dataset's batches, with a seed for each example."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import StackDataset, Subset, TensorDataset, default_collate, default_convert

from feedline._base import random_generators, seeding
from feedline._datasets import generator_states, global_generators
from feedline._datasets.arguments import Setup
from feedline._datasets.arrow_rows import ArrowRows
from feedline._datasets.collating import quick_collate
from feedline._datasets.global_generators import GlobalGenerator

# So many of the first examples are watched one by one, to learn which generators they use.
_PROBES = 8


class Fetch(NamedTuple):
    indices: list[Any]
    # The first example's. Each later one's is greater by one.
    seed: int


class Fetcher:
    """Seeding all generators costs more than a small example does. So it seeds those that have been
    used, and watches the others. If one of them is used after all, it fetches the batch again.

    It leaves the generators as they were, since it may run in the trainer's process.
    """

    def __init__(self, setup: Setup) -> None:
        self._dataset, self._collate, self._is_batched = (
            setup.dataset,
            setup.collate_fn,
            setup.is_batched,
        )
        self._takes_batches = setup.is_batched and _takes_batches(setup.dataset)
        self._arrow_rows = ArrowRows.of(setup.dataset) if setup.is_batched else None
        # Set if it draws no random numbers.
        self._pure_collate = default_convert if setup.collate_fn is default_convert else None
        if setup.collate_fn is default_collate:
            self._pure_collate = quick_collate() if setup.is_batched else default_collate
        # One gather for each tensor gives the same batch, far faster.
        self._gathers = (
            type(setup.dataset) is TensorDataset
            and setup.collate_fn is default_collate
            and all(
                type(x) is torch.Tensor and not x.is_nested and x.layout is torch.strided
                for x in setup.dataset.tensors
            )
        )
        self._stacker: Any = (
            setup.stacker if setup.collate_fn is default_collate and setup.is_batched else None
        )
        # Whether this batch's examples go to the stacker. None until the first one tells.
        self._moves: bool | None = None
        self._globals: dict[str, GlobalGenerator] = {}
        # The global generators that examples have used, and the others.
        self._used: list[GlobalGenerator] = []
        self._unused: list[GlobalGenerator] = []
        # Those that the dataset and the collate_fn hold, and what they were before this batch.
        self._own: dict[str, Any] = {}
        self._own_states: generator_states.States = {}
        # Whether examples have made generators with no seed.
        self._makes_generators = False
        self._probes = _PROBES
        self._find_generators()
        self._called: list[Callable[[Any], Any]] = []

    def __call__(self, task: Fetch) -> Any:
        if (
            self._gathers
            and (indices := np.asarray(task.indices)).dtype == np.int64
            and indices.ndim == 1
        ):
            return [
                tensor[torch.from_numpy(indices)].contiguous() for tensor in self._dataset.tensors
            ]
        return self._borrowing(self._batch, *task)

    def collate(self, examples: list[Any], seed: int) -> Any:
        if self._pure_collate:
            return self._collated(examples, seed)
        return self._borrowing(self._collated, examples, seed)

    def _borrowing(self, work: Callable[[Any, int], Any], argument: Any, seed: int) -> Any:
        for generator in self._globals.values():
            generator.borrow()
        if self._own:
            self._own_states = generator_states.save(self._own)
        entropy = seeding.replace_entropy()
        try:
            return work(argument, seed)
        finally:
            seeding.restore_entropy(entropy)
            for generator in self._globals.values():
                generator.give_back()
            if self._own:
                generator_states.restore(self._own, self._own_states)

    def _batch(self, indices: list[Any], seed: int) -> Any:
        self._moves = None if self._stacker else False
        return self._collated(self._examples(indices, seed), generator_states.scrambled(seed))

    def _collated(self, examples: list[Any], seed: int) -> Any:
        if self._moves:
            return self._stacker.collate(examples)
        given = examples if self._is_batched else examples[0]
        if self._pure_collate:
            return self._pure_collate(given)
        return self._call(self._collate, given, seed)

    def _examples(self, indices: list[Any], seed: int) -> Any:
        if self._arrow_rows and (rows := self._arrow_rows.read(indices)):
            return rows
        if self._takes_batches:
            return self._call(self._dataset.__getitems__, indices, seed)
        examples: list[Any] = []
        self._count = len(indices)
        while self._probes and (number := len(examples)) < len(indices):
            examples.append(self._kept(self._probe(indices[number], seed + number), number))
        return examples + self._watched(indices, seed, len(examples))

    def _kept(self, example: Any, number: int) -> Any:
        if self._moves is None:
            self._moves = self._stacker.begin(example, self._count)
            # Examples that are small in one batch are taken to be so in the rest of the epoch.
            self._stacker = self._stacker if self._moves else None
        return self._stacker.moved(example, number) if self._moves else example

    def _probe(self, index: Any, seed: int) -> Any:
        example = self._call(self._dataset.__getitem__, index, seed, self._unused)
        self._note_uses()
        self._probes -= 1
        return example

    def _watched(self, indices: Sequence[Any], seed: int, first: int) -> list[Any]:
        while True:
            # Reading torch.initial_seed() leaves no trace, so that seed is always set.
            self._globals["torch"].seed(seed)
            for generator in self._unused:
                generator.watch()
            try:
                examples = self._each(indices, seed, first)
            finally:
                is_surprised = self._note_uses()
            if not is_surprised:
                return examples

    def _each(self, indices: Sequence[Any], seed: int, first: int) -> list[Any]:
        dataset, examples = self._dataset, []
        while self._moves is not False and first < len(indices):
            self._seed_used(seed + first)
            examples.append(self._kept(dataset[indices[first]], first))
            first += 1
        if not (self._used or self._own or self._makes_generators):
            seeding.begin_call(seed)
            return examples + [dataset[index] for index in indices[first:]]
        # It returns None.
        begin: Any = self._seed_used
        rest = enumerate(indices[first:], seed + first)
        return examples + [begin(own_seed) or dataset[index] for own_seed, index in rest]

    def _call(
        self,
        function: Callable[[Any], Any],
        argument: Any,
        seed: int,
        watched: Sequence[GlobalGenerator] = (),
    ) -> Any:
        """With all generators seeded."""
        if function not in self._called:
            # A first call may make a generator, or build a table from one that has a fixed seed.
            # So it runs with those as they were, and is repeated if it has touched any.
            self._called.append(function)
            own, count = dict(self._own), len(self._globals)
            generator_states.restore(own, self._own_states)
            self._seed(self._globals.values(), seed, watched)
            result = function(argument)
            self._find_generators()
            states = generator_states.save(self._own)
            is_untouched = own == self._own and states == self._own_states
            self._own_states = states | self._own_states
            if is_untouched and count == len(self._globals):
                return result
        self._seed(self._globals.values(), seed, watched)
        seeding.seed_generators(self._own)
        return function(argument)

    def _seed_used(self, seed: int) -> None:
        self._seed(self._used, seed)
        seeding.seed_generators(self._own)

    def _seed(
        self,
        generators: Iterable[GlobalGenerator],
        seed: int,
        watched: Iterable[GlobalGenerator] = (),
    ) -> None:
        seeding.begin_call(seed)
        for generator in generators:
            generator.seed(seed)
        for generator in watched:
            generator.watch()

    def _note_uses(self) -> bool:
        if drawn := [generator for generator in self._unused if generator.has_moved()]:
            self._used += drawn
            self._unused = [generator for generator in self._unused if generator not in drawn]
        if not self._makes_generators and seeding.has_made_generator():
            self._makes_generators = True
            return True
        return bool(drawn)

    def _find_generators(self) -> None:
        self._own |= random_generators.find((self._dataset, self._collate)).generators
        # The GPU's appears when that is first used, which may be in the middle of a batch.
        for name, generator in global_generators.find(self._globals).items():
            generator.borrow()
            self._globals[name] = generator
            self._unused.append(generator)


def _takes_batches(dataset: Any) -> bool:
    """PyTorch's wrappers have `__getitems__` even if what they wrap has none."""
    method = getattr(type(dataset), "__getitems__", None)
    if method is Subset.__getitems__:
        return _takes_batches(dataset.dataset)
    if method is StackDataset.__getitems__:
        parts = dataset.datasets
        return any(map(_takes_batches, parts.values() if isinstance(parts, dict) else parts))
    return bool(getattr(dataset, "__getitems__", None))
