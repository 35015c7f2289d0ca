"""Cursors whose bytes are put together only if they are asked for, since some are large."""

from collections.abc import Sequence
from typing import SupportsBytes

from feedline.v1 import service_pb2

# `bytes(cursor)` gives the cursor itself.
LazyCursor = bytes | SupportsBytes


class Pieces(list[bytes]):
    """As in `BatchHeader.cursor_pieces`, with none left out."""

    __slots__ = ()

    def __bytes__(self) -> bytes:
        return b"".join(self)

    def replaced(self, sent: Sequence[bytes]) -> "Pieces":
        return Pieces([piece or self[place] for place, piece in enumerate(sent)])


class Lanes(tuple[LazyCursor, ...]):
    """One for each of the lanes that take turns."""

    __slots__ = ()

    def __bytes__(self) -> bytes:
        return service_pb2.LaneCursors(lanes=map(bytes, self)).SerializeToString()
