"""How long a loader's epochs are, where the plan doesn't say."""

from typing import Any, NamedTuple

from feedline._base import nests
from feedline._base.tensors import RaggedTensor, SparseTensor
from feedline._client.client import Client
from feedline._fleet.joined_cursors import place_if_changed
from feedline._transport.messages import with_cursor
from feedline.v1 import service_pb2


class _Length(NamedTuple):
    batches: int
    # In this rank's slices. None if only evaluating the batches would tell.
    examples: int | None


class EpochLengths:
    """The daemon goes over an epoch's order to count it, and does none of the batches' work."""

    def __init__(
        self,
        client: Client,
        request: service_pb2.StreamRequest,
        description: service_pb2.Description,
        cursor: bytes,
    ) -> None:
        self._client, self._request = client, request
        self._is_fixed = description.execution.fixed_length
        self._is_batched = all(
            leaf.shape.dims or leaf.shape.unknown_rank for leaf in description.element_spec.leaves
        )
        self._known: dict[int, _Length] = {}
        # At the end of the epoch that was counted last, so that the next need not go over it again.
        self._cursor, self._cursor_epoch = b"", -1
        # The spec alone does not give the epochs of a stream that has been changed.
        self._changed = place_if_changed(request, cursor)
        if self._changed:
            self._is_fixed, self._cursor, self._cursor_epoch = (
                False,
                cursor,
                self._changed.epoch - 1,
            )

    def batches(self, epoch: int) -> int:
        return self._count(0 if self._is_fixed else epoch).batches

    def examples(self, epoch: int) -> int:
        epoch = 0 if self._is_fixed else epoch
        batches, examples = self._count(epoch)
        if examples is None:
            request = with_cursor(self._request, b"", first_epoch=epoch, epochs=epoch + 1)
            with self._client._open(request) as stream:
                examples = sum(map(_rows, stream))
            self._known[epoch] = _Length(batches, examples)
        return examples

    def _count(self, epoch: int) -> _Length:
        if epoch in self._known:
            return self._known[epoch]
        cursor = self._cursor if self._cursor_epoch < epoch else b""
        request = with_cursor(
            self._request, cursor, first_epoch=epoch, epochs=epoch + 1, sizes_only=True
        )
        batches = examples = 0
        is_known = True
        if cursor and self._changed and epoch == self._changed.epoch:
            batches, is_known = self._changed.batches, False
        with self._client._open(request) as stream:
            # A daemon of release 0.1, which gives no fingerprint, ignores sizes_only.
            gives_sizes = stream._header.spec_fingerprint != 0
            for size in stream:
                rows = 1 if not self._is_batched else int(size) if gives_sizes else _rows(size)
                batches, examples, is_known = batches + 1, examples + rows, is_known and rows >= 0
            self._cursor, self._cursor_epoch = stream.cursor, epoch
        self._known[epoch] = _Length(batches, examples if is_known else None)
        return self._known[epoch]


def _rows(batch: Any) -> int:
    leaves: list[Any] = []
    nests.map_leaves(leaves.append, batch)
    first = leaves[0]
    if isinstance(first, RaggedTensor):
        return len(first.row_splits[0]) - 1
    if isinstance(first, SparseTensor):
        return int(first.dense_shape[0])
    return len(first) if getattr(first, "ndim", 0) else 1
