"""Writes the benchmark's data, with TensorFlow's own writer."""

import argparse
import gzip
import pathlib

import numpy as np
import tensorflow as tf

FASHION_MNIST = pathlib.Path("/usr/share/datasets/fashion-mnist")
SHARDS = 8


def read_idx(name: str, header_bytes: int) -> bytes:
    return gzip.decompress((FASHION_MNIST / name).read_bytes())[header_bytes:]


def write_records(directory: pathlib.Path) -> None:
    images = np.frombuffer(read_idx("train-images-idx3-ubyte.gz", 16), np.uint8).reshape(-1, 784)
    labels = read_idx("train-labels-idx1-ubyte.gz", 8)
    directory.mkdir(parents=True, exist_ok=True)
    for shard, rows in enumerate(np.array_split(np.arange(len(labels)), SHARDS)):
        with tf.io.TFRecordWriter(str(directory / f"train-{shard:05}.tfrecord")) as writer:
            for row in rows:
                example = tf.train.Example()
                example.features.feature["image"].bytes_list.value.append(images[row].tobytes())
                example.features.feature["label"].int64_list.value.append(labels[row])
                writer.write(example.SerializeToString(deterministic=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path)
    write_records(parser.parse_args().data_root / "records")
