"""Runs a model in ONNX Runtime: `onnxruntime_peer.py answer|time|time-pinned MODEL FOLDER THREADS NAME=VALUE...`.

`answer` saves inputs, and the outputs for them. The others take turns as `turns.h` does.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import onnxruntime


def input_for(name: str, kind: str, shape: list[int]) -> numpy.ndarray[Any, Any]:
    random = numpy.random.default_rng(1)
    if kind == "tensor(float)":
        return random.standard_normal(shape, numpy.float32)
    if "mask" in name:
        return numpy.broadcast_to(numpy.arange(shape[-1]) < 0.9 * shape[-1], shape).astype(numpy.int64)
    return random.integers(0, 2 if "type" in name else 20_000, shape)


def seconds_of(call: Callable[[], object], at_least: float) -> float:
    samples: list[float] = []
    while sum(samples) < at_least:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def main() -> None:
    task, model, folder, threads, *definitions = sys.argv[1:]
    sizes = {name: int(value) for name, value in (each.split("=") for each in definitions)}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = int(threads)
    for name, value in sizes.items():
        options.add_free_dimension_override_by_name(name, value)
    first, *others = sorted(os.sched_getaffinity(0))[: int(threads)]
    if task == "time-pinned" and others:
        # It counts processors from 1, and leaves the calling thread to its caller.
        options.add_session_config_entry("session.intra_op_thread_affinities", ";".join(str(n + 1) for n in others))
        os.sched_setaffinity(0, [first])
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = {each.name: input_for(each.name, each.type, each.shape) for each in session.get_inputs()}
    outputs = session.run(None, inputs)
    if task == "answer":
        for kind, arrays in (("input", inputs.values()), ("expected", outputs)):
            for position, array in enumerate(arrays):
                array.tofile(Path(folder, f"{kind}{position}"))
        return
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for each, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(each.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    for _ in sys.stdin:
        seconds_of(lambda: session.run_with_iobinding(binding), 0.004)
        print(seconds_of(lambda: session.run_with_iobinding(binding), 0.02), flush=True)


if __name__ == "__main__":
    main()
