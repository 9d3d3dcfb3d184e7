"""Runs a model in ONNX Runtime or OpenVINO.

usage: model_peer.py inputs MODEL FOLDER NAME=VALUE...
       model_peer.py onnxruntime|openvino pinned|unpinned THREADS MODEL FOLDER OUT NAME=VALUE...

The first saves inputs in FOLDER, and blank outputs of the right sizes. The second saves its outputs for those
inputs in OUT, and takes turns as `turns.h` does.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

Array = numpy.ndarray[Any, Any]
# A call, and the arrays that it fills.
Loaded = tuple[Callable[[], object], list[Array]]


def input_for(name: str, kind: str, shape: list[int]) -> Array:
    random = numpy.random.default_rng(1)
    if kind == "tensor(float)":
        return random.standard_normal(shape, numpy.float32)
    if "mask" in name:
        return numpy.broadcast_to(numpy.arange(shape[-1]) < 0.9 * shape[-1], shape).astype(numpy.int64)
    return random.integers(0, 2 if "type" in name else 20_000, shape)


def fixed_sizes(definitions: list[str]) -> Any:  # noqa: ANN401
    import onnxruntime

    options = onnxruntime.SessionOptions()
    for name, value in (each.split("=") for each in definitions):
        options.add_free_dimension_override_by_name(name, int(value))
    return options


def save_inputs(model: str, folder: Path, definitions: list[str]) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(model, fixed_sizes(definitions), providers=["CPUExecutionProvider"])
    inputs: dict[str, Any] = {
        each.name: input_for(each.name, each.type, each.shape) for each in session.get_inputs()
    }
    numpy.savez(folder / "named.npz", **inputs)
    for kind, arrays in (("input", inputs.values()), ("output", map(numpy.zeros_like, session.run(None, inputs)))):
        for position, array in enumerate(arrays):
            array.tofile(folder / f"{kind}{position}")


def load_onnxruntime(model: str, inputs: dict[str, Array], threads: int, pinned: bool, sizes: list[str]) -> Loaded:
    import onnxruntime

    options = fixed_sizes(sizes)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    first, *others = sorted(os.sched_getaffinity(0))[:threads]
    if pinned and others:
        # It counts processors from 1, and leaves the calling thread to its caller.
        options.add_session_config_entry("session.intra_op_thread_affinities", ";".join(str(n + 1) for n in others))
        os.sched_setaffinity(0, [first])
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    outputs = [numpy.zeros_like(array) for array in session.run(None, inputs)]
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for each, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(each.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    return lambda: session.run_with_iobinding(binding), outputs


def load_openvino(model: str, inputs: dict[str, Array], threads: int, pinned: bool) -> Loaded:
    # OpenVINO reports its use over the network, unless this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        # On a processor with bf16 instructions it would otherwise round to that type.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": pinned,
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    for name, array in inputs.items():
        request.get_tensor(name).data[...] = array
    return lambda: request.infer(share_outputs=True), [tensor.data for tensor in request.output_tensors]


def seconds_of(call: Callable[[], object], at_least: float) -> float:
    samples: list[float] = []
    while sum(samples) < at_least:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def take_turns(loaded: Loaded, out: Path) -> None:
    call, outputs = loaded
    call()
    for position, array in enumerate(outputs):
        array.tofile(out / f"output{position}")
    for _ in sys.stdin:
        seconds_of(call, 0.004)
        print(seconds_of(call, 0.02), flush=True)


def main() -> None:
    match sys.argv[1:]:
        case ["inputs", model, folder, *sizes]:
            save_inputs(model, Path(folder), sizes)
        case ["onnxruntime" | "openvino" as runtime, pinning, threads, model, folder, out, *sizes]:
            given = (model, dict(numpy.load(Path(folder, "named.npz"))), int(threads), pinning == "pinned")
            take_turns(
                load_openvino(*given) if runtime == "openvino" else load_onnxruntime(*given, sizes), Path(out)
            )
        case _:
            raise SystemExit(__doc__)


if __name__ == "__main__":
    main()
