"""Turns batches of NumPy arrays into PyTorch tensors, and copies them to a device."""

import copy
import dataclasses
from collections.abc import Callable, MutableMapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data._utils.pin_memory import pin_memory

from feedline._base import nests
from feedline._base.tensors import RaggedTensor, SparseTensor

# Gives a batch in which a function has replaced each tensor.
Walk = Callable[[Any, Callable[[Any], Any]], Any]


class Copy(NamedTuple):
    batch: Any
    # Those that are on their way, and the event that tells when they have arrived.
    tensors: list[Any]
    arrival: Any


class DeviceCopier:
    """Copies to a GPU on a CUDA stream of its own, so that a copy overlaps the training step."""

    def __init__(self, device: Any) -> None:
        self._device = device
        is_cuda = device is not None and device.type == "cuda"
        self._cuda_stream = torch.cuda.Stream(device) if is_cuda else None

    def start(self, batch: Any, walk: Walk) -> Copy:
        """May run on any thread. With no device, it only walks."""
        if self._cuda_stream is None:
            return Copy(walk(batch, lambda tensor: tensor.to(self._device)), [], None)
        tensors = []

        def place(tensor: Any) -> Any:
            # The trainer's CUDA stream may still be making it, so `move` is left to do it.
            if not tensor.is_cpu:
                return tensor
            # Its own pin_memory refuses a tensor that `expand` has made.
            if not tensor.is_pinned():
                tensor = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
            tensors.append(tensor.to(self._device, non_blocking=True))
            return tensors[-1]

        with torch.cuda.stream(self._cuda_stream):
            return Copy(walk(batch, place), tensors, self._cuda_stream.record_event())

    def finish(self, started: Copy) -> Any:
        """Returns the batch. The trainer's CUDA stream waits for the copy before it goes on."""
        if started.arrival is not None:
            training = torch.cuda.current_stream(self._device)
            training.wait_event(started.arrival)
            for tensor in started.tensors:
                # Or its memory could go to the next copy while the training step still reads it.
                tensor.record_stream(training)
        return started.batch


def pinned(batch: Any, gpu: int, is_of_arrays: bool) -> Copy:
    # Each thread has a current GPU of its own, and pinning on another would start that one.
    with torch.cuda.device(gpu):
        return Copy(
            convert(batch, torch.Tensor.pin_memory) if is_of_arrays else pin_memory(batch), [], None
        )


def map_dense(batch: Any, place: Callable[[Any], Any]) -> Any:
    """The `Walk` for any batch that a collate_fn may give. It leaves the rest to `move`."""

    def leaf(value: Any) -> Any:
        is_dense = type(value) is torch.Tensor and value.layout is torch.strided
        return place(value) if is_dense and not (value.is_nested or value.is_quantized) else value

    return _map_movable(batch, leaf)


def move(batch: Any, device: Any) -> Any:
    return _map_movable(batch, lambda value: value.to(device))


def _map_movable(batch: Any, function: Callable[[Any], Any]) -> Any:
    """Calls `function` on tensors and other objects that have a method `to`."""
    if callable(getattr(batch, "to", None)):
        return function(batch)
    if isinstance(batch, MutableMapping):
        mapped = copy.copy(batch)
        mapped.update({key: _map_movable(item, function) for key, item in batch.items()})
        return mapped
    if isinstance(batch, list | tuple):
        items = [_map_movable(item, function) for item in batch]
        return getattr(batch, "_make", type(batch))(items)
    if dataclasses.is_dataclass(batch):
        copied = copy.copy(batch)
        for field in dataclasses.fields(batch):
            value = _map_movable(getattr(batch, field.name), function)
            object.__setattr__(copied, field.name, value)
        return copied
    return batch


def convert(batch: Any, place: Any) -> Any:
    """The `Walk` for a pipeline's batch, whose arrays it turns into tensors."""

    def dense(array: Any) -> Any:
        array = np.asarray(array)
        if array.dtype.name == "bfloat16":
            return place(torch.from_numpy(array.view(np.int16)).view(torch.bfloat16))
        return place(torch.from_numpy(array))

    def leaf(value: Any) -> Any:
        if isinstance(value, RaggedTensor):
            is_text = value.flat_values.dtype == object
            return (
                value.to_list() if is_text else _ragged(value.flat_values, value.row_splits, dense)
            )
        if isinstance(value, SparseTensor):
            if value.values.dtype == object:
                return value
            return torch.sparse_coo_tensor(
                dense(value.indices).T,
                dense(value.values),
                value.dense_shape.tolist(),
                check_invariants=False,
            )
        if isinstance(value, bytes):
            return value
        return value.tolist() if value.dtype == object else dense(value)

    return nests.map_leaves(leaf, batch)


def _ragged(values: Any, splits: tuple[Any, ...], dense: Any) -> Any:
    """A nested tensor has one ragged axis, so those before it are lists."""
    if len(splits) == 1:
        offsets = splits[0].astype(np.int64, copy=False)
        return torch.nested.nested_tensor_from_jagged(
            dense(values[offsets[0] : offsets[-1]]), dense(offsets - offsets[0])
        )
    return [
        _ragged(values, (splits[1][begin : end + 1], *splits[2:]), dense)
        for begin, end in zip(splits[0], splits[0][1:], strict=False)
    ]
