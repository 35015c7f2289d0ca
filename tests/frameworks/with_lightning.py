"""feedline.torch under real Lightning. scripts/check-frameworks runs it."""

import contextlib
import os
import random

import lightning
import pytest
import torch

import feedline as fl
from feedline.torch import DataLoader
from tests.frameworks.ranks import processes
from tests.frameworks.with_datasets import Made, flat, with_generator
from tests.frameworks.with_iterables import Shuffling, Stateful
from tests.support.values import read

pytestmark = pytest.mark.timeout(300)

SHUFFLED = fl.range(23).shuffle(23)
DATASETS = {
    "sized": SHUFFLED,
    "uneven": SHUFFLED.filter(lambda _: fl.random_uniform() < 0.8),
    "endless": SHUFFLED.repeat(),
}
PYTHON = {
    "shuffled": lambda: (Made(23, lambda i: i + random.random() / 2), {"shuffle": True}),
    "weighted": lambda: (Made(23), {"sampler": with_generator(), "num_workers": 1}),
    "iterable": lambda: (Shuffling(), {}),
}


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.trained, self.validated = [], []

    def training_step(self, batch):
        self.trained.append(batch.tolist())
        return (self.weight * batch).mean()

    def validation_step(self, batch):
        if not self.trainer.sanity_checking:
            self.validated += batch.tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def fit(client, kind, folder, checkpoint=None, in_hooks=False, peeks=False, **options):
    """Saves after every step. A new seed on resuming shows that the state carries the old one."""
    torch.manual_seed((9 if checkpoint else 4) + int(os.getenv("LOCAL_RANK", "0")))
    model = Model()
    dataset, how = PYTHON[kind]() if kind in PYTHON else (DATASETS[kind], {"client": client})
    batch_size = options.pop("batch_size", 4 // options.get("devices", 1))
    options.setdefault("devices", 1)

    stack = contextlib.ExitStack()

    def train():
        return stack.enter_context(DataLoader(dataset, batch_size, **how))

    def held():
        return stack.enter_context(DataLoader(fl.range(9), 2, client=client))

    loaders = [] if in_hooks else [train(), held()]
    if in_hooks:
        type(model).train_dataloader = lambda _: train()
        type(model).val_dataloader = lambda _: held()
    if peeks:
        next(iter(loaders[0]))
    steps = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", every_n_train_steps=1, save_top_k=-1, enable_version_counter=False
    )
    trainer = lightning.Trainer(
        accelerator="cpu",
        callbacks=[steps],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    with stack:
        trainer.fit(model, *loaders, ckpt_path=checkpoint)
        trainer.save_checkpoint(folder / "end.ckpt")
    return model


def expected(client, kind, steps):
    stream = client.stream(DATASETS[kind].batch(4), epochs=None, seed=4)
    return [next(stream).tolist() for _ in range(steps)]


@pytest.mark.parametrize("kind", DATASETS)
def test_it_trains_and_resumes_at_and_between_epoch_ends(client, tmp_path, kind):
    whole = expected(client, kind, 20)
    model = fit(client, kind, tmp_path, max_steps=20, peeks=kind != "endless")
    assert model.trained == whole
    assert model.validated == list(range(9)) * (len(model.validated) // 9)
    assert kind == "endless" or len(model.validated) >= 27
    for step in (1, 4, 5, 6, 7, 10):
        path = tmp_path / f"step={step}.ckpt"
        assert fit(client, kind, tmp_path / "more", path, max_steps=20).trained == whole[step:], (
            step
        )


@pytest.mark.parametrize("kind", DATASETS)
def test_a_run_that_max_steps_ended_goes_on(client, tmp_path, kind):
    trained, checkpoint = [], None
    for steps in (2, 6, 8, 9, 12, 20):
        trained += fit(client, kind, tmp_path, checkpoint, max_steps=steps).trained
        checkpoint = tmp_path / "end.ckpt"
    assert trained == expected(client, kind, 20)


@pytest.mark.parametrize("kind", ["sized", "uneven"])
def test_every_epoch_is_whole(client, tmp_path, kind):
    trained = fit(client, kind, tmp_path, max_epochs=2).trained
    trained += fit(client, kind, tmp_path, tmp_path / "end.ckpt", max_epochs=6).trained
    assert trained == read(client, DATASETS[kind].batch(4), epochs=6, seed=4)


def test_epochs_of_a_few_steps_of_an_endless_pipeline(client, tmp_path):
    trained = fit(client, "endless", tmp_path, max_epochs=2, limit_train_batches=3).trained
    options = {"max_epochs": 4, "limit_train_batches": 3}
    trained += fit(client, "endless", tmp_path, tmp_path / "end.ckpt", **options).trained
    assert trained == expected(client, "endless", 12)


def fit_on_two(rank, kind, folder, in_hooks):
    os.environ.update(LOCAL_RANK=str(rank.number), MASTER_PORT=str(rank.port))
    options = {"devices": 2, "strategy": "ddp", "max_steps": 14, "in_hooks": in_hooks}
    first = fit(rank.client, kind, folder, **options)
    resumed = fit(rank.client, kind, folder / "more", folder / "step=8.ckpt", **options)
    assert resumed.trained == first.trained[8:]
    return first.trained, first.validated


@pytest.fixture(scope="module")
def on_each(daemon):
    with processes(2, daemon.address) as run:
        yield run


@pytest.mark.parametrize(
    ("kind", "in_hooks"), [("sized", False), ("endless", False), ("sized", True)]
)
def test_ddp(on_each, client, tmp_path, kind, in_hooks):
    (first, held), (second, other) = on_each(fit_on_two, kind, tmp_path, in_hooks)
    assert [a + b for a, b in zip(first, second, strict=True)] == expected(client, kind, 14)
    assert kind == "endless" or set(held) == set(range(9)) - set(other)


def plain_loop(kind, steps):
    dataset, how = PYTHON[kind]()
    loader = DataLoader(dataset, 4, seed=4, **how)
    return [batch.tolist() for _ in range(steps) for batch in loader][:steps]


@pytest.mark.parametrize("kind", PYTHON)
def test_a_pytorch_dataset_resumes_at_and_between_epoch_ends(client, tmp_path, kind):
    whole = plain_loop(kind, 20)
    assert fit(client, kind, tmp_path, max_steps=20).trained == whole
    for step in (1, 3, 5, 6, 7, 12):
        path = tmp_path / f"step={step}.ckpt"
        assert fit(client, kind, tmp_path / "more", path, max_steps=20).trained == whole[step:], (
            step
        )
    trained = fit(client, kind, tmp_path, max_epochs=1).trained
    trained += fit(client, kind, tmp_path, tmp_path / "end.ckpt", max_epochs=3).trained
    assert trained == whole[: 9 if kind == "iterable" else 18]


@pytest.mark.parametrize("kind", ["shuffled", "weighted"])
def test_a_pytorch_dataset_on_two_ranks_and_then_on_one(on_each, client, tmp_path, kind):
    (first, _), (second, _) = on_each(fit_on_two, kind, tmp_path, False)
    whole = plain_loop(kind, 18)
    assert [a + b for a, b in zip(first, second, strict=True)] == whole[:14]
    for size in (2, 4, 9):
        alone = fit(
            client,
            kind,
            tmp_path / "alone",
            tmp_path / "step=8.ckpt",
            batch_size=size,
            max_epochs=3,
        )
        assert flat(alone.trained) == flat(whole[8:]), size


class Zipped(Model):
    def train_dataloader(self):
        return [DataLoader(range(size), 2, shuffle=True, seed=size) for size in (10, 6)]

    def training_step(self, batch):
        return super().training_step(torch.cat(batch))


def test_a_shorter_loader_beside_a_longer_one_resumes(tmp_path):
    def run(checkpoint=None):
        steps = lightning.pytorch.callbacks.ModelCheckpoint(
            tmp_path / ("more" if checkpoint else ""),
            "{step}",
            every_n_train_steps=1,
            save_top_k=-1,
        )
        trainer = lightning.Trainer(
            max_epochs=3, callbacks=[steps], logger=False, limit_val_batches=0
        )
        trainer.fit(model := Zipped(), ckpt_path=checkpoint)
        return model.trained

    whole = run()
    for step in (2, 3, 4, 5, 9, 10):
        assert run(tmp_path / f"step={step}.ckpt") == whole[step:], step


class OfRank(Stateful):
    def __iter__(self):
        return (x + 100 * torch.distributed.get_rank() for x in super().__iter__())


def fit_own_parts(rank, folder):
    os.environ.update(LOCAL_RANK=str(rank.number), MASTER_PORT=str(rank.port))

    def run(name, checkpoint=None):
        dataset = OfRank()
        PYTHON["of rank"] = lambda: (dataset, {})
        options = {"devices": 2, "strategy": "ddp", "max_epochs": 2, "limit_val_batches": 0}
        model = fit(rank.client, "of rank", folder / name, checkpoint, **options)
        return model.trained, dataset.reads

    whole, _ = run("whole")
    for step in (2, 6, 9):
        rest, reads = run("more", folder / "whole" / f"step={step}.ckpt")
        assert rest == whole[step:], step
        assert reads == len(flat(rest)), step
    return whole


def test_each_rank_resumes_an_iterable_from_its_own_state(on_each, tmp_path):
    first, second = on_each(fit_own_parts, tmp_path)
    assert [int(x) + 100 for x in flat(first)] == [int(x) for x in flat(second)]


def fit_single_examples(rank, folder):
    os.environ.update(LOCAL_RANK=str(rank.number), MASTER_PORT=str(rank.port))
    options = {"devices": 2, "strategy": "ddp", "max_epochs": 1, "batch_size": 1}
    return fit(rank.client, "shuffled", folder, **options).trained


def test_single_examples_are_padded_as_lightning_would(on_each, tmp_path):
    first, second = on_each(fit_single_examples, tmp_path)
    assert [len(batch) for batch in first + second] == [1] * 24
    assert {int(x) for x in flat(first + second)} == set(range(23))


def test_loaders_that_lightning_makes_anew_resume(client, tmp_path):
    options = {"max_epochs": 3, "in_hooks": True, "reload_dataloaders_every_n_epochs": 1}
    whole = fit(client, "shuffled", tmp_path, **options).trained
    assert whole == plain_loop("shuffled", 18)
    for step in (3, 6, 8):
        path = tmp_path / f"step={step}.ckpt"
        assert fit(client, "shuffled", tmp_path / "more", path, **options).trained == whole[step:]
