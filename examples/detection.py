"""Trains SSDlite on COCO's annotations, with torchvision's recipe run natively.

python examples/detection.py train2017 annotations/instances_train2017.json
"""

import argparse
from typing import Any

import torch
from torchvision.models.detection import ssdlite320_mobilenet_v3_large
from torchvision.transforms import v2

import feedline as fl
from feedline.torch import DataLoader

PADDING = -1


def batches(photos: fl.Dataset) -> fl.Dataset:
    recipe = [
        v2.ToImage(),
        v2.RandomIoUCrop(),
        v2.RandomHorizontalFlip(),
        v2.Resize((320, 320)),
        v2.ToDtype(torch.float32, scale=True),
        v2.SanitizeBoundingBoxes(),
    ]
    augment = fl.from_torchvision(v2.Compose(recipe))

    def prepare(row: dict[str, Any]) -> Any:
        return augment({key: row[key] for key in ("bytes", "boxes", "labels")})

    padding = {"image": 0, "boxes": 0, "labels": PADDING}
    prepared = photos.global_shuffle().map(prepare)
    return prepared.padded_batch(4, padding_values=padding, drop_remainder=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("annotations")
    parser.add_argument("--epochs", type=int, default=5)
    flags = parser.parse_args()

    # The model keeps the label 0 for the background.
    photos = fl.coco(
        flags.images, flags.annotations, skip_crowds=True, skip_empty=True, first_label=1
    )
    torch.manual_seed(0)
    model = ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=1 + len(photos.classes)
    )
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    loader = DataLoader(batches(photos))
    for epoch in range(flags.epochs):
        losses = []
        for batch in loader:
            targets = [
                {"boxes": boxes[labels != PADDING], "labels": labels[labels != PADDING]}
                for boxes, labels in zip(batch["boxes"], batch["labels"], strict=True)
            ]
            loss = torch.stack(list(model(list(batch["image"]), targets).values())).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}")


if __name__ == "__main__":
    main()
