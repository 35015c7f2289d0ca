"""Reads a batch of a TensorDataset with one gather for each tensor."""

from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset, TensorDataset


def holds_tensors(dataset: Any) -> bool:
    """Also true of a tensor itself, and of the parts that `random_split` makes."""
    if type(dataset) is Subset:
        return holds_tensors(dataset.dataset)
    return all(
        type(x) is torch.Tensor and not x.is_nested and x.layout is torch.strided
        for x in (dataset.tensors if type(dataset) is TensorDataset else [dataset])
    )


def gather(dataset: Any, indices: list[Any]) -> Any:
    """What default_collate would make of the examples. None unless the indices are integers."""
    if not all(issubclass(kind, int | np.signedinteger) for kind in set(map(type, indices))):
        return None
    if type(dataset) is Subset:
        chosen = dataset.indices
        is_tensor = isinstance(chosen, torch.Tensor)
        return gather(
            dataset.dataset, chosen[indices].tolist() if is_tensor else [chosen[i] for i in indices]
        )
    if (rows := np.asarray(indices)).dtype != np.int64:
        return None
    if type(dataset) is TensorDataset:
        return [tensor[torch.from_numpy(rows)].contiguous() for tensor in dataset.tensors]
    return dataset[torch.from_numpy(rows)].contiguous()
