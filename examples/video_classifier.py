"""Trains a small 3D network on clips of videos, which lie in a folder for each class.

python examples/video_classifier.py VIDEOS

If VIDEOS does not exist, it is first filled with videos of things that rise or fall. No single
frame tells those apart. Writing them needs PyAV.
"""

import argparse
import pathlib
from typing import Any

import numpy as np
import torch
from torch import nn

import feedline as fl
from feedline.torch import DataLoader

FRAMES = 8
SIDE = 32


def write_videos(folder: pathlib.Path) -> None:
    import av

    random = np.random.default_rng(0)
    for name, speed in (("falling", 1), ("rising", -1)):
        (folder / name).mkdir(parents=True)
        for number in range(40):
            scene = random.integers(0, 256, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
            with av.open(str(folder / name / f"{number}.mp4"), "w") as output:
                track = output.add_stream("libx264", 30)
                track.height, track.width = scene.shape[:2]
                for time in range(40):
                    moved = np.roll(scene, speed * time, axis=0)
                    output.mux(track.encode(av.VideoFrame.from_ndarray(moved, "rgb24")))
                output.mux(track.encode())


def to_tensor(clip: Any) -> Any:
    """Conv3d takes [channels, frames, height, width]."""
    return fl.image.normalize(clip, [0.45], [0.225]).transpose(3, 0, 1, 2)


def for_training(video: Any) -> Any:
    clip = fl.decode_video(video["bytes"], FRAMES, stride=2, if_short="loop")
    clip = fl.image.random_resized_crop(clip, SIDE, scale=(0.5, 1))
    return to_tensor(fl.image.random_horizontal_flip(clip)), video["label"]


def for_testing(video: Any) -> Any:
    middle = fl.maximum(fl.video_info(video["bytes"])["frames"] // 2 - FRAMES, 0)
    clip = fl.decode_video(video["bytes"], FRAMES, middle, stride=2, if_short="loop")
    return to_tensor(fl.image.center_crop(fl.image.resize(clip, SIDE), SIDE)), video["label"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if not folder.exists():
        write_videos(folder)

    videos = fl.image_folder(folder, extensions=["mp4", "mov", "mkv", "webm"])
    train, test = videos.train_validation_split(0.25)
    train = train.global_shuffle().map(for_training).on_damage("replace").batch(8)
    test = test.map(for_testing).on_damage("skip").batch(8)

    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv3d(3, 16, 3, stride=(1, 2, 2)), nn.BatchNorm3d(16), nn.ReLU()),
        *(nn.Conv3d(16, 32, 3, stride=(1, 2, 2)), nn.BatchNorm3d(32), nn.ReLU()),
        *(nn.AdaptiveAvgPool3d(1), nn.Flatten()),
        nn.Linear(32, sum(path.is_dir() for path in folder.iterdir())),
    )
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    loader = DataLoader(train, seed=1)
    for epoch in range(arguments.epochs):
        losses = []
        for clips, labels in loader:
            loss = nn.functional.cross_entropy(model(clips), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}")

    model.eval()
    with torch.no_grad():
        hits = torch.cat([model(clips).argmax(1) == labels for clips, labels in DataLoader(test)])
    print(f"accuracy on {len(hits)} other videos: {hits.float().mean():.0%}")


if __name__ == "__main__":
    main()
