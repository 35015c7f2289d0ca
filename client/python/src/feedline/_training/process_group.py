"""What the loaders of a PyTorch process group tell each other through the group's store.

Each rank reads only its slice of every batch. That is right only if all ranks read the same epochs
of the same data with the same seed, so each notes what it reads and checks the others' notes. A
rank makes a few requests an epoch. Loaders are matched by what they read, since one rank may have
more of them than another.
"""

import collections
import contextlib
import json
import logging
import os
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
import torch.distributed as dist

from feedline._base.error import Error
from feedline._datasets.orders import seed_of
from feedline._transport.messages import have_same_data
from feedline.v1.service_pb2 import StreamHeader

# A wait is logged once it has lasted this long.
_QUIET_SECONDS = 1
# After waiting this long for rank 0's seed, a rank assumes that rank 0 has no such loader.
_OFFER_SECONDS = 10

_log = logging.getLogger("feedline")


def has_group() -> bool:
    return bool(dist.is_available() and dist.is_initialized())


def torch_seed() -> int:
    """What `torch.manual_seed` was given, as an int64."""
    return seed_of(torch)


class ProcessGroup:
    """This process's view of the default process group."""

    _current: ClassVar["ProcessGroup | None"] = None

    @classmethod
    def current(cls) -> "ProcessGroup | None":
        """None unless there are several ranks."""
        if not has_group() or dist.get_world_size() == 1:
            cls._current = None
        elif cls._current is None or cls._current._world() is not dist.group.WORLD:
            cls._current = cls()
        return cls._current

    def __init__(self) -> None:
        self.rank: int = dist.get_rank()
        self.size: int = dist.get_world_size()
        # Holding the group or its store would keep the port after destroy_process_group.
        self._world = weakref.ref(dist.group.WORLD)
        self._prefix = ""
        self._counts: collections.Counter[str] = collections.Counter()
        # This rank's own seed, and the one agreed on, when that was last done.
        self.last_seeds: tuple[int, str] | None = None

    def count(self, key: str, more: int = 0) -> int:
        """Adds to a counter that only this rank sees, and returns it."""
        self._counts[key] += more
        return self._counts[key]

    def add(self, key: str, more: int) -> int:
        """Adds to a counter that all ranks share, and returns it."""
        return int(_store().add(self._key(key), more))

    def set(self, key: str, value: str) -> None:
        _store().set(self._key(key), value)

    def get(self, key: str) -> str | None:
        key = self._key(key)
        return str(_store().get(key).decode()) if _store().check([key]) else None

    def pop(self, key: str) -> str | None:
        """As `get`, and frees the value."""
        if (value := self.get(key)) is not None:
            _store().delete_key(self._key(key))
        return value

    def propose(self, key: str, value: str) -> str:
        """Returns the value of the first rank that proposed one."""
        return str(_store().compare_set(self._key(key), "", value).decode())

    def wait(self, is_over: Callable[[float], bool], why: str) -> None:
        """Waits as long as a collective would. It polls, since the store's wait ignores Ctrl-C."""
        start, is_logged = time.monotonic(), False
        while not is_over(waited := time.monotonic() - start):
            timeout = _timeout()
            if not is_logged and waited >= min(_QUIET_SECONDS, timeout / 2):
                _log.warning("rank %d waits up to %g s: %s", self.rank, timeout, why)
                is_logged = True
            if waited >= timeout:
                raise Error("FAILED_PRECONDITION", f"rank {self.rank} waited {timeout:g} s: {why}")
            time.sleep(min(0.002 + waited / 10, 0.5))

    def _key(self, key: str) -> str:
        if not self._prefix:
            # A launcher's store outlives a group, so each new group needs keys of its own.
            attempt = f"feedline/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"
            self._prefix = f"{attempt}/{_store().add(f'{attempt}/lives/{self.rank}', 1)}"
        return f"{self._prefix}/{key}"


class SharedSeed:
    """Rank 0's `torch.initial_seed()`, for one loader on all ranks.

    Rank 0 offers its seed as soon as it has the loader, so that another rank can begin without it.
    The first rank to need the seed settles it for all. A rank that has been reseeded in between
    assumes that rank 0 has been too, and waits for it.
    """

    def __init__(self, group: ProcessGroup, spec_fingerprint: int, may_be_alone: bool) -> None:
        self._group, self._may_be_alone = group, may_be_alone
        self._key = f"seed/{spec_fingerprint}/{group.count(f'seed/{spec_fingerprint}', 1)}"
        self._own_at_first = torch_seed()
        if group.rank == 0:
            group.set(f"{self._key}/offer", str(self._own_at_first))
            group.set("seed/latest", str(self._own_at_first))

    def settle(self) -> int:
        group, own = self._group, torch_seed()
        agreed = str(own)

        def is_settled(waited: float) -> bool:
            nonlocal agreed
            if found := group.get(self._key) or self._offer(own, waited):
                agreed = found
            return bool(found)

        if group.rank == 0:
            group.set("seed/latest", agreed)
        else:
            group.wait(
                is_settled,
                "the loader has no seed, so it needs that of rank 0, which has not used it. Give "
                "it a seed, or distributed=False if this rank reads alone",
            )
        agreed = group.propose(self._key, agreed)
        group.last_seeds = (own, agreed)
        return int(agreed)

    def _offer(self, own: int, waited: float) -> str | None:
        group = self._group
        offer = group.get(f"{self._key}/offer")
        if offer and own == self._own_at_first:
            return offer
        if waited < min(_OFFER_SECONDS, _timeout() / 2):
            return None
        latest = group.get("seed/latest")
        last_own, last_agreed = group.last_seeds or (own, "")
        if latest is None:
            return "0" if self._may_be_alone else None
        is_stale = latest == offer or (own != last_own and latest == last_agreed)
        return None if is_stale else latest


class EpochCheck:
    """Checks that all ranks read one epoch alike. Making it records that this rank has begun.

    Args:
        paths: Tells apart pipelines that differ only in the paths of their files.
        peeked: Epochs that this rank left after one batch, with no `set_epoch` since.
    """

    def __init__(
        self, group: ProcessGroup, header: StreamHeader, paths: str, epoch: int, peeked: list[int]
    ) -> None:
        self._group, self._header, self._epoch, self._peeked = group, header, epoch, peeked
        # Ranks that each have a stream of their own need no common order.
        is_own = header.description.execution.rank_slicing.startswith("each rank has a stream")
        self._seed = 0 if is_own else header.seed
        data = f"{header.spec_fingerprint}/{header.data_fingerprint}"
        self._key = f"pass/{data}/{self._seed}"
        # Ranks may have the same data at other paths, so it takes both to find the counterparts.
        self._names = [f"paths/{paths}/{epoch}", f"data/{data}/{epoch}"]
        self._records: list[str] = []
        number = group.count(f"{self._key}/{epoch}/begun", 1)
        self._ranks = 0
        with self._unless_store_is_gone():
            self._ranks = group.add(f"{self._key}/{epoch}/begun/{number}", 1)

    def compare(self, mismatch: str) -> None:
        """Compares data and seeds. It comes after the first batch, since one rank may peek."""
        group, header = self._group, self._header
        own = [group.rank, header.data_fingerprint, header.content_fingerprint, self._seed]
        self._records = [f"{name}/{group.count(name, 1)}" for name in self._names]
        with self._unless_store_is_gone():
            for record in self._records:
                rank, data, content, seed = json.loads(group.propose(record, json.dumps(own)))
                other = StreamHeader(data_fingerprint=data, content_fingerprint=content)
                if not have_same_data(header, other):
                    problem = mismatch
                elif seed != self._seed:
                    problem = f"have the seeds {seed} and {self._seed}. Give the loaders one seed"
                else:
                    continue
                problem = (
                    f"ranks {rank} and {group.rank} divide epoch {self._epoch}, but {problem}; or "
                    "use distributed=False if each is to read all of its own"
                )
                group.set(f"{record}/problem", problem)
                raise Error("FAILED_PRECONDITION", problem)

    def end(self) -> None:
        """Fails unless other ranks have begun the epoch too, and so read the other slices."""
        group, key = self._group, f"{self._key}/{self._epoch}"
        number = group.count(f"{key}/ended") + 1
        # After a peek, it takes every rank's note to know that none has read that epoch through.
        needed = group.size if self._peeked else 2

        def have_begun(_: float) -> bool:
            ranks = group.add(f"{key}/begun/{number}", 0)
            self._raise_problems()
            return ranks >= needed

        with self._unless_store_is_gone(is_quiet=self._ranks >= needed):
            group.set(f"{key}/ended/{number}", str(group.rank))
            group.wait(
                have_begun,
                f"it has read its slice of epoch {self._epoch}, which "
                f"{'not all ranks have' if self._peeked else 'no other rank has'} begun. "
                "If this rank is to read alone, as for validation, make the loader with "
                "distributed=False. If it has peeked at a batch, and so is an epoch ahead, call "
                "set_epoch before each epoch",
            )
        group.count(f"{key}/ended", 1)

    def _raise_problems(self) -> None:
        group = self._group
        for record in self._records:
            if problem := group.get(f"{record}/problem"):
                raise Error("FAILED_PRECONDITION", problem)
        for epoch in self._peeked:
            ended = f"{self._key}/{epoch}/ended"
            if rank := group.get(f"{ended}/{group.count(ended) + 1}"):
                raise Error(
                    "FAILED_PRECONDITION",
                    f"rank {group.rank} took one batch of epoch {epoch} and moved on, while rank "
                    f"{rank} read it to its end, so they now read different epochs. Call set_epoch "
                    "before each epoch, or peek through a loader with distributed=False",
                )

    @contextlib.contextmanager
    def _unless_store_is_gone(self, is_quiet: bool = True) -> Iterator[None]:
        """The store may live in rank 0, which is free to exit once it has read its slice."""
        try:
            yield
        except dist.DistError as error:
            if not is_quiet:
                _log.warning("the ranks' epochs can't be compared without their store: %s", error)


def _store() -> Any:
    return dist.distributed_c10d._get_default_store()


def _timeout() -> float:
    group = dist.group.WORLD
    try:
        timeout = group._get_backend(group._device_types[0]).options._timeout
    except (AttributeError, IndexError, RuntimeError):  # Not every backend tells.
        timeout = _store().timeout
    return float(timeout.total_seconds())
