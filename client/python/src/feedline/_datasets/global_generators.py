"""Reads, writes and seeds each global random generator in as little time as it can."""

import _random
import ctypes
import functools
import random
import struct
import sys
from collections.abc import Container
from typing import Any

import numpy as np
import torch

from feedline._datasets import generator_states

_HEADER = object.__basicsize__


class GlobalGenerator:
    def __init__(self, name: str, generator: Any) -> None:
        self._name, self._generator = name, generator
        # For the borrower: the trainer's state, and the present one if that is known.
        self.outer: Any = None
        self.present: Any = None

    def seed(self, seed: int) -> None:
        generator_states.seed_global(self._name, self._generator, seed)

    def read(self) -> Any:
        """A state that `==` compares."""
        return generator_states.state_of(self._generator)

    def write(self, state: Any) -> None:
        generator_states.set_state(self._generator, state)


class _Python(GlobalGenerator):
    """`getstate` makes 625 objects. Copying the memory that holds the words is far quicker."""

    def __init__(self, name: str, generator: Any) -> None:
        super().__init__(name, generator)
        self._fields = _fields(generator, _random.Random)

    def seed(self, seed: int) -> None:
        """As `random.seed`, without its checks."""
        self._generator.gauss_next = None
        _random.Random.seed(self._generator, seed)

    def read(self) -> Any:
        return self._fields.raw, self._generator.gauss_next

    def write(self, state: Any) -> None:
        self._fields.raw, self._generator.gauss_next = state


class _NumPy(GlobalGenerator):
    """Likewise. The RandomState itself holds the second of a pair of normal numbers."""

    def __init__(self, name: str, generator: Any) -> None:
        super().__init__(name, generator)
        self._fields, self._bits = _fields(generator, np.random.RandomState), _bits_of(generator)
        self._words = _memory(self._bits.ctypes.state_address, generator_states.TWISTER_BYTES)

    def read(self) -> Any:
        # The fields point to the bit generator, so they are of no use once that is replaced.
        if self._generator._bit_generator is not self._bits:
            return None, super().read()
        return self._fields.raw, self._words.raw

    def write(self, state: Any) -> None:
        if state[0] is None:
            super().write(state[1])
        elif self._generator._bit_generator is self._bits:
            self._fields.raw, self._words.raw = state


class _Torch(GlobalGenerator):
    """Likewise. `get_state` makes a tensor, and widens each word."""

    def __init__(self, name: str, generator: Any) -> None:
        super().__init__(name, generator)
        span = _torch_span()
        self._fields = _memory(generator._cdata + span.start, len(span))

    def seed(self, seed: int) -> None:
        self._generator.manual_seed(seed)

    def read(self) -> Any:
        return self._fields.raw

    def write(self, state: Any) -> None:
        self._fields.raw = state


class _Cuda(GlobalGenerator):
    """Does nothing in a fork of the process that found it, where the GPU can't be used."""

    def seed(self, seed: int) -> None:
        if torch.cuda.is_initialized():
            super().seed(seed)

    def read(self) -> Any:
        return super().read() if torch.cuda.is_initialized() else None

    def write(self, state: Any) -> None:
        if torch.cuda.is_initialized():
            super().write(state)


def find(known: Container[str]) -> dict[str, GlobalGenerator]:
    """Those that are not among `known`, by name."""
    return {
        name: _kind_of(name, own)(name, own)
        for name, own in generator_states.global_generators().items()
        if name not in known
    }


def _kind_of(name: str, generator: Any) -> type[GlobalGenerator]:
    if name == "torch":
        return _Torch if _torch_span() else GlobalGenerator
    if name == generator_states.CUDA:
        return _Cuda
    if sys.implementation.name != "cpython":
        return GlobalGenerator
    if type(_bits_of(generator)) is np.random.MT19937:
        return _NumPy
    # Nothing but the words and their padding, so no pointer.
    extra = _random.Random.__basicsize__ - _HEADER - generator_states.TWISTER_BYTES
    return _Python if type(generator) is random.Random and 0 <= extra < 8 else GlobalGenerator


@functools.cache
def _torch_span() -> range:
    """The bytes of PyTorch's C++ object that hold its state, or none if they are not as expected.

    They begin with the seed. After the words comes the second of a pair of normal numbers, and a
    flag that it is waiting.
    """
    seed = 0x0123456789ABCDEF
    waiting, ahead = (torch.Generator().manual_seed(seed) for _ in range(2))
    for generator in waiting, ahead, ahead:
        normal = torch.randn((), generator=generator, dtype=torch.float64, device="cpu").item()

    def offset_of(value: bytes, offsets: range) -> int:
        return next((at for at in offsets if _memory(waiting._cdata + at, 8).raw == value), 0)

    if waiting.get_state().nbytes < generator_states.TWISTER_BYTES:
        return range(0)
    begin = offset_of(struct.pack("Q", seed), range(8, 256, 8))
    words_end = begin + generator_states.TWISTER_BYTES // 8 * 8
    last = offset_of(struct.pack("d", normal), range(words_end, words_end + 64, 8))
    return range(begin, last + 9) if begin and last else range(0)


def _bits_of(generator: Any) -> Any:
    return getattr(generator, "_bit_generator", None)


def _fields(instance: Any, kind: type) -> Any:
    return _memory(id(instance) + _HEADER, kind.__basicsize__ - _HEADER)


def _memory(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address)
