"""Makes a map-style dataset's batches, with a seed for each example."""

from collections.abc import Callable
from typing import Any

from torch.utils.data import StackDataset, Subset, default_collate, default_convert

from feedline._base import random_generators, seeding
from feedline._datasets import generator_states, tensor_rows
from feedline._datasets.arguments import Setup
from feedline._datasets.arrow_rows import ArrowRows
from feedline._datasets.borrowing import READER_NAMES, Borrower
from feedline._datasets.collating import quick_collate
from feedline._datasets.own_generators import OwnGenerators
from feedline._datasets.spare_examples import UncopyableError, spare_for

# So many of the first examples are watched one by one, to learn which generators they use.
_PROBES = 8

# The indices, and the first example's seed. Each later one's is greater by one.
Fetch = tuple[list[Any], int]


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
        stacks = setup.collate_fn is default_collate and setup.is_batched
        self._gathers = stacks and tensor_rows.holds_tensors(setup.dataset)
        self._stacker: Any = setup.stacker if stacks else None
        # Whether this batch's examples go to the stacker. None until the first one tells.
        self._moves: bool | None = None
        self._globals = Borrower()
        self._own = OwnGenerators(setup.dataset, None if self._pure_collate else self._collate)
        # Whether examples have made generators with no seed.
        self._makes_generators = False
        self._probes = _PROBES
        self._find_globals()
        # For each kind of first call that is over: whether it was the collate_fn's.
        self._called: set[bool] = set()

    def __call__(self, task: Fetch) -> Any:
        indices, seed = task
        if self._gathers and (batch := tensor_rows.gather(self._dataset, indices)) is not None:
            return batch
        return self._borrowing(self._batch, indices, seed)

    def collate(self, examples: list[Any], seed: int) -> Any:
        if self._pure_collate:
            return self._collated(examples, seed)
        return self._borrowing(self._collated, examples, seed)

    def _borrowing(self, work: Callable[[Any, int], Any], argument: Any, seed: int) -> Any:
        self._globals.borrow()
        entropy = seeding.replace_entropy()
        try:
            return work(argument, seed)
        finally:
            seeding.restore_entropy(entropy)
            # In reverse order of seeding, since the GPU's generator may be among both.
            self._own.give_back()
            self._globals.give_back()

    def _batch(self, indices: list[Any], seed: int) -> Any:
        while True:
            self._moves = None if self._stacker else False
            checks_each_example = self._own.are_replaced
            batch = self._collated(self._examples(indices, seed), generator_states.scrambled(seed))
            if not self._own.have_changed():
                return batch
            if checks_each_example:
                self._own.ignore_replacements()
            self._probes = 0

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
            example = self._call(self._probe, indices[number], seed + number)
            if self._own.by_path and self._own.have_changed():
                self._probes = 0
                break
            examples.append(self._kept(example, number))
            self._probes -= 1
        while True:
            self._globals.watch()
            try:
                rest = self._each(indices, seed, len(examples))
            except BaseException as error:
                # A draw that was not seeded may be the cause.
                if self._note_uses() and isinstance(error, Exception):
                    continue
                raise
            if not self._note_uses():
                return examples + rest

    def _kept(self, example: Any, number: int) -> Any:
        if self._moves is None:
            self._moves = self._stacker.begin(example, self._count)
            # Examples that are small in one batch are taken to be so in the rest of the epoch.
            self._stacker = self._stacker if self._moves else None
        return self._stacker.moved(example, number) if self._moves else example

    def _probe(self, index: Any) -> Any:
        self._globals.watch()
        try:
            return self._dataset[index]
        finally:
            self._note_uses()

    def _each(self, indices: list[Any], seed: int, first: int) -> list[Any]:
        dataset, used, own = self._dataset, self._globals.used, self._own.by_path
        if self._moves is False and not (used or own or self._makes_generators):
            seeding.begin_call(seed)
            return [dataset[index] for index in indices[first:]]
        examples = []
        for own_seed, index in enumerate(indices[first:], seed + first):
            example = self._seeded(index, own_seed)
            if self._own.are_replaced and self._own.have_changed():
                example = self._seeded(index, own_seed)
                if self._own.have_changed():
                    self._own.ignore_replacements()
            examples.append(
                example if self._moves is False else self._kept(example, own_seed - seed)
            )
            del example  # A large one has been moved, and is not to be held beside the next.
        return examples

    def _seeded(self, index: Any, seed: int) -> Any:
        seeding.begin_call(seed)
        for generator in self._globals.used:
            generator.seed(seed)
        if self._own.by_path:
            self._own.seed_example(index)
        return self._dataset[index]

    def _call(self, function: Callable[[Any], Any], argument: Any, seed: int) -> Any:
        """With all generators seeded."""
        if (is_collate := function is self._collate) not in self._called:
            self._called.add(is_collate)
            owner = self._collate if is_collate else self._dataset
            try:
                spare = spare_for(owner, argument) if is_collate else argument
            except UncopyableError:
                return self._call(function, argument, seed)
            result, is_final = self._first_call(function, argument, seed)
            # Merely looking at a generator leaves no trace.
            if is_final and not (self._own.by_path and random_generators.find([owner]).generators):
                return result
            result = self._call(function, spare, seed)
            if self._own.have_changed():
                self._own.ignore_replacements()
            return result
        seeding.begin_call(seed)
        self._globals.seed_all(seed)
        self._own.seed()
        return function(argument)

    def _first_call(
        self, function: Callable[[Any], Any], argument: Any, seed: int
    ) -> tuple[Any, bool]:
        """It may make a generator, or build a table from one that has a fixed seed. So it runs with
        those as they were. Also returns whether it has left them all alone."""
        self._own.watch()
        seeding.begin_call(seed)
        self._globals.seed_all(seed)
        result = function(argument)
        has_more = self._own.search() | self._find_globals()
        return result, not (has_more or self._own.has_moved())

    def _note_uses(self) -> bool:
        is_surprised = self._globals.note_uses()
        if not self._makes_generators and seeding.has_made_generator():
            self._makes_generators = is_surprised = True
        return is_surprised

    def _find_globals(self) -> bool:
        """Returns whether there are more than before."""
        has_more = self._globals.find_more()
        if not READER_NAMES.isdisjoint(self._own.names):
            self._globals.use_all()
        return has_more


def _takes_batches(dataset: Any) -> bool:
    """PyTorch's wrappers have `__getitems__` even if what they wrap has none."""
    method = getattr(type(dataset), "__getitems__", None)
    if method is Subset.__getitems__:
        return _takes_batches(dataset.dataset)
    if method is StackDataset.__getitems__:
        parts = dataset.datasets
        return any(map(_takes_batches, parts.values() if isinstance(parts, dict) else parts))
    return bool(getattr(dataset, "__getitems__", None))
