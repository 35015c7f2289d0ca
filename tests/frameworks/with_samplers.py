"""What feedline.torch takes from a sampler. scripts/check-frameworks runs it."""

import itertools
import types

import pytest
import torch
from torch.utils import data as usual

from feedline.torch import DataLoader
from tests.frameworks.with_datasets import Drawing, Made, flat, saved, started, values
from tests.support.values import raises

pytestmark = pytest.mark.timeout(200)


def test_a_batch_samplers_empty_batches_count():
    loader = DataLoader(range(5), batch_sampler=[[1], [], [2]], collate_fn=list)
    assert (len(loader), list(loader)) == (3, [[1], [], [2]])


class Scaled(Made):
    def __init__(self):
        self.size, self.scale, self.latest = 3, 1, None
        self.transform, self.options = types.SimpleNamespace(scale=1), {"scale": 1}

    def set_factor(self, factor):
        self.scale = factor

    def __getitem__(self, index):
        self.latest = index
        return index * self.scale


def steering_samplers(dataset):
    class Before:
        def __iter__(self):
            dataset.scale = 10
            yield from (index for index in range(3) if dataset[index] >= 0)

    class Attribute:
        def __iter__(self):
            for index in range(3):
                dataset.transform.scale = index
                yield index

    class Key:
        def __iter__(self):
            for index in range(3):
                dataset.options["scale"] = index
                yield index

    class After:
        def __iter__(self):
            yield from range(3)
            dataset.set_factor(7)

    return Before(), Attribute(), Key(), After()


def test_a_sampler_that_steers_the_dataset_as_it_goes_is_refused():
    part = usual.Subset(dataset := Scaled(), range(3))
    allowed, *refused = steering_samplers(dataset)
    assert values(DataLoader(part, 3, sampler=allowed)) == [[0, 10, 20]]
    for sampler in refused:
        with raises("FAILED_PRECONDITION", "`scale`"):
            values(DataLoader(part, sampler=sampler), 3)


def test_the_trainer_may_steer_the_dataset_beside_an_endless_sampler():
    class Endless:
        def set_scale(self, scale):
            self.scale = scale

        def __iter__(self):
            return itertools.repeat(1)

    batches = iter(DataLoader(dataset := Scaled(), 3000, sampler=Endless()))
    for scale in range(5):
        dataset.scale = scale
        assert set(next(batches).tolist()) == {scale}


def test_a_distributed_sampler_gives_its_shuffle_seed_and_epoch():
    def epoch(number, seed=0, shuffle=True, ranks=3, peeks=False):
        batches = []
        for rank in range(ranks):
            sampler = usual.DistributedSampler(range(20), ranks, rank, shuffle, seed)
            loader = DataLoader(Drawing(20), 2, sampler=sampler)
            assert loader.sampler is sampler
            if peeks:
                next(iter(loader))
            sampler.set_epoch(number)
            batches.append(values(loader))
        return flat(flat(zip(*batches, strict=True)))

    def indices(rows):
        return [int(row[0]) for row in rows]

    assert epoch(0) == epoch(0, ranks=1) == epoch(0, peeks=True)
    assert sorted(indices(epoch(0))) == indices(epoch(4, shuffle=False)) == list(range(20))
    assert len({tuple(indices(rows)) for rows in (epoch(0), epoch(1), epoch(0, seed=1))}) == 3


@pytest.mark.parametrize("steps", [2, 5])
def test_a_script_that_sets_the_samplers_epoch_resumes(steps):
    def train(epochs, state=None, stop=None):
        sampler = usual.DistributedSampler(range(10), 1, 0)
        loader = DataLoader(Drawing(10), 2, sampler=sampler)
        if state:
            loader.load_state_dict(state)
        batches = []
        for epoch in epochs:
            sampler.set_epoch(epoch)
            batches += values(loader, stop if epoch == 1 else None)
        return batches, saved(loader)

    whole, _ = train(range(3))
    first, state = train(range(2), stop=steps)
    assert first + train(range(1, 3), state)[0] == whole
    assert train([2], state)[0] == whole[10:]


class OwnPart(usual.Sampler):
    def __init__(self, rank, size):
        self.rank, self.num_replicas = rank, size

    def __iter__(self):
        order = torch.randperm(12)[self.rank :: self.num_replicas].tolist()
        return iter([order[: 1 + self.rank], order[1 + self.rank : 4], order[4:]])


def test_a_sampler_that_divides_the_data_is_not_divided_again():
    def make(rank, size=2):
        return DataLoader(range(12), batch_sampler=OwnPart(rank, size), seed=1)

    ranks = [values(make(rank)) for rank in range(2)]
    assert sorted(flat(flat(ranks))) == list(range(12))
    state = saved(started(make(0), 1))
    for rank in range(2):
        (resumed := make(rank)).load_state_dict(state)
        assert values(resumed) == ranks[rank][1:]
    with raises("FAILED_PRECONDITION", "world size of 2, not 3"):
        make(0, 3).load_state_dict(state)
