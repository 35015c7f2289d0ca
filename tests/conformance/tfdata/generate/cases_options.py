"""options_*: OptionsDataset. Together these set every field reachable from Options.

Most fields do not show in the output. The merge cases use the one that shows best:
shuffle_and_repeat_fusion decides the order of a second epoch.
"""

import tensorflow as tf
from builders import AUTOTUNE, Dataset, options, rewrites
from corpus import Case

AutoShardPolicy = tf.data.experimental.AutoShardPolicy
AutotuneAlgorithm = tf.data.experimental.AutotuneAlgorithm
ExternalStatePolicy = tf.data.experimental.ExternalStatePolicy

CASES = [
    Case("options_empty", lambda: Dataset.range(5).with_options(tf.data.Options())),
    Case(
        "options_deterministic_false",
        lambda: (
            Dataset.range(40)
            .batch(3, num_parallel_calls=4)
            .with_options(options({"deterministic": False}))
        ),
        compare="multiset",
    ),
    Case(
        "options_deterministic_false_attr_wins",
        lambda: (
            Dataset.range(40)
            .map(lambda x: x * 2, num_parallel_calls=4, deterministic=True)
            .batch(3, num_parallel_calls=4, deterministic=True)
            .with_options(options({"deterministic": False}))
        ),
    ),
    Case(
        "options_autotune",
        lambda: (
            Dataset.range(20)
            .batch(3, num_parallel_calls=AUTOTUNE)
            .prefetch(AUTOTUNE)
            .with_options(
                options(
                    {
                        "autotune.enabled": True,
                        "autotune.cpu_budget": 2,
                        "autotune.ram_budget": 2**33,
                        "autotune.autotune_algorithm": AutotuneAlgorithm.GRADIENT_DESCENT,
                        "autotune.initial_parallelism": 3,
                    }
                )
            )
        ),
    ),
    Case(
        "options_threading_distribute_service",
        lambda: (
            Dataset.range(12)
            .batch(5, num_parallel_calls=2)
            .with_options(
                options(
                    {
                        "threading.max_intra_op_parallelism": 1,
                        "threading.private_threadpool_size": 2,
                        "experimental_distribute.auto_shard_policy": AutoShardPolicy.OFF,
                        "experimental_distribute.num_devices": 4,
                        "experimental_service.pinned": True,
                    }
                )
            )
        ),
    ),
    Case(
        "options_top_level_fields",
        lambda: (
            Dataset.range(9)
            .batch(2)
            .prefetch(2)
            .with_options(
                options(
                    {
                        "dataset_name": "numbers",
                        "framework_type": ["TFDS", "TfGrain"],
                        "deterministic": True,
                        "experimental_slack": True,
                        "experimental_external_state_policy": ExternalStatePolicy.IGNORE,
                        "experimental_symbolic_checkpoint": True,
                        "experimental_warm_start": True,
                    }
                )
            )
        ),
    ),
    Case(
        "options_every_rewrite_on",
        lambda: (
            Dataset.range(30)
            .shuffle(8, seed=1)
            .repeat(2)
            .map(lambda x: x + 1)
            .map(lambda x: x * 3)
            .filter(lambda x: x % 2 > 0)
            .filter(lambda x: x > 10)
            .batch(4)
            .with_options(
                rewrites(
                    apply_default_optimizations=True,
                    filter_fusion=True,
                    filter_parallelization=True,
                    inject_prefetch=True,
                    map_and_batch_fusion=True,
                    map_and_filter_fusion=True,
                    map_fusion=True,
                    map_parallelization=True,
                    noop_elimination=True,
                    parallel_batch=True,
                    seq_interleave_prefetch=True,
                    shuffle_and_repeat_fusion=True,
                )
            )
        ),
        epochs=2,
    ),
    Case(
        "options_default_rewrites_off",
        lambda: (
            Dataset.range(6)
            .shuffle(6, seed=5)
            .repeat(1)
            .with_options(rewrites(apply_default_optimizations=False))
        ),
        epochs=3,
    ),
    Case(
        "options_merge_outer_wins",
        lambda: (
            Dataset.range(6)
            .with_options(rewrites(shuffle_and_repeat_fusion=True))
            .shuffle(6, seed=5)
            .repeat(2)
            .with_options(rewrites(shuffle_and_repeat_fusion=False))
        ),
        epochs=2,
    ),
    Case(
        "options_merge_field_by_field",
        lambda: (
            Dataset.range(6)
            .with_options(rewrites(shuffle_and_repeat_fusion=True))
            .with_options(options({"autotune.enabled": False, "framework_type": ["TFDS"]}))
            .shuffle(6, seed=5)
            .repeat(2)
            .with_options(rewrites(apply_default_optimizations=False))
            .with_options(options({"autotune.cpu_budget": 1, "framework_type": ["TfGrain"]}))
        ),
        epochs=2,
    ),
    Case(
        "options_merge_later_input_wins",
        lambda: Dataset.zip(
            Dataset.range(6)
            .shuffle(6, seed=5)
            .repeat(2)
            .with_options(rewrites(shuffle_and_repeat_fusion=True)),
            Dataset.range(20).with_options(rewrites(shuffle_and_repeat_fusion=False)),
        ),
        epochs=2,
    ),
    Case(
        "options_node_blocks_fusion",
        lambda: (
            Dataset.range(6)
            .shuffle(6, seed=5)
            .with_options(rewrites(shuffle_and_repeat_fusion=True))
            .repeat(2)
        ),
        epochs=2,
    ),
]
