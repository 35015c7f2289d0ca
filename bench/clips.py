"""Random clips of H.264 videos, cropped to 224, from Feedline and from DataLoader with PyAV."""

import argparse
import itertools
import os
import pathlib
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from photos import PHOTOGRAPHS
from PIL import Image
from processes import CORES, cpu_seconds

# As in the usual copies of Kinetics: 10 seconds at 340 x 256, with x264's default settings.
VIDEOS, LENGTH, RATE, SIZE = 12, 300, 30, (340, 256)
FRAMES, STRIDE, SIDE, BATCH = 16, 2, 224, 8
SPAN = (FRAMES - 1) * STRIDE + 1
LOADERS = {
    "feedline": "Feedline",
    "pyav": "DataLoader with PyAV",
    "pyav_skipping": "The same, skipping unreferenced frames before the clip",
}


def write_video(path: pathlib.Path, number: int) -> None:
    """A shaky zoom over one photograph, a part of another that moves across it, and grain."""
    random = np.random.default_rng(number)
    paths = sorted(PHOTOGRAPHS.glob("*.jpg"))
    back, front = (Image.open(paths[(number + n) % len(paths)]).resize((960, 720)) for n in (0, 5))
    thing = front.crop((400, 300, 520, 400))
    shakes = random.normal(0, 1.5, (LENGTH, 2)).cumsum(0).clip(-90, 90)
    with av.open(str(path), "w", "mp4") as output:
        track = output.add_stream("libx264", RATE)
        track.width, track.height = SIZE
        track.codec_context.thread_count = 1
        for n, shake in enumerate(shakes):
            left, top = 100 + shake + n / 3
            zoom = 1.2 + n / LENGTH / 2
            box = (left, top, left + SIZE[0] * zoom, top + SIZE[1] * zoom)
            scene = back.resize(SIZE, Image.Resampling.BILINEAR, box)
            scene.paste(thing.rotate(n), (n * 3 % 220, 70 + int(60 * np.sin(n / 9))))
            grainy = np.asarray(scene) + random.normal(0, 4, (SIZE[1], SIZE[0], 1))
            frame = av.VideoFrame.from_ndarray(grainy.clip(0, 255).astype(np.uint8), "rgb24")
            output.mux(track.encode(frame))
        output.mux(track.encode())


def read_clip(path: pathlib.Path, start: int, skips: bool) -> Any:
    """Seeks to a key frame, and converts only the clip's frames. It relies on a constant rate."""
    with av.open(str(path)) as video:
        track = video.streams.video[0]
        track.codec_context.thread_count = 1
        assert track.time_base is not None
        ticks = round(1 / (RATE * track.time_base))
        wanted = range(start * ticks, (start + SPAN) * ticks, STRIDE * ticks)
        video.seek(wanted[0], stream=track)
        track.codec_context.skip_frame = "NONREF" if skips else "DEFAULT"
        to_rgb = av.video.reformatter.VideoReformatter()
        frames = []
        for packet in video.demux(track):
            if skips and (packet.pts is None or packet.pts >= wanted[0]):
                track.codec_context.skip_frame = "DEFAULT"
            for frame in packet.decode():
                if frame.pts in wanted:
                    frames.append(to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray())
            if len(frames) == FRAMES:
                break
    return np.stack(frames)


def pyav_batches(folder: pathlib.Path, skips: bool) -> Iterator[Any]:
    import torch
    from torchvision.transforms import v2

    paths = sorted(folder.glob("*.mp4"))
    crop = v2.RandomResizedCrop(SIDE)

    class Clips:
        def __len__(self) -> int:
            return 10_000 * len(paths)

        def __getitem__(self, index: int) -> Any:
            start = int(torch.randint(LENGTH - SPAN + 1, ()))
            clip = torch.from_numpy(read_clip(paths[index % len(paths)], start, skips))
            # PyTorch resizes fastest with the channels last in memory.
            return crop(clip.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    for batch in torch.utils.data.DataLoader(Clips(), BATCH, shuffle=True, num_workers=CORES):
        yield batch.numpy()


def feedline_batches(folder: pathlib.Path) -> Iterator[Any]:
    import feedline as fl

    def prepare(file: Any) -> Any:
        clip = fl.decode_video(file["bytes"], FRAMES, stride=STRIDE)
        return fl.image.random_resized_crop(clip, SIDE)

    files = fl.files("*.mp4")
    with fl.local(folder) as client:
        fixed = files.map(lambda file: fl.decode_video(file["bytes"], FRAMES, 47, STRIDE))
        for path, ours in zip(
            sorted(folder.glob("*.mp4"))[:2], client.stream(fixed.take(2)), strict=True
        ):
            np.testing.assert_array_equal(ours, read_clip(path, 47, skips=True))
        yield from client.stream(files.global_shuffle().repeat().map(prepare).batch(BATCH), seed=1)


def train(folder: pathlib.Path, loader: str, count: int) -> None:
    """Prints the clips per second, and the seconds of CPU for each."""

    def cpu() -> float:
        lists = pathlib.Path("/proc/self/task").glob("*/children")
        children = [int(pid) for path in lists for pid in path.read_text().split()]
        return sum(map(cpu_seconds, [os.getpid(), *children]))

    is_ours = loader == "feedline"
    batches = feedline_batches(folder) if is_ours else pyav_batches(folder, loader != "pyav")
    for _ in range(2 * CORES):
        assert next(batches).shape == (BATCH, FRAMES, SIDE, SIDE, 3)
    start, cpu_at_start = time.perf_counter(), cpu()
    for batch in itertools.islice(batches, count):
        # Reads each page, as a copy to a GPU would.
        batch.reshape(-1)[::4096].sum()
    clips = count * BATCH
    print(clips / (time.perf_counter() - start), (cpu() - cpu_at_start) / clips)


def main() -> None:
    parser = argparse.ArgumentParser("bench/run clips", description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--train", choices=LOADERS, help=argparse.SUPPRESS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--batches", type=int, default=24, help="that each run times")
    flags = parser.parse_args()
    folder = flags.data_root.resolve() / "clips"
    if flags.train:
        train(folder, flags.train, flags.batches)
        return
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(VIDEOS):
        if not (path := folder / f"{number:02}.mp4").exists():
            write_video(folder / "unfinished", number)
            (folder / "unfinished").rename(path)

    def measure(loader: str) -> list[float]:
        command = [sys.executable, __file__, str(flags.data_root), f"--batches={flags.batches}"]
        output = subprocess.check_output([*command, "--train", loader])
        return list(map(float, output.split()))

    rounds = [{loader: measure(loader) for loader in LOADERS} for _ in range(flags.runs)]
    medians = {
        loader: [statistics.median(own[loader][i] for own in rounds) for i in range(2)]
        for loader in LOADERS
    }
    print("| Loader | Clips/s | Feedline's ratio | CPU for each clip |\n|---|---|---|---|")
    for loader, (rate, cpu) in medians.items():
        ratio = "" if loader == "feedline" else f"{medians['feedline'][0] / rate:.2f}x"
        print(f"| {LOADERS[loader]} | {rate:.1f} | {ratio} | {cpu * 1e3:.1f} ms |")


if __name__ == "__main__":
    main()
