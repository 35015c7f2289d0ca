"""A PyTorch dataset's cursor as bytes."""

import zlib

from google.protobuf import message

from feedline._base.error import invalid
from feedline.v1.python_cursor_pb2 import PythonCursor

VERSION = 1

# The checksum's field is its tag, and four bytes.
_CHECKSUM_TAG = PythonCursor(checksum=0).SerializeToString()[:-4]
_CHECKSUM_BYTES = len(_CHECKSUM_TAG) + 4


def serialize(cursor: PythonCursor) -> bytes:
    return _with_checksum(cursor.SerializeToString())


def parse(data: bytes) -> PythonCursor:
    """An empty one, or a daemon's, gives a cursor of version 0."""
    try:
        cursor = PythonCursor.FromString(data)
    except message.DecodeError:
        raise invalid("the state's cursor is damaged; load an earlier checkpoint") from None
    if cursor.version == 0 and cursor.WhichOneof("kind") is None:
        return PythonCursor()
    if data != _with_checksum(data[:-_CHECKSUM_BYTES]):
        raise invalid("the state's cursor is damaged; load an earlier checkpoint")
    if cursor.version > VERSION:
        raise invalid(f"the state's cursor has version {cursor.version}; upgrade feedline")
    cursor.ClearField("checksum")
    return cursor


def _with_checksum(data: bytes) -> bytes:
    return data + _CHECKSUM_TAG + zlib.crc32(data).to_bytes(4, "little")
