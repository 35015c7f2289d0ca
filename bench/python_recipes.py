"""torchvision's recipes for DINO and segmentation, through from_torchvision and in DataLoader."""

import argparse
import io
import pathlib
import statistics
import subprocess
import sys
import time
from typing import Any

import numpy as np
import torch
from PIL import Image
from processes import CORES
from torchvision import tv_tensors
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

import feedline as fl
import feedline.torch

# DataLoader runs on Pillow's images and on tensors, and the faster counts.
LOADERS = ("feedline", "pillow", "tensors")
BATCH_SIZES = {"dino": 16, "segmentation": 8}
PHOTOS = 256
NORMALIZE = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def dino_views() -> list[Any]:
    def view(size: int, scale: tuple[float, float], blur: float, *more: Any) -> Any:
        steps = [
            v2.RandomResizedCrop(size, scale, interpolation=v2.InterpolationMode.BICUBIC),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([v2.GaussianBlur(9)], blur),
        ]
        floats = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), NORMALIZE]
        return v2.Compose([*steps, *more, *floats, v2.ToPureTensor()])

    wide = [view(224, (0.4, 1), 1), view(224, (0.4, 1), 0.1, v2.RandomSolarize(128, 0.2))]
    return wide + [view(96, (0.05, 0.4), 0.5)] * 8


def segmentation_recipe() -> Any:
    types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64}
    fill = {tv_tensors.Mask: 255, "others": 0}
    steps = [v2.RandomResize(260, 1040), v2.RandomHorizontalFlip()]
    steps += [v2.RandomCrop(480, pad_if_needed=True, fill=fill), v2.ToImage()]
    return v2.Compose([*steps, v2.ToDtype(types, scale=True), NORMALIZE, v2.ToPureTensor()])


def make_masks(photos: list[pathlib.Path], folder: pathlib.Path) -> list[pathlib.Path]:
    """Palette PNGs of a few large regions, as in Pascal VOC."""
    folder.mkdir(exist_ok=True)
    masks = [folder / f"{photo.stem}.png" for photo in photos]
    for seed, (photo, path) in enumerate(zip(photos, masks, strict=True)):
        if not path.exists():
            coarse = np.random.default_rng(seed).integers(0, 256, (4, 5), np.uint8)
            smooth = Image.fromarray(coarse).resize(
                Image.open(photo).size, Image.Resampling.BICUBIC
            )
            mask = Image.fromarray(np.asarray(smooth) // 64).convert("P")
            mask.putpalette(bytes(range(256)) * 3)
            mask.save(path)
    return masks


class Examples:
    def __init__(self, recipe: str, backend: str, files: list[list[pathlib.Path]]) -> None:
        self.files, self.backend = files, backend
        self.views = dino_views() if recipe == "dino" else None
        self.recipe = segmentation_recipe()

    def __len__(self) -> int:
        return PHOTOS

    def __getitem__(self, index: int) -> Any:
        photo, mask = (paths[index] for paths in self.files)
        if self.backend == "pillow":
            image = Image.open(io.BytesIO(photo.read_bytes())).convert("RGB")
        else:
            image = tv_tensors.Image(decode_image(str(photo), ImageReadMode.RGB))
        if self.views:
            return [view(image) for view in self.views]
        return self.recipe(image, tv_tensors.Mask(Image.open(mask)))


def native(recipe: str, files: list[list[pathlib.Path]]) -> fl.Dataset:
    photos, masks = (fl.files(list(map(str, paths))) for paths in files)
    if recipe == "dino":
        views = fl.from_torchvision(dino_views())
        return photos.map(lambda row: views(fl.decode_image(row["bytes"])))
    augment = fl.from_torchvision(segmentation_recipe())
    return fl.zip(photos, masks).map(
        lambda x, y: augment(fl.decode_image(x["bytes"]), fl.decode_mask(y["bytes"]))
    )


def train(recipe: str, name: str, files: list[list[pathlib.Path]], seconds: float) -> float:
    """Examples a second, over whole epochs. The first batch, with the start-up, is left out."""
    size = BATCH_SIZES[recipe]
    loader: Any
    if name == "feedline":
        loader = feedline.torch.DataLoader(native(recipe, files), size, shuffle=True)
    else:
        examples: Any = Examples(recipe, name, files)
        loader = torch.utils.data.DataLoader(
            examples, size, shuffle=True, num_workers=CORES, persistent_workers=True
        )
    count, start = -size, 0.0
    while not start or time.perf_counter() - start < seconds:
        for batch in loader:
            start = start or time.perf_counter()
            count += size
            for tensor in batch:
                # Reads each page, as a copy to a GPU would.
                tensor.view(-1)[::512].sum()
    return count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser("bench/run python_recipes", description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--train", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--recipes", nargs="+", choices=BATCH_SIZES, default=list(BATCH_SIZES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2)
    flags = parser.parse_args()
    photos = sorted(flags.data_root.glob("other-forms/images/*"))[:PHOTOS]
    files = [photos, make_masks(photos, flags.data_root / "masks")]
    if flags.train:
        torch.set_num_threads(1)
        print(train(flags.train[0], flags.train[1], files, flags.seconds))
        return
    print("| Recipe | Feedline, examples/s | DataLoader, Pillow | DataLoader, tensors | Ratio |")
    print("|---" * 5 + "|")
    command = [sys.executable, __file__, str(flags.data_root), f"--seconds={flags.seconds}"]
    for recipe in flags.recipes:
        runs = [
            [
                float(subprocess.check_output([*command, "--train", recipe, name]))
                for name in LOADERS
            ]
            for _ in range(flags.runs)
        ]
        own, *peers = map(statistics.median, zip(*runs, strict=True))
        rates = " | ".join(f"{rate:,.0f}" for rate in (own, *peers))
        print(f"| `{recipe}` | {rates} | {own / max(peers):.1f}x |", flush=True)


if __name__ == "__main__":
    main()
