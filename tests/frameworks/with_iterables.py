"""feedline.torch on IterableDatasets. scripts/check-frameworks runs it."""

import itertools
import random

import datasets
import numpy as np
import pytest
import torch
from torch.utils import data as usual

from feedline.torch import DataLoader
from tests.frameworks.with_datasets import assert_same, flat, noisy, saved, started, values
from tests.support.values import raises

pytestmark = [pytest.mark.timeout(300), pytest.mark.filterwarnings("ignore:This DataLoader will")]
MODES = pytest.mark.parametrize(
    "mode", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str
)


def own_part():
    """The first worker has the least, so that it ends before the others."""
    info = usual.get_worker_info()
    if info is None:
        return list(range(11))
    return list(range(100 * info.id, 100 * info.id + 3 + 5 * info.id))


class Plain(usual.IterableDataset):
    def __iter__(self):
        return iter(own_part())


class Shuffling(usual.IterableDataset):
    """Each epoch depends on the one before."""

    def __init__(self):
        self.part, self.own, self.epoch = None, np.random.default_rng(1), 0

    def __iter__(self):
        self.part = self.part or own_part()
        random.shuffle(self.part)
        fresh = random.Random()
        for x in self.part:
            yield x + 1000 * self.epoch + self.own.random() + fresh.random() + np.random.rand()
        self.epoch += 1


class Stateful(usual.IterableDataset):
    def __init__(self):
        self.position, self.passes, self.reads = 0, 0, 0

    def __iter__(self):
        while self.position < len(own_part()):
            self.position, self.reads = self.position + 1, self.reads + 1
            yield own_part()[self.position - 1] + 1000 * self.passes + torch.rand(()).item()
        self.position, self.passes = 0, self.passes + 1

    def state_dict(self):
        return {"position": np.int64(self.position), "passes": self.passes}

    def load_state_dict(self, state):
        self.position, self.passes = int(state["position"]), state["passes"]


def streaming():
    table = datasets.Dataset.from_dict({"x": range(22)})
    return table.to_iterable_dataset(num_shards=3)


def xs(examples):
    return torch.tensor([example["x"] for example in examples])


def with_noise(examples):
    return {"x": [x + random.random() for x in examples["x"]]}


DATASETS = {
    "plain": (Plain, None),
    "shuffling": (Shuffling, noisy),
    "stateful": (Stateful, noisy),
    "streaming": (lambda: streaming().filter(lambda example: example["x"] % 5), xs),
    "streaming, shuffled": (lambda: streaming().shuffle(seed=1, buffer_size=6), xs),
    "streaming, random": (lambda: streaming().map(with_noise, batched=True, batch_size=5), xs),
}


@pytest.mark.parametrize("workers", [0, 1, 3])
@pytest.mark.parametrize(
    "options",
    [{"batch_size": None}, {"batch_size": 3}, {"batch_size": 3, "drop_last": True}],
    ids=str,
)
def test_it_gives_what_a_data_loader_gives(workers, options):
    for dataset in Plain(), streaming().shuffle(seed=1, buffer_size=6):
        loader = DataLoader(dataset, num_workers=workers, **options)
        expected = usual.DataLoader(dataset, num_workers=workers, **options)
        for epoch in range(2):
            getattr(dataset, "set_epoch", int)(epoch)
            assert_same(list(loader), list(expected))


@MODES
@pytest.mark.parametrize("name", DATASETS)
def test_it_resumes_from_every_step(name, mode):
    def train(state=None):
        make, collate = DATASETS[name]
        loader = DataLoader(dataset := make(), 3, collate_fn=collate, **mode)
        if state:
            loader.load_state_dict(state)
        batches, states = [], []
        for epoch in range(loader.epoch, 3):
            getattr(dataset, "set_epoch", int)(epoch)
            for batch in loader:
                batches.append(batch.tolist())
                states.append((len(batches), saved(loader)))
            states.append((len(batches), saved(loader)))
        return batches, states

    torch.manual_seed(1)
    whole, states = train()
    torch.manual_seed(2)
    for done, state in states[len(states) // 4 : -len(states) // 4] if mode else states:
        rest, later = train(state)
        assert rest == whole[done:], done
        if len(later) > 2:
            assert train(later[1][1])[0] == rest[later[1][0] :], done


def test_a_state_dict_saves_the_replay():
    state = saved(started(DataLoader(Stateful(), 3), 3))
    loader = DataLoader(Stateful(), 3)
    loader.load_state_dict(state)
    assert len(flat(values(loader))) == loader.dataset.reads == 2

    read = []
    counted = streaming().map(lambda example: read.append(example["x"]) or {})
    state = saved(started(DataLoader(counted, 3), 4))
    read.clear()
    (loader := DataLoader(counted, 3, collate_fn=xs)).load_state_dict(state)
    assert flat(values(loader)) == read == list(range(12, 22))
    assert flat(values(loader)) == list(range(22))


def test_what_would_divide_it_anew_is_refused():
    def make(batch_size=3, **options):
        return DataLoader(Plain(), batch_size, **{"rank": 0, "world_size": 2} | options)

    within = saved(loader := started(make(), 1))
    list(loader)
    for options, why in [
        ({"world_size": 3}, "world size of 2, not 3"),
        ({"num_workers": 1}, "num_workers of 0, not 1"),
        ({"batch_size": 2}, "batch_size of 3, not 2"),
    ]:
        with raises("FAILED_PRECONDITION", why):
            make(**options).load_state_dict(within)
    (other := make(world_size=3)).load_state_dict(saved(loader))
    assert flat(values(other)) == own_part()


class OfRank(usual.IterableDataset):
    def __init__(self, rank, size=20):
        self.rank, self.size = rank, size

    def __iter__(self):
        yield from torch.randperm(self.size)[self.rank :: 2]


def test_rank_zeros_state_resumes_all_ranks_that_had_its_seed():
    def make(rank):
        return DataLoader(OfRank(rank), 2, rank=rank, world_size=2)

    torch.manual_seed(3)
    ranks = [values(make(rank)) for rank in range(2)]
    assert sorted(flat(flat(ranks))) == list(range(20))
    torch.manual_seed(3)
    state = saved(started(make(0), 2))
    (resumed := make(1)).load_state_dict(state)
    assert values(resumed) == ranks[1][2:]
    torch.manual_seed(4)
    with raises("FAILED_PRECONDITION", "own state"):
        make(1).load_state_dict(state)


class Sampling(usual.IterableDataset):
    def __iter__(self):
        fresh = np.random.default_rng()
        return (fresh.random() for _ in itertools.count())


def test_unseeded_generators_differ_among_ranks_and_workers():
    loaders = [DataLoader(Sampling(), 2, num_workers=2, rank=rank, world_size=2) for rank in (0, 1)]
    assert len({x for loader in loaders for x in flat(values(loader, 4))}) == 16


def test_a_replay_of_other_data_is_refused():
    state = saved(started(DataLoader(OfRank(0), 2, seed=1), 3))
    for dataset in OfRank(1), OfRank(0, size=0):
        (loader := DataLoader(dataset, 2, seed=1)).load_state_dict(state)
        for _ in range(2):
            with raises("FAILED_PRECONDITION", "allow_changes"):
                list(loader)
    (loader := DataLoader(OfRank(1), 2, seed=1)).load_state_dict(state, allow_changes=True)
    assert len(values(loader)) == 2


def test_worker_init_fn_may_seed():
    def make(kind):
        return kind(OfRank(0), 4, num_workers=2, worker_init_fn=torch.manual_seed)

    assert values(make(DataLoader)) == values(make(usual.DataLoader))
