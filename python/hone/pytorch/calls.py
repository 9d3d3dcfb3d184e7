"""Calls a library on PyTorch's tensors."""

import ctypes
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from hone.errors import HoneError, InputError
from hone.function import Function
from hone.library import FAULTS
from hone.pytorch.translation import Standalone
from hone.pytorch.weights import address_of

Tensors = Sequence[torch.Tensor]
# Of an output's largest element, as in the daemon's check of a model.
TOLERANCE, TOLERANCE_OF_HALVES = 1e-3, 4e-2


class Call(NamedTuple):
    """All that a call at some sizes needs."""

    entry: Callable[..., int]
    sizes: tuple[int, ...]
    inputs: list[tuple[tuple[int, ...], torch.dtype, tuple[int, ...]]]
    ruler_addresses: tuple[int, ...]
    outputs: list[tuple[tuple[int, ...], tuple[int, ...], torch.dtype]]
    owners: object

    def run(self, inputs: Tensors) -> list[torch.Tensor]:
        dense = []
        for tensor, (shape, dtype, order) in zip(inputs, self.inputs):  # noqa: B905
            if tensor.shape != shape or tensor.dtype is not dtype or not tensor.is_cpu:
                raise InputError(
                    f"expected {dtype}{[*shape]} on the CPU, not {tensor.dtype}{[*tensor.shape]} on {tensor.device}"
                )
            dense.append((tensor.permute(order) if order else tensor).contiguous())
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device="cpu") for shape, strides, dtype in self.outputs
        ]
        if status := self.entry(
            *self.sizes, *map(address_of, dense), *self.ruler_addresses, *map(address_of, results)
        ):
            raise HoneError(FAULTS.get(status, f"the library returned {status}"))
        return results


def call_of(piece: Standalone, function: Function, sizes: Sequence[int]) -> Call:
    values = dict(zip(piece.sizes, sizes, strict=True))
    by_name = {size.name: values[symbol] for symbol, size in piece.sizes.items()}
    arguments = {name: by_name[name] for name in getattr(function, "ranges", ())}
    forms = [*piece.inputs, *piece.rulers, *piece.outputs]
    # The library is about to be given bare addresses.
    described = [(each.shape, each.dtype.itemsize) for each in function.at(**arguments).parameters]
    if described != [(form.shape_at(values), form.dtype.itemsize) for form in forms]:
        raise HoneError("its ONNX model has other shapes or types than PyTorch's graph")
    function.use_openmp()
    rulers = piece.rulers_at(values)
    types = [ctypes.c_int64] * len(arguments) + [ctypes.c_void_p] * len(forms)
    return Call(
        function.c_function(types),
        tuple(arguments.values()),
        [(form.layout_at(values)[0], form.dtype, form.order * form.is_permuted()) for form in piece.inputs],
        tuple(map(address_of, rulers)),
        [(*form.layout_at(values), form.dtype) for form in piece.outputs],
        (function, rulers),
    )


def check_results(results: Tensors, expected: Tensors) -> None:
    """The daemon compares Hone with itself, so only this sees whether ONNX has kept the graph's meaning."""
    for result, wanted in zip(results, expected, strict=True):
        if wanted.is_floating_point() and wanted.numel() > 0:
            tolerance = TOLERANCE if wanted.itemsize > 2 else TOLERANCE_OF_HALVES
            largest = float(wanted.nan_to_num(0, 0, 0).abs().max())
            is_close = torch.isclose(result, wanted, 0, tolerance * largest) | ~wanted.isfinite()
        else:
            is_close = result == wanted
        if not is_close.all():
            raise HoneError(
                f"{int((~is_close).sum())} of {wanted.numel()} elements of a result differ from PyTorch's"
            )
