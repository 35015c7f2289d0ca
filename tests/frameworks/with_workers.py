"""The worker processes that read PyTorch datasets. scripts/check-frameworks runs it."""

import gc
import multiprocessing
import os
import pathlib
import signal
import subprocess
import sys
import time
import traceback

import numpy as np
import pytest
import torch
from torch.utils import data as usual
from torchvision import tv_tensors

from feedline.torch import DataLoader
from tests.frameworks.with_datasets import WORKERS, Drawing, Made, assert_same, values

pytestmark = [pytest.mark.timeout(200), pytest.mark.filterwarnings("ignore:This DataLoader will")]


def test_odd_tensors_cross_from_a_worker():
    def odd(_):
        whole = torch.arange(4 * 3 * 64 * 64.0).view(4, 3, 64, 64)
        boxes = tv_tensors.BoundingBoxes([[0, 1, 2, 3]], format="XYXY", canvas_size=(5, 6))
        return [
            whole.contiguous(memory_format=torch.channels_last),
            boxes,
            *(whole, whole, whole[1:], whole[:, :, ::2], whole[0, 0, 0, 5], whole[:1, :1, :1, 7]),
            torch.ones(1).expand(9000, 3),
            torch.eye(3).to_sparse(),
            torch.tensor([1 + 2j]).conj(),
            np.asfortranarray(whole.numpy()),
            "long" * 50_000,
        ]

    (batch,) = DataLoader(Made(1), collate_fn=odd, num_workers=1)
    assert_same(batch, odd(None))
    assert batch[0].is_contiguous(memory_format=torch.channels_last)
    assert batch[1].canvas_size == (5, 6)
    batch[2].zero_()
    batch[-2][0] = 1


@pytest.mark.parametrize("size", [8, 1 << 20])
def test_a_read_only_array_arrives_writable(size):
    (array,) = DataLoader([bytes(size)], None, collate_fn=np.frombuffer, num_workers=1)
    assert array.flags.writeable


class PickyError(Exception):
    def __init__(self, path, reason):
        super().__init__(f"{path}: {reason}")
        self.path = path


def fail_at_five(index):
    if index == 5:
        raise PickyError("5.png", "cut short")
    return index


@WORKERS
def test_an_exception_has_its_type_and_traceback_and_the_epoch_goes_on(workers):
    batches = iter(DataLoader(Made(8, fail_at_five), 2, num_workers=workers))
    assert values(batches, 2) == [[0, 1], [2, 3]]
    with pytest.raises(PickyError, match="cut short") as caught:
        next(batches)
    assert caught.value.path == "5.png"
    assert "in fail_at_five" in "".join(traceback.format_exception(caught.value))
    assert values(batches) == [[6, 7]]
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(DataLoader(Made(2, lambda _: next(iter(()))), num_workers=workers))


def test_a_killed_worker_is_replaced(caplog):
    expected = values(DataLoader(Drawing(40), 2, seed=1))
    before = set(multiprocessing.active_children())
    batches = iter(DataLoader(Drawing(40), 2, seed=1, num_workers=2))
    first = values(batches, 3)
    (set(multiprocessing.active_children()) - before).pop().kill()
    assert first + values(batches) == expected
    assert "a new one takes over" in caplog.text
    assert set(multiprocessing.active_children()) <= before


def test_a_dataset_that_crashes_or_hangs_gives_an_error():
    with pytest.raises(RuntimeError, match=r"exited with 3.*num_workers=0"):
        list(DataLoader(Made(4, lambda i: os._exit(3) if i == 2 else i), num_workers=2))
    with pytest.raises(RuntimeError, match="timed out"):
        list(DataLoader(Made(4, lambda _: time.sleep(1000)), num_workers=1, timeout=0.2))


def test_workers_end_with_a_killed_trainer():
    script = """if True:
        import multiprocessing, sys, feedline.torch
        loaders = [iter(feedline.torch.DataLoader(range(99), num_workers=2)) for _ in range(2)]
        list(map(next, loaders))
        print(len(multiprocessing.active_children()), flush=True)
        sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as trainer:
        assert trainer.stdout.readline() == b"4\n"
        trainer.send_signal(signal.SIGKILL)
        # The workers hold the pipe too.
        assert trainer.stdout.read() == b""


def image(index):
    return torch.full((100, 100), float(index))


def segments():
    return pathlib.Path("/proc/self/maps").read_text().count("feedline batch")


def test_a_few_segments_of_shared_memory_serve_all_batches():
    gc.collect()
    before = segments()
    counts = [segments() - before for _ in DataLoader(Made(200, image), 2, num_workers=2)]
    assert 0 < max(counts) <= 8
    assert segments() == before


@pytest.mark.parametrize("nest", [lambda x: x, lambda x: (1, x, -x), lambda x: {"x": x, "n": "a"}])
def test_large_examples_that_may_differ_in_type_or_shape(nest):
    def make(index):
        return nest(image(index).double() if index == 6 else image(index)[: 99 + (index != 13)])

    batches = iter(DataLoader(Made(20, make), 4, num_workers=1))
    for number in range(5):
        if number == 3:
            with pytest.raises(RuntimeError, match="equal size"):
                next(batches)
        else:
            examples = [make(4 * number + i) for i in range(4)]
            assert_same(next(batches), usual.default_collate(examples))


def test_batches_that_are_kept_stay_as_they_were():
    kept = [
        batch[1:].numpy() if number % 3 else None
        for number, batch in enumerate(DataLoader(Made(4000, image), 2, num_workers=1))
    ]
    assert all(rows is None or (rows == 2 * i + 1).all() for i, rows in enumerate(kept))


def test_a_batch_that_a_fork_has_seen_stays_as_it_was():
    batches = iter(DataLoader(Made(40, image), 2, num_workers=1))
    holder = [next(batches)]
    inner = iter(DataLoader(Made(9, lambda _: holder[0].sum()), num_workers=1))
    first = next(inner)
    holder.clear()
    assert len(values(batches)) == 19
    assert values(inner) == [first.tolist()] * 8


def worker_facts(_):
    info = usual.get_worker_info()
    return torch.tensor([info.id, info.num_workers, info.dataset.size, os.getpid()])


def set_size(number):
    usual.get_worker_info().dataset.size = 100 + number


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_are_set_up_as_pytorchs(context):
    options = {"worker_init_fn": set_size, "multiprocessing_context": context}
    with DataLoader(
        Made(6, worker_facts), None, num_workers=2, persistent_workers=True, **options
    ) as loader:
        next(iter(loader))
        first = values(loader)
        assert [row[:3] for row in first] == [[0, 2, 100], [1, 2, 101]] * 3
        assert values(loader) == first
    assert not {row[3] for row in first} & {own.pid for own in multiprocessing.active_children()}
