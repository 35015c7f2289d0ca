"""Finds the random generators that a function can reach, without running any of its code."""

import collections
import dataclasses
import itertools
import random
import sys
from typing import Any

import numpy as np

from feedline._base.object_parts import Parts, WithPaths, plain_kinds, rows_of, size_of

# The search is bounded, since a function may reach a vocabulary or a whole program.
_MAX_OBJECTS = 20_000
# What has more rows, counting those of the containers around it, is a table. Tables are searched
# last, so that their rows crowd out nothing else.
_MAX_FAN_OUT = 256
# Once the search is long, it leaves a table after so many objects without a generator.
_PATIENCE = 500
# Holders are watched for each batch, so they are few, and not a dataset's rows.
_MAX_HOLDERS = 256
_MAX_HOLDER_FAN_OUT = 64


@dataclasses.dataclass
class ReachableGenerators:
    # A NumPy Generator is given as its BitGenerator. The global ones are left out.
    generators: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Whether the code may make or import further ones when it runs.
    may_grow: bool = False
    # The globals and attributes that the user's code names.
    names: set[str] = dataclasses.field(default_factory=set)
    objects_visited: int = 0
    # What it can reach, by id.
    objects: dict[int, Any] = dataclasses.field(default_factory=dict)
    # The nearest objects in which the code could store a further generator.
    holders: list[Any] = dataclasses.field(default_factory=list)


def find(function: Any, with_tables: bool = True) -> ReachableGenerators:
    """Goes through closures, defaults, the globals that code names, attributes and containers."""
    return _Search(function).run(with_tables)


def global_generators() -> dict[str, Any]:
    """The global generators, by the name of their module."""
    found = {"random": random.random.__self__, "numpy.random": np.random.rand.__self__}  # type: ignore[attr-defined]
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        found["torch"] = generator
    return found


class _Search:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._kinds: tuple[type, ...] = (
            random.Random,
            np.random.RandomState,
            np.random.BitGenerator,
            np.random.SeedSequence,
        )
        if kind := getattr(sys.modules.get("torch"), "Generator", None):
            self._kinds += (kind,)
        self._plain = plain_kinds()
        self._parts = Parts(root, (*self._kinds, np.random.Generator), self._plain)
        self._generators: dict[str, Any] = {}
        # The objects are kept too, so that their ids are not reused.
        self._seen = {id(generator): generator for generator in global_generators().values()}
        self._seen_at_last_find = self._plain_rows = 0
        # Objects and their variables, with their fan-outs.
        self._visited: list[tuple[int, Any]] = []
        self._tables: collections.deque[tuple[str, Any]] = collections.deque()

    def run(self, with_tables: bool) -> ReachableGenerators:
        self._walk([("", self._root)])
        near = (item for _, item in sorted(self._visited, key=lambda visit: visit[0]))
        holders = list(itertools.islice(filter(self._parts.can_hold, near), _MAX_HOLDERS))
        while with_tables and self._tables and self._seen_in_vain < 2 * _MAX_OBJECTS:
            self._search_table(*self._tables.popleft())
        return ReachableGenerators(
            self._with_seed_sequences(),
            self._parts.may_grow,
            self._parts.names,
            len(self._seen) + self._plain_rows,
            self._seen,
            holders,
        )

    @property
    def _seen_in_vain(self) -> int:
        return len(self._seen) - self._seen_at_last_find

    def _walk(self, roots: WithPaths) -> None:
        """Nearest first, so that a generator has its shortest path."""
        seen, end = self._seen, len(self._seen) + _MAX_OBJECTS
        waiting = collections.deque((path, item, 1) for path, item in roots)
        while waiting and len(seen) < end:
            path, item, fan_out = waiting.popleft()
            if issubclass(type(item), np.random.Generator):
                item = item.bit_generator
            if id(item) in seen:
                continue
            seen[id(item)] = item
            if issubclass(type(item), self._kinds):
                if not isinstance(item, random.SystemRandom):
                    self._generators[path], self._seen_at_last_find = item, len(seen)
                continue
            parts = self._parts.of(path, item)
            waiting.extend((own, part, fan_out) for own, part in parts)
            if fan_out <= _MAX_HOLDER_FAN_OUT:
                self._visited += [(fan_out, own) for own in (item, *self._parts.variables)]
            if size := size_of(item):
                if size * fan_out > _MAX_FAN_OUT:
                    self._tables.append((path, item))
                else:
                    rows = rows_of(path, item, self._plain)
                    waiting.extend((own, row, size * fan_out) for own, row in rows)

    def _search_table(self, path: str, table: Any) -> None:
        if (rows := self._parts.plain_rows_in(table)) is not None:
            self._plain_rows += rows
            return
        seen_before = len(self._seen)
        for row in rows_of(path, table, self._plain):
            in_vain = min(self._seen_in_vain, len(self._seen) - seen_before)
            if in_vain > _PATIENCE and len(self._seen) > _MAX_OBJECTS // 4:
                return
            self._walk([row])

    def _with_seed_sequences(self) -> dict[str, Any]:
        """`spawn` counts its children in one. They are slow to seed, so only such code has them."""
        found = self._generators
        if "spawn" not in self._parts.names:
            return {p: x for p, x in found.items() if not isinstance(x, np.random.SeedSequence)}
        inner = {f"{path}.seed_seq": getattr(x, "_seed_seq", None) for path, x in found.items()}
        return found | {p: x for p, x in inner.items() if isinstance(x, np.random.SeedSequence)}
