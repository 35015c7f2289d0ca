"""map_*: tensor ops inside the functions of MapDataset and ParallelMapDatasetV2."""

import tensorflow as tf
from builders import AUTOTUNE, Dataset, capturing
from corpus import Case

FIXED_FEATURES = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "point": tf.io.FixedLenFeature([2, 2], tf.float32),
    "weight": tf.io.FixedLenFeature([], tf.float32, default_value=-1.0),
    "title": tf.io.FixedLenFeature([1], tf.string, default_value=["untitled"]),
}
VARIABLE_FEATURES = {
    "tokens": tf.io.VarLenFeature(tf.int64),
    "words": tf.io.RaggedFeature(tf.string),
}


def mixed_records() -> Dataset:
    return tf.data.TFRecordDataset("records/mixed.tfrecord")


def file_contents(pattern: str) -> Dataset:
    return Dataset.list_files(pattern, shuffle=False).map(tf.io.read_file)


def photos() -> Dataset:
    """Three RGB images of different sizes, decoded without loss."""
    return file_contents("photos/*.png").map(lambda data: tf.io.decode_png(data, channels=3))


def blocks() -> Dataset:
    """Three int32 tensors of shape [2, 3, 4] that count up from -30."""
    return Dataset.from_tensor_slices(tf.reshape(tf.range(-30, 42), [3, 2, 3, 4]))


CASES = [
    # Parsing.
    Case(
        "map_parse_single_example",
        lambda: mixed_records().map(
            lambda record: tf.io.parse_single_example(record, FIXED_FEATURES | VARIABLE_FEATURES)
        ),
    ),
    Case(
        "map_parse_example_batch",
        lambda: (
            mixed_records()
            .batch(4)
            .map(lambda records: tf.io.parse_example(records, FIXED_FEATURES | VARIABLE_FEATURES))
        ),
    ),
    Case(
        "map_parse_missing_feature_error",
        lambda: mixed_records().map(
            lambda record: tf.io.parse_single_example(
                record, {"title": tf.io.FixedLenFeature([], tf.string)}
            )
        ),
        error="INVALID_ARGUMENT",
    ),
    # Decoding.
    Case(
        "map_decode_raw",
        lambda: tf.data.FixedLengthRecordDataset("records/fixed.bin", 6, 4, 3).map(
            lambda data: (
                tf.io.decode_raw(data, tf.uint8),
                tf.io.decode_raw(data, tf.int16),
                tf.io.decode_raw(data, tf.int16, little_endian=False),
            )
        ),
    ),
    Case(
        "map_decode_jpeg",
        lambda: file_contents("photos/*.jpg").map(
            lambda data: (
                tf.io.decode_jpeg(data),
                tf.io.decode_jpeg(data, channels=3, dct_method="INTEGER_ACCURATE"),
            )
        ),
    ),
    Case(
        "map_decode_png",
        lambda: file_contents("photos/*.png").map(
            lambda data: (tf.io.decode_png(data), tf.io.decode_png(data, channels=3))
        ),
    ),
    # Numbers and shapes.
    Case(
        "map_cast",
        lambda: Dataset.from_tensor_slices([0.0, -0.9, 1.5, 2.5, -300.7, 1000.123, 70000.0]).map(
            lambda x: {
                "bool": tf.cast(x, tf.bool),
                "int32": tf.cast(x, tf.int32),
                "uint8": tf.cast(tf.cast(x, tf.int64), tf.uint8),
                "float16": tf.cast(x, tf.float16),
                "bfloat16": tf.cast(x, tf.bfloat16),
                "float64": tf.cast(x, tf.float64),
            }
        ),
    ),
    Case(
        "map_integer_arithmetic",
        lambda: blocks().map(
            lambda x: (
                (x + [1, 2, 3, 4]) * [[1], [-2], [3]] - 5,
                x // 7,
                x % -4,
                tf.maximum(-x, tf.minimum(x, 9)),
            ),
            num_parallel_calls=2,
        ),
    ),
    Case(
        "map_float_arithmetic",
        lambda: (
            blocks()
            .map(lambda x: tf.cast(x, tf.float32))
            .map(lambda x: (x / 255.0 - [0.485, 0.456, 0.406, 0.5]) / [[0.229], [0.224], [0.225]])
        ),
    ),
    Case(
        "map_comparisons",
        lambda: Dataset.range(-2, 4).map(
            lambda x: (
                (x < 1, x <= 1, x > 1, x >= 1, tf.equal(x, [0, 1]), tf.not_equal(x, 1)),
                tf.where((x > -2) & ~(x > 1), x, x * 100),
            )
        ),
    ),
    Case(
        "map_reshape_transpose_slice",
        lambda: blocks().map(
            lambda x: (
                tf.reshape(x, [-1, 8]),
                tf.transpose(x, [2, 0, 1]),
                x[1, ::-1, 1:-1],
                x[..., tf.newaxis, ::3],
                tf.squeeze(tf.expand_dims(x[0, :1], -1)),
            )
        ),
    ),
    Case(
        "map_concat_stack_one_hot",
        lambda: blocks().map(
            lambda x: (
                tf.concat([x[0], x[1, :, :2]], axis=-1),
                tf.stack([x[0, 0], x[1, 2]], axis=1),
                tf.one_hot(x[1, 0] % 7 - 1, 5),
                tf.one_hot(x[0, 0] % 3, 3, on_value=9, off_value=-1, axis=0),
            )
        ),
    ),
    Case(
        "map_captured_constants",
        lambda: capturing(
            (tf.constant(["zero", "one", "two"]), tf.range(200, dtype=tf.int64) * 3),
            lambda tables: Dataset.range(7).map(
                lambda x: (tf.gather(tables[0], x % 3), tf.gather(tables[1], [x, 199 - x])),
                num_parallel_calls=AUTOTUNE,
            ),
        ),
    ),
    # Images.
    Case(
        "map_resize_bilinear",
        lambda: photos().map(
            lambda image: (
                tf.image.resize(image, [13, 17]),
                tf.image.resize(image[:6, :5], [11, 16]),
            )
        ),
        compare="close",
        atol=1e-3,
    ),
    Case(
        "map_central_crop_and_flips",
        lambda: (
            photos()
            .map(lambda image: tf.image.central_crop(image, 0.4))
            .map(lambda image: (tf.image.flip_left_right(image), tf.image.flip_up_down(image)))
        ),
    ),
    Case(
        "map_convert_image_dtype",
        lambda: (
            photos()
            .map(lambda image: tf.image.convert_image_dtype(image[10:22, 10:22], tf.float32))
            .map(
                lambda image: (image, tf.image.convert_image_dtype(image, tf.uint8, saturate=True))
            )
        ),
    ),
    Case(
        "map_stateless_random_flip_crop",
        lambda: (
            photos()
            .repeat(3)
            .enumerate()
            .map(
                lambda i, image: tf.image.stateless_random_flip_left_right(
                    tf.image.stateless_random_crop(image, [8, 10, 3], seed=[i, 7]), seed=[i, 8]
                )
            )
        ),
    ),
    # Strings.
    Case(
        "map_strings_split_to_number",
        lambda: tf.data.TextLineDataset("text/numbers.txt").map(
            lambda line: tf.strings.to_number(tf.strings.split(line))
        ),
    ),
    Case(
        "map_strings_split_batch",
        lambda: (
            tf.data.TextLineDataset("text/part-0.txt")
            .batch(4)
            .map(lambda lines: tf.strings.split(lines, sep="e ", maxsplit=2))
        ),
    ),
]
