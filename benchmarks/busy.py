"""Times a small model in Hone and in ONNX Runtime, on a quiet machine and beside busy processes.

It needs the packages of tests/python/requirements.txt, which build/venv has once tools/test has run.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy
import onnx
import onnxruntime
from benchmark import line_of
from cases import ROOT
from onnx import helper, numpy_helper

from tuning import DEFAULT_HONE

ROWS, WIDTH, LAYERS = 16, 256, 12
QUANTILES = {"median": 0.5, "90%": 0.9, "99%": 0.99}


def write_model(path: Path) -> None:
    """A perceptron with many short layers, so that its threads meet often."""
    random = numpy.random.default_rng(1)
    nodes, weights = [], []
    for layer in range(LAYERS):
        matrix = random.standard_normal((WIDTH, WIDTH), numpy.float32) * (2 / WIDTH) ** 0.5
        weights.append(numpy_helper.from_array(matrix, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [f"x{layer}", f"w{layer}"], [f"p{layer}"]))
        nodes.append(helper.make_node("Relu", [f"p{layer}"], [f"x{layer + 1}"]))
    ends = [[helper.make_tensor_value_info(f"x{at}", onnx.TensorProto.FLOAT, [ROWS, WIDTH])] for at in (0, LAYERS)]
    graph = helper.make_graph(nodes, "perceptron", ends[0], ends[1], weights)
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)


def load(runtime: str, folder: Path) -> Callable[[], object]:
    x = numpy.random.default_rng(2).standard_normal((ROWS, WIDTH), numpy.float32)
    if runtime == "Hone":
        sys.path.insert(0, str(ROOT / "python"))
        import hone

        function = hone.load(folder / "out")
        return lambda: function(x)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    return lambda: session.run(None, {"x0": x})[0]


def time_calls(runtime: str, folder: Path, seconds: float) -> None:
    call = load(runtime, folder)
    numpy.save(folder / f"{runtime} result", numpy.asarray(call()))
    moments = [time.perf_counter()]
    while moments[-1] < moments[0] + seconds:
        call()
        moments.append(time.perf_counter())
    print(*numpy.diff(moments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--busy", type=int, default=2 * len(os.sched_getaffinity(0)), help="processes [2 a core]")
    parser.add_argument("--rounds", type=int, default=5, help="turns of a second for each [5]")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    parser.add_argument("--turn", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.turn:
        return time_calls(options.turn[0], Path(options.turn[1]), 1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_model(folder / "model.onnx")
        hone = [options.hone, "--state", folder / "state", "-q"]
        subprocess.run([*hone, "tune", folder / "model.onnx", "--time", "5s", "-o", folder / "out"], check=True)
        subprocess.run([*hone, "stop"], check=True)
        print(line_of(["busy", "runtime", *(f"{name} ms" for name in [*QUANTILES, "mean"])]))
        for count in (0, options.busy):
            busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
            times: dict[str, list[float]] = {"Hone": [], "ONNX Runtime": []}
            try:
                for _, runtime in itertools.product(range(options.rounds), times):
                    turn = subprocess.check_output([sys.executable, __file__, "--turn", runtime, folder])
                    times[runtime] += [1e3 * float(word) for word in turn.split()]
            finally:
                for process in busy:
                    process.kill()
                    process.wait()
            for runtime, each in times.items():
                figures = [*numpy.quantile(each, list(QUANTILES.values())), numpy.mean(each)]
                print(line_of([count, runtime, *(f"{figure:.3f}" for figure in figures)]))
        ours, theirs = (numpy.load(folder / f"{runtime} result.npy") for runtime in times)
        numpy.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())


if __name__ == "__main__":
    main()
