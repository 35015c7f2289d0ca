"""Arrays whose memory is aligned as JAX and AVX-512 want, to use them without a copy."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._base.tensors import Array

BYTE = np.dtype(np.uint8)
_ALIGNMENT = 64


def empty(shape: Sequence[int], dtype: np.dtype[Any], size: int) -> Array:
    return np.ndarray(shape, dtype, *_block(size))


def copy(raw: memoryview, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    block, start = _block(len(raw))
    block.data[start : start + len(raw)] = raw
    return np.ndarray(shape, dtype, block, start)


def _block(size: int) -> tuple[Array, int]:
    block = np.empty(size + _ALIGNMENT, BYTE)
    # Several times as quick as `block.ctypes.data`.
    return block, -ctypes.addressof(ctypes.c_char.from_buffer(block.data)) % _ALIGNMENT
