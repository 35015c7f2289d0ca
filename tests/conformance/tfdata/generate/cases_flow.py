"""flow_*: datasets that select, combine and reorder the elements of others."""

import tensorflow as tf
from builders import AUTOTUNE, Dataset, counting_rows
from corpus import Case

CASES = [
    Case("flow_skip_take", lambda: Dataset.range(20).skip(3).take(100).take(-1).skip(2).take(6)),
    Case("flow_shard", lambda: Dataset.range(23).shard(4, 3)),
    Case(
        "flow_repeat_concatenate",
        lambda: (
            Dataset.range(3)
            .repeat(2)
            .concatenate(Dataset.range(9).repeat(0))
            .concatenate(Dataset.range(9).skip(-1))
            .concatenate(Dataset.range(7, 9).repeat().take(5))
        ),
    ),
    Case(
        "flow_zip_enumerate_prefetch",
        lambda: (
            Dataset.zip({"n": Dataset.range(9), "s": Dataset.from_tensor_slices(list("abcd"))})
            .enumerate(start=5)
            .prefetch(2)
        ),
    ),
    Case(
        "flow_cache_freezes_shuffle",
        lambda: Dataset.range(8).shuffle(8, seed=1).cache().repeat(2),
        epochs=2,
    ),
    Case("flow_filter", lambda: Dataset.range(-10, 20).filter(lambda x: (x % 3 > 1) | (x < -8))),
    Case("flow_flat_map", lambda: counting_rows(5).flat_map(Dataset.from_tensor_slices)),
    Case(
        "flow_interleave",
        lambda: (
            Dataset.from_tensor_slices(tf.constant([4, 0, 1, 7, 2, 0, 5], tf.int64))
            .enumerate()
            .interleave(
                lambda i, n: Dataset.range(10 * i, 10 * i + n), cycle_length=3, block_length=2
            )
        ),
    ),
    Case(
        "flow_interleave_parallel",
        lambda: (
            Dataset.from_tensor_slices(tf.constant([4, 0, 1, 7, 2, 0, 5], tf.int64))
            .enumerate()
            .interleave(
                lambda i, n: Dataset.range(10 * i, 10 * i + n),
                cycle_length=3,
                block_length=2,
                num_parallel_calls=AUTOTUNE,
            )
        ),
    ),
    Case(
        "flow_interleave_parallel_unordered",
        lambda: Dataset.range(6).interleave(
            lambda i: Dataset.range(10 * i, 11 * i),
            cycle_length=4,
            num_parallel_calls=2,
            deterministic=False,
        ),
        compare="multiset",
    ),
    Case(
        "flow_window_flat_map",
        lambda: Dataset.range(14).window(4, shift=3, stride=2).flat_map(lambda w: w.batch(4)),
    ),
    Case(
        "flow_sample_weighted",
        lambda: Dataset.sample_from_datasets(
            [Dataset.range(20), Dataset.range(100, 110), Dataset.range(200, 205)],
            weights=[0.5, 0.2, 0.3],
            seed=17,
        ),
        epochs=2,
    ),
    Case(
        "flow_sample_rerandomized_stop_on_empty",
        lambda: Dataset.sample_from_datasets(
            [Dataset.range(8), Dataset.range(100, 108)],
            seed=4,
            stop_on_empty_dataset=True,
            rerandomize_each_iteration=True,
        ),
        epochs=3,
    ),
    Case(
        "flow_choose_from_datasets",
        lambda: Dataset.choose_from_datasets(
            [Dataset.range(2), Dataset.range(10, 20), Dataset.range(20, 23)],
            Dataset.range(3).repeat(5),
            stop_on_empty_dataset=False,
        ),
    ),
    Case(
        "flow_bucket_by_sequence_length",
        lambda: (
            counting_rows(12)
            .shuffle(12, seed=2)
            .bucket_by_sequence_length(
                lambda row: tf.shape(row)[0], bucket_boundaries=[3, 8], bucket_batch_sizes=[2, 3, 3]
            )
        ),
    ),
    Case(
        "flow_ignore_errors",
        lambda: (
            tf.data.TextLineDataset("text/integers.txt")
            .map(lambda line: tf.strings.to_number(line, tf.int32))
            .ignore_errors()
        ),
    ),
    Case(
        "flow_assert_cardinality",
        lambda: (
            Dataset.range(10)
            .filter(lambda x: x < 7)
            .apply(tf.data.experimental.assert_cardinality(7))
            .batch(2)
        ),
    ),
    Case(
        "flow_assert_cardinality_error",
        lambda: Dataset.range(3).apply(
            tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY)
        ),
        error="FAILED_PRECONDITION",
    ),
]
