"""A dataset's batches and devices, with stand-ins for a GPU. scripts/check-frameworks runs it."""

import contextlib
import dataclasses

import pytest
import torch
from torch.utils import data as usual

from feedline.torch import DataLoader
from tests.frameworks.with_datasets import Made, Pair, saved, values
from tests.support.values import raises


@dataclasses.dataclass(frozen=True)
class Holder:
    tensor: torch.Tensor


def test_any_batch_goes_to_the_device():
    def nested(_):
        return {"a": [Pair(torch.ones(1), "text")], "b": Holder(torch.ones(1))}

    (batch,) = DataLoader(range(1), collate_fn=nested, device="meta")
    assert batch["a"][0].left.is_meta
    assert batch["b"].tensor.is_meta
    assert batch["a"][0].right == "text"


def test_pinning_in_the_background_keeps_the_state_exact(monkeypatch):
    """No GPU is needed: the stand-in for pinning negates."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "device", lambda _: contextlib.nullcontext())
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: -tensor)
    loader = DataLoader(range(6), 2, pin_memory=True)
    assert values(loader, 2) == [[0, -1], [-2, -3]]
    loader.load_state_dict(saved(loader))
    assert values(loader) == [[-4, -5]]


@pytest.mark.parametrize("kind", ["dataset", "iterable", "collate_fn"])
@pytest.mark.parametrize("is_in_use", [True, False])
def test_draws_on_a_gpu_are_the_loaders_own(monkeypatch, kind, is_in_use):
    """No GPU is needed: a generator of the CPU stands in for its own."""
    gpu, uses = torch.Generator(), [is_in_use]
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: any(uses))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", (gpu,))

    def draw(_=None):
        uses.append(True)
        return torch.rand((), generator=torch.cuda.default_generators[0])

    class Stream(usual.IterableDataset):
        def __iter__(self):
            return map(draw, range(24))

    def make():
        if kind == "collate_fn":
            return DataLoader(range(24), 4, collate_fn=draw, seed=1)
        return DataLoader(Made(24, draw) if kind == "dataset" else Stream(), 4, seed=1)

    before, loader = gpu.get_state(), make()
    batches = iter(loader)
    first, state, rest = values(batches, 2), saved(loader), values(batches)
    assert len({*map(str, first + rest)}) == 6
    assert not is_in_use or torch.equal(gpu.get_state(), before)
    gpu.manual_seed(5)
    (resumed := make()).load_state_dict(state)
    if kind == "iterable" and not is_in_use:
        # Its first draws came before the generator could be borrowed, and can't be made again.
        with raises("FAILED_PRECONDITION", "other examples"):
            values(resumed)
    else:
        assert values(resumed) == rest
