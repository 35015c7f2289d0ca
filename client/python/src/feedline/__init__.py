"""Client for Feedline: describe a pipeline here, and a daemon runs it and streams the batches."""

import importlib
from typing import TYPE_CHECKING

from feedline import _pickles
from feedline._base import spelling

_pickles.register_old_modules()

if TYPE_CHECKING:
    from feedline._api import *  # noqa: F403
else:
    # Names are loaded when they are first used. A script that gives a PyTorch dataset to
    # feedline.torch uses none, and so does without the memory that gRPC and the tracer take.
    _MODULES = ("audio", "image", "math", "strings", "text")
    _FRAMEWORKS = ("jax", "ray", "tensorflow", "torch", "transformers")

    def __getattr__(name):
        if name in _MODULES + _FRAMEWORKS:
            return importlib.import_module(f"feedline.{name}")
        if name.startswith("_") and name != "__all__":
            raise spelling.no_attribute("feedline", name, ())
        api = importlib.import_module("feedline._api")
        if name not in (*api.__all__, "__all__"):
            raise spelling.no_attribute("feedline", name, api.__all__)
        return globals().setdefault(name, getattr(api, name))

    def __dir__():
        return [*globals().keys() | __getattr__("__all__")]
