"""The part of PyTorch's loader that gives a PyTorch dataset another order than earlier loaders."""

import dataclasses
from collections.abc import Generator, Hashable, Mapping
from typing import Any

from feedline._base.error import invalid
from feedline._datasets.variation import Variation
from feedline._training.distributed_loader import DistributedLoader
from feedline._training.families import Member
from feedline._training.feed import Feed
from feedline._training.python_feed import PythonFeed


class VariedLoader(DistributedLoader):
    """families.py explains how. The state holds the outcome, so a resume does not depend on which
    loaders came before."""

    def __init__(self, dataset: Any, feed: Feed, *, seed: int | None, **options: Any) -> None:
        self._variation: Variation | None = None
        self._member: Member | None = None
        if isinstance(feed, PythonFeed):
            self._variation, generator = feed.epochs.variation, feed.epochs.generator
            if seed is None and (feed.seed is None or generator is not None):
                self._member = Member(self._variation, generator)
        # The rank and the world size with which it has joined its family.
        self._joined_as: tuple[int, int] | None = None
        self._is_epoch_set = self._awaits_resume = False
        super().__init__(dataset, feed, seed=seed, **options)

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._is_epoch_set = True

    def state_dict(self) -> dict[str, Any]:
        if self._variation is None:
            return super().state_dict()
        if self._joined_as is None and not self._is_seed_loaded:
            self._update_rank()
            self._settle_seed()
        return super().state_dict() | {"variation": dataclasses.asdict(self._variation)}

    def load_state_dict(self, state: Mapping[str, Any], *, allow_changes: bool = False) -> None:
        if self._variation is None:
            return super().load_state_dict(state, allow_changes=allow_changes)
        own = vars(self._variation)
        before = dict(own)
        own.update(_variation_in(state))
        try:
            # It may draw from a generator that the sampler shares, and that the state then sets.
            if self._member:
                self._member.note_seeding()
            super().load_state_dict(state, allow_changes=allow_changes)
        except BaseException:
            own.update(before)
            raise
        self._awaits_resume = True
        return self._resume_family()

    def _settle_seed(self) -> None:
        super()._settle_seed()
        request = self._request
        part = request.rank, request.world_size
        if self._member is None or self._is_seed_loaded or self._joined_as == part:
            return
        self._joined_as, self._stream_epoch = part, -1
        seed = self._member.join(*self._traits(), self._epoch, self._is_epoch_set)
        if seed is not None and seed != request.seed and self._own_seed is None:
            self._open_for_rank(*part, seed)

    def _begin(self) -> None:
        if self._member and self._variation:
            # The trainer may have seeded PyTorch since it loaded the state.
            self._resume_family()
            self._awaits_resume = False
            epoch, before = self._epoch + self._has_begun, dataclasses.replace(self._variation)
            self._member.begin(epoch, is_within=self._cursor_epoch == epoch)
            if self._variation != before:
                self._stream_epoch = -1
        super()._begin()

    def _read(self, is_read_ahead: bool = False) -> Generator[Any, None, None]:
        batches = super()._read(is_read_ahead)
        if self._member:
            self._member.note_reading(batches)
        return batches

    def _resume_family(self) -> None:
        if self._member and self._awaits_resume:
            self._member.resume(*self._traits(), max(self._epoch, self._cursor_epoch + 1))

    def _traits(self) -> tuple[Hashable, int | None, int]:
        """The kind, the seed and the contents, as a `Member` takes them."""
        header, request = self._stream._header, self._request
        kind = header.spec_fingerprint, request.rank, request.world_size
        assert isinstance(self._feed, PythonFeed)
        content = self._feed.epochs.header().content_fingerprint
        return kind, None if header.ignores_seed else request.seed, content


def _variation_in(state: Mapping[str, Any]) -> dict[str, int]:
    try:
        saved = state["variation"] if "variation" in state else vars(Variation())
        return {name: int(saved[name]) for name in vars(Variation())}
    except (KeyError, TypeError, ValueError) as error:
        raise invalid(f"the state is not what a loader's state_dict gave: {error!r}") from None
