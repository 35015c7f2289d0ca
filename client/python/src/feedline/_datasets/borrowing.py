"""Borrows the global random generators for a batch, and learns which of them the examples use."""

import functools
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from feedline._datasets import global_generators
from feedline._datasets.global_generators import GlobalGenerator

# These functions tell a generator's seed or state and leave it unchanged, so only a stand-in can
# notice them. Code that has imported one by its name goes past that, and is known by the name.
_READERS = [
    (random, ["getstate"]),
    (np.random, ["get_state"]),
    (torch, ["initial_seed", "get_rng_state"]),
    (torch.random, ["initial_seed", "get_rng_state"]),
]
READER_NAMES = frozenset(name for _, names in _READERS for name in names)


class Borrower:
    """Between `borrow` and `give_back`, the user's code must run after `seed_all`, or else with the
    `used` generators seeded and between `watch` and `note_uses`."""

    def __init__(self) -> None:
        self.used: list[GlobalGenerator] = []
        self._unused: list[GlobalGenerator] = []
        self._all: dict[str, GlobalGenerator] = {}
        # The stand-ins hold it, and not the borrower, since they may be kept.
        self._reads: set[str] = set()
        # Each module's globals, the readers in them, and their stand-ins.
        self._readers = [
            (
                vars(module),
                {name: getattr(module, name) for name in names},
                {name: _noting(getattr(module, name), self._reads) for name in names},
            )
            for module, names in _READERS
        ]

    def find_more(self) -> bool:
        """The GPU's generator appears when that is first used, perhaps in the middle of a batch."""
        found = global_generators.find(self._all)
        for generator in found.values():
            generator.outer = generator.present = generator.read()
        self._all |= found
        self._unused += found.values()
        return bool(found)

    def borrow(self) -> None:
        for generator in self._unused:
            generator.outer = generator.present = generator.read()
        for generator in self.used:
            generator.outer = generator.read()

    def give_back(self) -> None:
        for generator in self._unused:
            if generator.present is not generator.outer:
                generator.write(generator.outer)
        for generator in self.used:
            generator.write(generator.outer)

    def seed_all(self, seed: int) -> None:
        for generator in self._all.values():
            generator.present = None
            generator.seed(seed)

    def use_all(self) -> None:
        self.used += self._unused
        self._unused = []

    def watch(self) -> None:
        for generator in self._unused:
            generator.present = generator.present or generator.read()
        for space, _, stand_ins in self._readers:
            space |= stand_ins

    def note_uses(self) -> bool:
        """Whether any generator has been used for the first time."""
        for space, readers, _ in self._readers:
            space |= readers
        unused = self._unused
        for generator in unused:
            if self._reads or generator.read() != generator.present:
                self.used.append(generator)
                self._unused = [other for other in self._unused if other is not generator]
        return unused is not self._unused


def _noting(reader: Callable[..., Any], reads: set[str]) -> Callable[..., Any]:
    @functools.wraps(reader)
    def stand_in(*arguments: Any, **options: Any) -> Any:
        reads.add(reader.__name__)
        return reader(*arguments, **options)

    return stand_in
