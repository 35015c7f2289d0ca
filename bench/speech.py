"""Compares Feedline with DataLoader on the `speech` workload. Prints rows of Markdown.

Each loader decodes FLAC utterances, resamples them to 16 kHz, computes Whisper's features, and pads
them into batches of up to 200 seconds. The time includes starting the daemon or the workers.
"""

import argparse
import functools
import io
import os
import pathlib
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import soundfile
import soxr
import torch
import torchaudio

import feedline as fl

RATE, BANDS, BUDGET, UTTERANCES = 16000, 80, 200, 240


def write_utterances(folder: pathlib.Path, rate: int) -> None:
    """Of 2 to 20 seconds. The noise of a quiet room makes them compress as recordings do."""
    text = "/usr/share/common-licenses/Apache-2.0"
    spoken = subprocess.check_output(["espeak-ng", "--stdout", "-f", text])
    speech, own_rate = soundfile.read(io.BytesIO(spoken), dtype="float32")
    speech, rng = soxr.resample(speech, own_rate, rate), np.random.default_rng(1)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(UTTERANCES):
        size = int(rng.uniform(2, 20) * rate)
        part = speech[rng.integers(len(speech) - size) :][:size] * rng.uniform(0.2, 0.8)
        soundfile.write(folder / f"{number:04}.flac", part + rng.normal(0, 0.002, size), rate)


def feedline(folder: pathlib.Path, epochs: int) -> Iterator[Any]:
    def prepare(file: Any) -> tuple[fl.Value, fl.Value]:
        waveform = fl.decode_audio(file["bytes"], sample_rate=RATE)
        return fl.audio.log_mel(waveform, preset="whisper"), fl.audio.duration(file["bytes"])

    examples = fl.files("*.flac").global_shuffle().map(prepare)
    batches = examples.batch_by_size(lambda _, seconds: seconds, BUDGET)
    with fl.local(folder) as client:
        yield from client.stream(batches, epochs, seed=1)


class Utterances:
    def __init__(self, paths: list[pathlib.Path], resampler: str) -> None:
        self.paths = paths
        self.window = torch.hann_window(400)
        self.bands = torchaudio.functional.melscale_fbanks(
            201, 0, RATE / 2, BANDS, RATE, "slaney", "slaney"
        ).T.contiguous()
        self.resampler = resampler
        self.transform = torchaudio.transforms.Resample(soundfile.info(paths[0]).samplerate, RATE)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, float]:
        samples, rate = soundfile.read(self.paths[index], dtype="float32")
        if rate != RATE and self.resampler == "soxr":
            waveform = torch.from_numpy(soxr.resample(samples, rate, RATE))
        else:
            waveform = self.transform(torch.from_numpy(samples))
        spectra = torch.stft(waveform, 400, 160, window=self.window, return_complex=True)[:, :-1]
        logs = (self.bands @ (spectra.real**2 + spectra.imag**2)).clamp_(min=1e-10).log10_()
        return logs.clamp_(min=logs.max() - 8).add_(4).div_(4), len(samples) / rate


def padded(examples: list[tuple[torch.Tensor, float]]) -> tuple[torch.Tensor, np.ndarray]:
    batch = torch.zeros(len(examples), BANDS, max(features.shape[1] for features, _ in examples))
    for row, (features, _) in zip(batch, examples, strict=True):
        row[:, : features.shape[1]] = features
    return batch, np.array([seconds for _, seconds in examples])


@functools.cache
def durations_in(folder: pathlib.Path) -> dict[pathlib.Path, float]:
    """DataLoader gets these for nothing, as from a manifest."""
    return {path: soundfile.info(path).duration for path in sorted(folder.glob("*.flac"))}


def data_loader(folder: pathlib.Path, epochs: int, resampler: str) -> Iterator[Any]:
    """All epochs are one pass, so the workers never pause."""
    seconds = list(durations_in(folder).values())
    batches: list[list[int]] = []
    for epoch in range(epochs):
        batches.append([])
        for index in random.Random(epoch).sample(range(len(seconds)), len(seconds)):
            if max(seconds[i] for i in [*batches[-1], index]) * (len(batches[-1]) + 1) > BUDGET:
                batches.append([])
            batches[-1].append(index)
    yield from torch.utils.data.DataLoader(
        Utterances(list(durations_in(folder)), resampler),
        batch_sampler=batches,
        num_workers=len(os.sched_getaffinity(0)),
        collate_fn=padded,
    )


Loader = Callable[[pathlib.Path, int], Iterator[Any]]
LOADERS: dict[str, Loader] = {
    "Feedline": feedline,
    "DataLoader, soxr": functools.partial(data_loader, resampler="soxr"),
    "DataLoader, torchaudio": functools.partial(data_loader, resampler="torchaudio"),
}


def measure(loader: Loader, folder: pathlib.Path, epochs: int) -> tuple[float, float]:
    """The seconds of speech for each second, and for each second of all processes' CPU time."""
    expected = epochs * sum(durations_in(folder).values())
    start, start_cpu = time.perf_counter(), sum(os.times()[:4])
    seconds = sum(durations.sum() for _, durations in loader(folder, epochs))
    assert abs(seconds - expected) < 0.01
    return seconds / (time.perf_counter() - start), seconds / (sum(os.times()[:4]) - start_cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, help="where the utterances are kept")
    parser.add_argument("--rates", type=int, nargs="*", default=[16000, 22050, 44100, 48000])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Sample rate | Loader | Seconds of speech/s | For each CPU second | Feedline's lead |")
    print("|---|---|---|---|---|")
    for rate in arguments.rates:
        folder = arguments.folder.resolve() / str(rate)
        if not (folder / f"{UTTERANCES - 1:04}.flac").exists():
            write_utterances(folder, rate)
        # At 16 kHz nothing is resampled, so the two forms of DataLoader are the same.
        names = list(LOADERS)[: 2 if rate == RATE else None]
        rounds = [
            [measure(LOADERS[name], folder, arguments.epochs) for name in names]
            for _ in range(arguments.runs)
        ]
        medians = np.median(rounds, axis=0)
        for name, (speed, for_cpu) in zip(names, medians, strict=True):
            lead = medians[0][0] / speed
            print(
                f"| {rate:,} | {name} | {speed:,.0f} | {for_cpu:,.0f} | {lead:.1f}x |", flush=True
            )


if __name__ == "__main__":
    main()
