"""Calls exported libraries on arrays."""

import ctypes
import operator
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from hone.errors import HoneError, InputError
from hone.kernel import NUMPY_TYPES
from hone.library import FAULTS

MOST_THREADS = 1024
# ctypes passes this as a pointer. Making one is the quickest way to an array's address, and refuses gaps.
view_of: Callable[[Any], object] = (ctypes.c_char * 0).from_buffer


def is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


class Parameter(NamedTuple):
    name: str
    role: str
    type: str
    shape: tuple[int, ...]
    dtype: numpy.dtype[Any]
    lengths: tuple[str, ...] = ()
    """If its shape depends on run-time sizes, the formula of each dimension. `shape` is then the largest."""
    in_place: bool = False
    """Of an output that a call only updates, and that so has to be given as `out`."""

    @staticmethod
    def described_by(fields: dict[str, Any]) -> "Parameter":
        # numpy has no bfloat16, so those are their bits.
        name = (
            "bool" if fields.get("bool") else "uint16" if fields["type"] == "bf16" else NUMPY_TYPES[fields["type"]]
        )
        dtype = numpy.dtype(name)
        shape, lengths = tuple(fields["shape"]), tuple(fields.get("lengths", ()))
        return Parameter(
            fields["name"], fields["role"], fields["type"], shape, dtype, lengths, "in_place" in fields
        )

    def as_array(self, value: Any) -> numpy.ndarray[Any, Any]:  # noqa: ANN401
        """Checks an argument, and gives a view of the same memory."""
        if not isinstance(value, numpy.ndarray):
            if not hasattr(value, "__dlpack__"):
                raise InputError(f"{self.name} must be an array or a tensor, not {type(value).__name__}")
            if self.type == "bf16" and str(getattr(value, "dtype", "")) == "torch.bfloat16":
                value = value.view(sys.modules["torch"].uint16)
            try:
                # Through DLPack, an older torch's tensors would come as read-only.
                value = value.numpy() if is_torch(value) else numpy.from_dlpack(value)
            except (BufferError, RuntimeError, TypeError) as error:
                raise InputError(f"{self.name} cannot be read as an array: {error}") from error
        if self.type == "u8" and value.dtype in (numpy.bool_, numpy.uint8):
            value = value.view(self.dtype)
        if value.shape != self.shape or value.dtype != self.dtype:
            raise InputError(
                f"{self.name} must be {self.dtype}{list(self.shape)}, not {value.dtype}{list(value.shape)}"
            )
        if not (value.flags.c_contiguous and value.flags.aligned):
            raise InputError(f"{self.name} must be dense, row-major and aligned; pass a contiguous copy")
        array: numpy.ndarray[Any, Any] = value
        return array


class Plan:
    """Packed weights, which are freed once no function uses them."""

    def __init__(self, library: ctypes.CDLL, name: str, address: int) -> None:
        self.pointer = ctypes.c_void_p(address)
        weakref.finalize(self, library[f"{name}_free"], self.pointer).atexit = False


class Function:
    """Tuned code. It takes its inputs and weights as declared, and gives its output, or a tuple of them.

    Arguments are numpy arrays, or CPU tensors with DLPack. None is copied, and the GIL is released during the call.
    """

    entry_suffix = ""

    def __init__(
        self,
        library: ctypes.CDLL,
        name: str,
        parameters: Sequence[Parameter],
        seconds: float,
        plan: Plan | None = None,
        sizes: tuple[int, ...] = (),
        stream: int | None = None,
    ) -> None:
        self.name = name
        self.parameters = tuple(parameters)
        self.seconds = seconds
        self._library = library
        self._entry: Callable[..., int] = library[f"{name}_run" if plan else name + self.entry_suffix]
        self._plan = plan
        self._sizes = sizes
        self._stream = stream
        self._leading = (*([plan.pointer] if plan else []), *map(ctypes.c_int64, sizes))
        self._inputs = [each for each in parameters if each.role != "output"]
        self._outputs = [each for each in parameters if each.role == "output"]
        self._in_place = [each.name for each in parameters if each.in_place]
        self._input_forms = [(each.shape, each.dtype, each) for each in self._inputs]
        self._output_forms = [(each.shape, each.dtype) for each in self._outputs]

    def __repr__(self) -> str:
        def listed(parameters: list[Parameter]) -> str:
            return ", ".join(
                f"{each.name}: {each.type}[{', '.join(map(str, each.lengths or each.shape))}]"
                for each in parameters
            )

        return f"<hone.Function {self.name}({listed(self._inputs)}) -> {listed(self._outputs)}>"

    def __reduce__(self) -> tuple[object, ...]:
        if self._plan:
            raise InputError("a prepared function cannot be pickled; pickle the one that it came from")
        return type(self), (self._library, self.name, self.parameters, self.seconds, None, self._sizes)

    @property
    def threads(self) -> int:
        """How many a call uses. Setting it to 0 restores the default. Prepared functions share it."""
        return int(self._library[f"{self.name}_set_threads"](-1))

    @threads.setter
    def threads(self, count: int) -> None:
        if not 0 <= operator.index(count) <= MOST_THREADS:
            raise InputError(f"threads is 0 to {MOST_THREADS}, not {count}")
        self._library[f"{self.name}_set_threads"](operator.index(count))

    def use_openmp(self) -> bool:
        """Has calls run on the threads of this process's OpenMP, such as PyTorch's. False if it has none."""
        name = f"{self.name}_use_openmp"
        return hasattr(self._library, name) and bool(self._library[name](1))

    def c_function(self, types: Sequence[Any]) -> Callable[..., int]:
        """The library's function for these parameter types, which checks nothing. This object must outlive it."""
        entry = self._library[self.name]
        entry.argtypes = types
        return entry

    def __call__(self, /, *inputs: object, out: object = None, **named: object) -> Any:  # noqa: ANN401
        """Inputs may also be given by name, or as one dict.

        `out` is an array to write to, or a tuple of them. New ones are torch's if any input is.
        """
        if named or (inputs and type(inputs[0]) is not numpy.ndarray and isinstance(inputs[0], Mapping)):
            inputs = self._in_order(inputs, named)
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
                foreign = foreign or is_torch(value)
                pointers.append(parameter.as_array(value).ctypes.data_as(ctypes.c_void_p))
        results: list[Any] = []
        if out is None:
            if self._in_place:
                raise InputError(f"{self.name} updates {self._in_place[0]} in place; give it as out=")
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
                torch.from_numpy(result).view(torch.bfloat16)
                if parameter.type == "bf16"
                else torch.from_numpy(result)
                for result, parameter in zip(results, self._outputs, strict=True)
            ]
        return results[0] if len(results) == 1 else tuple(results)

    def at(self, /, **sizes: int) -> "Function":
        """The function for these values of its run-time sizes, where the inputs' shapes do not tell them."""
        if sizes:
            raise InputError(f"{self!r} has no run-time size {next(iter(sizes))}")
        return self

    def on(self, stream: object) -> "Function":
        """The same function of a GPU, whose work goes to that CUDA stream."""
        raise InputError(f"{self!r} runs on a CPU, and takes no stream such as {stream}")

    def open(self) -> Any:  # noqa: ANN401
        """An empty sequence of a decoder."""
        raise InputError(f"{self!r} has no sequences; tune a decoder with context=")

    def _in_order(self, inputs: tuple[object, ...], named: dict[str, object]) -> tuple[object, ...]:
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            named = {**inputs[0], **named}
            inputs = inputs[1:]
        wanted = [each.name for each in self._inputs[len(inputs) :]]
        if stray := [name for name in named if name not in wanted]:
            raise InputError(f"{self!r} has no input '{stray[0]}' left to give")
        if missing := [name for name in wanted if name not in named]:
            raise InputError(f"{self!r} also needs {', '.join(missing)}")
        return inputs + tuple(named[name] for name in wanted)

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
        plan = Plan(self._library, self.name, self._make_plan(wanted, weights))
        others = [each for each in self.parameters if each.role != "weight"]
        return type(self)(self._library, self.name, others, self.seconds, plan, self._sizes, self._stream)

    def _make_plan(self, parameters: Sequence[Parameter], weights: Sequence[object]) -> int:
        arrays = [parameter.as_array(value) for parameter, value in zip(parameters, weights, strict=True)]
        if not (plan := self._call_prepare([array.ctypes.data for array in arrays])):
            raise HoneError(f"{FAULTS[1]} or {FAULTS[2]}")
        return plan

    def _call_prepare(self, addresses: Sequence[int]) -> int:
        prepare = self._library[f"{self.name}_prepare"]
        prepare.restype = ctypes.c_void_p
        return int(prepare(*map(ctypes.c_void_p, addresses)) or 0)
