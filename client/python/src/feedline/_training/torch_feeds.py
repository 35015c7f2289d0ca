"""Chooses the feed for what feedline.torch.DataLoader was given."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

from torch.utils.data import DistributedSampler

from feedline._base.cardinality import UNKNOWN_CARDINALITY
from feedline._base.error import invalid
from feedline._datasets.arguments import Arguments
from feedline._datasets.orders import seed_of, works_as
from feedline._training.feed import Feed
from feedline._training.python_feed import PythonFeed

if TYPE_CHECKING:
    from feedline._client.client import Address, Client


class Source(NamedTuple):
    feed: Feed
    # The sampler or the dataset that has `set_epoch`, or None.
    with_epoch: Any
    # The rank and the world size that a sampler states.
    part: tuple[int, int] | None


def is_pipeline(dataset: object) -> bool:
    """Whether it is a feedline.Dataset. There can be none until their module has been loaded."""
    return isinstance(dataset, getattr(sys.modules.get("feedline._spec.dataset"), "Dataset", ()))


def source_for(arguments: Arguments, client: Client | Address | None, seed: int | None) -> Source:
    if is_pipeline(arguments.dataset):
        return _pipeline(arguments, client)
    if client is not None:
        warnings.warn(
            "`client` has no effect, since the loader's own workers read a PyTorch dataset",
            stacklevel=3,
        )
    feed = PythonFeed(arguments, seed)
    return Source(feed, feed.epochs.with_epoch, feed.epochs.part)


def _pipeline(arguments: Arguments, client: Client | Address | None) -> Source:
    from feedline._training.pipeline_feed import PipelineFeed

    dataset, sampler = arguments.dataset, arguments.sampler
    if arguments.drop_last and arguments.batch_size is None:
        raise invalid("drop_last needs a batch_size; or batch the dataset with drop_remainder")
    if arguments.collate_fn is not None:
        raise invalid(
            "a feedline.Dataset takes no collate_fn. Batch it with padded_batch or ragged_batch, "
            "and use map_per_rank for other work on a batch"
        )
    if arguments.batch_sampler is not None or not (
        sampler is None or works_as(sampler, DistributedSampler)
    ):
        raise invalid(
            "a feedline.Dataset takes no sampler but a DistributedSampler. Use shuffle=True, or "
            "its methods sample, repeat_each or batch_by_size"
        )
    is_shuffled = arguments.shuffle or (sampler is not None and sampler.shuffle)
    feed = PipelineFeed(
        dataset.shuffle(UNKNOWN_CARDINALITY) if is_shuffled else dataset,
        client,
        batch_size=arguments.batch_size,
        drop_last=arguments.drop_last,
        threads=arguments.num_workers or None,
    )
    if feed.seed is None and arguments.generator is not None:
        feed.seed = seed_of(arguments.generator)
    if sampler is None:
        return Source(feed, None, None)
    feed.seed = sampler.seed if feed.seed is None else feed.seed
    return Source(feed, sampler, (sampler.rank, sampler.num_replicas))
