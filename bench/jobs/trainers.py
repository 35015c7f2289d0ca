"""A job as torchrun starts it: each rank is a process whose loader is given no client."""

import concurrent.futures
import multiprocessing
import os
import pathlib
import socket
import struct
import tempfile
import time
from multiprocessing.synchronize import Barrier

from processes import cpu_seconds

import feedline as fl

# Rank 0 is the first to open its stream, and the last one comes this much later.
_START_SPREAD_SECONDS = 3
_step: Barrier


def private_daemon_seconds(dataset: fl.Dataset, root: pathlib.Path, ranks: int) -> float:
    """The CPU time of all the daemons that the ranks start. They go in step, as in training."""
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as cache,
        concurrent.futures.ProcessPoolExecutor(
            ranks, spawn, _set_up, (spawn.Barrier(ranks), root, cache)
        ) as pool,
    ):
        results = [pool.submit(_train, dataset, rank, ranks) for rank in range(ranks)]
        return sum(dict(result.result() for result in results).values())


def _set_up(step: Barrier, root: pathlib.Path, cache: str) -> None:
    global _step
    _step = step
    os.chdir(root)
    os.environ["XDG_CACHE_HOME"] = cache


def _train(dataset: fl.Dataset, rank: int, ranks: int) -> tuple[int, float]:
    """Returns the process id of the rank's daemon, and its CPU time."""
    os.environ |= {"RANK": str(rank), "WORLD_SIZE": str(ranks), "LOCAL_WORLD_SIZE": str(ranks)}
    _step.wait()
    time.sleep(_START_SPREAD_SECONDS * rank / ranks)
    with fl.Loader(dataset, rank=rank, world_size=ranks, seed=1) as loader:
        for _ in loader:
            _step.wait()
        daemon = _process_behind(loader.client.address)
        used = _cpu_once_idle(daemon)
        _step.wait()
    return daemon, used


def _cpu_once_idle(daemon: int) -> float:
    """A loader reads ahead into the next epoch, and how far it has got would depend on timing."""
    used = cpu_seconds(daemon)
    for _ in range(100):
        time.sleep(0.2)
        before, used = used, cpu_seconds(daemon)
        if used - before < 0.015:
            break
    return used


def _process_behind(address: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address.removeprefix("unix:"))
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack("3i", credentials)[0])
