"""Groups an epoch's indices into steps, and divides each step among the ranks.

A step follows from the position alone, so a run goes on from any position with any world size.
Every rank gets something in every step.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple


@dataclasses.dataclass(slots=True)
class Step:
    # This rank's, and the place of the first of them in the epoch.
    indices: list[Any]
    first: int
    # The position after the step.
    end: int
    is_last: bool
    # It has fewer examples than there are ranks, so that some rank repeats one.
    is_padded: bool = False


class Grouping(NamedTuple):
    """For batches of one size."""

    batch_size: int
    world_size: int
    drop_last: bool
    # The last step repeats examples until all ranks have equally many.
    is_even: bool = False

    def steps(self, indices: Iterator[Any], position: int, rank: int) -> Iterator[Step]:
        whole = self.batch_size * self.world_size
        step = list(itertools.islice(indices, whole))
        # Only the last two steps can have another size.
        while len(following := list(itertools.islice(indices, whole))) == whole:
            begin, own = self.part(step, rank)
            yield Step(own, position + begin, position + whole, False)
            step, position = following, position + whole
        left = step + following
        while size := self._next_size(len(left)):
            (begin, own), left = self.part(left[:size], rank), left[size:]
            is_last = not self._next_size(len(left))
            yield Step(own, position + begin, position + size, is_last, size < self.world_size)
            position += size

    def part(self, step: list[Any], rank: int) -> tuple[int, list[Any]]:
        """Where a rank's part of the step begins, and that part."""
        if self.world_size == 1:
            return 0, step
        size, ranks = len(step), self.world_size
        padded = size + -size % ranks if self.is_even else max(size, ranks)
        begin, end = rank * padded // ranks, (rank + 1) * padded // ranks
        if padded == size:
            return begin, step[begin:end]
        return begin, [step[i % size] for i in range(begin, end)]

    def totals(self, total: int, rank: int) -> tuple[int, int]:
        """The steps of an epoch, and a rank's examples in them."""
        steps = max(total // (self.batch_size * self.world_size) - 1, 0)
        tail = list(
            self.steps(iter(range(steps * self.batch_size * self.world_size, total)), 0, rank)
        )
        return steps + len(tail), steps * self.batch_size + sum(len(step.indices) for step in tail)

    def needs_padding(self, total: int) -> bool:
        """Whether an epoch's last step has fewer examples than there are ranks."""
        left = total % self.world_size if self.batch_size == 1 else total
        return not self.drop_last and 0 < left < self.world_size

    def _next_size(self, left: int) -> int:
        ranks, whole = self.world_size, self.batch_size * self.world_size
        if left <= whole or self.drop_last:
            return whole if left >= whole else 0 if self.drop_last else left
        if left >= whole + ranks or self.is_even or self.batch_size == 1:
            return whole
        # The last step would have too few for the ranks. It takes some from this one.
        return left - ranks


def dealt(batches: Iterator[list[Any]], position: int, rank: int, ranks: int) -> Iterator[Step]:
    """A batch sampler's batches go to the ranks in turn. The last are split until they suffice."""
    waiting = list(itertools.islice(batches, 2 * ranks))
    while waiting:
        if len(waiting) < ranks:
            _split(waiting, ranks)
        elif len(waiting) < 2 * ranks and 0 < _places(waiting[ranks:]) < ranks:
            _split(waiting, 2 * ranks)
        step, waiting = waiting[:ranks], waiting[ranks:]
        waiting += itertools.islice(batches, 2 * ranks - len(waiting))
        own, end = rank % len(step), position + _places(step)
        first = position + _places(step[:own])
        yield Step(step[own], first, end, not waiting, len(step) < ranks)
        position = end


def after(batches: Iterator[list[Any]], position: int) -> Iterator[list[Any]]:
    """The batches without their first `position` places."""
    for batch in batches:
        if position < (size := _places([batch])):
            yield batch[position:]
            break
        position -= size
    yield from batches


def _places(batches: list[list[Any]]) -> int:
    """One for each index. An empty batch, as Poisson sampling may give, takes one too."""
    return sum(map(len, batches)) + batches.count([])


def _split(batches: list[list[Any]], count: int) -> None:
    while len(batches) < count:
        largest = max(reversed(range(len(batches))), key=lambda i: len(batches[i]))
        batch = batches[largest]
        if len(batch) < 2:
            return
        batches[largest : largest + 1] = batch[: len(batch) // 2], batch[len(batch) // 2 :]
