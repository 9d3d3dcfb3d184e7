"""Calls a GPU's libraries on tensors in its memory."""

import contextlib
import ctypes
import functools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hone.errors import HoneError, InputError
from hone.function import Function, Parameter, is_torch

# These numbers and structs are those of dlpack.h.
CUDA_DEVICE = 2
TYPE_PREFIXES = {0: "i", 1: "u", 2: "f", 4: "bf", 6: "u"}
LEGACY_STREAM = 1
TORCH_TYPES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
FAULTS = {
    1: "there is no CUDA driver, or the GPU is not of the kind that the library was tuned for",
    2: "the GPU's memory ran out",
    4: "the CUDA driver gave an error, or the weights were prepared on another GPU",
}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class View(NamedTuple):
    address: int
    device: int
    type: str
    shape: tuple[int, ...]
    is_dense: bool
    owner: object


@functools.cache
def torch_types() -> dict[Any, str]:
    torch = sys.modules["torch"]
    names = ("f16", "bf16", "f32", "f64", "i8", "u8", "i16", "i32", "i64")
    kinds = {name: name.rstrip("0123456789") for name in names}
    return {torch.bool: "u8"} | {
        getattr(torch, TORCH_TYPES[kind] + name[len(kind) :]): name for name, kind in kinds.items()
    }


def view_on_gpu(name: str, value: Any, stream: int) -> View:  # noqa: ANN401
    # DLPack would take several times as long as a launch.
    if is_torch(value) and value.is_cuda:
        kind = torch_types().get(value.dtype, str(value.dtype))
        return View(value.data_ptr(), value.get_device(), kind, tuple(value.shape), value.is_contiguous(), value)
    if not hasattr(value, "__dlpack_device__") or value.__dlpack_device__()[0] != CUDA_DEVICE:
        raise InputError(f"{name} must be a tensor in a GPU's memory, with DLPack, not {type(value).__name__}")
    # Its maker has the stream wait until the tensor is ready.
    capsule = value.__dlpack__(stream=stream or LEGACY_STREAM)
    tensor = open_capsule(capsule, b"dltensor").contents
    shape = tuple(tensor.shape[: tensor.rank]) if tensor.rank else ()
    is_dense = not tensor.strides or all(
        length == 1 or tensor.strides[at] == math.prod(shape[at + 1 :]) for at, length in enumerate(shape)
    )
    kind = f"{TYPE_PREFIXES.get(tensor.type_code, '?')}{tensor.bits}"
    return View(tensor.data + tensor.byte_offset, tensor.device, kind, shape, is_dense, capsule)


def checked_views(parameters: Sequence[Parameter], values: Sequence[object], stream: int) -> list[View]:
    views: list[View] = []
    for parameter, value in zip(parameters, values, strict=True):
        view = view_on_gpu(parameter.name, value, stream)
        if (view.type, view.shape) != (parameter.type, parameter.shape):
            raise InputError(
                f"{parameter.name} must be {parameter.type}{list(parameter.shape)}, "
                f"not {view.type}{list(view.shape)}"
            )
        if not view.is_dense or view.address % parameter.dtype.itemsize:
            raise InputError(f"{parameter.name} must be dense, row-major and aligned; pass a contiguous copy")
        if views and view.device != views[0].device:
            raise InputError(f"{parameter.name} is on GPU {view.device}, and {parameters[0].name} on another")
        if parameter.role == "output" and any(
            other.address < view.address + size_of(parameter) and view.address < other.address + size_of(earlier)
            for earlier, other in zip(parameters, views, strict=False)
        ):
            raise InputError(f"{parameter.name} must overlap no other argument")
        views.append(view)
    return views


def size_of(parameter: Parameter) -> int:
    return math.prod(parameter.shape) * parameter.dtype.itemsize


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


@functools.cache
def primary_context(device: int) -> ctypes.c_void_p:
    context = ctypes.c_void_p()
    if driver().cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
        raise HoneError(f"GPU {device} has no context")
    return context


@contextlib.contextmanager
def on_device(device: int) -> Iterator[None]:
    """A library runs in the thread's context, which may be that of another GPU than the tensors'."""
    current, before = ctypes.c_int(-1), ctypes.c_void_p()
    driver().cuCtxGetDevice(ctypes.byref(current))
    if current.value == device:
        yield
        return
    driver().cuCtxGetCurrent(ctypes.byref(before))
    driver().cuCtxSetCurrent(primary_context(device))
    try:
        yield
    finally:
        driver().cuCtxSetCurrent(before)


class GpuFunction(Function):
    """Its arguments are tensors on one GPU. A call only enqueues its work."""

    def on(self, stream: Any) -> Function:  # noqa: ANN401
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
        if not isinstance(handle, int):
            raise InputError(f"a stream is PyTorch's, CuPy's or a handle, not {type(stream).__name__}")
        return type(self)(self._library, self.name, self.parameters, self.seconds, self._plan, self._sizes, handle)

    @property
    def threads(self) -> int:
        raise InputError(f"{self!r} runs on a GPU, and has no threads")

    @threads.setter
    def threads(self, count: int) -> None:
        raise InputError(f"{self!r} runs on a GPU, and cannot have {count} threads")

    def _stream_for(self, values: Sequence[Any]) -> int:
        if self._stream is not None:
            return self._stream
        tensor = next((value for value in values if is_torch(value) and value.is_cuda), None)
        return 0 if tensor is None else int(sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream)

    def _new_outputs(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        like = next((value for value in inputs if is_torch(value) and value.is_cuda), None)
        if like is None:
            raise InputError(f"{self!r} makes new outputs only for PyTorch's tensors on a GPU; give them as out=")
        torch = sys.modules["torch"]
        types = {name: dtype for dtype, name in torch_types().items()}
        return tuple(
            like.new_empty(each.shape, dtype=torch.bool if each.dtype == bool else types[each.type])
            for each in self._outputs
        )

    def __call__(self, /, *inputs: object, out: object = None, **named: object) -> Any:  # noqa: ANN401
        if named or (inputs and isinstance(inputs[0], Mapping)):
            inputs = self._in_order(inputs, named)
        if len(inputs) != len(self._inputs):
            raise InputError(f"{self!r} takes {len(self._inputs)} argument(s), not {len(inputs)}")
        results = self._new_outputs(inputs) if out is None else out if isinstance(out, tuple) else (out,)
        if len(results) != len(self._outputs):
            raise InputError(f"{self!r} has {len(self._outputs)} output(s), not {len(results)}")
        values = [*inputs, *results]
        stream = self._stream_for(values)
        views = checked_views([*self._inputs, *self._outputs], values, stream)
        with on_device(views[0].device):
            pointers = [ctypes.c_void_p(view.address) for view in views]
            status = self._entry(*self._leading, *pointers, ctypes.c_void_p(stream))
        if status:
            raise HoneError(FAULTS.get(status, f"{self.name} returned {status}"))
        return out if out is not None else results[0] if len(results) == 1 else results

    def _make_plan(self, parameters: Sequence[Parameter], weights: Sequence[object]) -> int:
        stream = self._stream_for(weights)
        views = checked_views(parameters, weights, stream)
        with on_device(views[0].device):
            plan = self._call_prepare([*(view.address for view in views), stream])
        if not plan:
            raise HoneError(f"{FAULTS[1]}, or {FAULTS[2]}")
        return plan
