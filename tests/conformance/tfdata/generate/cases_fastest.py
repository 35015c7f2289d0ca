"""fastest_*: ChooseFastestDataset and ChooseFastestBranchDataset.

The winner depends on timing, so the alternatives differ only while the experiment runs.
"""

import tensorflow as tf
from builders import (
    Dataset,
    built_while_iterating,
    capturing,
    choose_fastest,
    choose_fastest_branch,
)
from corpus import Case

CASES = [
    Case(
        "fastest_map_or_batch_first",
        lambda: choose_fastest(
            [
                Dataset.range(30).map(lambda x: x * x).batch(4),
                Dataset.range(30).batch(4).map(lambda x: x * x),
                Dataset.range(30).map(lambda x: x * x).batch(4, num_parallel_calls=2),
            ],
            num_experiments=3,
        ),
        epochs=2,
    ),
    Case(
        "fastest_experiments_yield_first_input",
        lambda: choose_fastest(
            [Dataset.range(10), Dataset.range(100, 104).concatenate(Dataset.range(4, 10))],
            num_experiments=4,
        ),
    ),
    Case(
        "fastest_input_ends_during_experiments",
        lambda: choose_fastest(
            [Dataset.range(9).filter(lambda x: x < 3), Dataset.range(50, 56)], num_experiments=10
        ),
    ),
    Case(
        "fastest_shuffled_inputs",
        lambda: choose_fastest(
            [
                Dataset.range(12).shuffle(5, seed=7).map(lambda x: {"x": x, "twice": x + x}),
                Dataset.range(12).map(lambda x: {"x": x, "twice": x * 2}).shuffle(5, seed=7),
            ],
            num_experiments=2,
        ),
        epochs=3,
    ),
    Case(
        "fastest_cardinality_mismatch_error",
        lambda: built_while_iterating(
            lambda: choose_fastest([Dataset.range(5), Dataset.range(6)], num_experiments=2)
        ),
        error="INVALID_ARGUMENT",
    ),
    Case(
        "fastest_type_mismatch_error",
        lambda: built_while_iterating(
            lambda: choose_fastest(
                [Dataset.range(5), Dataset.range(5, output_type=tf.int32)], num_experiments=2
            )
        ),
        error="INVALID_ARGUMENT",
    ),
    Case(
        "fastest_branch_takes_turns",
        lambda: capturing(
            tf.constant(200, tf.int64),
            lambda offset: choose_fastest_branch(
                Dataset.range(9),
                [
                    lambda d: d.map(lambda x: x + 100),
                    lambda d: d.map(lambda x: x + offset),
                    lambda d: d.map(lambda x: x + 300),
                ],
                num_elements_per_branch=3,
            ),
        ),
        epochs=2,
    ),
    Case(
        "fastest_branch_batch_ratio",
        lambda: choose_fastest_branch(
            Dataset.range(40),
            [
                lambda d: d.map(lambda x: x * 3).batch(4),
                lambda d: d.batch(4, num_parallel_calls=2).map(lambda x: x * 3),
            ],
            num_elements_per_branch=2,
            ratio=(4, 1),
        ),
    ),
    Case(
        "fastest_branch_unbatch_ratio",
        lambda: choose_fastest_branch(
            Dataset.range(24).batch(3),
            [lambda d: d.unbatch(), lambda d: d.flat_map(Dataset.from_tensor_slices)],
            num_elements_per_branch=6,
            ratio=(1, 3),
        ),
    ),
]
