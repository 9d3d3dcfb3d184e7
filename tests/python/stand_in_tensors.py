"""Run by test_gpu.py, in a process that loads the stand-in driver. Its device memory is the host's."""

import ctypes
import re

import numpy
import pytest
from graphs import Graph

import hone
from hone.gpu import CUDA_DEVICE, open_capsule

cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
cuda.stand_in_totals.restype = ctypes.POINTER(ctypes.c_int64)
streams: list[int] = []


class OnGpu:
    def __init__(self, values: numpy.ndarray, device: int = 1) -> None:
        context, address = ctypes.c_void_p(), ctypes.c_void_p()
        cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        cuda.cuCtxSetCurrent(context)
        cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(values.nbytes))
        # Calls are made from the context of another GPU.
        cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        cuda.cuCtxSetCurrent(context)
        memory = (ctypes.c_char * values.nbytes).from_address(address.value)
        self.array = numpy.frombuffer(memory, values.dtype).reshape(values.shape)
        self.array[...] = values
        self.device, self.shape = device, values.shape

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA_DEVICE, self.device

    def __dlpack__(self, stream: int) -> object:
        streams.append(stream)
        capsule = self.array.__dlpack__()
        tensor = open_capsule(capsule, b"dltensor").contents
        tensor.device_type, tensor.device = self.__dlpack_device__()
        return capsule


def noise(*shape: int) -> numpy.ndarray:
    return numpy.random.default_rng(shape).standard_normal(shape, dtype=numpy.float32)


def kernel() -> None:
    text = "size M = 1..40\ninput X: f32[M, 24]\nweight W: f32[24, 8]\n"
    text += "output Y[i < M, j < 8] = sum(k < 24) X[i, k] * W[k, j]"
    dense = hone.tune(text, target="cuda", trials=4)
    x, w, y = OnGpu(noise(7, 24)), OnGpu(noise(24, 8)), OnGpu(noise(7, 8))
    assert dense(x, w, out=y) is y and set(streams) == {1}
    numpy.testing.assert_allclose(y.array, x.array @ w.array, atol=1e-4)

    x, y = OnGpu(noise(33, 24)), OnGpu(noise(33, 8))
    streams.clear()
    dense.on(64).prepare(w)(x, out=y)
    assert set(streams) == {64}
    numpy.testing.assert_allclose(y.array, x.array @ w.array, atol=1e-4)

    strided = OnGpu(noise(8, 24))
    strided.array = strided.array.T
    for wrong, out, cause in [
        (noise(24, 8), y, "in a GPU's memory"),
        (OnGpu(noise(24, 9)), y, "f32[24, 8], not f32[24, 9]"),
        (OnGpu(noise(24, 8).astype("f2")), y, "not f16"),
        (OnGpu(noise(24, 8), device=0), y, "is on GPU 0"),
        (strided, y, "contiguous copy"),
        (w, None, "give them as out="),
    ]:
        with pytest.raises(hone.InputError, match=re.escape(cause)):
            dense(x, wrong, out=out)
    with pytest.raises(hone.InputError, match="overlap"):
        dense(OnGpu(noise(24, 24)), w, out=w)


def model() -> None:
    g = Graph()
    weights = [noise(8, 8), noise(8, 6), noise(6, 4)]
    value = g.input(noise(5, 8), ["count", 8])
    for weight in weights:
        value = g.Relu(g.MatMul(value, g.constant(weight)))
    g.save("net.onnx", value)
    net = hone.tune("net.onnx", sizes={"count": (1, 9)}, target="cuda", trials=3)
    for count in (5, 9, 5):
        x, y = OnGpu(noise(count, 8)), OnGpu(noise(count, 4))
        before = cuda.stand_in_totals()[:2]
        net(x, out=y)
        # Launches by themselves, and graphs.
        assert cuda.stand_in_totals()[:2] == [before[0], before[1] + 1]
        expected = x.array
        for weight in weights:
            expected = numpy.maximum(expected @ weight, 0)
        numpy.testing.assert_allclose(y.array, expected, atol=1e-4)
