"""Calls exported libraries on arrays."""

import ctypes
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy

from hone.errors import HoneError, InputError
from hone.kernel import NUMPY_TYPES

FAULTS = {1: "this processor lacks the instructions that the kernel was tuned for", 2: "memory ran out"}
# ctypes passes this as a pointer. Making one is the quickest way to an array's address, and refuses gaps.
view_of: Callable[[Any], object] = (ctypes.c_char * 0).from_buffer


class Parameter(NamedTuple):
    name: str
    role: str
    type: str
    shape: tuple[int, ...]
    dtype: numpy.dtype[Any]

    @staticmethod
    def described_by(fields: dict[str, Any]) -> "Parameter":
        # numpy has no bfloat16, so those are their bits.
        dtype = numpy.dtype("uint16" if fields["type"] == "bf16" else NUMPY_TYPES[fields["type"]])
        return Parameter(fields["name"], fields["role"], fields["type"], tuple(fields["shape"]), dtype)

    def as_array(self, value: Any) -> numpy.ndarray[Any, Any]:  # noqa: ANN401
        """Checks an argument, and gives a view of the same memory."""
        if not isinstance(value, numpy.ndarray):
            if not hasattr(value, "__dlpack__"):
                raise InputError(f"{self.name} must be an array or a tensor, not {type(value).__name__}")
            if self.type == "bf16" and str(getattr(value, "dtype", "")) == "torch.bfloat16":
                value = value.view(sys.modules["torch"].uint16)
            try:
                value = numpy.from_dlpack(value)
            except (BufferError, RuntimeError, TypeError) as error:
                raise InputError(f"{self.name} cannot be read through DLPack: {error}") from error
        if value.shape != self.shape or value.dtype != self.dtype:
            raise InputError(
                f"{self.name} must be {self.dtype}{list(self.shape)}, not {value.dtype}{list(value.shape)}"
            )
        if not (value.flags.c_contiguous and value.flags.aligned):
            raise InputError(f"{self.name} must be dense, row-major and aligned; pass a contiguous copy")
        array: numpy.ndarray[Any, Any] = value
        return array


def load_library(image: bytes) -> ctypes.CDLL:
    """Each gets a path of its own, since the loader would take two with one path for the same."""
    with tempfile.NamedTemporaryFile(prefix="hone-", suffix=".so") as file:
        file.write(image)
        file.flush()
        return ctypes.CDLL(file.name)


def load_model(folder: str, name: str) -> ctypes.CDLL:
    """Once this returns, the library no longer needs the folder."""
    library = ctypes.CDLL(f"{folder}/lib{name}.so")
    if status := library[f"{name}_load"](None):
        raise HoneError(FAULTS.get(status, f"{name}_load returned {status}"))
    return library


class Function:
    """Tuned code. It takes its inputs and weights as declared, and gives its output, or a tuple of them.

    Arguments are numpy arrays, or CPU tensors with DLPack. None is copied, and the GIL is released during the call.
    """

    def __init__(
        self, library: ctypes.CDLL, name: str, parameters: Sequence[Parameter], seconds: float, plan: int = 0
    ) -> None:
        self.name = name
        self.parameters = tuple(parameters)
        self.seconds = seconds
        self._library = library
        self._entry: Callable[..., int] = library[f"{name}_run" if plan else name]
        self._leading = (ctypes.c_void_p(plan),) if plan else ()
        self._inputs = [each for each in parameters if each.role != "output"]
        self._outputs = [each for each in parameters if each.role == "output"]
        self._input_forms = [(each.shape, each.dtype, each) for each in self._inputs]
        self._output_forms = [(each.shape, each.dtype) for each in self._outputs]

    def __repr__(self) -> str:
        def listed(parameters: list[Parameter]) -> str:
            return ", ".join(f"{each.name}: {each.type}{list(each.shape)}" for each in parameters)

        return f"<hone.Function {self.name}({listed(self._inputs)}) -> {listed(self._outputs)}>"

    def __call__(self, *inputs: object, out: object = None) -> Any:  # noqa: ANN401
        """`out` is an array to write to, or a tuple of them. New ones are torch's if any input is."""
        if len(inputs) != len(self._input_forms):
            raise InputError(f"{self!r} takes {len(self._inputs)} argument(s), not {len(inputs)}")
        pointers: list[object] = [*self._leading]
        foreign = False
        # This is on the way of every call, so plain arrays get the shortest test that is sound.
        for value, (shape, dtype, parameter) in zip(inputs, self._input_forms):  # noqa: B905
            if (
                type(value) is numpy.ndarray
                and value.dtype is dtype
                and value.shape == shape
                and value.flags.carray
            ):
                pointers.append(view_of(value))
            else:
                foreign = foreign or type(value).__module__.startswith("torch")
                pointers.append(parameter.as_array(value).ctypes.data_as(ctypes.c_void_p))
        results: list[Any] = []
        if out is None:
            for shape, dtype in self._output_forms:
                results.append(result := numpy.empty(shape, dtype))
                pointers.append(view_of(result))
        else:
            pointers += map(view_of, self._checked_outputs(inputs, out))
        if status := self._entry(*pointers):
            raise HoneError(FAULTS.get(status, f"{self.name} returned {status}"))
        if out is not None:
            return out
        if foreign:
            torch = sys.modules["torch"]
            results = [
                torch.from_numpy(result).view(getattr(torch, NUMPY_TYPES[parameter.type]))
                for result, parameter in zip(results, self._outputs, strict=True)
            ]
        return results[0] if len(results) == 1 else tuple(results)

    def _checked_outputs(self, inputs: Sequence[object], out: object) -> list[Any]:
        given = out if isinstance(out, tuple) else (out,)
        if len(given) != len(self._outputs):
            raise InputError(f"{self!r} has {len(self._outputs)} output(s), not {len(given)}")
        arrays = [parameter.as_array(value) for parameter, value in zip(self._inputs, inputs, strict=True)]
        for parameter, value in zip(self._outputs, given, strict=True):
            array = parameter.as_array(value)
            if not array.flags.writeable or any(numpy.may_share_memory(array, other) for other in arrays):
                raise InputError(f"{parameter.name} must be writable, and overlap no other argument")
            arrays.append(array)
        return arrays[len(inputs) :]

    def prepare(self, *weights: object) -> "Function":
        """Packs a copy of the weights, and gives a function of the other inputs, which `seconds` describes."""
        wanted = [each for each in self._inputs if each.role == "weight"]
        if not wanted or len(weights) != len(wanted):
            raise InputError(f"{self!r} has {len(wanted)} weight(s) to prepare, and got {len(weights)}")
        prepare = self._library[f"{self.name}_prepare"]
        prepare.restype = ctypes.c_void_p
        arrays = [parameter.as_array(value) for parameter, value in zip(wanted, weights, strict=True)]
        plan = prepare(*(array.ctypes.data_as(ctypes.c_void_p) for array in arrays))
        if not plan:
            raise HoneError(" or ".join(FAULTS.values()))
        others = [each for each in self.parameters if each.role != "weight"]
        prepared = Function(self._library, self.name, others, self.seconds, plan)
        weakref.finalize(prepared, self._library[f"{self.name}_free"], ctypes.c_void_p(plan)).atexit = False
        return prepared
