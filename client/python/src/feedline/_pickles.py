"""Keeps the pickles of release 0.1 readable.

A pickle names the module of each object's class, and checkpoints hold datasets and batches. These
classes have moved since, so each old module gets a stand-in that has only them.
"""

import functools
import importlib
import sys
import types

# The old module, the present one, and the classes.
_MOVED = [
    ("_credentials", "_transport.credentials", ["TLS"]),
    ("_dataset", "_spec.dataset", ["Dataset"]),
    ("_description", "_client.description", ["Description"]),
    ("_error", "_base.error", ["Error"]),
    ("_functions", "_trace.basic_functions", ["FixedLen", "FixedLenSequence", "Ragged", "VarLen"]),
    ("_options", "_spec.options", ["Options"]),
    ("_outline", "_spec.outlines", ["Outline"]),
    ("_tensors", "_base.tensors", ["RaggedTensor", "SparseTensor", "Tensor"]),
    ("_untraceable", "_trace.trace_errors", ["TraceError"]),
]


def register_old_modules() -> None:
    for old, present, classes in _MOVED:
        stand_in = sys.modules[f"feedline.{old}"] = types.ModuleType(f"feedline.{old}")
        vars(stand_in)["__getattr__"] = functools.partial(_find, present, classes)


def _find(present: str, classes: list[str], name: str) -> object:
    if name not in classes:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"feedline.{present}"), name)
