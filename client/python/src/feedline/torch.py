"""A stand-in for torch.utils.data.DataLoader. docs/frameworks.md explains it."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch

from feedline._datasets.arguments import Arguments
from feedline._training import callers, torch_tensors, with_accelerate
from feedline._training.device_mesh import data_parallel_part
from feedline._training.framework_loader import FrameworkLoader
from feedline._training.torch_feeds import is_pipeline, source_for

if TYPE_CHECKING:
    from feedline._client.client import Address, Client
    from feedline._client.read_ahead import Prepare

__all__ = ["DataLoader", "to_torch"]

_BY_DATASET: Any = object()
_ARGUMENTS = {field.name for field in dataclasses.fields(Arguments)} - {"shuffle"} | {"pin_memory"}
# These are looked at anew for each epoch.
_CHANGEABLE = {"collate_fn", "worker_init_fn", "timeout"}


class DataLoader(FrameworkLoader, torch.utils.data.IterableDataset):  # type: ignore[misc]
    """Takes a PyTorch dataset or a feedline.Dataset, and PyTorch's arguments.

    The rank and the world size come from torch.distributed, as it is read.

    Args:
        batch_size: For each rank. The default is 1 for a PyTorch dataset. For a feedline.Dataset it
            is None, which divides the dataset's own batches among the ranks.
        num_workers: Processes for a PyTorch dataset. For a feedline.Dataset, the threads of the
            private daemon that is started if there is no `client`.
        in_order: Has no effect, since batches always come in order. Nor has `pin_memory_device`.
        device: Each batch is copied there.
        seed: By default that of the pipeline, the DistributedSampler or `generator`, or else what
            `torch.manual_seed` was given on rank 0.
        device_mesh: Gives `rank` and `world_size`, by its data-parallel dimensions.
        distributed: With False, this rank reads everything, whatever the others do.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = _BY_DATASET,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        client: Client | Address | None = None,
        device: Any = None,
        seed: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        device_mesh: Any = None,
        distributed: bool = True,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in _PARAMETERS}
        _refuse_in_worker()
        # A subclass may have set some, which PyTorch's class would now replace.
        for name in _ARGUMENTS:
            self.__dict__.pop(name, None)
        self._given = given
        self._is_pipeline = is_pipeline(dataset)
        if batch_size is _BY_DATASET:
            batch_size = None if self._is_pipeline else 1
        self._arguments = (Arguments if self._is_pipeline else Arguments.checked)(
            dataset,
            batch_size=batch_size,
            shuffle=shuffle,
            sampler=sampler,
            batch_sampler=batch_sampler,
            num_workers=num_workers,
            collate_fn=collate_fn,
            drop_last=drop_last,
            timeout=timeout,
            worker_init_fn=worker_init_fn,
            multiprocessing_context=multiprocessing_context,
            generator=generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
        )
        self._pins = pin_memory and torch.cuda.is_available()
        if pin_memory and not self._pins:
            warnings.warn("pin_memory has no effect, since there is no GPU", stacklevel=2)
        self._set_device(device)

        source = source_for(self._arguments, client, seed)
        part = source.part if device_mesh is None else data_parallel_part(device_mesh)
        if part is not None and rank is None and world_size is None:
            rank, world_size = part
        super().__init__(
            dataset,
            source,
            is_shuffled=bool(shuffle),
            batch_size=self._arguments.batch_size,
            seed=seed,
            rank=rank,
            world_size=world_size,
            distributed=distributed,
        )

    if TYPE_CHECKING:  # `_attribute` makes them.

        def __getattr__(self, name: str) -> Any: ...

    def __iter__(self) -> Iterator[Any]:
        _refuse_in_worker()
        return self._iterate(is_peek=callers.is_peeking(sys._getframe(1)))

    def __reduce__(self) -> Any:
        if self._is_pipeline:
            super().__reduce__()
        return _remade, (type(self), self._given, self.state_dict())

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Accelerate prepares only a DataLoader. Lightning would take one apart."""
        return torch.utils.data.DataLoader if callers.accelerate_sorts_objects() else type(self)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks, and then keeps the loader as it is."""
        if (accelerator := callers.preparing_accelerator()) is not None:
            if self.device is None and accelerator.device_placement:
                self._set_device(accelerator.device)
                self._stream_epoch = -1
            self._join(accelerator)
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        pass

    @property
    def use_stateful_dataloader(self) -> bool:
        """Makes Accelerate's `save_state` hold the state. All ranks would write to one file."""
        accelerator = self._accelerator
        if accelerator is None or not callers.accelerate_saves():
            return True
        on_each_host = accelerator.project_configuration.save_on_each_node
        return bool(
            accelerator.is_local_main_process if on_each_host else accelerator.is_main_process
        )

    @property
    def total_batch_size(self) -> int | None:
        """Of all ranks, as Accelerate's loaders have it."""
        return self._batch_size and self._batch_size * self.world_size

    def _argument(self, name: str) -> Any:
        if (skipped := callers.accelerate_skips()) is not None:
            rest = functools.partial(self._read_after, skipped, callers.hugging_face_epoch())
            return with_accelerate.part_to_skip_with(name, rest, self.__len__, skipped)
        if name in ("sampler", "batch_sampler") and (
            self._is_pipeline or callers.lightning_sets_epoch()
        ):
            return _Sampler(self) if name == "sampler" else None
        return self._pins if name == "pin_memory" else getattr(self._arguments, name)

    def _set_device(self, device: Any) -> None:
        self.device = None if device is None else torch.device(device)
        self._copier = torch_tensors.DeviceCopier(self.device)

    def _contents(self) -> object:
        return super()._contents() if self._is_pipeline else f"a {type(self._dataset).__name__}"

    def _preparer(self) -> Prepare | None:
        kind = "cpu" if self.device is None else self.device.type
        if self._pins and kind == "cpu":
            gpu = torch.cuda.current_device()
            return functools.partial(torch_tensors.pinned, gpu=gpu, is_of_arrays=self._is_pipeline)
        if self._is_pipeline:
            return functools.partial(self._copier.start, walk=torch_tensors.convert)
        if kind == "cuda":
            return functools.partial(self._copier.start, walk=torch_tensors.map_dense)
        return None

    def _deliver(self, prepared: Any) -> Any:
        batch = self._copier.finish(prepared) if type(prepared) is torch_tensors.Copy else prepared
        if self._is_pipeline or self.device is None:
            return batch
        return torch_tensors.move(batch, self.device)


def _attribute(name: str) -> property:
    """PyTorch's DataLoader has its arguments as attributes."""

    def get(loader: DataLoader) -> Any:
        if "_arguments" in vars(loader):
            return loader._argument(name)
        if name not in vars(loader):
            raise AttributeError(f"the loader has no {name} before DataLoader.__init__")
        return vars(loader)[name]

    def change(loader: DataLoader, value: Any) -> None:
        if "_arguments" not in vars(loader):
            loader.__dict__[name] = value
        elif name in _CHANGEABLE:
            setattr(loader._arguments, name, value)
            loader._given[name] = value
        else:
            raise ValueError(f"a loader's {name} can't be changed; make a new loader")

    return property(get, change)


for _name in _ARGUMENTS:
    setattr(DataLoader, _name, _attribute(_name))

_PARAMETERS = set(inspect.signature(DataLoader.__init__).parameters) - {"self"}


def _remade(kind: type[DataLoader], given: dict[str, Any], state: dict[str, Any]) -> DataLoader:
    loader = kind.__new__(kind)
    DataLoader.__init__(loader, **given)
    loader.load_state_dict(state)
    # A framework may yet load a state of its own.
    loader._is_just_loaded, loader._loaded = False, None
    return loader


class _Sampler:
    """What training loops ask of a DistributedSampler."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader

    def __len__(self) -> int:
        """This rank's examples in the epoch that is being read, or else in the coming one."""
        return self._loader._count_examples()

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)


def to_torch(batch: Any) -> Any:
    """Tensors that share the arrays' memory. Strings become lists of bytes."""
    return torch_tensors.convert(batch, lambda tensor: tensor)


def _refuse_in_worker() -> None:
    if torch.utils.data.get_worker_info() is not None:
        raise RuntimeError(
            "each of a DataLoader's workers would get every example from feedline's loader. It "
            "already works in parallel, so use that loader itself, or set num_workers=0"
        )
