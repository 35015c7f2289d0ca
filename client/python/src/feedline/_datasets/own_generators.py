"""The random generators that a dataset and its collate_fn hold."""

import gc
from typing import Any

import numpy as np

from feedline._base import object_parts, random_generators, seeding
from feedline._datasets import generator_states


class OwnGenerators:
    """Use it between `borrow` and `give_back`."""

    def __init__(self, *owners: Any) -> None:
        self._owners = owners
        self._plain = object_parts.plain_kinds() | {np.ndarray}
        self.by_path: dict[str, Any] = {}
        # What they were before this batch.
        self._outer: generator_states.States = {}
        self.search()

    def borrow(self) -> None:
        if self.by_path:
            self._outer = generator_states.save(self.by_path)

    def give_back(self) -> None:
        if self.by_path:
            generator_states.restore(self.by_path, self._outer)

    def seed(self) -> None:
        """Comes after `seeding.begin_call`."""
        seeding.seed_generators(self.by_path)

    def has_moved(self) -> bool:
        """Since `borrow` or `give_back`."""
        return generator_states.save(self.by_path) != self._outer

    def search(self) -> bool:
        """Returns whether any is new."""
        found = self._find(with_tables=True)
        return self._add({path: x for path, x in found.items() if self.by_path.get(path) is not x})

    def has_grown(self) -> bool:
        """Whether code has stored a further one, such as a transform that it makes on first use."""
        if self._held_kinds() == self._kinds:
            return False
        found = self._find(with_tables=False)
        return self._add({path: x for path, x in found.items() if path not in self.by_path})

    def _find(self, with_tables: bool) -> dict[str, Any]:
        found = random_generators.find(self._owners, with_tables)
        self.names, self._holders = found.names, found.holders
        self._kinds = self._held_kinds()
        return found.generators

    def _add(self, generators: dict[str, Any]) -> bool:
        self.by_path |= generators
        self._outer |= generator_states.save(generators)
        return bool(generators)

    def _held_kinds(self) -> list[type]:
        """Takes a microsecond where a search takes a hundred."""
        plain = self._plain
        return [x for x in map(type, gc.get_referents(*self._holders)) if x not in plain]
