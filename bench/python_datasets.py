"""The same PyTorch datasets in feedline.torch.DataLoader and in PyTorch's."""

import argparse
import importlib
import itertools
import pathlib
import random
import statistics
import subprocess
import sys
import time
from typing import Any

from processes import CORES, helpers, sizes

LOADERS = ("feedline.torch", "torch.utils.data")
WORKLOADS = ("photos", "text", "large", "small", "flips", "tensors")


class Rows:
    def __init__(self, examples: Any, labels: list[int]) -> None:
        self.examples, self.labels = examples, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.examples[index], self.labels[index]


class Flips(Rows):
    """The worst case for a seed for each example: hardly any work, and the slowest generator."""

    def __getitem__(self, index: int) -> tuple[Any, int]:
        image = self.examples[index]
        return image.flip(-1) if random.random() < 0.5 else image, self.labels[index]


def make(workload: str, data_root: pathlib.Path) -> tuple[Any, dict[str, Any]]:
    import torch

    torch.manual_seed(0)
    if workload in ("small", "flips", "tensors"):
        images, labels = torch.rand(60_000, 1, 28, 28), torch.randint(10, [60_000])
        if workload == "tensors":
            return torch.utils.data.TensorDataset(images, labels), {"batch_size": 64}
        return (Rows if workload == "small" else Flips)(images, labels.tolist()), {"batch_size": 64}
    if workload == "large":
        images = torch.rand(64, 3, 224, 224)
        return Rows([*images] * 64, [0] * 4096), {"batch_size": 64}
    if workload == "photos":
        import torchvision
        from torchvision import transforms

        steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
        transform = transforms.Compose([*steps, transforms.ToTensor()])
        # All its files are in one folder.
        finds = {"find_classes": lambda *_: (["images"], {"images": 0})}
        kind = type("Photos", (torchvision.datasets.ImageFolder,), finds)
        folder = kind(data_root / "other-forms", transform)
        return torch.utils.data.Subset(folder, range(512)), {"batch_size": 32}
    datasets = importlib.import_module("datasets")
    rows = [torch.randint(30_000, [size]).tolist() for size in torch.randint(16, 256, [20_000])]

    def pad(examples: list[Any]) -> Any:
        ids = [torch.tensor(example["input_ids"]) for example in examples]
        return {"input_ids": torch.nn.utils.rnn.pad_sequence(ids, batch_first=True)}

    return datasets.Dataset.from_dict({"input_ids": rows}), {"batch_size": 32, "collate_fn": pad}


def train(flags: argparse.Namespace) -> None:
    """Prints the rate over whole epochs, with the start and the end of their workers."""
    workload, module, workers = flags.train
    dataset, options = make(workload, flags.data_root)
    loader = importlib.import_module(module).DataLoader(
        dataset, shuffle=True, num_workers=int(workers), **options
    )
    print(flush=True)
    epochs, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < flags.seconds:
        for batch in loader:
            # Reads each page, as a copy to a GPU would.
            tensor = next(iter(batch.values())) if isinstance(batch, dict) else batch[0]
            tensor.view(-1)[::512].sum()
        epochs += 1
    del batch, tensor
    print(epochs * len(dataset) / elapsed)
    # A trainer that is slower than its loader lets the workers get ahead, which takes memory.
    for _ in itertools.islice(loader, 6):
        time.sleep(0.2)


def shared_memory() -> int:
    """The machine's, since a batch on its way is mapped by no process."""
    lines = pathlib.Path("/proc/meminfo").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Shmem:"))


def measure(flags: argparse.Namespace, *run: str) -> tuple[float, float]:
    """The rate, and the peak of the memory in MB."""
    command = [sys.executable, __file__, str(flags.data_root), f"--seconds={flags.seconds}"]
    before, peak = shared_memory(), 0
    with subprocess.Popen(
        [*command, "--train", *run], stdout=subprocess.PIPE, start_new_session=True
    ) as trainer:
        assert trainer.stdout is not None
        trainer.stdout.readline()
        while trainer.poll() is None:
            own = [sizes(pid, "smaps_rollup") for pid in (trainer.pid, *helpers(trainer.pid))]
            peak = max(peak, sum(one.get("Pss_Anon", 0) for one in own) + shared_memory() - before)
            time.sleep(0.25)
        return float(trainer.stdout.read()), peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser("bench/run python_datasets", description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--train", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--workers", nargs="+", default=[str(CORES), "1", "0"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2)
    flags = parser.parse_args()
    if flags.train:
        train(flags)
        return
    print(
        "| Dataset | Workers | Feedline, per s | DataLoader | Ratio | Feedline, MB | DataLoader |"
    )
    print("|---" * 7 + "|")
    for workers in flags.workers:
        for workload in flags.workloads:
            runs = [
                [x for module in LOADERS for x in measure(flags, workload, module, workers)]
                for _ in range(flags.runs)
            ]
            own, own_mb, peer, peer_mb = map(statistics.median, zip(*runs, strict=True))
            rates = f"{own:,.0f} | {peer:,.0f} | {own / peer:.2f}x"
            print(
                f"| `{workload}` | {workers} | {rates} | {own_mb:.0f} | {peer_mb:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
