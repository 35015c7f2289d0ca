"""shuffle_*: ShuffleDatasetV3, its seeds, and its interplay with repeat."""

from builders import (
    UNKNOWN_CARDINALITY,
    Dataset,
    built_while_iterating,
    capturing,
    rewrites,
    shuffle_with_raw_seeds,
)
from corpus import Case

CASES = [
    # Buffer sizes.
    Case("shuffle_buffer_one", lambda: Dataset.range(10).shuffle(1, seed=3)),
    Case("shuffle_buffer_smaller", lambda: Dataset.range(200).shuffle(17, seed=42)),
    Case("shuffle_buffer_equal", lambda: Dataset.range(20).shuffle(20, seed=42)),
    Case("shuffle_buffer_larger", lambda: Dataset.range(20).shuffle(1000, seed=42)),
    Case(
        "shuffle_buffer_unknown_cardinality",
        lambda: Dataset.range(40).filter(lambda x: x % 3 > 0).shuffle(UNKNOWN_CARDINALITY, seed=5),
        epochs=2,
    ),
    Case(
        "shuffle_buffer_zero_error",
        lambda: built_while_iterating(lambda: Dataset.range(4).shuffle(0, seed=1)),
        error="INVALID_ARGUMENT",
    ),
    Case("shuffle_empty_input", lambda: Dataset.range(0).shuffle(8, seed=1).repeat(), epochs=2),
    # Seeds.
    Case("shuffle_seed_zero", lambda: Dataset.range(16).shuffle(16, seed=0)),
    Case("shuffle_seed_and_global", lambda: Dataset.range(16).shuffle(8, seed=42), global_seed=7),
    Case("shuffle_seed_global_only", lambda: Dataset.range(16).shuffle(8), global_seed=1234),
    Case("shuffle_seed_both_zero", lambda: Dataset.range(16).shuffle(16, seed=0), global_seed=0),
    Case(
        "shuffle_seed_big",
        lambda: Dataset.range(16).shuffle(16, seed=2**62 + 12345),
        global_seed=-99,
    ),
    Case(
        "shuffle_seed_raw_64_bit",
        lambda: shuffle_with_raw_seeds(
            Dataset.range(16), 9, seed=-(2**63) + 5, seed2=0x123456789ABCDEF0, reshuffle=True
        ),
        epochs=2,
    ),
    # Epochs.
    Case("shuffle_reshuffle_true", lambda: Dataset.range(12).shuffle(5, seed=11), epochs=3),
    Case(
        "shuffle_reshuffle_false",
        lambda: Dataset.range(12).shuffle(5, seed=11, reshuffle_each_iteration=False),
        epochs=3,
    ),
    Case("shuffle_then_take", lambda: Dataset.range(50).shuffle(20, seed=8).take(4), epochs=3),
    # With repeat. The first two differ from their second epoch on.
    Case("shuffle_repeat_fused", lambda: Dataset.range(7).shuffle(4, seed=9).repeat(2), epochs=3),
    Case(
        "shuffle_repeat_unfused",
        lambda: (
            Dataset.range(7)
            .shuffle(4, seed=9)
            .repeat(2)
            .with_options(rewrites(shuffle_and_repeat_fusion=False))
        ),
        epochs=3,
    ),
    Case(
        "shuffle_repeat_across_batch",
        lambda: Dataset.range(7).shuffle(4, seed=9).batch(3).repeat(2),
        epochs=2,
    ),
    Case(
        "shuffle_repeat_across_noops",
        lambda: Dataset.range(7).shuffle(4, seed=9).skip(0).map(lambda x: x).take(-1).repeat(2),
        epochs=2,
    ),
    Case(
        "shuffle_repeat_forever",
        lambda: Dataset.range(5).shuffle(64, seed=2).repeat().take(33),
    ),
    Case(
        "shuffle_repeat_no_reshuffle",
        lambda: Dataset.range(6).shuffle(4, seed=2, reshuffle_each_iteration=False).repeat(3),
        epochs=2,
    ),
    Case(
        "shuffle_repeat_nested",
        lambda: Dataset.range(5).shuffle(3, seed=6).repeat(2).repeat(3),
        epochs=2,
    ),
    Case(
        "shuffle_repeat_zero_error",
        lambda: Dataset.range(5).shuffle(3, seed=6).repeat(0),
        error="INVALID_ARGUMENT",
    ),
    Case("shuffle_after_repeat", lambda: Dataset.range(6).repeat(3).shuffle(8, seed=4), epochs=2),
    # More than one shuffle.
    Case(
        "shuffle_twice",
        lambda: Dataset.range(15).shuffle(4, seed=1).shuffle(6, seed=2).repeat(2),
        epochs=2,
    ),
    Case(
        "shuffle_twice_read_ahead",
        lambda: Dataset.range(5).shuffle(5, seed=1).shuffle(100, seed=2).repeat().take(7),
        epochs=3,
    ),
    Case(
        "shuffle_zip_same_seed",
        lambda: Dataset.zip(
            Dataset.range(10).shuffle(6, seed=3), Dataset.range(100, 110).shuffle(6, seed=3)
        ),
        epochs=2,
    ),
    Case(
        "shuffle_inside_interleave",
        lambda: Dataset.range(4).interleave(
            lambda i: Dataset.range(10 * i, 10 * i + 6).shuffle(4, seed=13),
            cycle_length=2,
            block_length=2,
        ),
        epochs=2,
    ),
    Case(
        "shuffle_inside_flat_map_seed_from_element",
        lambda: Dataset.range(3).flat_map(
            lambda i: Dataset.range(5).shuffle(5, seed=i).repeat(2).repeat(2)
        ),
    ),
    Case(
        "shuffle_captured_by_flat_map",
        lambda: capturing(
            Dataset.range(6).shuffle(6, seed=21),
            lambda shuffled: Dataset.range(3).flat_map(lambda _: shuffled),
        ),
        epochs=2,
    ),
]
