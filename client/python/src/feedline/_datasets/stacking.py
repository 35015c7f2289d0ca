"""Stacks large tensors straight in the memory that the trainer will read."""

import collections
import mmap
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate

from feedline._datasets.segments import MIN_BYTES, Lender

# The heap serves smaller batches well.
_MIN_MAPPED_BYTES = 8 << 20
# As for an image and its mask. More would pile up where the sizes of batches vary.
_MAX_SPARE_MAPPINGS = 2


class Stacker:
    """Takes the place of default_collate's step for tensors.

    A large tensor can be moved to its row as soon as its example is made. The process then holds
    one example at a time, and not a second copy of the batch.
    """

    def __init__(self) -> None:
        self._usual = collate.default_collate_fn_map[torch.Tensor]
        # By an example's key or index: the batch's tensor, and its rows.
        self._stacks: dict[Any, tuple[Any, tuple[Any, ...]]] = {}

    def begin(self, example: Any, count: int) -> bool:
        """Makes room for so many like it. Returns whether `moved` has anything to move."""
        self._stacks = {}
        for key, part in _parts(example):
            if _is_plain(part) and part.nbytes >= MIN_BYTES:
                stack = self._allocate(part, count)
                self._stacks |= {} if stack is None else {key: (stack, stack.unbind())}
        return bool(self._stacks)

    def moved(self, example: Any, number: int) -> Any:
        """An equal example, for `collate`."""

        def move(key: Any, part: Any) -> Any:
            if key not in self._stacks or not _is_plain(part):
                return part
            row = self._stacks[key][1][number]
            return row.copy_(part) if (row.dtype, row.shape) == (part.dtype, part.shape) else part

        if type(example) is dict:
            return {key: move(key, part) for key, part in example.items()}
        if type(example) in (tuple, list):
            return type(example)(move(key, part) for key, part in enumerate(example))
        return move(None, example)

    def collate(self, examples: list[Any]) -> Any:
        steps = collate.default_collate_fn_map | {torch.Tensor: self._stack}
        try:
            return collate.collate(examples, collate_fn_map=steps)
        finally:
            self.end()

    def end(self) -> None:
        self._stacks = {}

    def _stack(self, tensors: Any, **options: Any) -> Any:
        for stack, rows in self._stacks.values():
            if list(map(id, rows)) == list(map(id, tensors)):
                return stack
        return self._stack_others(tensors, **options)

    def _stack_others(self, tensors: Any, **options: Any) -> Any:
        return self._usual(tensors, **options)

    def _allocate(self, row: Any, count: int) -> Any:
        """A tensor for so many rows like it, or None."""
        raise NotImplementedError


class WorkerStacker(Stacker):
    """Stacks in the shared memory that the trainer will read, also for a collate_fn that calls
    default_collate."""

    def __init__(self, lender: Lender) -> None:
        super().__init__()
        self._lender = lender
        collate.default_collate_fn_map[torch.Tensor] = self._stack

    def _stack_others(self, tensors: Any, **options: Any) -> Any:
        first = tensors[0]
        is_dense = first.layout == torch.strided and not first.is_nested
        if self._usual is not collate.collate_tensor_fn or not is_dense:
            return self._usual(tensors, **options)
        is_large = first.nbytes * len(tensors) >= MIN_BYTES and _is_plain(first)
        if is_large and all(x.dtype == first.dtype and not x.requires_grad for x in tensors):
            return torch.stack(tensors, out=self._allocate(first, len(tensors)))
        return torch.stack(tensors)

    def _allocate(self, row: Any, count: int) -> Any:
        memory = self._lender.allocate(row.nbytes * count)
        return None if memory is None else _as_rows(memory, row, count)


class TrainerStacker(Stacker):
    """Gives a large batch a mapping of its own, and uses that again once the trainer has dropped
    the batch. Fresh pages take longer than the copy, and PyTorch's leave holes in the heap."""

    def __init__(self) -> None:
        super().__init__()
        # glibc keeps freed memory up to twice the largest block that it has seen. With no batch on
        # the heap, it would hand back each example's pages, and fault them in again.
        np.empty(_MIN_MAPPED_BYTES, np.uint8)
        self._spare: collections.deque[mmap.mmap] = collections.deque(maxlen=_MAX_SPARE_MAPPINGS)

    def _allocate(self, row: Any, count: int) -> Any:
        size = row.nbytes * count
        # PyTorch would keep another order of the axes, such as channels_last.
        if size < _MIN_MAPPED_BYTES or not row.is_contiguous():
            return None
        if self._usual is not collate.collate_tensor_fn:
            return None
        try:
            memory = self._mapping(size)
        except OSError:  # The process has too many mappings.
            return None
        array = np.frombuffer(memory, np.uint8)
        weakref.finalize(array, _put_back, weakref.ref(self._spare), memory).atexit = False
        return _as_rows(array, row, count)

    def _mapping(self, size: int) -> mmap.mmap:
        # A batch may be dropped on any thread, so the deque is never iterated.
        for _ in range(len(self._spare)):
            if len(memory := self._spare.popleft()) == size:
                return memory
            self._spare.append(memory)
        return mmap.mmap(-1, size, mmap.MAP_PRIVATE)


def _put_back(spare: Callable[[], Any], memory: mmap.mmap) -> None:
    if (mappings := spare()) is not None:
        mappings.append(memory)


def _as_rows(memory: Any, row: Any, count: int) -> Any:
    return torch.frombuffer(memory, dtype=row.dtype).view(count, *row.shape)


def _parts(example: Any) -> Any:
    if type(example) is dict:
        return example.items()
    return enumerate(example) if type(example) in (tuple, list) else [(None, example)]


def _is_plain(value: Any) -> bool:
    return bool(
        type(value) is torch.Tensor
        and value.is_cpu
        and value.layout is torch.strided
        and not (value.is_nested or value.is_quantized or value.requires_grad)
    )
