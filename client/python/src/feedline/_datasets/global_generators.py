"""Borrows the global random generators for a batch, in a few microseconds."""

import _random
import ctypes
import random
import sys
from collections.abc import Container
from typing import Any

import numpy as np
import torch

from feedline._datasets import generator_states

_HEADER = object.__basicsize__


class GlobalGenerator:
    """Call `borrow`, then any of `seed`, `watch` and `has_moved`, and then `give_back`. Code that
    may draw must come after `seed`, or between `watch` and `has_moved`."""

    def __init__(self, name: str, generator: Any) -> None:
        self._name, self._generator = name, generator
        # The trainer's state, and the present one if that is known.
        self._outer: Any = None
        self._present: Any = None

    def borrow(self) -> None:
        self._outer = self._present = self._read()

    def seed(self, seed: int) -> None:
        self._present = None
        generator_states.seed_global(self._name, self._generator, seed)

    def watch(self) -> None:
        self._present = self._present or self._read()

    def has_moved(self) -> bool:
        before, self._present = self._present, self._read()
        if self._present != before:
            return True
        self._present = before
        return False

    def give_back(self) -> None:
        if self._present is not self._outer:
            self._write(self._outer)

    def _read(self) -> Any:
        return generator_states.state_of(self._generator)

    def _write(self, state: Any) -> None:
        generator_states.set_state(self._generator, state)


class _Python(GlobalGenerator):
    """`getstate` makes 625 objects. Copying the memory that holds the words is far quicker."""

    def __init__(self, name: str, generator: Any) -> None:
        super().__init__(name, generator)
        self._fields = _fields(generator, _random.Random)

    def seed(self, seed: int) -> None:
        """As `random.seed`, without its checks."""
        self._present = self._generator.gauss_next = None
        _random.Random.seed(self._generator, seed)

    def _read(self) -> Any:
        return self._fields.raw, self._generator.gauss_next

    def _write(self, state: Any) -> None:
        self._fields.raw, self._generator.gauss_next = state


class _NumPy(GlobalGenerator):
    """Likewise. The RandomState itself holds the second of a pair of normal numbers."""

    def __init__(self, name: str, generator: Any) -> None:
        super().__init__(name, generator)
        self._fields, self._bits = _fields(generator, np.random.RandomState), _bits_of(generator)
        self._words = _memory(self._bits.ctypes.state_address, generator_states.TWISTER_BYTES)

    def _read(self) -> Any:
        # The fields point to the bit generator, so they are of no use once that is replaced.
        if self._generator._bit_generator is not self._bits:
            return None, super()._read()
        return self._fields.raw, self._words.raw

    def _write(self, state: Any) -> None:
        if state[0] is None:
            super()._write(state[1])
        elif self._generator._bit_generator is self._bits:
            self._fields.raw, self._words.raw = state


class _Torch(GlobalGenerator):
    def __init__(self, name: str, generator: Any) -> None:
        super().__init__(name, generator)
        self._bytes = ctypes.c_char * generator.get_state().nbytes

    def borrow(self) -> None:
        self._outer, self._present = self._generator.get_state(), None

    def seed(self, seed: int) -> None:
        self._present = None
        self._generator.manual_seed(seed)

    def give_back(self) -> None:
        self._generator.set_state(self._outer)

    def _read(self) -> Any:
        state = self._generator.get_state()
        return self._bytes.from_address(state.data_ptr()).raw


class _Cuda(GlobalGenerator):
    """Does nothing in a fork of the process that found it, where the GPU can't be used."""

    def seed(self, seed: int) -> None:
        if torch.cuda.is_initialized():
            super().seed(seed)

    def _read(self) -> Any:
        return super()._read() if torch.cuda.is_initialized() else None

    def _write(self, state: Any) -> None:
        if torch.cuda.is_initialized():
            super()._write(state)


def find(known: Container[str]) -> dict[str, GlobalGenerator]:
    """Those that are not among `known`, by name."""
    return {
        name: _kind_of(name, own)(name, own)
        for name, own in generator_states.global_generators().items()
        if name not in known
    }


def _kind_of(name: str, generator: Any) -> type[GlobalGenerator]:
    if name == "torch":
        return _Torch
    if name == generator_states.CUDA:
        return _Cuda
    if sys.implementation.name != "cpython":
        return GlobalGenerator
    if type(_bits_of(generator)) is np.random.MT19937:
        return _NumPy
    # Nothing but the words and their padding, so no pointer.
    extra = _random.Random.__basicsize__ - _HEADER - generator_states.TWISTER_BYTES
    return _Python if type(generator) is random.Random and 0 <= extra < 8 else GlobalGenerator


def _bits_of(generator: Any) -> Any:
    return getattr(generator, "_bit_generator", None)


def _fields(instance: Any, kind: type) -> Any:
    return _memory(id(instance) + _HEADER, kind.__basicsize__ - _HEADER)


def _memory(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address)
