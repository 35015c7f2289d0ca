"""Cases that state their own values, for every operator that tests/harness/model leaves out.

Each takes a directory of its own, writes its files there, and returns a dataset with the plain
values of one epoch. With None for those, the stream is compared only with its own uninterrupted
run, and tests/core/ops checks its order.
"""

import gzip

import numpy as np

import feedline as fl
from tests.support.archives import numbered_shard
from tests.support.coco import box_object, write_coco
from tests.support.files import write_tfrecord


def loose_files(directory):
    rows = []
    for label, name in enumerate("abc"):
        (directory / name).mkdir()
        for i in range(label + 2):
            path = directory / name / f"{i}.png"
            path.write_bytes(name.encode() * i)
            rows.append({"bytes": path.read_bytes(), "label": label, "path": bytes(path)})
    return rows


def files(directory):
    rows = loose_files(directory)
    return fl.files(f"{directory}/*/*"), [{k: row[k] for k in ("bytes", "path")} for row in rows]


def image_folder(directory):
    rows = loose_files(directory)
    return fl.image_folder(directory), rows


def coco(directory):
    objects = [[box_object(n, n + i + 1) for i in range(n % 3)] for n in range(9)]
    rows = write_coco(directory, objects).map(lambda row: (row["image_id"], row["labels"].sum()))
    return rows, [(n, sum(own["category_id"] for own in objects[n])) for n in range(9)]


def shard_numbers(directory, compress=bytes):
    for shard, numbers in enumerate([range(5), (), range(5, 6), range(6, 14), range(14, 17)]):
        (directory / f"{shard}.tar").write_bytes(compress(numbered_shard(numbers)))
    samples = fl.webdataset(f"{directory}/{{0..4}}.tar")
    return samples.map(lambda sample: fl.strings.to_number(sample["cls"], "int64"))


def token_file(directory):
    np.arange(11, dtype="uint16").tofile(directory / "a.bin")
    np.save(directory / "b.npy", np.arange(20, 27, dtype="uint16"))
    starts = [0, 3, 6, 20, 23]
    dataset = fl.token_file(f"{directory}/*", 4, "uint16", stride=3)
    return dataset, [list(range(start, start + 4)) for start in starts]


def failing_at_multiples_of_5(dataset):
    return dataset.map(lambda x: x + 0 * (1 // (x % 5)))


def cut_records(directory):
    for shard in range(3):
        path = write_tfrecord(
            directory / f"{shard}.tfrecord", [b"%d" % (shard * 10 + i) for i in range(9)]
        )
        path.write_bytes(path.read_bytes()[: -20 if shard == 1 else None])
    numbers = fl.tfrecord(f"{directory}/*").map(lambda text: fl.strings.to_number(text, "int64"))
    return failing_at_multiples_of_5(numbers)


def in_fours(values):
    return [values[i : i + 4] for i in range(0, len(values), 4)]


CUT = [*range(9), *range(10, 17), *range(20, 29)]

CASES = {
    "files": files,
    "image_folder": image_folder,
    "coco": coco,
    "webdataset": lambda d: (shard_numbers(d).batch(4), in_fours(list(range(17)))),
    "webdataset_gzip": lambda d: (shard_numbers(d, gzip.compress), list(range(17))),
    "token_file": token_file,
    "global_shuffle": lambda d: (shard_numbers(d).global_shuffle(1).repeat(2).batch(4), None),
    "global_shuffle_of_a_subset": lambda _: (
        fl.range(50).subset(0.2, 0.7).global_shuffle(1).batch(3),
        None,
    ),
    "sample": lambda _: (fl.range(5).sample([1, 0, 3, 2, 1], 19, seed=1).repeat(2).batch(4), None),
    "repeat_each": lambda _: (fl.range(11).shuffle(4, seed=1).repeat_each(3).batch(4), None),
    "shuffle_files": lambda d: (
        shard_numbers(d, gzip.compress)
        .subset(0, 0.9)
        .shuffle_files(1, cycle_length=2)
        .shuffle(3, 1),
        None,
    ),
    "subset": lambda _: (fl.range(9).shuffle(4, 1).repeat(3).subset(0, 0.6).batch(2), None),
    "mix": lambda _: (
        fl.mix(
            [fl.range(4).shuffle(3, 1).repeat(3), fl.range(0), fl.range(50, 60)], [3, 1, 1], 2
        ).batch(3),
        None,
    ),
    "mix_until_one_runs_out": lambda _: (
        fl.mix(
            [fl.range(3).shuffle(3, 1).repeat(), fl.range(50, 58)], seed=2, until="one_runs_out"
        ),
        None,
    ),
    "skip_damage": lambda d: (
        cut_records(d).on_damage("skip").batch(4),
        in_fours([x for x in CUT if x % 5]),
    ),
    "replace_damage": lambda d: (
        cut_records(d).on_damage("replace").batch(4),
        in_fours([x if x % 5 else x + 1 for x in CUT]),
    ),
    "replace_damage_over_passes": lambda _: (
        failing_at_multiples_of_5(fl.range(23).shuffle(5, 1).repeat(3))
        .on_damage("replace")
        .batch(5),
        None,
    ),
}
