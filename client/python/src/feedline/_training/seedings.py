"""Tells when a PyTorch generator has been seeded again, even with the seed that it had."""

import contextlib
import inspect
from typing import Any, NamedTuple

import torch


class Seeding(NamedTuple):
    """Stays equal until the generator is seeded again."""

    generator: int
    number: int
    seed: int


# What the latest call of torch.manual_seed has left behind, and how many seedings have been seen.
_latest_calls: list[Any] = []
_default_count = 0
# By a generator's id. The generator is kept too, so that its id is not reused.
_counts: dict[int, tuple[Any, int]] = {}
_MAX_GENERATORS = 256


def of_default_generator() -> Seeding:
    """The trainer's generator must not be drawn from, so its state can't tell. But
    torch.manual_seed queues a call for each kind of accelerator that is not in use."""
    global _default_count, _latest_calls
    seed, calls = torch.initial_seed(), []
    for name in ("cuda", "xpu"):
        with contextlib.suppress(AttributeError, KeyError, TypeError):
            call = getattr(torch, name)._lazy_seed_tracker.manual_seed_all_cb[0]
            # A call with another seed has been undone since, as by fork_rng.
            if inspect.getclosurevars(call).nonlocals["seed"] % 2**64 == seed:
                calls.append(call)
    if any(call not in _latest_calls for call in calls):
        _default_count, _latest_calls = _default_count + 1, calls
    return Seeding(0, _default_count, seed)


def of_given_generator(generator: Any) -> Seeding:
    """If it is newly seeded, this draws a number from it, as PyTorch's loader would."""
    seed, count = generator.initial_seed(), _counts.pop(id(generator), (None, 0))[1]
    fresh = torch.Generator(generator.device).manual_seed(seed)
    if torch.equal(generator.get_state(), fresh.get_state()):
        torch.empty((), dtype=torch.int64, device=generator.device).random_(generator=generator)
        count += 1
    _counts[id(generator)] = generator, count
    if len(_counts) > _MAX_GENERATORS:
        del _counts[next(iter(_counts))]
    return Seeding(id(generator), count, seed)
