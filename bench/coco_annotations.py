"""Times fl.coco beside pycocotools, on generated annotations as large as instances_train2017.json.

Usage: .venv/bin/python bench/coco_annotations.py FOLDER
"""

import contextlib
import json
import os
import pathlib
import resource
import subprocess
import sys
import time

import numpy as np
from pycocotools.coco import COCO

import feedline as fl

IMAGES, ANNOTATIONS, DRAWN = 118_287, 860_001, 2000
BINARY = os.environ.get("FEEDLINE_BINARY", pathlib.Path(__file__).parents[1] / "build/bin/feedline")


def outline(rng: np.random.Generator) -> str:
    """The fields of a roundish object, as JSON without its braces."""
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(8, 42)))
    radii = rng.lognormal(3.5, 0.8) * rng.uniform(0.7, 1, len(angles))
    points = rng.uniform(80, 400, 2) + (radii * [np.cos(angles), np.sin(angles)]).T
    points = points.clip(0, 480).round(2)
    fields = {
        "segmentation": [points.ravel().tolist()],
        "area": rng.uniform(10, 1e4),
        "iscrowd": 0,
        "bbox": [*points.min(axis=0), *np.ptp(points, axis=0).round(2)],
        "category_id": int(rng.integers(1, 81)),
    }
    return json.dumps(fields)[1:-1]


def write(path: pathlib.Path) -> None:
    rng = np.random.default_rng(0)
    outlines = [outline(rng) for _ in range(5000)]
    images = [
        {"id": n, "file_name": f"{n:012}.jpg", "height": 480, "width": 640} for n in range(IMAGES)
    ]
    categories = [{"id": n, "name": str(n)} for n in range(1, 81)]
    (path.parent / "images").mkdir(exist_ok=True)
    for n in range(IMAGES):
        (path.parent / f"images/{n:012}.jpg").touch()
    with path.open("w") as file:
        file.write(json.dumps({"images": images, "categories": categories})[:-1])
        file.write(', "annotations": [')
        for n, image in enumerate(rng.integers(IMAGES, size=ANNOTATIONS).tolist()):
            fields = outlines[n % len(outlines)]
            file.write(f'{"," if n else ""}{{{fields}, "image_id": {image}, "id": {n}}}')
        file.write("]}")


def usage_of(pid: int) -> tuple[float, float]:
    """Seconds of processor time, and the peak size in MB."""
    folder = pathlib.Path(f"/proc/{pid}")
    ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13]))
    peak = int((folder / "status").read_text().partition("VmHWM:")[2].split()[0])
    return ticks / os.sysconf("SC_CLK_TCK"), peak * 1024 / 1e6


def time_feedline(path: pathlib.Path) -> None:
    address = f"unix:{path.parent}/socket"
    command = [BINARY, "serve", f"--data-root={path.parent}", f"--listen={address}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as daemon:
        try:
            with fl.connect(address) as client:
                masks = fl.coco(path.parent / "images", path).map(lambda row: row["masks"])
                client.describe(masks)
                first, peak = usage_of(daemon.pid)
                stream = client.stream(masks.take(DRAWN))
                next(stream)
                again = usage_of(daemon.pid)[0]
                count = sum(map(len, stream))
                report("feedline", first, peak, (usage_of(daemon.pid)[0] - again) / count)
                print(f"  then {again - first:.1f} s to open a stream")
        finally:
            daemon.terminate()


def time_pycocotools(path: pathlib.Path) -> None:
    start = time.process_time()
    with contextlib.redirect_stdout(None):
        peer = COCO(str(path))
    loaded = time.process_time()
    count = sum(len([peer.annToMask(own) for own in peer.imgToAnns[n]]) for n in range(DRAWN))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    report("pycocotools", loaded - start, peak, (time.process_time() - loaded) / count)


def report(name: str, seconds: float, peak: float, per_mask: float) -> None:
    print(f"{name}: {seconds:.1f} s and {peak:.0f} MB to read, a mask in {per_mask * 1e6:.0f} us")


def main() -> None:
    path = pathlib.Path(sys.argv[1]).resolve() / "instances.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path)
    print(f"{path.stat().st_size / 1e6:.0f} MB. All times are processor time.")
    time_feedline(path)
    time_pycocotools(path)


if __name__ == "__main__":
    main()
