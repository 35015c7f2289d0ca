"""feedline.torch against real PyTorch. scripts/check-frameworks runs it."""

import io

import numpy as np
import pytest
import torch

import feedline as fl
from feedline.torch import DataLoader, to_torch
from tests.support.daemon import REPOSITORY
from tests.support.values import raises, read


def test_it_stands_in_for_a_data_loader(client):
    options = {"batch_size": 4, "shuffle": True, "num_workers": 2, "persistent_workers": True}
    loader = DataLoader(fl.range(10), client=client, **options)
    assert len(loader) == len(torch.utils.data.DataLoader(range(10), **options)) == 3
    first, second = (torch.cat(list(loader)).tolist() for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(10))
    loader.sampler.set_epoch(0)
    assert torch.cat(list(loader)).tolist() == first
    assert len(list(DataLoader(fl.range(10), 4, drop_last=True))) == 2


@pytest.mark.parametrize("device", [None, "cpu", "meta"])
def test_a_checkpoint_has_only_what_the_trainer_took(client, device):
    torch.manual_seed(0)
    dataset = fl.range(30).shuffle(30).batch(4)
    loader = DataLoader(dataset, client=client, device=device)
    assert next(iter(loader)).device.type == (device or "cpu")
    torch.save(loader.state_dict(), file := io.BytesIO())
    file.seek(0)
    resumed = DataLoader(dataset, client=client)
    resumed.load_state_dict(torch.load(file, weights_only=True))
    assert [batch.tolist() for batch in resumed] == read(client, dataset, seed=0)[1:]


def values(loader):
    return [batch.tolist() for batch in loader]


@pytest.mark.parametrize("seed", [0, 7, -1])
def test_manual_seed_sets_the_order_and_the_state_carries_it(client, seed):
    dataset = fl.range(30).shuffle(30).batch(4)
    loader = DataLoader(dataset, client=client)
    assert len(loader) == 8
    torch.manual_seed(seed)
    state = loader.state_dict()
    torch.manual_seed(99)
    resumed = DataLoader(dataset, client=client)
    resumed.load_state_dict(state)
    assert values(loader) == values(resumed) == read(client, dataset, seed=seed)
    for own in DataLoader(dataset, client=client, seed=3), DataLoader(dataset.with_seed(3)):
        assert values(own) == read(client, dataset, seed=3)
    resumed.load_state_dict({"version": 1, "epoch": 0, "cursor": "", "cursor_epoch": -1})
    assert values(resumed) == read(client, dataset, seed=0)


@pytest.mark.parametrize("count", [3, 4, 6, 7, 8, 13, 16])
@pytest.mark.parametrize("batch_size", [1, 2])
def test_no_rank_gets_an_empty_batch(client, count, batch_size):
    dataset = fl.range(count).shuffle(count)
    ranks = []
    for rank in range(3):
        # Without a group, each process's own seed would give it another order.
        torch.manual_seed(rank)
        loader = DataLoader(dataset, batch_size, client=client, rank=rank, world_size=3)
        steps, examples = len(loader), len(loader.sampler)
        ranks.append(values(loader))
        assert (len(ranks[-1]), sum(map(len, ranks[-1]))) == (steps, examples)
    batches = [batch for step in zip(*ranks, strict=True) for batch in step]
    assert all(batches)
    assert [x for batch in batches for x in batch] == read(client, dataset, seed=0)


def test_a_datasets_own_short_batch_is_an_error(client):
    with raises("FAILED_PRECONDITION", "drop_remainder", "pad_remainder"):
        list(DataLoader(fl.range(7).batch(6), client=client, rank=2, world_size=3))


@pytest.mark.parametrize("form", ["batch_size", "own", "computed", "none"])
def test_the_samplers_length_is_the_ranks_examples(client, form):
    dataset = fl.range(40).filter(lambda _: fl.random_uniform() < 0.7)
    if form == "own":
        dataset = dataset.batch(5)
    elif form == "computed":
        dataset = dataset.map(lambda x: fl.constant([1, 2, 3])[: x % 3 + 1])
    options = {"batch_size": 3, "rank": 1, "world_size": 2} if form == "batch_size" else {}
    loader = DataLoader(dataset, client=client, **options)
    for _ in range(3):
        steps, examples = len(loader), len(loader.sampler)
        batches = list(loader)
        assert (steps, examples) == (len(batches), sum(batch.numel() for batch in batches))


def test_tensors_share_the_arrays_memory(client):
    names = ["bool", "uint8", "uint16", "int32", "uint64", "float16", "bfloat16", "float64"]
    dataset = fl.range(20_000).map(lambda x: {name: (x % 7).astype(name) for name in names})
    batch = next(client.stream(dataset.batch(20_000)))
    for name, tensor in to_torch(batch).items():
        assert tensor.dtype == getattr(torch, name)
        assert tensor.data_ptr() == batch[name].ctypes.data
        assert tensor.tolist() == batch[name].astype(float).tolist()


def test_sparse_ragged_strings_and_scalars(client):
    values = np.arange(6.0)
    element = {
        "sparse": fl.SparseTensor([[0, 1], [2, 0]], np.array([5, 6]), [3, 2]),
        "ragged": fl.RaggedTensor(values, ([0, 2, 2, 6],)),
        "deep": fl.RaggedTensor(values, ([0, 1, 3], [0, 2, 3, 6])),
        "others": (["a", "b"], "c", 7),
    }
    arrays = next(client.stream(fl.from_tensors(element)))
    batch = to_torch(arrays)
    assert batch["sparse"].to_dense().tolist() == [[0, 5], [0, 0], [6, 0]]
    assert batch["sparse"]._values().data_ptr() == arrays["sparse"].values.ctypes.data
    assert [row.tolist() for row in batch["ragged"].unbind()] == [[0, 1], [], [2, 3, 4, 5]]
    assert batch["ragged"].values().data_ptr() == arrays["ragged"].flat_values.ctypes.data
    deep = [[row.tolist() for row in rows.unbind()] for rows in batch["deep"]]
    assert deep == arrays["deep"].to_list()
    assert batch["others"] == ([b"a", b"b"], b"c", torch.tensor(7))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs no GPU")
def test_pinning_without_a_gpu(client):
    with pytest.warns(UserWarning, match="no GPU"):
        assert len(list(DataLoader(fl.range(4), 2, client=client, pin_memory=True))) == 2


def test_torchs_generator_is_seeded_even_if_it_is_imported_late():
    dataset = fl.range(3).map_python("transforms:with_torch", "float32")
    with fl.local(python_modules=[REPOSITORY / "tests/core/python/modules"], threads=1) as client:
        first, second = (read(client, dataset.take(count), seed=1) for count in (2, 3))
    assert first == second[:2]
    assert len(set(second)) == 3


class InheritsAClient(torch.utils.data.IterableDataset):
    def __init__(self, client):
        self.client = client

    def __iter__(self):
        return self.client.stream(fl.range(9))


class MakesALoader(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(DataLoader(fl.range(9)))


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("loader", "fork"),
        ("loader", "spawn"),
        ("client", "fork"),
        ("client", "spawn"),
        ("made there", "fork"),
    ],
)
def test_a_wrapper_with_workers_is_refused(client, kind, method):
    loader = DataLoader(fl.range(9), client=client)
    dataset = {"loader": loader, "client": InheritsAClient(client), "made there": MakesALoader()}
    wrapper = torch.utils.data.DataLoader(
        dataset[kind], None, num_workers=2, multiprocessing_context=method
    )
    with pytest.raises(Exception, match="num_workers=0"):
        list(wrapper)
    assert [int(x) for x in torch.utils.data.DataLoader(loader, None)] == list(range(9))
