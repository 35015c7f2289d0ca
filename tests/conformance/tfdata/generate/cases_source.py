"""source_*: datasets without an input dataset."""

import tensorflow as tf
from builders import Dataset
from corpus import Case

CASES = [
    Case(
        "source_range",
        lambda: Dataset.zip(
            Dataset.range(10, -10, -3),
            Dataset.range(2**40, 2**41, 2**37),
            Dataset.range(2, 30, 3, output_type=tf.int32),
            Dataset.range(9, output_type=tf.float32),
        ),
    ),
    Case(
        "source_tensor_slices",
        lambda: Dataset.from_tensor_slices(
            (tf.reshape(tf.range(24.0), [4, 3, 2]), ["w", "x", "y", "z"], tf.fill([4, 5], 7))
        ),
    ),
    Case("source_tensors", lambda: Dataset.from_tensors(([[1, 2], [3, 4]], "once")), epochs=2),
    Case(
        "source_tfrecord_plain",
        lambda: tf.data.TFRecordDataset(
            ["records/empty.tfrecord", "records/mixed.tfrecord"], buffer_size=16
        ),
    ),
    Case(
        "source_tfrecord_gzip_zlib",
        lambda: tf.data.TFRecordDataset("fashion/test.tfrecord.gz", "GZIP").concatenate(
            tf.data.TFRecordDataset("fashion/test.tfrecord.zlib", "ZLIB")
        ),
    ),
    Case(
        "source_tfrecord_truncated_error",
        lambda: tf.data.TFRecordDataset("records/truncated.tfrecord"),
        error="DATA_LOSS",
    ),
    Case(
        "source_tfrecord_missing_file_error",
        lambda: tf.data.TFRecordDataset(["records/mixed.tfrecord", "records/absent.tfrecord"]),
        error="NOT_FOUND",
    ),
    Case(
        "source_text_line",
        lambda: tf.data.TextLineDataset(["text/edges.txt", "text/empty.txt", "text/part-2.txt"]),
    ),
    Case(
        "source_text_line_gzip_zlib",
        lambda: tf.data.TextLineDataset("text/part-0.txt.gz", "GZIP").concatenate(
            tf.data.TextLineDataset("text/part-1.txt.zlib", "ZLIB")
        ),
    ),
    Case(
        "source_fixed_length",
        lambda: Dataset.zip(
            tf.data.FixedLengthRecordDataset("records/fixed.bin", 6, 4, 3),
            tf.data.FixedLengthRecordDataset(
                "records/fixed.bin.gz", 6, 4, 3, compression_type="GZIP"
            ),
        ),
    ),
    Case(
        "source_csv_header_select",
        lambda: tf.data.experimental.CsvDataset(
            "csv/fashion.csv", [tf.string, tf.float32, tf.int64], header=True, select_cols=[1, 2, 4]
        ),
    ),
    Case(
        "source_csv_quotes_and_defaults",
        lambda: tf.data.experimental.CsvDataset(
            "csv/quoted.csv",
            [[-1], ["none"], tf.constant([9.5], tf.float64)],
            field_delim=";",
            na_value="NA",
            exclude_cols=[3],
        ),
    ),
    Case(
        "source_csv_short_row_error",
        lambda: tf.data.experimental.CsvDataset("csv/short_row.csv", [tf.int32, tf.int32]),
        error="INVALID_ARGUMENT",
    ),
    Case("source_list_files", lambda: Dataset.list_files("fashion/*.tfrecord", seed=3), epochs=3),
]
