"""What a loader was given of torch.utils.data.DataLoader's arguments."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from feedline._base.error import invalid


class Setup(NamedTuple):
    """What a worker needs of them. A sampler stays behind, since it may not survive pickling."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    batch_size: int | None
    drop_last: bool
    worker_init_fn: Callable[[int], object] | None
    num_workers: int
    # The Stacker of the process that reads.
    stacker: Any = None


@dataclasses.dataclass
class Arguments:
    dataset: Any
    batch_size: int | None
    shuffle: bool | None
    sampler: Any
    batch_sampler: Any
    num_workers: int
    collate_fn: Any
    drop_last: bool
    timeout: float
    worker_init_fn: Callable[[int], object] | None
    multiprocessing_context: Any
    generator: Any
    prefetch_factor: int | None
    persistent_workers: bool

    @classmethod
    def checked(cls, dataset: Any, **given: Any) -> "Arguments":
        """PyTorch checks them and fills in its defaults, so the same mistakes get its errors."""
        workers = given["num_workers"]
        if not hasattr(dataset, "__getitem__") and not isinstance(
            dataset, torch.utils.data.IterableDataset
        ):
            raise invalid(
                f"a {type(dataset).__name__} is no dataset. Use a feedline.Dataset, an object with "
                "__getitem__ and __len__, or a torch.utils.data.IterableDataset"
            )
        # It would warn of too many workers for this machine, in the name of its own class.
        loader = torch.utils.data.DataLoader(dataset, **given | {"num_workers": min(workers, 1)})
        filled: dict[str, Any] = {
            field.name: getattr(loader, field.name, None) for field in dataclasses.fields(cls)
        }
        return cls(**filled | {"num_workers": workers, "shuffle": given["shuffle"]})

    @property
    def setup(self) -> Setup:
        is_batched = self.batch_sampler is not None
        return Setup(
            self.dataset,
            self.collate_fn,
            is_batched,
            self.batch_size,
            self.drop_last,
            self.worker_init_fn,
            self.num_workers,
        )

    @property
    def is_iterable(self) -> bool:
        return isinstance(self.dataset, torch.utils.data.IterableDataset)
