"""Notices what goes wrong in a traced function without raising: a random draw, which would be the
same for every element, and a torchvision transform, which returns what it doesn't know unchanged.

While any thread traces, a few functions of the libraries are wrapped. Other threads pass through.
"""

import abc
import contextlib
import contextvars
import functools
import importlib
import os
import pickle
import random
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline._base import libraries, random_generators

_VALUE_MODULE = "feedline._trace.tracer"
# These ask the system for random bytes to name a file, or for a copy that they then overwrite.
_HARMLESS = ("/tempfile.py", "/copy.py", "/numpy/random/_pickle.py")


class TraceMonitor:
    """Records the random draws made during one call of a traced function."""

    def __init__(self, function: Any) -> None:
        self._own = random_generators.find(function).generators
        self._seeded: list[Any] = []
        self._drawn: list[str] = []
        # Where it asked the system for random bytes, and for which generator, if that is known.
        self.entropy: dict[object, Sequence[traceback.FrameSummary]] = {}
        self.note_states()

    def note_states(self) -> None:
        watched = {**self._own, **random_generators.global_generators()}
        self._states = {
            name: (generator, _state_of(generator))
            for name, generator in watched.items()
            if generator not in self._seeded
        }

    def drawn_from(self) -> list[str]:
        """The names of the generators that have been drawn from so far."""
        self._drawn += [
            name
            for name, (generator, state) in self._states.items()
            if _state_of(generator) != state
        ]
        return self._drawn

    def note_seeding(self, generator: Any) -> None:
        """The function has seeded `generator` itself, so its later draws are meant as constants."""
        self.drawn_from()
        self.entropy.pop(generator, None)
        self._seeded.append(generator)
        self.note_states()


_monitors: contextvars.ContextVar[tuple[TraceMonitor, ...]] = contextvars.ContextVar(
    "monitors", default=()
)
_lock = threading.RLock()
_users = 0
_undo = contextlib.ExitStack()
_has_wrapped_torch = False


@contextlib.contextmanager
def monitored(function: Any) -> Iterator[TraceMonitor]:
    global _users, _has_wrapped_torch
    monitor = TraceMonitor(function)
    with _lock:
        _users += 1
        if _users == 1:
            _wrap_libraries()
        _wrap_torch()
    token = _monitors.set((*_monitors.get(), monitor))
    try:
        yield monitor
    finally:
        _monitors.reset(token)
        with _lock:
            _users -= 1
            if _users == 0:
                _undo.close()
                _has_wrapped_torch = False


def _state_of(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.BitGenerator):
        return pickle.dumps(generator.state), _children_of(generator)
    if isinstance(generator, np.random.SeedSequence):
        return generator.n_children_spawned
    if isinstance(generator, np.random.RandomState):
        return pickle.dumps(generator.get_state(legacy=False))
    return bytes(generator.get_state().tolist())


def _children_of(generator: Any) -> object:
    return getattr(getattr(generator, "seed_seq", None), "n_children_spawned", None)


def _replace(owner: Any, name: str, new: Any) -> None:
    _undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, new)


def _before(owner: Any, name: str, note: Callable[..., None]) -> None:
    """Has `note` see the arguments of each call that a traced function makes."""
    original = getattr(owner, name)

    def wrapped(*arguments: Any, **options: Any) -> Any:
        if _monitors.get():
            note(*arguments, *options.values())
        return original(*arguments, **options)

    _replace(owner, name, wrapped)


def _note_entropy(generator: object = None) -> None:
    stack = [frame for frame in traceback.extract_stack() if frame.filename != __file__]
    for frame in reversed(stack):
        if frame.filename.endswith(_HARMLESS) or libraries.is_feedline(frame.filename):
            return
        if not libraries.is_standard(frame.filename):
            break
    for monitor in _monitors.get():
        monitor.entropy[generator or object()] = stack


def _note_seed(generator: Any, seed: Any = None, *_: Any) -> None:
    if seed is None:
        _note_entropy(generator)
    else:
        for monitor in _monitors.get():
            monitor.note_seeding(generator)


def _wrap_seeding(module: str, name: str) -> None:
    generator = random_generators.global_generators()[module]
    _before(sys.modules[module], name, functools.partial(_note_seed, generator))


def _wrap_libraries() -> None:
    # `secrets`, SystemRandom and NumPy's unseeded generators all call random._urandom.
    _before(os, "urandom", lambda *_: _note_entropy())
    _before(random, "_urandom", lambda *_: _note_entropy())
    _before(random.Random, "seed", _note_seed)
    _wrap_seeding("random", "seed")
    _wrap_seeding("numpy.random", "seed")
    _replace(np.random.mtrand, "_MT19937", MT19937)
    bootstrap: Any = importlib._bootstrap
    load = bootstrap._find_and_load

    def load_unwatched(*arguments: Any) -> Any:
        monitors = _monitors.get()
        for monitor in monitors:
            monitor.drawn_from()
        token = _monitors.set(())
        try:
            return load(*arguments)
        finally:
            _monitors.reset(token)
            for monitor in monitors:
                _wrap_torch()
                monitor.note_states()

    _replace(bootstrap, "_find_and_load", load_unwatched)


class _AcceptsBaseInstances(abc.ABCMeta):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls.__bases__)


class MT19937(np.random.MT19937, metaclass=_AcceptsBaseInstances):
    """RandomState(seed) makes one from the system's bytes, and only then gives it the seed."""

    def _legacy_seeding(self, seed: Any) -> None:
        for monitor in _monitors.get() if seed is not None else ():
            with contextlib.suppress(KeyError):
                monitor.entropy.popitem()
        super()._legacy_seeding(seed)


def _wrap_torch() -> None:
    global _has_wrapped_torch
    with _lock:
        torch: Any = sys.modules.get("torch")
        if _has_wrapped_torch or not (hasattr(torch, "nn") and hasattr(torch, "manual_seed")):
            return
        _has_wrapped_torch = True
        _wrap_seeding("torch", "manual_seed")
        hook = torch.nn.modules.module.register_module_forward_pre_hook(_refuse_torchvision)
        _undo.callback(hook.remove)


def _refuse_torchvision(module: Any, inputs: Any) -> None:
    is_transform = any(kind.__module__.startswith("torchvision.") for kind in type(module).__mro__)
    if _monitors.get() and is_transform and _holds_placeholder(inputs):
        raise TypeError(
            f"torchvision's {type(module).__name__} can't be traced; "
            "fl.from_torchvision(transform) turns it into steps of fl.image"
        )


def _holds_placeholder(given: Any) -> bool:
    if isinstance(given, dict):
        given = list(given.values())
    if isinstance(given, list | tuple):
        return any(map(_holds_placeholder, given))
    return any(kind.__module__ == _VALUE_MODULE for kind in type(given).__mro__)
