"""Tells the user when a training run repeats work, or an epoch, by mistake."""

import collections
import logging
import os
from typing import TYPE_CHECKING

from feedline._client.description import Description
from feedline.v1.service_pb2 import StreamHeader, StreamRequest

if TYPE_CHECKING:
    from feedline._client.client import Client

_OWN_HOST = ("unix:", "localhost:", "127.", "[::1]:")

_log = logging.getLogger("feedline")

# By spec, data and seed: how often the first epoch has been read since any other was.
_first_epochs: collections.Counter[tuple[int, int, int]] = collections.Counter()


def log_repeated_epoch(header: StreamHeader, epoch: int) -> None:
    """Called after a pipeline's shuffled epoch. A new loader of PyTorch's would have another."""
    key = header.spec_fingerprint, header.data_fingerprint, header.seed
    _first_epochs[key] = 0 if epoch else _first_epochs[key] + 1
    if _first_epochs[key] == 3:
        _log.warning(
            "The same epoch has been read three times, in the same order. If you make a new loader "
            "for each epoch, call loader.set_epoch(epoch) on it"
        )


def log_repeated_work(client: "Client", request: StreamRequest, description: Description) -> None:
    """Only rank 0 logs."""
    work = description.execution.repeated_work
    if not work or request.rank != 0:
        return
    addresses = client._daemons.addresses
    if len(addresses) > 1 and request.pipeline.lanes <= 1:
        _log.warning(
            "The fleet repeats work: %s. Divide it with .with_lanes(n), where n is a multiple of "
            "the number of daemons",
            work.rpartition(". With a daemon")[0],
        )
        return
    on_this_host = int(os.environ.get("LOCAL_WORLD_SIZE") or request.world_size)
    is_beside_trainer = len(addresses) == 1 and addresses[0].startswith(_OWN_HOST)
    if is_beside_trainer and on_this_host < request.world_size:
        _log.warning("The hosts repeat work: %s", work)
