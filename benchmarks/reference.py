"""Holds every program in a comparison of kernels to the answer of plain C loops."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
from cases import Case

from tuning import TOLERANCE, Tuned

Array = numpy.ndarray[Any, Any]


@dataclass
class Reference:
    """A kernel's operands in the order of their declarations, and its first output for them."""

    operands: list[Array]
    expected: Array

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for position, operand in enumerate(self.operands):
            numpy.ascontiguousarray(operand).tofile(folder / f"operand{position}")
        numpy.ascontiguousarray(self.expected).tofile(folder / "expected")


def require_right(error: float, what: object) -> float:
    if not error <= TOLERANCE:
        raise SystemExit(f"{what} is wrong: its error is {error:.1e}")
    return error


def check_hone(case: Case, tuned: Tuned) -> float:
    return require_right(tuned.worst_error(), f"Hone's library for {case.name}")


def check_peer(result: Path) -> float:
    """Compares it with the output saved beside it, by the same measure as `harness.c`."""
    actual, expected = (numpy.fromfile(path, numpy.float32) for path in (result, result.with_name("expected")))
    if actual.size != expected.size:
        raise SystemExit(f"{result} has {actual.size} elements, not {expected.size}")
    error = abs(actual - expected) / (1e-30 + abs(expected).mean() + abs(expected))
    return require_right(float(error.max()), result)


def reference_of(case: Case, tuned: Tuned) -> Reference:
    """Reads what the check of `tuned` has saved."""

    def tensors(*roles: str) -> list[Array]:
        return [
            numpy.fromfile(tuned.harness.with_name(f"{tensor.name}.f32"), numpy.float32).reshape(tensor.shape)
            for tensor in case.plain().tensors.values()
            if tensor.role in roles
        ]

    return Reference(tensors("input", "weight"), tensors("output")[0])
