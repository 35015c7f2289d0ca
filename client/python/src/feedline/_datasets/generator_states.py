"""Saves and restores random generators, fast enough to do so for every batch."""

import contextlib
import ctypes
import random
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from feedline._base import random_generators
from feedline._base.error import invalid

# By path, as random_generators.find gives them.
Generators = Mapping[str, Any]
States = dict[str, Any]

CUDA = "torch.cuda"

# A Mersenne Twister's state is this many 32-bit words, and then the number of the next.
_WORDS = 624
TWISTER_BYTES = 4 * (_WORDS + 1)


def save(generators: Generators) -> States:
    """Plain values, which `==` compares."""
    return {path: state_of(generator) for path, generator in generators.items()}


def restore(generators: Generators, states: States) -> None:
    for path, generator in generators.items():
        if path in states:
            set_state(generator, states[path])


def global_generators() -> dict[str, Any]:
    """With the current GPU's, once this process uses one. A forked process can't."""
    found = random_generators.global_generators()
    if torch.cuda.is_initialized():
        found[CUDA] = torch.cuda.default_generators[torch.cuda.current_device()]
    return found


def seed_globals(seed: int) -> None:
    for name, generator in random_generators.global_generators().items():
        seed_global(name, generator, seed)
    # PyTorch does it when a GPU is first used.
    torch.cuda.manual_seed_all(seed)


def seed_global(name: str, generator: Any, seed: int) -> None:
    """NumPy and PyTorch would make the same stream of the same seed, so NumPy's is scrambled."""
    if name in ("torch", CUDA):
        generator.manual_seed(seed)
    else:
        generator.seed(seed if name == "random" else scrambled(seed) >> 31)


def scrambled(seed: int) -> int:
    return seed * 0x9E3779B97F4A7C15 % 2**63


class PrivateGlobals:
    """Global generators that user code sees in place of the trainer's, and that go on each time.

    With no seed, they start as the process's are.
    """

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self.first: States = {}
        self.states: States = {}
        self._add(global_generators())

    @property
    def has_drawn(self) -> bool:
        return self.states != self.first

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        generators = global_generators()
        self._add(generators)
        outer = save(generators)
        restore(generators, self.states)
        try:
            yield
        finally:
            # The code may have been the first to use the GPU.
            self.states = self.states | save(global_generators())
            restore(generators, outer)

    def _add(self, generators: Generators) -> None:
        for name in [name for name in generators if name not in self.states]:
            source = generators[name]
            if self._seed is not None:
                is_torch = isinstance(source, torch.Generator)
                source = torch.Generator(source.device) if is_torch else type(source)(0)
                seed_global(name, source, self._seed)
            self.first[name] = self.states[name] = state_of(source)


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.BitGenerator | np.random.SeedSequence):
        return _without_arrays(generator.state)
    if not isinstance(generator, np.random.RandomState):
        return generator.get_state().numpy().tobytes()
    if type(generator._bit_generator) is not np.random.MT19937:
        return _without_arrays(generator.get_state(legacy=False))
    # NumPy's get_state takes 130 µs. Normal numbers are made in pairs, and only drawing one tells
    # whether the second of a pair is waiting.
    address = generator._bit_generator.ctypes.state_address
    words = ctypes.string_at(address, TWISTER_BYTES)
    normal = generator.standard_normal()
    state = words, normal if ctypes.string_at(address, TWISTER_BYTES) == words else None
    _set_twister(generator, *state)
    return state


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.SeedSequence):
        generator.__init__(**state)  # type: ignore[misc]
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif not isinstance(generator, np.random.RandomState):
        generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))
    elif type(generator._bit_generator) is np.random.MT19937:
        _set_twister(generator, *state)
    else:
        generator.set_state(state)


def _set_twister(generator: Any, words: bytes, normal: float | None) -> None:
    position = int.from_bytes(words[-4:], sys.byteorder)
    if len(words) != TWISTER_BYTES or position > _WORDS:
        raise invalid("the state is damaged: it has no valid state for a NumPy generator")
    if normal is not None:
        generator.set_state(("MT19937", np.frombuffer(words[:-4], np.uint32), position, 1, normal))
        return
    generator.seed(0)  # Drops a waiting normal number.
    ctypes.memmove(generator._bit_generator.ctypes.state_address, words, TWISTER_BYTES)


def _without_arrays(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _without_arrays(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state
