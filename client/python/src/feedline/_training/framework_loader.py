"""The part of PyTorch's loader that keeps step with other ranks and with training frameworks."""

import contextlib
from collections.abc import Generator, Iterator, Mapping
from typing import Any

from feedline._base.error import Error, invalid
from feedline._datasets.epoch_follower import EpochFollower
from feedline._datasets.failure import Failure
from feedline._training import callers, process_group, rank_states, with_accelerate
from feedline._training.device_mesh import data_parallel_part
from feedline._training.peeking_loader import PeekingLoader
from feedline._training.python_feed import PythonFeed
from feedline._training.repeated_work import log_repeated_epoch
from feedline._training.torch_feeds import Source

# How many abandoned epochs are checked. Each costs a request to the process group's store.
_MAX_PEEKS = 8


class FrameworkLoader(PeekingLoader):
    def __init__(self, dataset: Any, source: Source, is_shuffled: bool, **options: Any) -> None:
        # Epochs that were left after one batch, since the last set_epoch or complete epoch.
        self._peeked: list[int] = []
        # How far the framework's count of epochs is ahead of this one's.
        self._epoch_shift = 0
        # A state has been loaded, and the trainer has had no batch since.
        self._is_just_loaded = False
        # The epoch that Lightning has begun last.
        self._lightnings_epoch: int | None = None
        self._is_shuffled = is_shuffled
        self._accelerator: Any = None
        self._follower = EpochFollower(source.with_epoch)
        self._has_dataset_epoch = source.with_epoch is dataset
        super().__init__(dataset, source.feed, **options)
        self._update_group()

    def set_epoch(self, epoch: int) -> None:
        goes_on = callers.lightning_goes_on_within_epoch()
        # On resuming, Lightning may count an epoch that was cut short or has no batches.
        if goes_on is not None and self._is_just_loaded and not self._is_endless:
            is_over = not goes_on and self._cursor_epoch == self._epoch
            self._epoch_shift = epoch - (self._epoch + is_over)
        elif goes_on is not None and self._lightnings_epoch == epoch - 1 and not self._is_endless:
            # Beside a longer loader, this one is read again and again within Lightning's epoch.
            self._epoch_shift = min(self._epoch_shift, epoch - self._epoch - self._has_begun)
        if goes_on is not None:
            self._lightnings_epoch = epoch
        if goes_on is not None or callers.hugging_face_epoch() is not None:
            epoch = max(epoch - self._epoch_shift, 0)
        self._set_own_epoch(epoch, is_lightnings=callers.lightning_sets_epoch())

    def __len__(self) -> int:
        # Lightning asks for the length first, which may depend on the state.
        if not self._is_just_loaded and (state := callers.lightning_unloaded_state(self)):
            self.load_state_dict(state)
        if self._is_endless:
            return super().__len__()
        self._update_rank()
        # Lightning would end the epoch by its count of steps, which were of another size.
        if self._is_regrouped() and callers.lightning_measures():
            raise TypeError("the steps of this epoch differ in size")
        if self.description.cardinality >= 0 or self.description.execution.fixed_length:
            return super().__len__()
        # Lightning and Hugging Face keep the first epoch's length, and would cut a longer one.
        if callers.lightning_measures():
            raise TypeError("the epochs may differ in length")
        self._settle_seed()
        length = super().__len__()
        if callers.hugging_face_measures() and length != self._lengths.batches(self._epoch + 1):
            raise TypeError("the epochs differ in length")
        return length

    def state_dict(self) -> dict[str, Any]:
        if self._accelerate_mode and self._reading and not callers.torchdata_saves():
            raise Error(
                "FAILED_PRECONDITION",
                "Accelerate has read ahead of the trainer, so the loader's state would lose "
                "batches. Resume with set_epoch and skip_first_batches, or prepare the loader "
                "itself rather than a DataLoader around it",
            )
        state, feed = super().state_dict(), self._feed
        is_own = isinstance(feed, PythonFeed) and not (feed.is_divided and self._is_distributed)
        if is_own and callers.lightning_saves():
            return rank_states.with_other_ranks(state, feed.identity(self._request))
        return state

    def load_state_dict(self, state: Mapping[str, Any], *, allow_changes: bool = False) -> None:
        self._update_rank()
        state = rank_states.of_this_rank(state)
        try:
            super().load_state_dict(state, allow_changes=allow_changes)
        except Error:
            if self._current_rank_and_size() == (self._request.rank, self._request.world_size):
                raise
            # The launcher's processes may never form a group.
            self._update_rank(expects_group=False)
            super().load_state_dict(state, allow_changes=allow_changes)
        self._is_seed_settled = self._is_seed_loaded = self._is_just_loaded = True
        self._was_read_without_group = False
        self._peeked, self._epoch_shift = [], 0
        self._note_loaded()
        self._follower.note()

    def _is_regrouped(self) -> bool:
        cursor = self._cursor if self._cursor_epoch == self._epoch else None
        feed = self._feed
        return bool(
            cursor and isinstance(feed, PythonFeed) and feed.is_regrouped(self._request, cursor)
        )

    def _set_own_epoch(self, epoch: int, is_lightnings: bool = False) -> None:
        super().set_epoch(epoch)
        self._peeked = []
        # With a DataLoader, Lightning tells the sampler but not the dataset.
        if not (is_lightnings and self._has_dataset_epoch):
            self._follower.set_epoch(epoch)

    def _join(self, accelerator: Any) -> None:
        """Called by `accelerator.prepare`."""
        self._accelerator = accelerator
        mesh = getattr(accelerator, "torch_device_mesh", None)
        if mesh is not None and self._own_world_size is None and self._is_distributed:
            self._own_rank, self._own_world_size = data_parallel_part(mesh)
        if isinstance(self._feed, PythonFeed):
            if accelerator.split_batches and accelerator.num_processes > 1:
                raise invalid(
                    "the loader's batch_size is for each rank, so leave out Accelerate's "
                    "split_batches, and divide batch_size by the number of processes"
                )
            self._feed.epochs.divide_as_accelerate(accelerator.even_batches)
            self._open_for_rank(self._request.rank, self._request.world_size, self._request.seed)
        self._update_rank()

    def _read_after(self, skipped: int, trainers_epoch: int | None) -> Iterator[Any]:
        """For `skip_first_batches`. A state that has been loaded knows the place better."""
        is_within = self._is_just_loaded and self._cursor_epoch == self._epoch
        if trainers_epoch is not None and self._is_just_loaded:
            self._epoch_shift, skipped = trainers_epoch - self._epoch, 0
        elif trainers_epoch is not None:
            self._set_own_epoch(trainers_epoch)
        is_empty = True
        for batch in self._iterate(0 if is_within else skipped):
            is_empty = False
            yield batch
        # Saved after an epoch's last batch, which the script counts as the start of the next.
        if is_empty and is_within and skipped == 0 and trainers_epoch is None:
            yield from self._iterate()

    def _iterate(self, skip: int = 0, is_peek: bool = False) -> "_Iterator":
        batches = self._read_with_ranks(skip, is_peek)
        return _Iterator(self, self._announced(batches) if self._accelerator else batches)

    def _announced(self, batches: Generator[Any, None, None]) -> Generator[Any, None, None]:
        feed = self._feed
        with contextlib.closing(batches), with_accelerate.announced(self._accelerator) as progress:
            for batch in batches:
                if not self._is_endless and self._is_at_last_batch():
                    progress.end(
                        feed.epochs.last_step_size(self._request)
                        if isinstance(feed, PythonFeed)
                        else None
                    )
                yield batch

    def _read_with_ranks(self, skip: int, is_peek: bool) -> Generator[Any, None, None]:
        if (chosen := self._follower.chosen()) is not None:
            self._set_own_epoch(chosen)
        if self._will_go_back(is_peek):
            found = self._peek(lambda: self._read_epoch(0))
            self._follower.note()
            yield from found
        else:
            yield from self._read_epoch(skip)

    def _read_epoch(self, skip: int) -> Generator[Any, None, None]:
        is_read_ahead = callers.lightning_reads_ahead()
        if not is_read_ahead:
            self._is_just_loaded = False
        elif not self._is_just_loaded and (coming := callers.lightning_epoch()) is not None:
            self._set_own_epoch(max(coming - self._epoch_shift, 0), is_lightnings=True)
        self._accelerate_mode = callers.accelerate_mode()
        awaits_group = self._is_distributed and not process_group.has_group()
        self._update_rank(expects_group=False)
        self._settle_seed()
        if isinstance(self._feed, PythonFeed) and callers.lightning_reads():
            self._feed.epochs.allow_padding()
        self._was_read_without_group = awaits_group
        self._begin()
        if self._accelerator:
            self._follower.set_epoch(self._epoch)
            # As Accelerate's own loader does.
            if not self._has_dataset_epoch and hasattr(self._dataset, "set_epoch"):
                self._dataset.set_epoch(self._epoch)
        if skip:
            self._reopen()
            self._stream.skip(skip)
        check, epoch, peeked = self._begin_epoch_check(), self._epoch, self._peeked
        batches = self._read(is_read_ahead)
        with contextlib.closing(batches):
            for number, batch in enumerate(batches):
                if number == 0 and not self._is_endless:
                    self._peeked = [*peeked, epoch]
                    self._follower.note()
                yield batch
                if number == 0:
                    self._peeked, self._is_just_loaded, self._loaded = peeked, False, None
                    if check:
                        check.compare(self._feed.mismatch)
                if awaits_group and process_group.has_group():
                    awaits_group = False
                    self._refuse_if_rank_changed()
        if self._is_shuffled and self._own_seed is None and self._variation is None:
            log_repeated_epoch(self._stream._header, epoch)
        if skip:  # It may have gone into the next epoch.
            self._stream_epoch = -1
        if check and process_group.ProcessGroup.current() is self._group:
            check.end()
        self._peeked, self._loaded = [], None

    def _begin_epoch_check(self) -> process_group.EpochCheck | None:
        self._peeked = [epoch for epoch in self._peeked[-_MAX_PEEKS:] if epoch != self._epoch]
        group = self._group
        if group is None or self._accelerate_mode is callers.AccelerateMode.DISPATCHES:
            return None
        if not self._feed.is_divided:
            return None
        if self._own_rank not in (None, group.rank) or not self._uses_whole_group(group):
            return None
        identity = self._feed.identity(self._request)
        return process_group.EpochCheck(
            group, self._stream._header, identity, self._epoch, self._peeked
        )

    def _count_examples(self) -> int:
        epoch = self._epoch_to_measure()
        self._update_rank()
        if not self.description.execution.fixed_length:
            self._settle_seed()
        return self._lengths.examples(epoch)


class _Iterator:
    """Goes on after an exception in the user's dataset, which a generator could not."""

    def __init__(self, loader: FrameworkLoader, batches: Generator[Any, None, None]) -> None:
        self._loader, self._batches = loader, batches

    def __iter__(self) -> "_Iterator":
        return self

    def __next__(self) -> Any:
        batch = next(self._batches)
        if not isinstance(batch, Failure):
            return batch
        if isinstance(batch.error, StopIteration):
            raise RuntimeError("the dataset raised StopIteration for an index") from batch.error
        raise batch.error

    def __len__(self) -> int:
        return len(self._loader)

    def close(self) -> None:
        self._batches.close()
