"""The examples for segmentation, detection and self-supervision learn from drawn shapes."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw
from torchvision.transforms import v2

import feedline as fl
from tests.support.daemon import REPOSITORY
from tests.support.images import photo

pytestmark = pytest.mark.timeout(600)
COLOURS = {1: "red", 2: "blue"}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    images, objects = [], []
    for number in range(64):
        image, mask = Image.fromarray(photo(72, 96, seed=number)), Image.new("P", (96, 72))
        mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
        for label, colour in COLOURS.items():
            x, y, width, height = rng.integers([0, 0, 15, 15], [60, 40, 35, 30]).tolist()
            ImageDraw.Draw(image).rectangle((x, y, x + width - 1, y + height - 1), colour)
            ImageDraw.Draw(mask).rectangle((x, y, x + width - 1, y + height - 1), label)
            box = {"bbox": [x, y, width, height], "category_id": 10 * label}
            objects.append({"id": len(objects), "image_id": number, **box})
        image.save(folder / f"{number}.jpg", quality=95)
        mask.save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.jpg", "height": 72, "width": 96})
    categories = [{"id": 10 * label, "name": colour} for label, colour in COLOURS.items()]
    annotations = {"images": images[:16], "annotations": objects[:32], "categories": categories}
    (folder / "objects.json").write_text(json.dumps(annotations))
    return folder


def test_a_converted_transform_takes_cocos_rows_whole(shapes):
    recipe = v2.Compose([v2.RandomResizedCrop(20, (0.1, 0.3)), v2.SanitizeBoundingBoxes()])
    rows = fl.coco(shapes, shapes / "objects.json").map(fl.from_torchvision(recipe))
    counts = set()
    for row in rows.with_seed(1):
        assert row["image"].shape == (20, 20, 3)
        assert len(row["boxes"]) == len(row["labels"]) == len(row["area"])
        assert (row["boxes"] <= 20).all()
        counts.add(len(row["boxes"]))
    assert len(counts) > 1


@pytest.mark.parametrize(
    ("command", "share"),
    [
        (["segmentation.py", "*.jpg", "*.png", "--classes=3", "--size=48", "--epochs=8"], 0.15),
        (["detection.py", ".", "objects.json", "--epochs=5"], 0.8),
        (["self_supervised.py", "*.jpg", "--size=32", "--epochs=40"], 0.9),
    ],
)
def test_the_loss_falls(shapes, command, share):
    script, *arguments = command
    text = subprocess.check_output(
        [sys.executable, REPOSITORY / "examples" / script, *arguments], text=True, cwd=shapes
    )
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", text)]
    assert losses[-1] < share * losses[0], text
