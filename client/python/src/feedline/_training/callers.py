"""Finds out which training library is calling a loader.

These libraries take any iterable, and tell it nothing of what they do with it: that they divide its
batches among the ranks, hold one back, or go by its first length for ever. So the loader looks at
its callers, once for each iterator and each `len`. Nothing here imports them.
"""

import dis
import enum
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

_LIGHTNING = ("lightning.", "pytorch_lightning.", "lightning_fabric.")


class AccelerateMode(enum.Enum):
    """How Accelerate divides what a torch DataLoader around the loader gives it."""

    # Every rank reads everything, and keeps a part.
    SHARDS = enum.auto()
    # Rank 0 reads everything, and sends the others their parts.
    DISPATCHES = enum.auto()


def accelerate_mode() -> AccelerateMode | None:
    for frame in _frames("accelerate.data_loader"):
        # Accelerate's classes override __class__, so isinstance would mislead.
        names = {kind.__name__ for kind in type(frame.f_locals.get("self")).__mro__}
        if "DataLoaderDispatcher" in names:
            return AccelerateMode.DISPATCHES
        if names & {"IterableDatasetShard", "DataLoaderShard"}:
            return AccelerateMode.SHARDS
    return None


def may_use_accelerate() -> bool:
    return "accelerate" in sys.modules


def accelerate_skips() -> int | None:
    """If Accelerate is taking a DataLoader apart to make one that skips batches: how many."""
    for frame in _frames("accelerate.data_loader", "skip_first_batches"):
        return int(frame.f_locals["num_batches"])
    return None


def accelerate_sorts_objects() -> bool:
    """Whether `prepare` is asking what kind of thing it has been given."""
    return any(_frames("accelerate.accelerator", "_prepare_one"))


def preparing_accelerator() -> Any:
    frames = _frames("accelerate.accelerator", "prepare_data_loader")
    return next((frame.f_locals["self"] for frame in frames), None)


def accelerate_saves() -> bool:
    return any(_frames("accelerate.checkpointing", "save_accelerator_state"))


def torchdata_saves() -> bool:
    """Whether StatefulDataLoader is calling. It saves at the right time, even with Accelerate."""
    return any(_frames("torchdata."))


def lightning_measures() -> bool:
    return any(_frames(_LIGHTNING, "sized_len"))


def hugging_face_measures() -> bool:
    return any(_frames("transformers.trainer", "set_initial_training_values"))


def hugging_face_epoch() -> int | None:
    """Trainer's count of epochs, if it is in one."""
    epochs = (
        frame.f_locals.get("epoch")
        for frame in _frames("transformers.trainer", ("_run_epoch", "_inner_training_loop"))
    )
    return next((epoch for epoch in epochs if isinstance(epoch, int)), None)


def lightning_reads() -> bool:
    return any(_frames(_LIGHTNING))


def lightning_saves() -> bool:
    """Whether Trainer or Fabric is saving a checkpoint, which all ranks do together."""
    asks = _frames(_LIGHTNING, ("_state_dicts", "_convert_stateful_objects_in_state"))
    return any(asks) and any(_frames(_LIGHTNING, ("save_checkpoint", "save")))


def lightning_sets_epoch() -> bool:
    return any(_frames(_LIGHTNING, "_set_sampler_epoch"))


def lightning_reads_ahead() -> bool:
    """Given no length, Lightning holds one batch back to learn which is the last."""
    fetcher = _caller(_LIGHTNING, "prefetch_batches")
    return fetcher is not None and fetcher.length is None and fetcher.prefetch_batches > 0


def lightning_epoch() -> int | None:
    """The coming epoch, if Lightning is fetching a first batch before it calls set_epoch."""
    for frame in _frames(_LIGHTNING, "setup_data"):
        if progress := getattr(frame.f_locals["self"], "epoch_progress", None):
            return int(progress.current.processed)
    return None


def lightning_unloaded_state(loader: object) -> Any:
    """The loader's state in a checkpoint. Lightning loads it late, and not at an epoch's end."""
    for frame in _frames(_LIGHTNING, "setup_data"):
        loop = frame.f_locals["self"]
        states = getattr(loop, "_combined_loader_states_to_load", None)
        if states and loop._data_fetcher is None:
            stateful = [
                own for own in loop._combined_loader.flattened if hasattr(own, "state_dict")
            ]
            if len(stateful) == len(states):
                return dict(zip(map(id, stateful), states, strict=True)).get(id(loader))
    return None


def lightning_goes_on_within_epoch() -> bool | None:
    """Whether Lightning expects the rest of an epoch. None unless it is starting an epoch."""
    for frame in _frames(_LIGHTNING, "on_advance_start"):
        loop = frame.f_locals["self"]
        progress = loop.epoch_loop.batch_progress
        is_within = 0 < progress.current.ready < loop.max_batches and not progress.is_last_batch
        return bool(is_within or loop.trainer.ckpt_path is None)
    return None


def is_peeking(frame: FrameType) -> bool:
    """Whether the frame is at the inner call of `next(iter(...))`."""
    if not {"iter", "next"}.issubset(frame.f_code.co_names):
        return False
    steps = [
        step
        for step in dis.get_instructions(frame.f_code)
        if step.opname not in ("PRECALL", "PUSH_NULL", "EXTENDED_ARG")
    ]
    calls = [step for step in steps if step.offset >= frame.f_lasti][:2]
    names = [step.argval for step in steps if step.offset < frame.f_lasti][::-1]
    if [(step.opname.split("_")[0], step.arg) for step in calls] != [("CALL", 1)] * 2:
        return False
    return "iter" in names and names[names.index("iter") :][:2] == ["iter", "next"]


def _caller(modules: tuple[str, ...], attribute: str) -> Any:
    callers = (frame.f_locals.get("self") for frame in _frames(modules))
    return next(
        (caller for caller in callers if attribute in getattr(caller, "__dict__", ())), None
    )


def _frames(
    modules: str | tuple[str, ...], functions: str | tuple[str, ...] = ()
) -> Iterator[FrameType]:
    """The callers' frames in `modules`, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        name = frame.f_code.co_name
        is_named = (
            name == functions if isinstance(functions, str) else not functions or name in functions
        )
        if is_named and str(frame.f_globals.get("__name__")).startswith(modules):
            yield frame
        frame = frame.f_back
