"""Keeps loaders that were given no seed from repeating each other.

PyTorch's loaders all draw from one generator, so each has another order. These don't draw from it,
since a resume would then change the trainer's own numbers. Instead, the loaders of one kind of
dataset that are first used after one seeding form a *family*. A new member takes up the family's
epochs where the others have left off, or, if another is being read, starts a branch.
"""

import collections
import dataclasses
import itertools
import weakref
from collections.abc import Callable, Generator, Hashable
from typing import Any

import torch

from feedline._datasets.variation import Variation
from feedline._training import seedings

_MAX_FAMILIES = 1024

_clock = itertools.count(1)


@dataclasses.dataclass
class _Family:
    # The seed that its members ask for. None if a loaded state has begun it.
    asked_seed: int | None
    # The one that they get. It differs if a state with another seed has been loaded.
    seed: int | None
    size: int = 0
    # By branch: the first epoch that no member has had.
    next_epochs: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)
    members: "weakref.WeakSet[Member]" = dataclasses.field(default_factory=weakref.WeakSet)
    # When the latest member joined, and the seeding under which it was made.
    joined_at: int = 0
    made_under: seedings.Seeding | None = None


_families: dict[Hashable, _Family] = {}


class Member:
    """One loader. It writes to `variation`.

    `kind` is equal for loaders that would shuffle alike, and `seed` is None where each rank keeps
    its own.
    """

    def __init__(self, variation: Variation, generator: Any) -> None:
        self._variation = variation
        self._generator = None if generator is torch.default_generator else generator
        self._made_at = next(_clock)
        self._made_under = None if self._generator else seedings.of_default_generator()
        self._family = _Family(None, None)
        self._content = self._epoch = 0
        self._batches: Callable[[], Generator[Any, None, None] | None] = lambda: None

    def join(
        self, kind: Hashable, seed: int | None, content: int, epoch: int, is_epoch_set: bool
    ) -> int | None:
        """When the loader is first used. Returns the seed that it is to have."""
        family, own = self._enter(kind, seed), self._variation
        if self._was_seeded_apart(family):
            family.size, family.next_epochs = 0, collections.Counter()
        family.joined_at, family.made_under = next(_clock), self._made_under
        own.number, own.branch, own.first_epoch = family.size, 0, 0
        self._content, family.size = content, family.size + 1
        # A trainer that says which epoch it wants gets that one, whatever came before.
        if not is_epoch_set:
            own.branch = self._free_branch()
            own.first_epoch = max(family.next_epochs[own.branch] - epoch, 0)
        self._take(epoch)
        return seed if family.seed is None else family.seed

    def resume(self, kind: Hashable, seed: int | None, content: int, next_epoch: int) -> None:
        """A state has been loaded. Later members go on after it, as they did in its run."""
        family, own = self._enter(kind, None), self._variation
        self._content, family.seed, family.size = content, seed, max(family.size, own.number + 1)
        family.next_epochs[own.branch] = own.first_epoch + next_epoch

    def begin(self, epoch: int, is_within: bool) -> None:
        """Before each epoch, or the rest of one."""
        own = self._variation
        self._epoch = own.first_epoch + epoch
        alike = (
            (other._variation.branch, other._epoch) == (own.branch, self._epoch)
            for other in self._others_being_read()
        )
        if not is_within and any(alike):
            own.branch = self._free_branch()
        self._take(epoch)

    def note_reading(self, batches: Generator[Any, None, None]) -> None:
        """The loader counts as being read until that ends or is dropped."""
        self._batches = weakref.ref(batches)

    def note_seeding(self) -> seedings.Seeding:
        if self._generator is None:
            return seedings.of_default_generator()
        return seedings.of_given_generator(self._generator)

    def _enter(self, kind: Hashable, seed: int | None) -> _Family:
        key = kind, self.note_seeding()
        family = _families.pop(key, None)
        if family is None or (seed is not None and family.asked_seed not in (None, seed)):
            family = _Family(seed, seed)
        if family.asked_seed is None:
            family.asked_seed = seed
        self._family.members.discard(self)
        self._family = _families[key] = family
        family.members.add(self)
        if len(_families) > _MAX_FAMILIES:
            del _families[next(iter(_families))]
        return family

    def _was_seeded_apart(self, family: _Family) -> bool:
        """Whether it and the latest member were each made after a seeding with one seed, and only
        then used. They are meant to be alike."""
        own, other = self._made_under, family.made_under
        if own is None or other is None or self._made_at > family.joined_at:
            return False
        return own.seed == other.seed and own.number != other.number

    def _take(self, epoch: int) -> None:
        own, next_epochs = self._variation, self._family.next_epochs
        next_epochs[own.branch] = max(next_epochs[own.branch], own.first_epoch + epoch + 1)

    def _free_branch(self) -> int:
        taken = {other._variation.branch for other in self._others_being_read()}
        return next(branch for branch in itertools.count() if branch not in taken)

    def _others_being_read(self) -> list["Member"]:
        """Without copies of this loader."""
        own = self._variation.number, self._content
        return [
            other
            for other in self._family.members
            if (other._variation.number, other._content) != own
            and getattr(other._batches(), "gi_frame", None) is not None
        ]
