"""Reading with no workers, also beside the trainer's thread. scripts/check-frameworks runs it."""

import concurrent.futures
import gc
import os
import pathlib
import random
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
import torch
from torch.utils import data as usual

from feedline.torch import DataLoader
from tests.frameworks.with_datasets import (
    ORDERS,
    Drawing,
    Made,
    assert_same,
    noisy,
    saved,
    values,
)
from tests.frameworks.with_iterables import Shuffling, Stateful
from tests.support.values import raises

pytestmark = [pytest.mark.timeout(200), pytest.mark.filterwarnings("ignore:.*multi-threaded")]


def draw():
    return torch.rand(3000)[0].item(), random.random(), np.random.randn()


def seed_trainer(seed=1):
    torch.manual_seed(seed), random.seed(seed), np.random.seed(seed)


def beside_a_trainer(read):
    """Calls it in a thread while this one draws, and checks those draws."""
    seed_trainer()
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        reading, drawn = thread.submit(read), [draw()]
        while not concurrent.futures.wait([reading], 1e-4).done:
            drawn.append(draw())
    drawn.append(draw())
    seed_trainer()
    assert drawn == [draw() for _ in drawn]
    return reading.result()


LOADERS = {
    **{
        order: lambda order=order: DataLoader(
            Drawing(23), collate_fn=noisy, seed=2, **ORDERS[order]()
        )
        for order in ORDERS
        if order != "in place"
    },
    "workers": lambda: DataLoader(Drawing(23), seed=2, num_workers=2, **ORDERS["weighted"]()),
    "shuffling": lambda: DataLoader(Shuffling(), 3, seed=2),
    "stateful": lambda: DataLoader(Stateful(), 3, seed=2),
}


@pytest.mark.parametrize("name", LOADERS)
def test_a_thread_gets_the_same_batches_and_leaves_the_trainer_alone(name):
    reference, loader = LOADERS[name](), LOADERS[name]()
    expected = [values(reference) for _ in range(4)]
    assert beside_a_trainer(lambda: [values(loader), values(loader)]) == expected[:2]
    batches = iter(loader)
    assert values(batches, 2) + beside_a_trainer(lambda: values(batches)) == expected[2]
    (resumed := LOADERS[name]()).load_state_dict(saved(loader))
    assert values(resumed) == expected[3]


def test_a_loader_that_is_made_in_the_thread():
    def read():
        return values(LOADERS["shuffle"]())

    assert beside_a_trainer(read) == read()


def test_the_dataset_sees_no_worker():
    loader = DataLoader(Made(2, lambda _: usual.get_worker_info() is None), 2)
    assert beside_a_trainer(lambda: values(loader)) == [[True, True]]


def test_a_sampler_that_needs_the_trainers_generators_is_refused():
    loader = DataLoader(range(23), **ORDERS["in place"]())
    with raises("FAILED_PRECONDITION", "a generator of its own"):
        beside_a_trainer(lambda: values(loader))


def test_a_fork_that_hangs_on_a_lock_is_made_again(monkeypatch):
    lock = np.random.get_bit_generator().lock
    held, forked = threading.Event(), []

    def hold():
        with lock:
            held.set()
            while not forked:
                threading.Event().wait(0.01)

    def fork(fork=os.fork):
        forked.append(pid := fork())
        return pid

    loader = DataLoader(range(4), 2)
    monkeypatch.setattr(os, "fork", fork)
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        threads.submit(hold)
        held.wait()
        assert threads.submit(values, loader).result() == [[0, 1], [2, 3]]
    assert len(forked) > 1


NORMALS = {
    "python": lambda: random.gauss(0, 1),
    "numpy": np.random.randn,
    "float32": lambda: torch.randn(()).item(),
    "float64": lambda: torch.randn((), dtype=torch.float64).item(),
}


@pytest.mark.parametrize("normal", NORMALS.values(), ids=NORMALS)
def test_a_late_draw_of_a_waiting_normal_number_is_noticed(normal):
    """It changes none of the generator's words."""

    def read(trainers_seed):
        seed_trainer(trainers_seed), normal()
        dataset = Made(20, lambda index: normal() if index == 17 else 0.0)
        return values(DataLoader(dataset, 4, seed=1)), normal()

    (first, one), (second, other) = read(1), read(2)
    assert first == second
    for seed, after in (1, one), (2, other):
        seed_trainer(seed), normal()
        assert normal() == after


def test_a_generator_that_only_late_examples_make_follows_their_own_seeds():
    def read(batch_size):
        dataset = Made(40, lambda i: np.random.default_rng().random() if i in (17, 18, 33) else 0.0)
        return torch.cat(list(DataLoader(dataset, batch_size, seed=1))).tolist()

    assert read(1) == read(5) == read(40)
    assert len(set(read(5))) == 4


def test_the_trainer_may_draw_between_batches():
    seed_trainer()
    drawn = [draw() for _ in DataLoader(Drawing(40), 3, collate_fn=noisy)]
    seed_trainer()
    assert drawn == [draw() for _ in drawn]


def image(index):
    return torch.full((3, 420, 420), float(index))


@pytest.mark.parametrize(
    "make",
    [
        lambda i: (image(i), image(i).long(), i),
        lambda i: {"image": image(i), "name": str(i)},
        lambda i: image(i).reshape(420, 420, 3).permute(2, 0, 1),
        lambda i: (i, i % 2 == 0, i / 2, True if i % 2 else i, i if i % 4 else 0.5, (i, "a")),
        lambda i: (i, 1.5 if i % 2 else i, np.int32(i)),
    ],
)
def test_batches_are_pytorchs_and_those_that_are_kept_stay(make):
    expected = list(usual.DataLoader(Made(15, make), 4))
    kept = {}
    for number, batch in enumerate(DataLoader(Made(15, make), 4)):
        assert_same(batch, expected[number])
        if isinstance(batch, torch.Tensor):
            assert batch.stride() == expected[number].stride()
        kept |= {} if number % 3 else {number: batch}
    assert_same(list(kept.values()), expected[::3])


def test_large_examples_are_not_held_until_the_batch_is_whole():
    alive, counts = weakref.WeakSet(), []

    def make(index):
        counts.append(len(alive))
        alive.add(example := image(index))
        return example

    assert len(list(DataLoader(Made(32, make), 16))) == 2
    assert max(counts) <= 1


def test_a_dropped_batchs_memory_is_used_again_but_not_while_a_view_of_it_is_kept():
    addresses, views = [], {}
    for number, batch in enumerate(DataLoader(Made(48, image), 4)):
        addresses.append(batch.data_ptr())
        if number in (2, 5):
            views[number] = batch[1, 0] if number == 2 else batch.numpy()[1, 0]
    assert {number: float(view.mean()) for number, view in views.items()} == {2: 9, 5: 21}
    assert len(set(addresses)) <= 5


def test_examples_of_unequal_lengths_are_refused():
    with pytest.raises(RuntimeError, match="equal size"):
        list(DataLoader([(1, 2), (1, 2, 3)], 2))


def test_a_pytorch_dataset_needs_neither_grpc_nor_the_tracer():
    code = """
import sys
from feedline.torch import DataLoader
assert [batch.tolist() for batch in DataLoader(range(3), 2)] == [[0, 1], [2]]
assert not {"grpc", "feedline._trace"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


GRID = np.arange(24).reshape(2, 3, 4)
EXAMPLES = {
    "arrays": lambda i: (GRID + i).astype(np.float16),
    "turned": lambda i: (GRID + i).T,
    "without axes": lambda i: np.array(i > 1),
    "empty": lambda _: np.zeros((0, 2), np.uint8),
    "of several dtypes": lambda i: np.ones(2, [np.int64, np.float16][i % 2]),
    "of several shapes": lambda i: np.ones(i + 1),
    "of text": lambda _: np.array(["a"]),
    "nested": lambda i: {"a": (i, {"b": GRID * i}), "c": [i, 0.5], "d": "text", "e": i == 0},
    "with a key missing": lambda i: {i: 1},
    "of several lengths": lambda i: (1,) * (i + 1),
    "too large": lambda i: 2 ** (62 + i),
    "numbers": lambda i: (i / 3, i > 0, np.uint8(i), np.int32(i), np.float32(i), np.float64(i)),
    "mixed numbers": lambda i: ([1, True, np.uint8(2)][i], [1, 0.5, 2][i], [True, 2, 3][i]),
    "mixed with text": lambda i: [1, "2", 3][i],
}


@pytest.mark.parametrize("kind", EXAMPLES)
def test_batches_and_errors_are_those_of_default_collate(kind):
    examples = list(map(EXAMPLES[kind], range(3)))
    try:
        expected = usual.default_collate(examples)
    except Exception as error:
        with pytest.raises(type(error)):
            list(DataLoader(examples, 3))
    else:
        assert_same(list(DataLoader(examples, 3)), [expected])


def test_numbers_go_to_the_default_device():
    with torch.device("meta"):
        (batch,) = DataLoader([(1, 0.5, np.zeros(2))], seed=0)
    assert [tensor.device.type for tensor in batch] == ["meta"] * 3


def test_an_epochs_memory_is_freed_without_the_garbage_collector():
    def is_mapped(address):
        lines = pathlib.Path("/proc/self/maps").read_text().splitlines()
        spans = [[int(end, 16) for end in line.split()[0].split("-")] for line in lines]
        return any(begin <= address < end for begin, end in spans)

    loader = DataLoader(Made(16, image), 4)
    gc.disable()
    try:
        middles = {batch[2].data_ptr() for batch in loader}
        assert not any(map(is_mapped, middles))
    finally:
        gc.enable()
