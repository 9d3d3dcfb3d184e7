"""Runs one piece of a graph in a library, for whatever sizes and weights a call brings."""

import os
import shutil
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import onnx
import torch

from hone.client import Client, Options
from hone.errors import HoneError, InputError
from hone.function import Function
from hone.pytorch.calls import Call, Tensors, call_of, check_results
from hone.pytorch.ranges import Ranges, ranges_to_try
from hone.pytorch.translation import Standalone, permuted, write_model
from hone.pytorch.tuning import Tuning, count_tasks
from hone.pytorch.weights import Watch, address_of

# A part that Hone takes only at fixed sizes is tuned for so many, as PyTorch recompiles a function so often.
MOST_VARIANTS = 8
# Each has a copy of the weights. One graph may serve every layer of a model.
MOST_BINDINGS = 256
MOST_KEPT_CALLS = 4096

building = threading.RLock()
os.register_at_fork(after_in_child=building._at_fork_reinit)  # type: ignore[attr-defined]


def remove_folder(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class Variant(NamedTuple):
    """A range for each size. With no tuning, Hone cannot take the part there."""

    ranges: Ranges
    tuning: Tuning | None


class Binding:
    """A part's libraries for one set of weights."""

    def __init__(self, weights: Tensors) -> None:
        self.watch = Watch(weights)
        self.functions: dict[Tuning, Function | None] = {}
        self.calls: dict[tuple[int, ...], Call] = {}
        self.folder = Path(tempfile.mkdtemp(prefix="hone-"))
        self.path: Path | None = None
        self.alarms: list[object] = []
        weakref.finalize(self, remove_folder, self.folder, os.getpid())

    def is_stale(self, weights: Tensors) -> bool:
        if self.watch.is_untouched(weights):
            return False
        # The watch is about to take the new contents as given, so no other thread must find a call meanwhile.
        calls, self.calls = self.calls, {}
        if self.watch.has_changed(weights):
            return True
        self.calls = calls
        return False


class Part:
    def __init__(
        self, piece: Standalone, model: onnx.ModelProto, state: Path, options: Options, *, ahead_of_time: bool
    ) -> None:
        self.piece = piece
        self.progress: bool | None = None
        self._model = model
        self._state = state
        self._options = options
        self._is_ahead_of_time = ahead_of_time
        self._variants: list[Variant] = []
        self._bindings: dict[tuple[object, ...], Binding] = {}
        self._searched: set[Tuning] = set()

    def __call__(self, sizes: tuple[int, ...], inputs: Tensors, weights: Tensors) -> Tensors:
        # torch.compile's guards have checked the weights' layouts.
        key = (*map(address_of, weights), *(map(layout_of, weights) if self._is_ahead_of_time else ()))
        binding = self._bindings.get(key)
        call = binding.calls.get(sizes) if binding and binding.watch.is_untouched(weights) else None
        if call:
            return call.run(inputs)
        with building:
            call = self._prepare(key, sizes, inputs, weights)
        return call.run(inputs) if call else self.in_pytorch(sizes, inputs, weights)

    def as_function(self) -> Callable[[tuple[int, ...], Tensors, Tensors], Tensors]:
        """For a graph, whose code calls functions by their names."""

        def hone_part(sizes: tuple[int, ...], inputs: Tensors, weights: Tensors) -> Tensors:
            return self(sizes, inputs, weights)

        return hone_part

    def in_pytorch(self, sizes: tuple[int, ...], inputs: Tensors, weights: Tensors) -> Tensors:
        values = dict(zip(self.piece.sizes, sizes, strict=True))
        rulers = self.piece.rulers_at(values)
        stored = [permuted(tensor, form.order) for form, tensor in zip(self.piece.inputs, inputs, strict=True)]
        results = self.piece.forward(*stored, *rulers, *weights)
        return [
            permuted(result.contiguous(), form.inverse_order())
            for form, result in zip(self.piece.outputs, results, strict=True)
        ]

    def _prepare(
        self, key: tuple[object, ...], sizes: tuple[int, ...], inputs: Tensors, weights: Tensors
    ) -> Call | None:
        binding = self._bindings.get(key)
        if binding is None or binding.is_stale(weights):
            binding = self._bind(key, weights)
            # Packing takes far longer than a call, so it waits to see whether the weights stay as they are now.
            if self._searched:
                return None
        if sizes in binding.calls:
            return binding.calls[sizes]
        tuning = self._variant_for(sizes).tuning
        if tuning and tuning not in binding.functions:
            binding.functions[tuning] = self._build(binding, tuning, sizes, inputs, weights)
        if not (function := tuning and binding.functions[tuning]):
            return None
        if len(binding.calls) >= MOST_KEPT_CALLS:
            binding.calls = {}
        binding.calls[sizes] = call_of(self.piece, function, sizes)
        return binding.calls[sizes]

    def _bind(self, key: tuple[object, ...], weights: Tensors) -> Binding:
        for form, weight in zip(self.piece.weights, weights, strict=True):
            if weight.shape != form.shape_at({}) or weight.dtype != form.dtype or not weight.is_cpu:
                raise InputError("a weight has another shape, type or device than when the module was tuned")
        if len(self._bindings) >= MOST_BINDINGS:
            del self._bindings[next(iter(self._bindings))]
        binding = self._bindings[key] = Binding(weights)
        part, own = weakref.ref(self), weakref.ref(binding)

        def forget(_: object) -> None:
            if (alive := part()) and alive._bindings.get(key) is own():
                alive._bindings.pop(key, None)

        # Its packed copy goes when any of the weights does.
        binding.alarms = [weakref.ref(weight.untyped_storage(), forget) for weight in weights]
        return binding

    def variant_at(self, sizes: Sequence[int]) -> Variant:
        """Raises InputError if Hone cannot take the part at those sizes."""
        values = {size.name: value for size, value in zip(self.piece.sizes.values(), sizes, strict=True)}
        if 0 in sizes:
            raise InputError("a size is 0")
        with Client(self._state) as client:
            for ranges in ranges_to_try(self.piece, values, or_fixed=len(self._variants) < MOST_VARIANTS):
                given = {name: low if low == high else (low, high) for name, (low, high) in ranges.items()}
                try:
                    count_tasks(client, self._model, self.piece, given)
                    break
                except InputError as error:
                    fault = error
                    if not values:
                        raise
            else:
                raise fault
        examples = {name: values[name] for name, size in given.items() if isinstance(size, tuple)}
        typical = {name: each for name, each in self._options.get("typical", {}).items() if name in examples}
        options: Options = {**self._options, "sizes": given, "typical": typical}
        self._variants.append(Variant(ranges, Tuning(self._state, self.piece.identity(), options, examples)))
        return self._variants[-1]

    def _variant_for(self, sizes: Sequence[int]) -> Variant:
        for variant in self._variants:
            if all(low <= size <= high for size, (low, high) in zip(sizes, variant.ranges.values(), strict=True)):
                return variant
        try:
            return self.variant_at(sizes)
        except InputError:
            names = [size.name for size in self.piece.sizes.values()]
            self._variants.append(Variant({name: (n, n) for name, n in zip(names, sizes, strict=True)}, None))
            return self._variants[-1]

    def _build(
        self, binding: Binding, tuning: Tuning, sizes: tuple[int, ...], inputs: Tensors, weights: Tensors
    ) -> Function | None:
        binding.path = binding.path or write_model(self._model, self.piece, weights, binding.folder)
        is_first = tuning not in self._searched
        self._searched.add(tuning)
        try:
            function = tuning.library(
                binding.path, searches=is_first and self._is_ahead_of_time, progress=self.progress
            )
            check_results(call_of(self.piece, function, sizes).run(inputs), self.in_pytorch(sizes, inputs, weights))
            if is_first and not self._is_ahead_of_time and not tuning.budget:
                swap = weakref.WeakMethod(self._swap_in)
                tuning.go_on(binding.path, lambda: ((method := swap()) and method(tuning)) or None)
        except HoneError as error:
            if is_first and self._is_ahead_of_time:
                raise
            warnings.warn(f"Hone leaves a part of the graph to PyTorch: {error}", RuntimeWarning, stacklevel=2)
            return None
        return function

    def _swap_in(self, tuning: Tuning) -> None:
        """A call that is under way keeps the library that it started with."""
        with building:
            bindings = [binding for binding in self._bindings.values() if binding.functions.get(tuning)]
        for binding in bindings:
            assert binding.path
            function = tuning.improved(binding.path)
            with building:
                binding.functions[tuning] = function
                binding.calls = {}

    def export(self, weights: Tensors, folder: Path, name: str) -> list[Path]:
        tuning = self._variants[0].tuning
        assert tuning
        with tempfile.TemporaryDirectory(prefix="hone-") as scratch:
            return tuning.export(write_model(self._model, self.piece, weights, Path(scratch)), folder, name)


def layout_of(tensor: torch.Tensor) -> object:
    return tensor.shape, tensor.stride(), tensor.dtype
