"""classes_*: structures for get_output_classes, get_output_types and get_output_shapes."""

import collections
from typing import NamedTuple

import tensorflow as tf
from builders import Dataset, sparse_rows
from corpus import Case


class Sample(NamedTuple):
    """Its fields are not in alphabetical order, on purpose."""

    weight: tf.Tensor
    features: dict[str, tf.Tensor]
    label: tf.Tensor


CASES = [
    Case("classes_one_tuple", lambda: Dataset.range(2).map(lambda x: (x,))),
    Case(
        "classes_nested",
        lambda: Dataset.from_tensors(
            (1, {"b": (2.0, ("three",)), "a": {"z": [True, False], "y": [[4]]}}, ())
        ),
    ),
    Case(
        "classes_dict_key_order",
        lambda: Dataset.from_tensors(
            collections.OrderedDict([("b", 1), ("a10", 2.0), ("a9", "x"), ("Z", [3, 4])])
        ),
    ),
    Case(
        "classes_namedtuple",
        lambda: Dataset.from_tensor_slices(
            Sample(weight=[0.5, 1.5, 2.0], features={"id": [7, 8, 9]}, label=["p", "q", "r"])
        ).batch(2),
    ),
    Case(
        "classes_unknown_rank",
        lambda: Dataset.range(3).map(lambda n: (tf.fill(tf.range(1, n + 1), n), tf.range(n))),
    ),
    Case("classes_sparse", lambda: Dataset.from_tensors(sparse_rows())),
    Case(
        "classes_ragged",
        lambda: Dataset.from_tensors(
            tf.ragged.constant(
                [[[1.0, 2.0], [3.0, 4.0]], [], [[5.0, 6.0]]],
                ragged_rank=1,
                row_splits_dtype=tf.int32,
            )
        ),
    ),
    Case(
        "classes_mixed_batched",
        lambda: Dataset.from_tensor_slices(
            {
                "dense": [10, 20, 30, 40, 50],
                "sparse": sparse_rows(),
                "ragged": tf.ragged.constant([["a"], [], ["b", "c"], ["d"], ["e", "f", "g"]]),
            }
        ).batch(2, drop_remainder=True),
    ),
]
