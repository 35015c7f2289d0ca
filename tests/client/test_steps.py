"""How a PyTorch dataset's indices are grouped and divided. It needs no PyTorch."""

import contextlib
import itertools
import random

import pytest

import feedline as fl
from feedline._datasets import cursors, steps
from feedline.v1.python_cursor_pb2 import PythonCursor


def check(by_rank, position, total):
    """Returns the positions after the steps."""
    joined = []
    for step in zip(*by_rank, strict=True):
        assert len({(own.end, own.is_last) for own in step}) == 1
        for own in step:
            assert own.indices == list(range(own.first, own.first + len(own.indices))) != []
            joined += own.indices
        assert joined[-1] + 1 == step[0].end
        assert step[0].is_last == (step[0].end == total)
    assert joined == list(range(position, total))
    return [position, *(own.end for own in by_rank[0])]


@pytest.mark.parametrize("seed", range(4))
def test_each_index_goes_to_one_rank_and_any_step_resumes(seed):
    rng = random.Random(seed)
    for _ in range(100):
        size, ranks, drops = rng.randint(1, 5), rng.randint(1, 5), rng.random() < 0.3
        total, grouping = rng.randint(ranks, 60), steps.Grouping(size, ranks, drops)
        last = list(grouping.steps(iter(range(total)), 0, 0))[-1:]
        assert grouping.needs_padding(total) == any(step.is_padded for step in last)
        if grouping.needs_padding(total):
            assert size == 1
            total -= total % ranks

        def read(position, grouping=grouping, total=total):
            return [
                list(grouping.steps(iter(range(position, total)), position, rank))
                for rank in range(grouping.world_size)
            ]

        whole, kept = read(0), total - drops * (total % (size * ranks))
        for rank, own in enumerate(whole):
            assert all(len(step.indices) <= size for step in own)
            examples = sum(len(step.indices) for step in own)
            assert grouping.totals(total, rank) == (len(own), examples)
        for number, position in enumerate(check(whole, 0, kept)):
            assert read(position) == [own[number:] for own in whole]


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_samplers_batches_are_dealt_once_and_any_step_resumes(seed):
    rng = random.Random(seed)
    for _ in range(100):
        ranks = rng.randint(1, 4)
        ends = list(itertools.accumulate(rng.randint(2, 6) for _ in range(rng.randint(ranks, 12))))
        batches = [list(range(*pair)) for pair in itertools.pairwise([0, *ends])]

        def read(position, batches=batches, ranks=ranks):
            return [
                list(steps.dealt(steps.after(iter(batches), position), position, rank, ranks))
                for rank in range(ranks)
            ]

        whole = read(0)
        assert len(whole[0]) == -(-len(batches) // ranks)
        for position in check(whole, 0, ends[-1]):
            check(read(position), position, ends[-1])


@pytest.mark.parametrize("ranks", [1, 2])
def test_empty_batches_are_dealt_too_and_resume(ranks):
    batches = [[], [1], [], [], [2, 3], []]

    def read(position, rank):
        return list(steps.dealt(steps.after(iter(batches), position), position, rank, ranks))

    for rank in range(ranks):
        whole = read(0, rank)
        assert [step.indices for step in whole] == batches[rank::ranks]
        for number, step in enumerate(whole, 1):
            assert read(step.end, rank) == whole[number:]


def test_a_damaged_cursor_is_never_taken_for_another():
    cursor = PythonCursor(version=1, epoch=3, indexed={"position": 77, "generators": b"abc"})
    data = cursors.serialize(cursor)
    assert cursors.parse(data) == cursor
    flipped = [
        data[:i] + bytes([data[i] ^ 1 << bit]) + data[i + 1 :]
        for i, bit in itertools.product(range(len(data)), range(8))
    ]
    for damaged in flipped + [data[:size] for size in range(1, len(data))]:
        with contextlib.suppress(fl.Error):
            assert cursors.parse(damaged) == PythonCursor()
