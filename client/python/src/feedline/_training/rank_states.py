"""Puts every rank's state in the one that Lightning keeps, which is rank 0's."""

import json
import logging
import time
from collections.abc import Mapping
from typing import Any

from feedline._training.process_group import ProcessGroup

# After an exception, rank 0 may save alone. Its checkpoint matters more than the others' states.
_WAIT_SECONDS = 60
# A TCPStore refuses a value of more than 8 MiB.
_PIECE = 4 << 20

_log = logging.getLogger("feedline")


def with_other_ranks(state: dict[str, Any], identity: str) -> dict[str, Any]:
    """Each rank calls it at the same step. Only rank 0 waits, and only its result differs."""
    group = ProcessGroup.current()
    if group is None:
        return state
    key = f"state/{identity}/{group.count(f'state/{identity}', 1)}"
    if group.rank:
        _post(group, f"{key}/{group.rank}", json.dumps(state))
        return state
    deadline, others = time.monotonic() + _WAIT_SECONDS, []
    for rank in range(1, group.size):
        if (text := _collect(group, f"{key}/{rank}", deadline)) is None:
            _log.warning(
                "Rank %d did not save within %d s, so the checkpoint lacks its loader's state. "
                "A resume will replay its part of the epoch",
                rank,
                _WAIT_SECONDS,
            )
            return state
        others.append(json.loads(text))
    return state | {"other_ranks": others}


def of_this_rank(state: Mapping[str, Any]) -> Mapping[str, Any]:
    others = state.get("other_ranks") if isinstance(state, Mapping) else None
    group = ProcessGroup.current()
    if not isinstance(others, list) or group is None or len(others) != group.size - 1:
        return state
    return others[group.rank - 1] if group.rank else state


def _post(group: ProcessGroup, key: str, text: str) -> None:
    starts = range(0, len(text), _PIECE)
    for number, start in enumerate(starts):
        group.set(f"{key}/{number}", text[start : start + _PIECE])
    group.set(key, str(len(starts)))


def _collect(group: ProcessGroup, key: str, deadline: float) -> str | None:
    while (count := group.pop(key)) is None:
        if time.monotonic() > deadline:
            return None
        time.sleep(0.002)
    return "".join(group.pop(f"{key}/{number}") or "" for number in range(int(count)))
