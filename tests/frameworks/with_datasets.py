"""feedline.torch on map-style PyTorch datasets. scripts/check-frameworks runs it."""

import collections
import copy
import io
import itertools
import os
import pickle
import random

import datasets
import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from torch.utils import data as usual
from torchvision import tv_tensors

import feedline as fl
from feedline.torch import DataLoader
from tests.support.values import raises

pytestmark = [pytest.mark.timeout(200), pytest.mark.filterwarnings("ignore:This DataLoader will")]
WORKERS = pytest.mark.parametrize("workers", [0, 2])
Pair = collections.namedtuple("Pair", "left right")


class Made(usual.Dataset):
    def __init__(self, size, make=int):
        self.size, self.make = size, make

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.make(index)


def assert_same(one, other):
    assert type(one) is type(other)
    if isinstance(one, torch.Tensor):
        assert (one.dtype, one.layout, one.shape) == (other.dtype, other.layout, other.shape)
        assert torch.equal(one.to_dense(), other.to_dense())
    elif isinstance(one, np.ndarray):
        np.testing.assert_array_equal(one, other, strict=True)
    elif isinstance(one, dict):
        assert_same(list(one.items()), list(other.items()))
    elif isinstance(one, list | tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    else:
        assert one == other


def values(loader, count=None):
    return [batch.tolist() for batch in itertools.islice(loader, count)]


def flat(batches):
    return [x for batch in batches for x in batch]


def saved(loader):
    torch.save(loader.state_dict(), file := io.BytesIO())
    file.seek(0)
    return torch.load(file, weights_only=True)


def everything(i):
    return {
        "text": f"é{i}",
        "bytes": b"\0%d" % i,
        "numbers": (i, i / 2, i % 2 == 0, np.float32(i)),
        "pair": Pair(np.full(3, i, np.int16), [i, i]),
        "large": torch.full((3, 70, 70), i, dtype=torch.bfloat16).permute(2, 0, 1),
        "image": tv_tensors.Image(torch.full((1, 2, 2), i)),
        "empty": torch.zeros(0, 2),
    }


@WORKERS
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 4},
        {"batch_size": 4, "drop_last": True},
        {"batch_size": None},
        {"batch_size": 3, "collate_fn": list},
        {"batch_size": 2, "sampler": [5, 5, 0, 9, 1]},
        {"batch_sampler": [[3], [1, 4, 1], [9, 2]]},
    ],
    ids=str,
)
def test_it_gives_what_a_data_loader_gives(options, workers):
    dataset = Made(10, everything)
    loader, expected = (
        DataLoader(dataset, num_workers=workers, **options),
        usual.DataLoader(dataset, **options),
    )
    assert len(loader) == len(iter(loader)) == len(expected)
    for _ in range(2):
        assert_same(list(loader), list(expected))
    assert loader.dataset is dataset
    assert (loader.batch_size, loader.drop_last) == (expected.batch_size, expected.drop_last)


@WORKERS
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 3},
        {"batch_size": None},
        {"batch_size": 2, "sampler": [-1, 2, slice(2), slice(2, 4)]},
    ],
    ids=str,
)
def test_a_tensor_dataset(options, workers):
    dataset = usual.TensorDataset(torch.rand(5, 7).T, torch.arange(7) > 2)
    expected = list(usual.DataLoader(dataset, **options))
    assert_same(list(DataLoader(dataset, num_workers=workers, **options)), expected)


TENSORS = usual.TensorDataset(torch.arange(35.0).view(5, 7).T, torch.arange(7) > 2)
PARTS = {
    "a tensor": TENSORS.tensors[0],
    "a split": usual.random_split(TENSORS, [5, 2], torch.Generator().manual_seed(0))[0],
    "by a tensor": usual.Subset(TENSORS, torch.tensor([6, -2, 0, 0, 3])),
    "by an array": usual.Subset(TENSORS, np.array([6, -2, 0, 0, 3], np.int32)),
    "by slices": usual.Subset(TENSORS, [slice(i, i + 2) for i in range(5)]),
    "twice": usual.Subset(usual.Subset(TENSORS, range(6, 0, -1)), np.array([4, 1, 5, 2, 2])),
}


@pytest.mark.parametrize("part", PARTS)
def test_parts_of_a_tensor_dataset(part):
    for options in {}, {"sampler": [np.int64(4), -1, 0, torch.tensor(2)]}:
        expected = list(usual.DataLoader(PARTS[part], 3, **options))
        assert_same(list(DataLoader(PARTS[part], 3, **options)), expected)
    with pytest.raises(IndexError):
        list(DataLoader(PARTS[part], 3, sampler=[0, 7]))


@WORKERS
def test_a_hugging_face_dataset(workers):
    table = datasets.Dataset.from_dict({"text": list("abcdefg"), "ids": [[i, i] for i in range(7)]})
    for dataset in table, table.with_format("torch"), usual.Subset(table, [6, 2, 3, 0]):
        assert_same(
            list(DataLoader(dataset, 3, num_workers=workers)), list(usual.DataLoader(dataset, 3))
        )
    state = saved(started(DataLoader(table, 3), 1))
    with raises("FAILED_PRECONDITION", "other contents"):
        DataLoader(table.shuffle(seed=1), 3).load_state_dict(state)


def plain_tables(folder):
    rng = np.random.default_rng(0)
    value, some = datasets.Value, lambda: rng.integers(0, 99, rng.integers(0, 5)).tolist()
    columns = {
        "ids": (datasets.List(value("int32")), lambda i: some()),
        "large": (datasets.LargeList(value("uint64")), lambda i: [2**63 - 1 - i, *some()]),
        "floats": (datasets.List(value("float32")), lambda i: [i / 3, float("inf")]),
        "fixed": (datasets.List(value("int8"), length=2), lambda i: [i, -i]),
        "gaps": (datasets.List(value("int64")), lambda i: {3: None, 30: [1, None]}.get(i, [i])),
        "label": (datasets.ClassLabel(names=["a", "b"]), lambda i: i % 2),
        "text": (value("string"), lambda i: None if i == 5 else f"é{i}"),
        "flag": (value("bool"), lambda i: i % 3 == 0),
    }
    table = datasets.Dataset.from_dict(
        {name: list(map(make, range(40))) for name, (_, make) in columns.items()},
        datasets.Features({name: feature for name, (feature, _) in columns.items()}),
    )
    chunked = table.map(lambda row: row, writer_batch_size=7)
    chunked.save_to_disk(folder)
    yield from (table, chunked, datasets.load_from_disk(folder), chunked.select(range(9, 33)))
    yield from (chunked.shuffle(seed=1), chunked.filter(lambda row: row["flag"]))
    yield datasets.concatenate_datasets([chunked.select(range(3, 9)), table])
    yield chunked.rename_column("ids", "other").remove_columns("text").add_column("n", range(40))


def test_a_plain_hugging_face_dataset_is_read_from_its_arrays(tmp_path, monkeypatch):
    for table in plain_tables(tmp_path):
        order = np.random.default_rng(1).permutation(len(table)).tolist()
        expected = list(usual.DataLoader(table, 6, sampler=order, collate_fn=repr))
        loader = DataLoader(table, 6, sampler=order, collate_fn=repr)
        with monkeypatch.context() as patch:
            patch.setattr(datasets.Dataset, "__getitems__", lambda *_: pytest.fail("it was asked"))
            assert list(loader) == expected


def test_a_hugging_face_dataset_itself_answers_what_is_not_plain():
    table = datasets.Dataset.from_dict({"ids": [[i] for i in range(6)], "n": range(6)})
    assert list(DataLoader(table, 2, sampler=[-1, 0], collate_fn=list)) == [[table[5], table[0]]]
    with pytest.raises(IndexError, match="out of bounds"):
        list(DataLoader(table, 2, sampler=[6], collate_fn=list))
    batches = iter(DataLoader(table, 2, collate_fn=list))
    assert next(batches) == [{"ids": [0], "n": 0}, {"ids": [1], "n": 1}]
    table.set_format(columns=["n"])
    assert next(batches) == [{"n": 2}, {"n": 3}]
    table.set_transform(lambda rows: {"twice": [2 * n for n in rows["n"]]})
    assert next(batches) == [{"twice": 8}, {"twice": 10}]


def started(loader, count):
    assert len(list(itertools.islice(loader, count))) == count
    return loader


class Drawing(Made):
    """Draws in each of the ways that datasets do."""

    def __init__(self, size):
        self.size, self.own, self.lazy = size, np.random.default_rng(), None

    def __getitem__(self, index):
        self.lazy = self.lazy or random.Random(os.getpid())
        drawn = [torch.rand(()).item(), self.own.random(), self.lazy.random()]
        drawn += [np.random.default_rng().random(), np.random.randn()]
        # This one is first used long after the others.
        return torch.tensor(
            [index, *drawn, random.random() if index % 29 == 28 else 0], dtype=torch.float64
        )


def test_draws_depend_on_neither_workers_nor_batches():
    def epochs(batch_size, workers=0, seed=3, **options):
        loader = DataLoader(Drawing(60), batch_size, num_workers=workers, seed=seed, **options)
        return [flat(values(loader)) for _ in range(2)]

    first, second = epochs(7)
    assert (
        [first, second]
        == epochs(1)
        == epochs(60)
        == epochs(5, 3)
        == epochs(4, 2, persistent_workers=True)
    )
    drawn = [x for row in first + second + epochs(7, seed=4)[0] for x in row[1:] if x]
    assert len(set(drawn)) == len(drawn) == 3 * (60 * 5 + 2)


def noisy(examples):
    return usual.default_collate(examples) + torch.rand(()) + random.random()


@WORKERS
def test_the_trainers_generators_are_left_alone(workers):
    def draws(between):
        torch.manual_seed(1), random.seed(1), np.random.seed(1), np.random.randn()
        dataset = Drawing(40)
        dataset.own = np.random.default_rng(1)
        sampler = usual.WeightedRandomSampler([1] * 40, 40)
        between(DataLoader(dataset, 9, sampler=sampler, collate_fn=noisy, num_workers=workers))
        return (
            torch.rand(()),
            random.random(),
            np.random.randn(),
            dataset.own.random(),
            torch.initial_seed(),
        )

    assert draws(list) == draws(id)
    assert np.random.default_rng().random() != np.random.default_rng().random()


class InPlace(usual.Sampler):
    def __init__(self):
        self.indices = list(range(23))

    def __iter__(self):
        random.shuffle(self.indices)
        return iter(self.indices)

    def __len__(self):
        return 23


class Buckets(usual.Sampler):
    def __init__(self):
        self.epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        order = np.random.default_rng(self.epoch).permutation(23).tolist()
        self.epoch += 1
        return (order[a:b] for a, b in itertools.pairwise([0, 2, 7, 8, 14, 20, 23]))

    def __len__(self):
        return 6


def with_generator():
    return usual.WeightedRandomSampler(range(1, 24), 23, generator=torch.Generator().manual_seed(1))


ORDERS = {
    "shuffle": lambda: {"batch_size": 4, "shuffle": True},
    "weighted": lambda: {"batch_size": 4, "sampler": usual.WeightedRandomSampler([1] * 23, 23)},
    "own generator": lambda: {"batch_size": 4, "sampler": with_generator()},
    "in place": lambda: {"batch_size": 4, "sampler": InPlace()},
    "batch sampler": lambda: {"batch_sampler": Buckets()},
}


@pytest.mark.parametrize("order", ORDERS)
def test_each_epoch_has_another_order(order):
    loader = DataLoader(range(23), **ORDERS[order]())
    assert len({tuple(flat(values(loader))) for _ in range(3)}) == 3


@pytest.mark.parametrize("order", ORDERS)
def test_it_resumes_from_every_step(order):
    def make(workers=0):
        return DataLoader(Drawing(23), collate_fn=noisy, num_workers=workers, **ORDERS[order]())

    torch.manual_seed(5)
    loader, whole, states = make(), [], []
    for _ in range(3):
        for batch in loader:
            whole.append(batch.tolist())
            states.append((len(whole), saved(loader)))
        states.append((len(whole), saved(loader)))
    assert len(whole) == 18
    torch.manual_seed(6)
    for number, (done, state) in enumerate(states):
        resumed = make(workers=2 * (number % 5 == 0))
        resumed.load_state_dict(state)
        # A script may count a finished epoch as over, or as the one that it is in.
        if done % 6 == 0 and number % 2:
            resumed.set_epoch(done // 6)
        assert flat(values(resumed) for _ in range(resumed.epoch, 3)) == whole[done:], number


def test_a_resume_reads_nothing_that_it_has_had():
    read = []
    dataset = Made(30, lambda index: read.append(index) or index)
    first = DataLoader(dataset, 4, shuffle=True, seed=1)
    had = flat(values(first, 5))
    read.clear()
    resumed = DataLoader(dataset, 4, shuffle=True)
    resumed.load_state_dict(saved(first))
    assert flat(values(resumed)) == read
    assert sorted(had + read) == list(range(30))


def by_ranks(make, size, state=None, count=None):
    loaders = [make(rank=rank, world_size=size) for rank in range(size)]
    for loader in loaders if state else ():
        loader.load_state_dict(state)
    batches = [values(loader, count) for loader in loaders]
    assert all(map(all, batches))
    assert all(loader.state_dict() == loaders[0].state_dict() for loader in loaders)
    if count is None and state is None:
        assert [len(loader) for loader in loaders] == [len(batches[0])] * size
    return flat(flat(zip(*batches, strict=True))), saved(loaders[-1])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("before", "after"), [(1, 3), (2, 1), (2, 5), (3, 2)])
def test_another_world_size_gets_the_rest_in_the_same_order(order, before, after):
    def make(**part):
        return DataLoader(Drawing(23), seed=2, **ORDERS[order](), **part)

    whole, _ = by_ranks(make, 1)
    assert by_ranks(make, before)[0] == whole
    first, state = by_ranks(make, before, count=1)
    assert first + by_ranks(make, after, state)[0] == whole


def test_every_size_is_divided_once():
    for size, ranks, batch in itertools.product(range(4, 20), (2, 3, 4), (1, 2, 3)):
        if batch == 1 and size % ranks:
            continue
        make = lambda **part: DataLoader(range(size), batch, **part)  # noqa: B023, E731
        assert by_ranks(make, ranks)[0] == list(range(size))


def test_a_peek_after_loading_is_harmless_with_set_epoch():
    whole = values(DataLoader(range(9), 2, shuffle=True, seed=1))
    loader = DataLoader(range(9), 2, shuffle=True)
    loader.load_state_dict(saved(started(DataLoader(range(9), 2, shuffle=True, seed=1), 2)))
    next(iter(loader))
    loader.set_epoch(0)
    assert values(loader) == whole[2:]
    loader.set_epoch(0)
    assert values(loader) == whole


def test_zipped_loaders_of_different_data_are_not_paired():
    def make():
        torch.manual_seed(0)
        return [DataLoader(range(first, first + 30), 10, shuffle=True) for first in (0, 100)]

    loaders = make()
    pairs = zip(*loaders, strict=True)
    assert (next(pairs)[1] - 100).tolist() != values(make()[0])[0]
    resumed = make()
    for own, loader in zip(resumed, loaders, strict=True):
        own.load_state_dict(saved(loader))
    assert_same(list(zip(*resumed, strict=True)), list(pairs))


class LazyTable(Made):
    table = None

    def __getitem__(self, index):
        self.table = self.make.permutation(8) if self.table is None else self.table
        return self.table[index]


@WORKERS
def test_a_table_that_is_made_lazily_from_a_fixed_seed_stays_as_it_was(workers):
    loader = DataLoader(LazyTable(8, np.random.RandomState(0)), 2, num_workers=workers)
    assert flat(values(loader)) == np.random.RandomState(0).permutation(8).tolist()


def test_a_librarys_collator_that_makes_its_generator_lazily():
    path = huggingface_hub.hf_hub_download("google-bert/bert-base-uncased", "tokenizer.json")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=path, pad_token="[PAD]", mask_token="[MASK]"
    )

    def masks(workers):
        torch.manual_seed(0)
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, seed=3)
        loader = DataLoader([tokenizer("a b " * 40)] * 4, num_workers=workers, collate_fn=collator)
        return [str(batch["labels"]) for _ in range(2) for batch in loader]

    assert masks(0) == masks(2)
    assert len(set(masks(1))) == 8


class Files(usual.Dataset):
    def __init__(self, folder, names):
        self.samples = [(f"{folder}/{name}/scan.png", label) for label, name in enumerate(names)]

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        return self.samples[index][1]


def test_a_state_of_other_data_is_refused(client):
    first = DataLoader(Files("/here", "abcdef"), 2, shuffle=True, seed=1)
    whole = values(DataLoader(first.dataset, 2, shuffle=True, seed=1))
    state = saved(started(first, 1))
    for dataset, shuffle, why in [
        (Files("/here", "abcde"), True, "another length"),
        (Files("/here", "abcdfe"), True, "other contents"),
        (Files("/here", "abcdef"), False, "shuffle"),
        (fl.range(6), True, "PyTorch dataset"),
    ]:
        options = {"client": client} if isinstance(dataset, fl.Dataset) else {}
        with raises("FAILED_PRECONDITION", why):
            DataLoader(dataset, 2, shuffle=shuffle, **options).load_state_dict(state)
    for names, allows in ("abcdef", False), ("abcdfe", True):
        moved = DataLoader(Files("/there", names), 2, shuffle=True)
        moved.load_state_dict(state, allow_changes=allows)
        assert values(moved) == whole[1:]
    with raises("FAILED_PRECONDITION", "that of a pipeline"):
        first.load_state_dict(
            saved(started(DataLoader(fl.range(6), 2, shuffle=True, client=client, seed=1), 1))
        )


@WORKERS
def test_a_dataset_may_change_between_epochs(workers):
    dataset = Made(3)
    loader = DataLoader(dataset, 9, num_workers=workers)
    assert values(loader) == [[0, 1, 2]]
    dataset.size, loader.collate_fn = 4, lambda examples: -torch.tensor(examples)
    assert values(loader) == [[0, -1, -2, -3]]
    loader.batch_sampler.batch_size = 3
    assert values(loader) == [[0, -1, -2], [-3]]


def test_a_copy_goes_on_from_the_same_place():
    loader = DataLoader(Drawing(9), 2, shuffle=True, num_workers=1)
    next(batches := iter(loader))
    copies = [copy.deepcopy(loader), pickle.loads(pickle.dumps(loader))]
    assert [values(own) for own in copies] == [values(batches)] * 2


def test_a_subclass_may_set_attributes_first():
    class Own(DataLoader):
        def __init__(self):
            self.shuffle, self.sampler, self.dataset, self.batch_size = False, [2, 0], range(3), 9
            super().__init__(range(3), 2, sampler=self.sampler)
            self.collate_fn = np.array

    assert (values(Own()), Own().batch_size, Own().shuffle) == ([[2, 0]], 2, False)


def test_mistakes_name_the_way_out(client):
    with pytest.raises(ValueError, match="mutually exclusive"):
        DataLoader(range(4), sampler=[0], shuffle=True)
    with raises("INVALID_ARGUMENT", "IterableDataset"):
        DataLoader(x for x in range(4))
    with raises("INVALID_ARGUMENT", "padded_batch"):
        DataLoader(fl.range(4), 2, collate_fn=list, client=client)
    with raises("INVALID_ARGUMENT", "sample"):
        DataLoader(fl.range(4), 2, sampler=[0], client=client)
    with pytest.raises(ValueError, match="new loader"):
        DataLoader(range(4)).batch_size = 2


def test_a_pipeline_keeps_its_distributed_sampler(client):
    def epoch(number, rank):
        sampler = usual.DistributedSampler(range(12), 2, rank, seed=5)
        sampler.set_epoch(number)
        return values(DataLoader(fl.range(12), 2, sampler=sampler, client=client))

    whole = DataLoader(fl.range(12), 4, shuffle=True, seed=5, client=client)
    for number in range(2):
        assert [a + b for a, b in zip(epoch(number, 0), epoch(number, 1), strict=True)] == values(
            whole
        )
