"""The ways in which datasets come by random numbers. scripts/check-frameworks runs it."""

import dataclasses
import random
import threading

import numpy as np
import pytest
import torch
from torch.utils import data as usual

from feedline.torch import DataLoader
from tests.frameworks.with_datasets import Made, flat, saved, started, values

pytestmark = [pytest.mark.timeout(200), pytest.mark.filterwarnings("ignore:This DataLoader will")]


def forked_draw(_):
    with torch.random.fork_rng():
        return torch.rand(()).item()


def undone_draw(_):
    state, drawn = random.getstate(), random.random()
    random.setstate(state)
    return drawn


TRACELESS = {
    "initial_seed": lambda _: torch.initial_seed(),
    "late": lambda index: torch.random.initial_seed() if index % 20 == 19 else 0,
    "method": lambda _: torch.default_generator.initial_seed(),
    "get_state": lambda _: int(np.random.get_state()[1][5]),
    "fork_rng": forked_draw,
    "getstate": undone_draw,
}


def in_a_library(function):
    """Its code is behind a name, where no search for generators goes."""
    space = {"hidden": function}
    exec(compile("def call(i): return hidden(i)", "/site-packages/library.py", "exec"), space)
    return space["call"]


@pytest.mark.parametrize(
    ("name", "wrap"),
    [(name, lambda function: function) for name in TRACELESS]
    + [(name, in_a_library) for name in TRACELESS if name != "method"],
)
def test_a_look_at_a_generator_that_leaves_it_unchanged_sees_the_examples_seed(name, wrap):
    def make(batch_size, workers=0):
        return DataLoader(Made(40, wrap(TRACELESS[name])), batch_size, num_workers=workers, seed=1)

    readers = torch.initial_seed, random.getstate
    whole = flat(values(make(4)))
    assert whole == flat(values(make(40))) == flat(values(make(3, workers=2)))
    assert len(set(whole)) == (3 if name == "late" else 40)
    (resumed := make(4)).load_state_dict(saved(started(make(4), 5)))
    assert flat(values(resumed)) == whole[20:]
    assert readers == (torch.initial_seed, random.getstate)


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_a_generator_in_a_table_of_plain_rows_is_found(depth):
    def read(own_seed):
        held = random.Random(own_seed)
        for _ in range(depth):
            held = ({"rest": held}, 0)
        rows = [(torch.zeros(1), {"label": np.int64(1)})] * 900 + [held]

        def draw(_):
            found = rows[-1]
            for _ in range(depth):
                found = found[0]["rest"]
            return found.random()

        return values(DataLoader(Made(20, draw), 4, seed=1))

    assert read(1) == read(2)


def test_a_look_at_the_datasets_own_generator_is_the_same_for_a_workers_first_example():
    own = torch.Generator().manual_seed(7)

    def read(workers):
        dataset = Made(12, lambda _: own.initial_seed() % 2**40)
        return flat(values(DataLoader(dataset, 2, num_workers=workers, seed=1)))

    assert read(0) == read(3)
    assert len(set(read(0))) == 12


def test_an_example_fails_only_by_draws_from_its_own_seed():
    random.seed(5)
    trainers_next = random.random()
    random.seed(5)

    def draw(index):
        assert index < 17 or random.random() != trainers_next
        return index

    assert flat(values(DataLoader(Made(20, draw), 4, seed=1))) == list(range(20))


class Changing:
    """A collate_fn that changes its examples, and draws from a generator of its own."""

    def __init__(self, is_lazy):
        self.own = None if is_lazy else np.random.default_rng(0)

    def __call__(self, examples):
        self.own = self.own or np.random.default_rng(0)
        for example in examples:
            example["x"] += self.own.random()
        return torch.tensor([[example.pop("label"), *example["x"]] for example in examples])


class Rows(usual.IterableDataset):
    def __iter__(self):
        return ({"label": i, "x": np.zeros(2)} for i in range(12))


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("dataset", [lambda: list(Rows()), Rows], ids=["list", "iterable"])
def test_a_collate_fn_that_draws_may_change_its_examples(dataset, is_lazy):
    def make():
        return DataLoader(dataset(), 3, collate_fn=Changing(is_lazy), seed=1)

    whole = values(make())
    assert [row[0] for row in flat(whole)] == list(range(12))
    (resumed := make()).load_state_dict(saved(started(make(), 2)))
    assert values(resumed) == whole[2:]


def test_a_collate_fn_that_is_called_twice_gets_no_copy_of_the_whole_dataset():
    own, sizes = random.Random(), []

    def collate(rows):
        sizes.append((rows[0].data_ptr(), rows[0].untyped_storage().nbytes()))
        return own.random()

    table = torch.zeros(1000, 4)
    next(iter(DataLoader(table, 2, collate_fn=collate)))
    assert sizes[0] == (table.data_ptr(), table.nbytes)
    assert sizes[1][1] == table[0].nbytes


class Unforeseen:
    """Nothing in its code tells that it will make a generator."""

    own = None
    make = staticmethod(in_a_library(np.random.RandomState))

    def __call__(self, examples):
        self.own = self.own or self.make(0)
        for example in examples:
            example["ids"].append(9)
            example["box"].x *= 2
        return [(example["ids"], example["box"].x.item()) for example in examples]


def test_a_collate_fn_changes_each_example_once():
    dataset = Made(4, lambda i: {"ids": [i], "box": Box(torch.ones(1)), "lock": threading.Lock()})
    expected = [[([i, 9], 2.0), ([i + 1, 9], 2.0)] for i in (0, 2)]
    collate = Unforeseen()
    for _ in "unforeseen", "foreseen":
        assert list(DataLoader(dataset, 2, collate_fn=collate)) == expected


def test_a_collate_fn_that_draws_knows_its_markers():
    own, skip = random.Random(), object()

    def collate(examples):
        return [example for example in examples if example is not skip or own.random() > 1]

    assert list(DataLoader([1, skip, 2], 3, collate_fn=collate)) == [[1, 2]]


def test_examples_may_be_iterators():
    own = random.Random()
    loader = DataLoader(
        Made(2, lambda i: iter([i])), 2, collate_fn=lambda rows: (own.random(), *map(list, rows))
    )
    assert [batch[1:] for batch in loader] == [([0], [1])]


@dataclasses.dataclass
class Box:
    x: object


class Crowded(Made):
    def __init__(self):
        self.size, self.rows = 24, [[Box(j) for j in range(25)] for _ in range(1000)]
        self.transform = Box([Box([Box(random.Random(0))])])

    def __getitem__(self, index):
        return self.transform.x[0].x[0].x.random()


class Late(Made):
    def __init__(self):
        self.size, self.rows, self.holder = 24, [Box(i) for i in range(200)], Box(Box(None))

    def __getitem__(self, index):
        if index < 11:
            return index + random.random()
        self.holder.x.x = self.holder.x.x or torch.Generator().manual_seed(0)
        return torch.rand((), generator=self.holder.x.x, dtype=torch.float64).item()


def cached():
    cache = {}
    return Made(24, lambda i: cache.setdefault((i % 3, 0.5), np.random.default_rng(0)).random())


def drawing_from(table, pick):
    return Made(24, lambda index: pick(table, index).random())


def reseeded(seed, draw):
    return Made(24, lambda _: (seed(), draw())[1])


class Sharded(Made):
    """Keeps the latest shards open."""

    def __init__(self, kept):
        self.size, self.kept, self.open = 24, kept, {}

    def __getitem__(self, index):
        if (number := index * 7 % 3) not in self.open:
            self.open[number] = Box(random.Random(number))
            if len(self.open) > self.kept:
                del self.open[next(iter(self.open))]
        return self.open[number].x.random()


class Rebuilding(Made):
    def __init__(self):
        self.size, self.scale = 24, None

    def __getitem__(self, index):
        if self.scale != index // 3:
            self.scale, self.transform = index // 3, Box(np.random.default_rng(0))
        return self.transform.x.random()


class Swapping(Made):
    def __init__(self):
        self.size, self.scale = 24, None

    def __getitem__(self, index):
        if self.scale != index // 3:
            self.scale, self.transforms = index // 3, [Box(np.random.default_rng(0))]
        return self.transforms[0].x.random()


class Pointing(Made):
    def __init__(self):
        self.size, self.all = 24, [Box(random.Random(0)) for _ in range(3)]

    def __getitem__(self, index):
        self.current = self.all[index % 3]
        return self.current.x.random()


def joined():
    shared = random.Random(0)
    parts = [drawing_from(x, lambda t, _: t) for x in (shared, random.Random(0), shared)]
    inner = usual.ConcatDataset([parts[1], usual.Subset(parts[2], [3, 4])])
    return usual.Subset(usual.ConcatDataset([parts[0], inner]), [*range(12, 34), 49, -1])


HOLDINGS = {
    "in one open shard": lambda: Sharded(1),
    "in two open shards": lambda: Sharded(2),
    "rebuilt": Rebuilding,
    "in a list that is swapped": Swapping,
    "pointed to": Pointing,
    "in joined datasets": joined,
    "behind a table": Crowded,
    "made late": Late,
    "in a cache": cached,
    "in each of many parts": lambda: drawing_from(
        [Box(np.random.default_rng(0)) for _ in range(1100)], lambda t, i: t[-1 - i % 2].x
    ),
    "in an array": lambda: drawing_from(np.array([None, random.Random(0)]), lambda t, _: t[1]),
    "spawned": lambda: drawing_from(np.random.default_rng(0), lambda t, _: t.spawn(1)[0]),
    "of a seed sequence": lambda: drawing_from(
        np.random.SeedSequence(0), lambda t, _: np.random.default_rng(t.spawn(1)[0])
    ),
    "random.seed()": lambda: reseeded(lambda: random.seed(), random.random),
    "torch.seed()": lambda: reseeded(
        lambda: torch.seed(), lambda: torch.rand((), dtype=torch.float64).item()
    ),
}


@pytest.mark.parametrize("name", HOLDINGS)
def test_draws_are_exact_and_new_in_each_epoch(name):
    def make(batch_size, workers=0, **part):
        return DataLoader(HOLDINGS[name](), batch_size, num_workers=workers, seed=1, **part)

    def epochs(loader):
        return flat(values(loader)) + flat(values(loader))

    whole = epochs(make(4))
    assert len(set(whole)) == 48
    assert epochs(make(5, workers=3)) == whole
    (resumed := make(4)).load_state_dict(saved(started(make(4), 4)))
    assert epochs(resumed) == whole[16:]
    ranks = [values(make(2, rank=rank, world_size=3)) for rank in range(3)]
    assert flat(flat(zip(*ranks, strict=True))) == whole[:24]


def test_the_owner_spawns_the_children_that_it_would_have():
    own = np.random.default_rng(0)
    values(DataLoader(drawing_from(own, lambda t, _: t.spawn(1)[0]), 4))
    assert own.spawn(1)[0].random() == np.random.default_rng(0).spawn(1)[0].random()


def test_an_example_seeds_only_its_own_part_of_a_concat_dataset():
    seeded = []

    class Noting(random.Random):
        def seed(self, *arguments):
            seeded.append(self)
            super().seed(*arguments)

    owns = [Noting(0) for _ in range(3)]
    loader = DataLoader(usual.ConcatDataset(drawing_from(x, lambda t, _: t) for x in owns), 12)
    next(batches := iter(loader))
    seeded.clear()
    next(batches)
    assert seeded == [owns[0]] * 12
    assert owns[0].random() == owns[1].random() == random.Random(0).random()


def test_a_generator_that_every_call_makes_anew_costs_only_one_more_read():
    class Reseeding(Made):
        def __getitem__(self, index):
            self.make.append(index)
            self.own = np.random.default_rng(index)
            return self.own.random()

    reads = []
    drawn = flat(values(DataLoader(Reseeding(40, reads), 16)))
    assert drawn == [np.random.default_rng(index).random() for index in range(40)]
    assert reads == [0, *range(40)]
