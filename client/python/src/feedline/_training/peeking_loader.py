"""The part of PyTorch's loader that keeps a look at one batch from costing an epoch."""

import contextlib
import itertools
from collections.abc import Callable, Generator
from typing import Any

from feedline._base.error import Error
from feedline._training.python_feed import PythonFeed
from feedline._training.varied_loader import VariedLoader
from feedline._transport.lazy_cursors import LazyCursor

# A script that has taken more batches in a row with next(iter(loader)) trains on them.
_MAX_PEEKS = 8


class PeekingLoader(VariedLoader):
    """A *peek* is the expression `next(iter(loader))`. The loop that follows peeks begins where it
    would have without them. Until then the loader's state is after the peek, since the trainer may
    have used its batch.

    A pipeline's loader does this only after `load_state_dict`. Otherwise each of its iterators
    begins an epoch, as with every other loader of pipelines.
    """

    # The state that was loaded, until the trainer has done more than take one batch.
    _loaded: dict[str, Any] | None = None
    # How many peeks there have been in a row, and the loader's place before them.
    _peeks: int = 0
    _before_peeks: tuple[int, bool, LazyCursor | None, int] | None = None

    @property
    def epoch(self) -> int:
        return self._before_peeks[0] if self._before_peeks else self._epoch

    def set_epoch(self, epoch: int) -> None:
        self._go_back()
        if self._loaded and epoch != self._loaded["epoch"]:
            self._loaded = None
        elif self._loaded and self._has_begun:
            self.load_state_dict(self._loaded)
        super().set_epoch(epoch)

    def _note_loaded(self) -> None:
        self._loaded, self._peeks, self._before_peeks = super().state_dict(), 0, None

    def _will_go_back(self, is_peek: bool) -> bool:
        """Called before an iterator's first batch. If True, that batch must come from `_peek`."""
        if self._is_endless:
            return False
        if self._loaded and self._has_begun and not self._peeks:
            self._refuse_to_guess()
            self._loaded = None
        if not is_peek:
            self._go_back()
            return False
        self._peeks += 1
        if self._peeks > _MAX_PEEKS:
            self._loaded = self._before_peeks = None
        elif self._peeks == 1 and (self._loaded or isinstance(self._feed, PythonFeed)):
            self._before_peeks = self._epoch, self._has_begun, self._cursor, self._cursor_epoch
        return self._before_peeks is not None

    def _peek(self, read_epoch: Callable[[], Generator[Any, None, None]]) -> list[Any]:
        """The next batch, unless the dataset is empty."""
        feed, loaded = self._feed, self._loaded
        found: list[Any] = []
        with feed.epochs.undone() if isinstance(feed, PythonFeed) else contextlib.nullcontext():
            # The state may be from after its epoch's last batch.
            for _ in range(2 if loaded else 1):
                with contextlib.closing(read_epoch()) as batches:
                    found = found or list(itertools.islice(batches, 1))
        self._loaded = loaded
        return found

    def _go_back(self) -> None:
        before, self._before_peeks, self._peeks = self._before_peeks, None, 0
        if before and self._loaded:
            self.load_state_dict(self._loaded)
        elif before:
            self._epoch, self._has_begun, self._cursor, self._cursor_epoch = before
            self._stream_epoch = -1

    def _refuse_to_guess(self) -> None:
        """A loop that is left after one batch may be a look at the data, or an epoch that the
        trainer cuts short. A pipeline's loader takes it for the second."""
        feed, epoch = self._feed, self._epoch
        if isinstance(feed, PythonFeed) and not feed.has_ended(self._request, self._cursor or b""):
            raise Error(
                "FAILED_PRECONDITION",
                f"since load_state_dict, one batch of epoch {epoch} has been read, and a new "
                f"iterator would skip the rest. Call set_epoch before each epoch: with {epoch} to "
                f"go on from the loaded state, or with {epoch + 1} if that epoch is over",
            )
