"""How one stream's rate grows with the daemon's threads. Prints rows of Markdown."""

import argparse
import itertools
import pathlib
import statistics
import time
from typing import Literal, NamedTuple

from processes import CORES, cpu_seconds
from servers import feedline_command, server
from training import touch
from workloads import REPOSITORY, STREAMS, WORKLOADS

import feedline as fl

Transport = Literal["auto", "network"]
TRANSPORTS: dict[Transport, str] = {"auto": "Same host", "network": "Network"}


class Setting(NamedTuple):
    workload: str
    transport: Transport
    threads: int
    streams: int = 1
    # Whether the trainer reads the batches, which one that hands them to a GPU leaves to that.
    touches: bool = False


class Result(NamedTuple):
    rate: float
    daemon_cores: float
    trainer_cores: float

    def __str__(self) -> str:
        rate = float(f"{self.rate:.3g}")
        return f"{rate:,.0f} ({self.daemon_cores:.1f} + {self.trainer_cores:.1f})"


def measure(root: pathlib.Path, setting: Setting, seconds: float) -> Result:
    dataset = fl.load(REPOSITORY / f"config/pipelines/bench/{setting.workload}.txtpb")
    flags = "--share-window=0", "--cache-dir", "", f"--threads={setting.threads}"
    with (
        server(feedline_command(root, *flags)) as (address, pid),
        fl.connect(address, transport=setting.transport) as client,
    ):
        turns = itertools.cycle([client.stream(dataset, seed=n) for n in range(setting.streams)])

        def read(duration: float) -> Result:
            examples, start = 0, time.perf_counter()
            daemon, trainer = cpu_seconds(pid), time.process_time()
            while (elapsed := time.perf_counter() - start) < duration:
                batch = next(next(turns))
                examples += len(batch[0])
                if setting.touches:
                    touch(batch)
            daemon, trainer = cpu_seconds(pid) - daemon, time.process_time() - trainer
            return Result(examples / elapsed, daemon / elapsed, trainer / elapsed)

        read(seconds if setting.streams == 1 else 3 * seconds)
        return read(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("-w", "--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    arguments = parser.parse_args()

    def row(name: str, settings: list[Setting]) -> None:
        rounds = [
            [measure(arguments.data_root, setting, arguments.seconds) for setting in settings]
            for _ in range(arguments.runs)
        ]
        cells = (str(statistics.median_low(runs)) for runs in zip(*rounds, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    threads = [2**power for power in range(CORES.bit_length())]
    print(f"| Threads | {' | '.join(map(str, threads))} |\n{'|---' * (len(threads) + 1)}|")
    for workload, (way, name) in itertools.product(arguments.workloads, TRANSPORTS.items()):
        row(f"`{workload}`, {name.lower()}", [Setting(workload, way, count) for count in threads])
    print(f"\n| Streams | {' | '.join(map(str, STREAMS))} |\n{'|---' * (len(STREAMS) + 1)}|")
    for way, name in TRANSPORTS.items():
        row(name, [Setting("records", way, CORES, count, touches=True) for count in STREAMS])


if __name__ == "__main__":
    main()
