"""real_*: whole input pipelines in the styles people train with."""

import tensorflow as tf
from builders import AUTOTUNE, Dataset, options
from corpus import Case

Pair = tuple[tf.Tensor, tf.Tensor]

IMAGE_AND_LABEL = {
    "image": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
}
IMAGENET_FEATURES = {
    "image/encoded": tf.io.FixedLenFeature([], tf.string, default_value=""),
    "image/class/label": tf.io.FixedLenFeature([], tf.int64, default_value=-1),
    "image/object/bbox/xmin": tf.io.VarLenFeature(tf.float32),
}


def parse_raw_fashion(record: tf.Tensor) -> Pair:
    features = tf.io.parse_single_example(record, IMAGE_AND_LABEL)
    image = tf.reshape(tf.io.decode_raw(features["image"], tf.uint8), [28, 28, 1])
    return image, tf.cast(features["label"], tf.int32)


def parse_png_fashion(record: tf.Tensor) -> Pair:
    features = tf.io.parse_single_example(record, IMAGE_AND_LABEL)
    return tf.io.decode_png(features["image"], channels=1), features["label"]


def normalize(image: tf.Tensor, label: tf.Tensor) -> Pair:
    return tf.cast(image, tf.float32) / 255.0, label


def augment_photo(step: tf.Tensor, record: tf.Tensor) -> Pair:
    features = tf.io.parse_single_example(record, IMAGENET_FEATURES)
    image = tf.io.decode_jpeg(features["image/encoded"], channels=3)
    image = tf.image.stateless_random_crop(image, [32, 32, 3], seed=[step, 1])
    image = tf.image.stateless_random_flip_left_right(image, seed=[step, 2])
    image = (tf.image.resize(image, [14, 14]) - [123.7, 116.3, 103.5]) / [58.4, 57.1, 57.4]
    return image, tf.one_hot(features["image/class/label"] - 1, 3)


def decode_idx(image: tf.Tensor, label: tf.Tensor) -> Pair:
    pixels = tf.reshape(tf.io.decode_raw(image, tf.uint8), [784])
    return pixels, tf.cast(tf.reshape(tf.io.decode_raw(label, tf.uint8), []), tf.int32)


def next_byte_pair(line: tf.Tensor) -> Pair:
    tokens = tf.cast(tf.io.decode_raw(line, tf.uint8), tf.int32)
    return tokens[:-1], tokens[1:]


CASES = [
    Case(
        "real_fashion_tfrecord",
        lambda: (
            Dataset.list_files("fashion/train-*", seed=1)
            .interleave(tf.data.TFRecordDataset, cycle_length=3, num_parallel_calls=AUTOTUNE)
            .shuffle(32, seed=2)
            .map(parse_raw_fashion, num_parallel_calls=AUTOTUNE)
            .batch(16, num_parallel_calls=AUTOTUNE)
            .prefetch(AUTOTUNE)
        ),
        epochs=2,
    ),
    Case(
        "real_fashion_png_cached",
        lambda: (
            Dataset.list_files("fashion/png-*", shuffle=False)
            .interleave(
                tf.data.TFRecordDataset,
                cycle_length=16,
                block_length=16,
                num_parallel_calls=AUTOTUNE,
            )
            .apply(tf.data.experimental.assert_cardinality(36))
            .map(parse_png_fashion, num_parallel_calls=AUTOTUNE)
            .map(normalize, num_parallel_calls=AUTOTUNE)
            .cache()
            .shuffle(36)
            .batch(8)
            .prefetch(AUTOTUNE)
        ),
        epochs=2,
        global_seed=2024,
    ),
    Case(
        "real_imagenet_style_training",
        lambda: (
            Dataset.list_files("photos/train-*", seed=5)
            .interleave(tf.data.TFRecordDataset, cycle_length=2, num_parallel_calls=2)
            .shuffle(8, seed=6)
            .repeat()
            .enumerate()
            .map(augment_photo, num_parallel_calls=AUTOTUNE)
            .batch(4, drop_remainder=True, num_parallel_calls=2)
            .take(7)
            .prefetch(AUTOTUNE)
            .with_options(options({"deterministic": True, "threading.private_threadpool_size": 2}))
        ),
        compare="close",
        atol=1e-4,
    ),
    Case(
        "real_mnist_idx_files",
        lambda: (
            Dataset.zip(
                tf.data.FixedLengthRecordDataset("fashion/images.idx", 784, header_bytes=16),
                tf.data.FixedLengthRecordDataset("fashion/labels.idx", 1, header_bytes=8),
            )
            .shard(2, 1)
            .map(decode_idx)
            .cache()
            .shuffle(50000, seed=3)
            .batch(6)
            .repeat(3)
        ),
    ),
    Case(
        "real_text_language_model",
        lambda: (
            Dataset.list_files("text/part-?.txt", seed=9)
            .interleave(tf.data.TextLineDataset, cycle_length=2)
            .map(next_byte_pair, num_parallel_calls=AUTOTUNE)
            .filter(lambda inputs, _: tf.shape(inputs)[0] > 4)
            .shuffle(10, seed=10)
            .padded_batch(4)
            .prefetch(1)
        ),
        epochs=2,
    ),
    Case(
        "real_csv_make_dataset",
        lambda: tf.data.experimental.make_csv_dataset(
            "csv/fashion.csv",
            batch_size=8,
            label_name="label",
            num_epochs=2,
            shuffle_buffer_size=12,
            shuffle_seed=4,
        ),
    ),
]
