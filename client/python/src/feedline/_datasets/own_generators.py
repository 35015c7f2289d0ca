"""The random generators that a dataset and its collate_fn hold."""

import bisect
import gc
from typing import Any

import numpy as np
from torch.utils.data import ConcatDataset, Subset

from feedline._base import object_parts, random_generators, seeding
from feedline._datasets import generator_states


class OwnGenerators:
    """Call `give_back` after each batch. The first owner is the dataset.

    Attributes:
        are_replaced: Code has replaced one now and then, as when it opens another shard.
    """

    def __init__(self, *owners: Any) -> None:
        self._owners = owners
        self._plain = object_parts.plain_kinds() | {np.ndarray}
        # Kinds that have been replaced and brought no generator, such as a call's parameters.
        self._harmless: set[type] = set()
        self.by_path: dict[str, Any] = {}
        # What those that have been seeded were before this batch.
        self._outer: generator_states.States = {}
        # By the id of a part of a ConcatDataset.
        self._of_parts: dict[int, dict[str, Any]] = {}
        self._is_joined = _is_joined(owners[0])
        self._kept: list[Any] = []
        self._held_before: list[object] = []
        self.are_replaced, self._follows_replacements = False, True
        self.search()
        self._outer = {}

    def give_back(self) -> None:
        if self._outer:
            outer, self._outer = self._outer, {}
            generator_states.restore({path: self.by_path[path] for path in outer}, outer)

    def seed(self) -> None:
        """Comes after `seeding.begin_call`."""
        self._seed(self.by_path)

    def seed_example(self, index: Any) -> None:
        """Likewise. Of a ConcatDataset's many transforms, only one part's can be used."""
        if not self._is_joined:
            return self._seed(self.by_path)
        part = _part_at(self._owners[0], index)
        if id(part) not in self._of_parts:
            reachable = {*map(id, random_generators.find([part]).generators.values())}
            self._of_parts[id(part)] = {p: x for p, x in self.by_path.items() if id(x) in reachable}
        return self._seed(self._of_parts[id(part)])

    def watch(self) -> None:
        """Makes them as they were before this batch, for a call that is not seeded."""
        self.give_back()
        self._outer = generator_states.save(self.by_path)

    def has_moved(self) -> bool:
        """Since `watch`."""
        return generator_states.save(self.by_path) != self._outer

    def search(self) -> bool:
        """Returns whether any is new."""
        found = self._find(with_tables=True)
        return self._add({path: x for path, x in found.items() if self.by_path.get(path) is not x})

    def have_changed(self) -> bool:
        """Whether code has stored another, such as in a transform that it makes on first use."""
        if self._held() == self._held_before:
            return False
        before = self._kept
        found, known = self._find(with_tables=False), self.by_path
        new = {path: x for path, x in found.items() if known.get(path) is not x}
        if not self._follows_replacements:
            new = {path: x for path, x in new.items() if path not in known}
        self.are_replaced |= not known.keys().isdisjoint(new)
        if new:
            self.give_back()
        else:
            ids = {*map(id, before)}
            self._harmless |= {type(x) for x in self._kept if id(x) not in ids}
            self._held_before = self._held()
        return self._add(new)

    def ignore_replacements(self) -> None:
        """For code that makes its generator anew in every call, which no seeding could reach."""
        self.are_replaced = self._follows_replacements = False

    def _seed(self, generators: dict[str, Any]) -> None:
        for path, generator in generators.items():
            if path not in self._outer:
                self._outer[path] = generator_states.state_of(generator)
        seeding.seed_generators(generators)

    def _find(self, with_tables: bool) -> dict[str, Any]:
        found = random_generators.find(self._owners, with_tables)
        self.names, self._holders = found.names, found.holders
        self._has_any = bool(found.generators)
        self._held_before = self._held()
        # So that their ids are not reused.
        self._kept = [x for x in gc.get_referents(*self._holders) if type(x) not in self._plain]
        return found.generators

    def _add(self, generators: dict[str, Any]) -> bool:
        if not generators:
            return False
        # One that has moved to another path must not be seeded by its old one too.
        moved = {*map(id, generators.values())}
        self.by_path = {p: x for p, x in self.by_path.items() if id(x) not in moved} | generators
        self._outer = {path: x for path, x in self._outer.items() if path in self.by_path}
        self._outer |= generator_states.save(generators)
        self._of_parts.clear()
        return True

    def _held(self) -> list[object]:
        """Changes when a search may find more. It takes a microsecond, and a search a hundred."""
        plain, held = self._plain, gc.get_referents(*self._holders)
        if not (self._has_any and self._follows_replacements):
            return [kind for kind in map(type, held) if kind not in plain]
        harmless = self._harmless
        return [type(x) if type(x) in harmless else id(x) for x in held if type(x) not in plain]


def _is_joined(dataset: Any) -> bool:
    return type(dataset) is ConcatDataset or (
        type(dataset) is Subset and _is_joined(dataset.dataset)
    )


def _part_at(dataset: Any, index: Any) -> Any:
    """The innermost dataset that has this example. With an index that is amiss, an outer one."""
    if not _is_joined(dataset) or not isinstance(index, int | np.integer):
        return dataset
    if not 0 <= index < len(dataset):
        return dataset
    if type(dataset) is Subset:
        return _part_at(dataset.dataset, dataset.indices[index])
    number = bisect.bisect(dataset.cumulative_sizes, index)
    return _part_at(
        dataset.datasets[number], index - (number and dataset.cumulative_sizes[number - 1])
    )
