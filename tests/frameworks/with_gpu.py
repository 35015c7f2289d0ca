"""The loaders on a real GPU. Run it with pytest, beside a PyTorch that has CUDA."""

import concurrent.futures
import itertools
import os
from unittest import mock

import accelerate
import lightning
import numpy as np
import pytest
import torch
import transformers
from torch.utils import data as usual

import feedline as fl
from feedline.torch import DataLoader
from feedline.transformers import Trainer

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.timeout(100),
]
WORKERS = pytest.mark.parametrize("workers", [0, 2])
ROW = 2**19


@pytest.fixture(autouse=True)
def _with_the_gpu_in_use():
    torch.cuda.init()
    # Lightning leaves a launcher's variables behind.
    with mock.patch.dict(os.environ):
        yield


class Rows(usual.Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, index):
        return torch.arange(index * ROW, (index + 1) * ROW)


def rows(kind, client, **options):
    if kind == "pipeline":
        return DataLoader(fl.range(48 * ROW).batch(ROW).batch(2), client=client, **options)
    return DataLoader(Rows(), 2, num_workers=kind, **options)


KINDS = pytest.mark.parametrize("kind", ["pipeline", 0, 2])


@KINDS
def test_pinned_batches_stay_whole_until_they_are_copied(client, kind):
    copies = []
    for batch in rows(kind, client, pin_memory=True):
        assert batch.is_pinned()
        torch.cuda._sleep(10**7)
        copies.append(batch.to("cuda", non_blocking=True))
    assert torch.equal(torch.cat(copies).flatten(), torch.arange(48 * ROW, device="cuda"))


@KINDS
@pytest.mark.parametrize("cycles", [0, 3 * 10**7])
@pytest.mark.parametrize("has_own_stream", [False, True])
def test_a_step_sees_its_own_batch(client, kind, cycles, has_own_stream):
    """A quick step would run before the copy, and a slow one after the memory is used again."""
    seen = torch.empty(24, 2, ROW, dtype=torch.int64, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else None):
        for step, batch in enumerate(rows(kind, client, device="cuda")):
            assert batch.is_cuda
            torch.cuda._sleep(cycles)
            seen[step] = batch
    torch.cuda.synchronize()
    assert torch.equal(seen.flatten(), torch.arange(48 * ROW, device="cuda"))


@KINDS
def test_the_state_has_only_what_the_trainer_took(client, kind):
    loader = rows(kind, client, device="cuda")
    assert len(list(itertools.islice(loader, 3))) == 3
    resumed = rows(kind, client)
    resumed.load_state_dict(loader.state_dict())
    assert [int(batch[0, 0]) for batch in resumed] == list(range(6 * ROW, 48 * ROW, 2 * ROW))


@pytest.mark.parametrize("options", [{"device": "cuda"}, {"pin_memory": True}])
def test_every_kind_of_tensor_of_a_pipeline(client, options):
    element = {
        "sparse": fl.SparseTensor([[0, 1], [2, 0]], np.array([5, 6]), [3, 2]),
        "ragged": fl.RaggedTensor(np.arange(6), ([0, 2, 2, 6],)),
        "half": np.array([1.5, 2], np.float32),
        "empty": np.zeros((0, 3), np.uint16),
        "others": (["a", "b"], 7, True),
    }
    dataset = fl.from_tensors(element).map(lambda x: x | {"half": fl.cast(x["half"], "bfloat16")})
    (batch,) = DataLoader(dataset, client=client, **options)
    assert batch["sparse"].to_dense().tolist() == [[0, 5], [0, 0], [6, 0]]
    assert [row.tolist() for row in batch["ragged"].unbind()] == [[0, 1], [], [2, 3, 4, 5]]
    assert (batch["half"].dtype, batch["half"].tolist()) == (torch.bfloat16, [1.5, 2])
    assert batch["empty"].shape == (0, 3)
    assert batch["others"] == ([b"a", b"b"], 7, True)
    tensors = [batch[name] for name in ("sparse", "ragged", "half", "empty")]
    assert {tensor.device.type for tensor in tensors} == {options.get("device", "cpu")}


@WORKERS
def test_any_batch_of_a_collate_fn(workers):
    def collate(_):
        return {
            "tokens": transformers.BatchEncoding({"ids": torch.arange(3)}),
            "sparse": torch.eye(2).to_sparse(),
            "list": [(torch.arange(6).view(2, 3).T, "text"), torch.ones(1).expand(4)],
        }

    (batch,) = DataLoader(range(1), collate_fn=collate, num_workers=workers, device="cuda")
    assert batch["tokens"].ids.tolist() == [0, 1, 2]
    assert batch["sparse"].to_dense().tolist() == [[1, 0], [0, 1]]
    (turned, text), ones = batch["list"]
    assert (turned.tolist(), text, ones.tolist()) == ([[0, 3], [1, 4], [2, 5]], "text", [1] * 4)
    assert all(x.is_cuda for x in (batch["tokens"].ids, batch["sparse"], turned, ones))


@pytest.mark.parametrize("device", [None, "cuda"])
def test_a_dataset_that_is_on_the_gpu(device):
    def loader(where, **options):
        dataset = usual.TensorDataset(torch.arange(20, device=where))
        return DataLoader(dataset, 3, shuffle=True, seed=1, **options)

    batches = [batch for (batch,) in loader("cuda", device=device)]
    assert all(batch.is_cuda for batch in batches)
    assert [x.tolist() for x in batches] == [x.tolist() for (x,) in loader("cpu")]


class Noise(usual.Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return torch.rand((), device="cuda").cpu()


class StreamOfNoise(usual.IterableDataset):
    def __iter__(self):
        return (torch.rand((), device="cuda").cpu() for _ in range(24))


def with_weights():
    sampler = usual.WeightedRandomSampler(torch.ones(1000, device="cuda"), 24)
    return DataLoader(range(1000), 4, sampler=sampler, seed=1)


SPAWNED = {"num_workers": 1, "multiprocessing_context": "spawn"}
DRAWING = {
    "dataset": lambda: DataLoader(Noise(), 4, seed=1),
    "iterable": lambda: DataLoader(StreamOfNoise(), 4, seed=1),
    "collate_fn": lambda: DataLoader(
        range(24), 4, collate_fn=lambda _: torch.rand(4, device="cuda"), seed=1
    ),
    "sampler": with_weights,
    "dataset in a worker": lambda: DataLoader(Noise(), 4, seed=1, **SPAWNED),
    "iterable in a worker": lambda: DataLoader(StreamOfNoise(), 4, seed=1, **SPAWNED),
}


@pytest.mark.parametrize("kind", DRAWING)
def test_draws_on_the_gpu_resume_and_leave_the_trainers_alone(kind):
    loader, whole = DRAWING[kind](), []
    before = torch.cuda.get_rng_state()
    for batch in loader:
        whole.append(batch.tolist())
        if len(whole) == 2:
            state = loader.state_dict()
    assert torch.equal(torch.cuda.get_rng_state(), before)
    assert len(set(itertools.chain(*whole))) > 20
    torch.rand(5, device="cuda")
    resumed = DRAWING[kind]()
    resumed.load_state_dict(state)
    assert [batch.tolist() for batch in resumed] == whole[2:]


class Counting(usual.IterableDataset):
    def __iter__(self):
        return iter(range(12))


@pytest.mark.parametrize("dataset", [range(12), Counting()], ids=["indexed", "iterated"])
def test_an_epoch_goes_on_in_another_thread(dataset):
    batches = iter(DataLoader(dataset, 2, device="cuda"))
    first = next(batches)
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        assert torch.cat([first, *thread.submit(list, batches).result()]).tolist() == [*range(12)]


def test_seeding_again_starts_over():
    def order():
        return [batch.tolist() for batch in DataLoader(range(50), 50, shuffle=True)]

    torch.manual_seed(3)
    first = order()
    assert order() != first
    torch.manual_seed(3)
    assert order() == first


def examples(kind, client):
    if kind == "pipeline":
        dataset = fl.range(22).map(lambda x: {"labels": x})
        return DataLoader(dataset, 4, shuffle=True, client=client, seed=2, pin_memory=True)
    dataset = [{"labels": x} for x in range(22)]
    return DataLoader(dataset, 4, shuffle=True, num_workers=kind, seed=2, pin_memory=True)


def two_epochs(kind, client):
    loader = examples(kind, client)
    return [batch["labels"].tolist() for _ in range(2) for batch in loader]


@KINDS
def test_accelerate(client, kind, tmp_path):
    def run(is_resumed):
        accelerator = accelerate.Accelerator()
        loader, seen = accelerator.prepare(examples(kind, client)), []
        if is_resumed:
            accelerator.load_state(tmp_path)
        for _ in range(loader.epoch, 2):
            for batch in loader:
                assert batch["labels"].is_cuda
                seen.append(batch["labels"].tolist())
                if len(seen) == 4 and not is_resumed:
                    accelerator.save_state(tmp_path)
        return seen

    assert run(False) == two_epochs(kind, client)
    assert run(True) == two_epochs(kind, client)[4:]


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

    def forward(self, labels):
        assert labels.is_cuda
        self.seen.append(labels.tolist())
        return {"loss": (self.weight * labels).mean()}

    def training_step(self, batch):
        return self(**batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


@KINDS
@pytest.mark.parametrize("strategy", ["auto", "ddp"])
def test_lightning(client, kind, strategy, tmp_path):
    def run(checkpoint):
        steps = lightning.pytorch.callbacks.ModelCheckpoint(
            tmp_path, "{step}", every_n_train_steps=4, save_top_k=-1
        )
        trainer = lightning.Trainer(
            accelerator="gpu",
            devices=1,
            strategy=strategy,
            max_epochs=2,
            callbacks=steps,
            logger=False,
        )
        trainer.fit(model := Model(), examples(kind, client), ckpt_path=checkpoint)
        return model.seen

    try:
        assert run(None) == two_epochs(kind, client)
        assert run(tmp_path / "step=4.ckpt") == two_epochs(kind, client)[4:]
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


@WORKERS
def test_hugging_faces_trainer(workers, tmp_path):
    def run(checkpoint):
        arguments = transformers.TrainingArguments(
            tmp_path,
            num_train_epochs=2,
            per_device_train_batch_size=4,
            dataloader_num_workers=workers,
            save_steps=4,
            report_to="none",
        )
        dataset = [{"labels": x} for x in range(22)]
        Trainer(model := Model(), arguments, train_dataset=dataset).train(checkpoint)
        return model.seen

    whole = run(None)
    assert sorted(itertools.chain(*whole)) == sorted([*range(22)] * 2)
    assert run(str(tmp_path / "checkpoint-4")) == whole[4:]


def test_jax(client, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    pytest.importorskip("jax")
    from feedline.jax import Loader

    with Loader(
        fl.range(48 * ROW).batch(2 * ROW).map(lambda x: fl.cast(x, "int32")), client
    ) as loader:
        batches = list(loader)
    assert {device.platform for batch in batches for device in batch.devices()} == {"gpu"}
    np.testing.assert_array_equal(np.concatenate(batches), np.arange(48 * ROW))
