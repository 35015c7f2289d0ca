"""What getting batches of 38 MB to a GPU costs a trainer. Needs a PyTorch that has CUDA."""

import argparse
import itertools
import pathlib
import statistics
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from servers import feedline_command, server
from workloads import SIDE

import feedline as fl
from feedline.torch import DataLoader

IMAGES = 256
STEP_SECONDS = 0.3
STEPS = 10
WORKERS = 4


class Noise(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, images: Any) -> None:
        self._images = torch.from_numpy(images)

    def __len__(self) -> int:
        return 1000 * IMAGES

    def __getitem__(self, index: int) -> Any:
        return self._images[index % IMAGES]


def gpu_cycles(seconds: float) -> int:
    start = time.perf_counter()
    torch.cuda._sleep(10**9)
    torch.cuda.synchronize()
    return int(10**9 * seconds / (time.perf_counter() - start))


def measure(loader: Iterable[Any], cycles: int) -> tuple[float, float]:
    """Returns the percentage of a step until the batch is on the GPU, and GB a second flat out."""
    batches = (batch.to("cuda", non_blocking=True) for batch in loader)
    training, waits = torch.cuda.current_stream(), []
    for _ in range(STEPS + 3):
        torch.cuda._sleep(cycles)
        training.synchronize()
        start = time.perf_counter()
        next(batches)
        training.synchronize()
        waits.append(time.perf_counter() - start)
    # The first were read ahead.
    for count in (20, 100):
        start = time.perf_counter()
        size = sum(batch.nbytes for batch in itertools.islice(batches, count))
        training.synchronize()
    rate = size / 1e9 / (time.perf_counter() - start)
    return 100 * statistics.mean(waits[-STEPS:]) / STEP_SECONDS, rate


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    images = np.random.default_rng(1).integers(0, 256, (IMAGES, SIDE, SIDE, 3), np.uint8)
    gpu_cycles(STEP_SECONDS)  # Wakes it.
    cycles = gpu_cycles(STEP_SECONDS)

    def row(name: str, loader: Iterable[Any]) -> None:
        share, rate = measure(loader, cycles)
        print(f"| {name} | {share:.2g} | {rate:.2g} |", flush=True)

    print("| Loader | Share of a step, % | GB a second |\n|---|---|---|")
    with server(feedline_command(pathlib.Path.cwd(), "--share-window=0")) as (address, _):
        for name, way in (("same host", "auto"), ("network", "network"), ("gRPC", "grpc")):
            with (
                fl.connect(address, transport=way) as client,  # type: ignore[arg-type]
                DataLoader(fl.from_tensors(images).repeat(), client=client, device="cuda") as own,
            ):
                row(f"A pipeline, {name}", own)
    with DataLoader(Noise(images), IMAGES, num_workers=WORKERS, device="cuda") as own:
        row("A Dataset", own)
    usual = torch.utils.data.DataLoader(Noise(images), IMAGES, num_workers=WORKERS, pin_memory=True)
    row("The same in PyTorch's DataLoader, with `pin_memory`", usual)


if __name__ == "__main__":
    main()
