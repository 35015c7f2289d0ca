"""Trains a small network to segment images, with torchvision's recipe run natively.

    python examples/segmentation.py "VOC/images/*.jpg" "VOC/masks/*.png" --classes 21

Each image has a mask of the same name. In a mask, 255 marks the pixels to ignore.
"""

import argparse

import torch
from torch import nn
from torchvision import tv_tensors
from torchvision.transforms import v2

import feedline as fl
from feedline.torch import DataLoader

IGNORED = 255


def examples(images: str, masks: str, size: int) -> fl.Dataset:
    recipe = [
        v2.ToImage(),
        v2.RandomResize(size // 2, size * 2),
        v2.RandomHorizontalFlip(),
        v2.RandomCrop(size, pad_if_needed=True, fill={tv_tensors.Mask: IGNORED, "others": 0}),
        v2.ToDtype({tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64}, scale=True),
        v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
    augment = fl.from_torchvision(v2.Compose(recipe))
    return fl.zip(fl.files(images), fl.files(masks)).map(
        lambda image, mask: augment(fl.decode_image(image["bytes"]), fl.decode_mask(mask["bytes"]))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("masks")
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=5)
    flags = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3, padding=4, dilation=4),
        nn.ReLU(),
        nn.Conv2d(32, flags.classes, 1),
    )
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    loader = DataLoader(examples(flags.images, flags.masks, flags.size), 8, shuffle=True)
    for epoch in range(flags.epochs):
        losses = []
        for images, masks in loader:
            loss = nn.functional.cross_entropy(model(images), masks, ignore_index=IGNORED)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")


if __name__ == "__main__":
    main()
