"""What feedline.torch does with no seed and no set_epoch. scripts/check-frameworks runs it."""

import itertools
import random

import pytest
import torch
from torch.utils import data as usual

import feedline as fl
from feedline.torch import DataLoader
from tests.frameworks.with_datasets import (
    ORDERS,
    Drawing,
    Made,
    by_ranks,
    flat,
    saved,
    started,
    values,
)
from tests.frameworks.with_iterables import OfRank, Shuffling, Stateful
from tests.support.values import raises

pytestmark = pytest.mark.timeout(200)

UNSEEDED = {
    "shuffled": lambda **more: DataLoader(range(23), 4, shuffle=True, **more),
    "augmented": lambda **more: DataLoader(Drawing(23), 4, **more),
    "sampled": lambda **more: DataLoader(range(23), **ORDERS["weighted"](), **more),
    "iterable": lambda **more: DataLoader(OfRank(0, 46), 4, **more),
}
KINDS = pytest.mark.parametrize("kind", UNSEEDED)


def are_distinct(items):
    return len(set(map(str, items))) == len(items)


@KINDS
def test_a_new_loader_for_each_epoch_gives_the_epochs_of_one(kind):
    torch.manual_seed(1)
    loader = UNSEEDED[kind]()
    whole = [values(loader) for _ in range(4)]
    assert are_distinct(whole)
    torch.manual_seed(1)
    before = torch.get_rng_state()
    assert [values(UNSEEDED[kind]()) for _ in range(4)] == whole
    assert torch.equal(torch.get_rng_state(), before)
    assert UNSEEDED[kind]().epoch == 0
    for epoch in (2, 0):
        (loader := UNSEEDED[kind]()).set_epoch(epoch)
        assert values(loader) == whole[epoch]


def test_a_seed_repeats_the_order():
    def seeded():
        torch.manual_seed(1)
        return UNSEEDED["shuffled"]()

    expected = values(UNSEEDED["shuffled"](seed=1))
    assert values(UNSEEDED["shuffled"](seed=1)) == expected
    assert [values(loader) for loader in [seeded(), seeded()]] == [expected] * 2
    for loader in [UNSEEDED["shuffled"]() for _ in range(2)]:
        torch.manual_seed(1)
        assert values(loader) == expected


def test_a_seeding_that_is_undone_does_not_start_over():
    torch.manual_seed(1)
    orders = []
    for _ in range(3):
        orders.append(values(UNSEEDED["shuffled"]()))
        with torch.random.fork_rng():
            torch.manual_seed(2)
    assert are_distinct(orders)


@KINDS
def test_loaders_that_share_a_generator(kind):
    generator = torch.Generator().manual_seed(1)
    orders = [values(UNSEEDED[kind](generator=generator)) for _ in range(3)]
    assert are_distinct(orders)
    for again in generator.manual_seed(1), torch.Generator().manual_seed(1):
        assert [values(UNSEEDED[kind](generator=again)) for _ in range(3)] == orders


@KINDS
@pytest.mark.parametrize("side_by_side", [1, 2])
def test_new_loaders_for_each_epoch_resume_from_every_step(kind, side_by_side):
    def train(first=0, states=None):
        steps, checkpoints = [], []
        for epoch in range(first, 3):
            loaders = [UNSEEDED[kind]() for _ in range(side_by_side)]
            for loader, state in zip(loaders, states if epoch == first else (), strict=False):
                loader.load_state_dict(state)
            for batches in zip(*loaders, strict=True):
                steps.append([batch.tolist() for batch in batches])
                checkpoints.append((len(steps), epoch, list(map(saved, loaders))))
            checkpoints.append((len(steps), epoch + 1, list(map(saved, loaders))))
        return steps, checkpoints

    torch.manual_seed(1)
    whole, checkpoints = train(states=())
    assert are_distinct(flat(whole))
    for done, epoch, states in checkpoints:
        # Each rank of an IterableDataset has its own seed, which a state can't hand on.
        torch.manual_seed(1 if kind == "iterable" else 2)
        assert train(epoch, states)[0] == whole[done:], (done, epoch)


@KINDS
@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize("warm_up", [0, 1])
def test_zipped_loaders_of_the_same_data_differ_and_resume(kind, sets_epoch, warm_up):
    def train(states=()):
        loaders, steps, checkpoints = [UNSEEDED[kind]() for _ in range(3)], [], []
        for loader, state in zip(loaders, states, strict=False):
            loader.load_state_dict(state)
        for epoch in range(loaders[0].epoch, 3):
            for loader in loaders if sets_epoch else ():
                loader.set_epoch(epoch)
            if epoch < warm_up:
                list(map(list, loaders))
            else:
                for batches in zip(*loaders, strict=True):
                    steps.append([batch.tolist() for batch in batches])
                    checkpoints.append((len(steps), list(map(saved, loaders))))
            checkpoints.append((len(steps), list(map(saved, loaders))))
        return steps, checkpoints

    torch.manual_seed(1)
    whole, checkpoints = train()
    assert all(map(are_distinct, whole))
    for done, states in checkpoints[::3]:
        torch.manual_seed(2)
        assert train(states)[0] == whole[done:], done


def test_copies_stay_alike_side_by_side():
    first = started(UNSEEDED["shuffled"](), 2)
    loaders = [UNSEEDED["shuffled"]() for _ in range(2)]
    for loader in loaders:
        loader.load_state_dict(saved(first))
    for _ in range(2):
        assert all(itertools.starmap(torch.equal, zip(*loaders, strict=True)))


def test_a_refused_state_changes_nothing():
    torch.manual_seed(1)
    state = [saved(started(DataLoader(range(9), 2, shuffle=True), 1)) for _ in range(2)][1]
    loader = UNSEEDED["shuffled"]()
    before = saved(loader)
    with raises("FAILED_PRECONDITION", "another length"):
        loader.load_state_dict(state)
    with raises("INVALID_ARGUMENT", "state_dict"):
        loader.load_state_dict(before | {"variation": "x"})
    assert saved(loader) == before


@pytest.mark.parametrize("kind", [*ORDERS, "distributed", "iterable", "kept workers", "pipeline"])
@pytest.mark.parametrize("sets_epoch", [False, True])
def test_a_peek_after_loading_loses_nothing(client, kind, sets_epoch):
    def make():
        if kind == "pipeline":
            return DataLoader(fl.range(11), 4, shuffle=True, seed=1, client=client)
        if kind == "iterable":
            return DataLoader(Shuffling(), 4, seed=1)
        if kind == "kept workers":
            return DataLoader(Shuffling(), 8, seed=1, num_workers=1, persistent_workers=True)
        if kind == "distributed":
            return DataLoader(range(9), 4, sampler=usual.DistributedSampler(range(9), 1, 0))
        return DataLoader(Drawing(23), seed=1, **ORDERS[kind]())

    loader, whole, states = make(), [], []
    for epoch in range(3):
        if sets_epoch:
            loader.set_epoch(epoch)
        for batch in loader:
            whole.append(batch.tolist())
            states.append((len(whole), saved(loader)))
        states.append((len(whole), saved(loader)))
    for done, state in states[:-2]:
        (resumed := make()).load_state_dict(state)
        peeked = next(iter(resumed))
        # The sampler's own epoch has not been set yet.
        assert peeked.tolist() == whole[done] or kind == "distributed"
        rest = []
        for epoch in range(resumed.epoch, 3):
            if sets_epoch:
                resumed.set_epoch(epoch)
            rest += values(resumed)
        assert rest == whole[done:], done


@pytest.mark.parametrize("kind", [*ORDERS, "iterable", "stateful"])
def test_peeks_between_epochs_change_nothing(kind):
    def train(peeks):
        torch.manual_seed(1)
        if kind in ORDERS:
            loader = DataLoader(Drawing(23), **ORDERS[kind]())
        else:
            loader = DataLoader(Shuffling() if kind == "iterable" else Stateful(), 4)
        epochs = []
        for epoch in range(3):
            for _ in range(peeks):
                next(iter(loader))
            assert loader.epoch == epoch
            epochs.append(values(loader))
        return epochs

    assert train(0) == train(1) == train(2)


def test_a_batch_from_a_peek_may_be_trained_on():
    loader = DataLoader(range(7), 2, shuffle=True, seed=1)
    state, batches = saved(loader), []
    for _ in range(8):
        (resumed := DataLoader(range(7), 2, shuffle=True)).load_state_dict(state)
        batch = next(iter(resumed))
        batches.append(batch.tolist())
        state = saved(resumed)
    assert batches == values(loader) + values(loader)
    again = [next(iter(resumed)).tolist() for _ in range(20)]
    assert len(set(map(str, again))) > 5


def test_a_loop_that_is_left_after_one_batch_needs_set_epoch():
    def resumed(done):
        loader = DataLoader(range(9), 2, shuffle=True)
        loader.load_state_dict(saved(started(DataLoader(range(9), 2, shuffle=True, seed=1), done)))
        return started(loader, 1)

    reference = DataLoader(range(9), 2, shuffle=True, seed=1)
    first, second = values(reference), values(reference)
    for epoch, expected in enumerate([first[2:], second]):
        loader = resumed(2)
        with raises("FAILED_PRECONDITION", "set_epoch"):
            values(loader)
        loader.set_epoch(epoch)
        assert values(loader) == expected
    assert values(resumed(4)) == second


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 1},
        {"batch_size": None},
        {"batch_sampler": [[i] for i in range(7)]},
        {"batch_size": 4, "sampler": [3]},
    ],
    ids=str,
)
def test_too_few_examples_for_the_last_step_are_refused(options):
    for rank in range(2):
        with raises("FAILED_PRECONDITION", "drop_last", "DistributedSampler", "distributed=False"):
            list(DataLoader(range(7), rank=rank, world_size=2, **options))


@pytest.mark.parametrize("batch_size", [1, None])
@pytest.mark.parametrize("drops", [False, True])
@pytest.mark.parametrize(("size", "ranks"), [(7, 2), (7, 4), (9, 4), (8, 4)])
def test_a_distributed_sampler_pads_or_drops_single_examples(size, ranks, drops, batch_size):
    parts = []
    for rank in range(ranks):
        sampler = usual.DistributedSampler(range(size), ranks, rank, False, drop_last=drops)
        loader = DataLoader(range(size), batch_size, sampler=sampler)
        parts.append([int(batch) for batch in loader])
        assert len(parts[-1]) == len(loader) == len(sampler)
    joined = flat(zip(*parts, strict=True))
    assert joined[:size] == list(range(size - drops * (size % ranks)))


def test_single_examples_resume_on_a_world_size_that_does_not_divide_the_rest():
    def make(**part):
        return DataLoader(Made(12, lambda i: i + random.random()), 1, seed=1, **part)

    whole, _ = by_ranks(make, 1)
    first, state = by_ranks(make, 2, count=1)
    rest, _ = by_ranks(make, 3, state)
    assert (first + rest)[:12] == whole
    assert len(rest) == 12
