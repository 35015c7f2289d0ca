"""Makes all that a call draws follow from its seed."""

import contextlib
import hashlib
import importlib.machinery
import random
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

# The seed of the current call.
_latest = 0
# How many unseeded generators have been made since.
_made = 0
_seed_random = random.Random.seed
# The modules whose sources of entropy are replaced.
_RANDOM: Any = random
_NUMPY: Any = np.random.bit_generator


def begin_call(seed: int) -> None:
    global _latest, _made
    _latest, _made = seed, 0


def seed_everything(seed: int) -> None:
    """Begins a call, and seeds the global generators, from which torchvision and others draw."""
    begin_call(seed)
    random.seed(seed)
    np.random.seed(seed & 0xFFFFFFFF)
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.manual_seed(seed)


def seed_generators(generators: Mapping[str, Any]) -> None:
    """Comes after begin_call. Takes what random_generators.find gives."""
    for path, generator in generators.items():
        bits = _derived(path)
        if isinstance(generator, random.Random):
            generator.seed(bits)
        elif type(generator) is np.random.PCG64:
            # The common kind, at a tenth of the cost of making one.
            state: Any = {"state": bits >> 128, "inc": bits % 2**128 | 1}
            generator.state = {
                "bit_generator": "PCG64",
                "state": state,
                "has_uint32": 0,
                "uinteger": 0,
            }
        elif isinstance(generator, np.random.SeedSequence):
            generator.__init__(bits)  # type: ignore[misc]
        elif isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(bits).state
        elif not isinstance(generator, np.random.RandomState):
            generator.manual_seed(bits % 2**64)
        elif type(inner := generator._bit_generator) is np.random.MT19937:
            generator.seed([bits % 2**32, bits >> 224])
        else:
            generator.set_state(dict(type(inner)(bits).state))


def replace_entropy() -> tuple[Any, ...]:
    """A generator that is made or seeded with no seed then gets one from the call's. Returns what
    `restore_entropy` takes."""
    torch: Any = sys.modules.get("torch")
    before = _RANDOM.Random.seed, _RANDOM.seed, _NUMPY.randbits, getattr(torch, "seed", None)
    restore_entropy(
        (_seed_from_call, _seed_global_from_call, _fresh_bits, before[3] and _seed_torch)
    )
    return before


def restore_entropy(before: tuple[Any, ...]) -> None:
    _RANDOM.Random.seed, _RANDOM.seed, _NUMPY.randbits, seed_torch = before
    if seed_torch:
        torch: Any = sys.modules["torch"]
        torch.seed = torch.random.seed = seed_torch


@contextlib.contextmanager
def replaced_entropy() -> Iterator[None]:
    """`replace_entropy` for a while."""
    before = replace_entropy()
    try:
        yield
    finally:
        restore_entropy(before)


def has_made_generator() -> bool:
    """Whether the current call has taken entropy from its seed."""
    return _made > 0


def _seed_from_call(self: random.Random, a: Any = None, version: int = 2) -> None:
    _seed_random(self, _fresh_bits() if a is None else a, version)


def _seed_global_from_call(a: Any = None, version: int = 2) -> None:
    _seed_from_call(_RANDOM.random.__self__, a, version)


def _seed_torch() -> int:
    return int(
        sys.modules["torch"].default_generator.manual_seed(_fresh_bits() >> 64).initial_seed()
    )


def _fresh_bits(_: int = 128) -> int:
    global _made
    _made += 1
    return _derived(_made) >> 128


def _derived(name: object) -> int:
    """256 bits."""
    return int.from_bytes(hashlib.blake2s(f"{_latest} {name!r}".encode()).digest(), "little")


class TorchSeeder:
    """For sys.meta_path, since PyTorch may be imported in the middle of a call."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name) if name == "torch" else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_seed(module: Any) -> None:
            global _made
            before = random.getstate(), np.random.get_state(), _made
            load(module)
            _made = before[2]
            random.setstate(before[0])
            np.random.set_state(before[1])
            module.default_generator.manual_seed(_latest)

        spec.loader.exec_module = load_and_seed
        return spec
