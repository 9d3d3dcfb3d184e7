"""Finds the fastest correct code for tensor kernels and ONNX models, and calls it on arrays."""

import importlib
from typing import TYPE_CHECKING

from hone.errors import DaemonError, HoneError, InputError, JobFailed, TrialError
from hone.kernel import Kernel, einsum
from hone.plugins import (
    Artifact,
    Builder,
    Candidate,
    CostModel,
    FeatureExtractor,
    MeasureCallback,
    Mutator,
    Plugin,
    Postprocessor,
    Runner,
    ScheduleRule,
    SearchCallback,
    SearchPolicy,
    Timing,
    Trial,
)
from hone.task import Argument, Task
from hone.trace import Decision, Nest, Step, Trace

if TYPE_CHECKING:
    from hone.client import Client, Job, Options, load, submit, tune
    from hone.function import Function
    from hone.pytorch.backend import explain as explain
    from hone.pytorch.operators import register_operator as register_operator

__all__ = [
    "Argument",
    "Artifact",
    "Builder",
    "Candidate",
    "Client",
    "CostModel",
    "DaemonError",
    "Decision",
    "FeatureExtractor",
    "Function",
    "HoneError",
    "InputError",
    "Job",
    "JobFailed",
    "Kernel",
    "MeasureCallback",
    "Mutator",
    "Nest",
    "Options",
    "Plugin",
    "Postprocessor",
    "Runner",
    "ScheduleRule",
    "SearchCallback",
    "SearchPolicy",
    "Step",
    "Task",
    "Timing",
    "Trace",
    "Trial",
    "TrialError",
    "einsum",
    "load",
    "submit",
    "tune",
]
# They are not in the list above, since `from hone import *` must work without PyTorch.
_NEEDING_PYTORCH = {"explain": "hone.pytorch.backend", "register_operator": "hone.pytorch.operators"}


def _import_client(name: str) -> object:
    """The client needs other packages, which the Python that runs plug-ins may lack."""
    if name in _NEEDING_PYTORCH:
        return getattr(importlib.import_module(_NEEDING_PYTORCH[name]), name)
    if name not in __all__:
        raise AttributeError(f"module 'hone' has no attribute '{name}'")
    return getattr(importlib.import_module("hone.client"), name)


if not TYPE_CHECKING:
    __getattr__ = _import_client
