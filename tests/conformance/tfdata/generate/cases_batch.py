"""batch_*: BatchDatasetV2, ParallelBatchDataset and their relatives."""

import tensorflow as tf
from builders import (
    AUTOTUNE,
    Dataset,
    built_while_iterating,
    counting_rows,
    every_dtype,
    sparse_rows,
)
from corpus import Case

CASES = [
    # BatchDatasetV2.
    Case("batch_remainder", lambda: Dataset.range(10).batch(4)),
    Case("batch_drop_remainder", lambda: Dataset.range(10).batch(4, drop_remainder=True)),
    Case(
        "batch_mismatched_shapes_error",
        lambda: Dataset.from_tensor_slices([2, 2, 1, 1, 3, 4]).map(tf.range).batch(2),
        error="INVALID_ARGUMENT",
    ),
    # ParallelBatchDataset.
    Case(
        "batch_parallel_default",
        lambda: Dataset.range(50).batch(7, num_parallel_calls=3),
        epochs=2,
    ),
    Case(
        "batch_parallel_autotune_drop_remainder",
        lambda: Dataset.range(50).batch(8, drop_remainder=True, num_parallel_calls=AUTOTUNE),
    ),
    Case(
        "batch_parallel_deterministic_true",
        lambda: (
            Dataset.range(30)
            .batch(2, drop_remainder=True, num_parallel_calls=1)
            .batch(4, num_parallel_calls=8, deterministic=True)
        ),
    ),
    Case(
        "batch_parallel_deterministic_false",
        lambda: Dataset.range(45).batch(4, num_parallel_calls=4, deterministic=False),
        compare="multiset",
    ),
    Case(
        "batch_parallel_larger_than_input",
        lambda: Dataset.range(5).batch(2**31 - 1, num_parallel_calls=2),
    ),
    Case(
        "batch_parallel_all_dropped",
        lambda: Dataset.range(3).batch(4, drop_remainder=True, num_parallel_calls=2),
    ),
    Case(
        "batch_parallel_nested",
        lambda: Dataset.from_tensor_slices(
            (
                {
                    "word": ["a", "", "ccc", "dd", "e"],
                    "box": tf.reshape(tf.range(30), [5, 2, 3]),
                    "nothing": tf.zeros([5, 0]),
                },
                ([1.5, 2.5, 3.5, 4.5, 5.5], {"tags": [["x", "yy"]] * 5}),
            )
        ).batch(2, num_parallel_calls=2),
    ),
    Case(
        "batch_parallel_every_dtype",
        lambda: Dataset.from_tensor_slices(every_dtype()).batch(3, num_parallel_calls=2),
    ),
    Case(
        "batch_parallel_sparse",
        lambda: Dataset.from_tensor_slices(sparse_rows()).batch(2, num_parallel_calls=2),
    ),
    Case(
        "batch_parallel_ragged",
        lambda: Dataset.from_tensor_slices(
            tf.ragged.constant([[[1, 2], []], [[3]], [], [[4], [5, 6, 7]], [[]]])
        ).batch(2, num_parallel_calls=2),
    ),
    Case(
        "batch_parallel_mismatched_shapes_error",
        lambda: (
            Dataset.from_tensor_slices([2, 2, 1, 1, 3, 4, 5, 5])
            .map(tf.range)
            .batch(2, num_parallel_calls=4)
        ),
        error="INVALID_ARGUMENT",
    ),
    Case(
        "batch_parallel_input_error",
        lambda: tf.data.TFRecordDataset("records/bad_checksum.tfrecord").batch(
            2, num_parallel_calls=2
        ),
        error="DATA_LOSS",
    ),
    Case(
        "batch_parallel_size_zero_error",
        lambda: built_while_iterating(lambda: Dataset.range(4).batch(0, num_parallel_calls=2)),
        error="INVALID_ARGUMENT",
    ),
    # Relatives.
    Case(
        "batch_sparse_twice",
        lambda: (
            Dataset.range(1, 8)
            .map(lambda n: tf.SparseTensor([[n - 1]], [n * 10], dense_shape=[n]))
            .batch(2, drop_remainder=True)
            .batch(2)
        ),
    ),
    Case("batch_padded_to_longest", lambda: counting_rows(7).padded_batch(3)),
    Case(
        "batch_padded_shapes_and_values",
        lambda: (
            Dataset.range(1, 6)
            .map(lambda n: {"grid": tf.fill([n, 6 - n], n), "words": tf.fill([n], "w")})
            .padded_batch(
                2,
                padded_shapes={"grid": [None, 6], "words": [5]},
                padding_values={"grid": tf.constant(-1, tf.int64), "words": "<pad>"},
                drop_remainder=True,
            )
        ),
    ),
    Case(
        "batch_padded_too_long_error",
        lambda: counting_rows(7).padded_batch(2, padded_shapes=[3]),
        error="DATA_LOSS",
    ),
    Case("batch_unbatch", lambda: counting_rows(5).map(lambda row: (row, row * row)).unbatch()),
    Case("batch_rebatch", lambda: Dataset.range(17).batch(4).rebatch([3, 1, 5])),
    Case("batch_ragged_batch", lambda: counting_rows(7).ragged_batch(3)),
]
