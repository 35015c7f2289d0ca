"""One run of a job on fresh daemons, and what it has cost them."""

import contextlib
import dataclasses
import itertools
import pathlib
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from processes import cpu_seconds, sizes
from servers import feedline_command, server

import feedline as fl


@dataclasses.dataclass(frozen=True)
class Cost:
    # From opening the streams to their ends, and to the first batch of all.
    seconds: float
    first_seconds: float
    # Of all the daemons together.
    cpu_seconds: float
    trainer_cpu_seconds: float
    # The most that any one had, and how much more that is than at its start.
    resident: int
    resident_growth: int
    # As the first stream's report has it.
    counted_memory: int
    steps: int


def run_job(
    dataset: fl.Dataset,
    root: pathlib.Path,
    *flags: str,
    ranks: int = 1,
    daemons: int = 1,
    steps: int | None = None,
    cache: str | None = None,
    **options: Any,
) -> Cost:
    """The ranks go in step, as in training. With no `cache`, the daemons get an empty one."""
    with contextlib.ExitStack() as stack:
        cache = cache or stack.enter_context(tempfile.TemporaryDirectory())
        command = feedline_command(root, f"--cache-dir={cache}", *flags)
        servers = [stack.enter_context(server(command)) for _ in range(daemons)]
        pids = [pid for _, pid in servers]
        clients = [
            stack.enter_context(fl.connect(servers[rank * daemons // ranks][0]))
            for rank in range(ranks)
        ]
        idle = sizes(pids[0])["VmRSS"]
        cpu_before, own_before, start = _cpu(pids), time.process_time(), time.perf_counter()
        streams = [
            client.stream(dataset, rank=rank, world_size=ranks, seed=1, **options)
            for rank, client in enumerate(clients)
        ]
        batches = itertools.islice(zip(*streams, strict=True), steps)
        next(batches)
        first_seconds = time.perf_counter() - start
        count = 1 + sum(1 for _ in batches)
        seconds, cpu = time.perf_counter() - start, _cpu(pids) - cpu_before
        own = time.process_time() - own_before
        resident = max(sizes(pid)["VmHWM"] for pid in pids)
        counted = streams[0].report.peak_memory_bytes
        return Cost(seconds, first_seconds, cpu, own, resident, resident - idle, counted, count)


def _cpu(pids: Sequence[int]) -> float:
    return sum(map(cpu_seconds, pids))
