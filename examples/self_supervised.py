"""Trains a small encoder with SimCLR, on two views of each image from one decode.

python examples/self_supervised.py "photos/**/*.jpg"
"""

import argparse

import torch
from torch import nn
from torchvision.transforms import v2

import feedline as fl
from feedline.torch import DataLoader

TEMPERATURE = 0.2


def pairs(pattern: str, size: int) -> fl.Dataset:
    view = v2.Compose(
        [
            v2.RandomResizedCrop(size, (0.2, 1)),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([v2.GaussianBlur(size // 20 * 2 + 1)]),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
        ]
    )
    views = fl.from_torchvision([view, view])
    return fl.files(pattern).map(lambda row: views(fl.decode_image(row["bytes"])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern")
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--epochs", type=int, default=5)
    flags = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential()
    for before, after in [(3, 32), (32, 64), (64, 128)]:
        model.extend([nn.Conv2d(before, after, 3, 2), nn.BatchNorm2d(after), nn.ReLU()])
    model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 64)])
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    loader = DataLoader(pairs(flags.pattern, flags.size), 32, shuffle=True, drop_last=True)
    for epoch in range(flags.epochs):
        losses = []
        for first, second in loader:
            codes = nn.functional.normalize(model(torch.cat([first, second])))
            likeness = (codes @ codes.T / TEMPERATURE).fill_diagonal_(-torch.inf)
            # Each view must pick out the other view of its image.
            partners = torch.arange(len(codes)).roll(len(first))
            loss = nn.functional.cross_entropy(likeness, partners)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")


if __name__ == "__main__":
    main()
