"""What stands in for a dataset's length where that is no number, as in tf.data."""

INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2
