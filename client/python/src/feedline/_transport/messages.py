"""Helpers for a stream's request and header."""

from feedline._transport.lazy_cursors import LazyCursor
from feedline.v1 import service_pb2


def have_same_data(one: service_pb2.StreamHeader, other: service_pb2.StreamHeader) -> bool:
    """A content fingerprint of 0 is unknown, and matches any."""
    contents = {one.content_fingerprint, other.content_fingerprint} - {0}
    return one.data_fingerprint == other.data_fingerprint and len(contents) < 2


def with_cursor(
    request: service_pb2.StreamRequest, cursor: LazyCursor, **fields: int | None
) -> service_pb2.StreamRequest:
    """A copy with `cursor` and `fields`. It clears allow_changes and first_step, which are for the
    cursor that a user gave. A field that is None is cleared too."""
    changed = service_pb2.StreamRequest()
    changed.CopyFrom(request)
    changed.cursor = bytes(cursor)
    for field, value in ({"allow_changes": None, "first_step": None} | fields).items():
        if value is None:
            changed.ClearField(field)
        else:
            setattr(changed, field, value)
    return changed


def first_step_of(request: service_pb2.StreamRequest) -> int | None:
    return request.first_step if request.HasField("first_step") else None
