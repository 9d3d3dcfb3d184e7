"""Times attention against PyTorch, a scan and a scatter against numpy, and a recurrence against ONNX Runtime."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import model_peer
import numpy
from cases import ROOT
from compare import Row
from libraries import Libraries, Sizes, add_options, aligned
from model_peer import Array, Loaded
from turns import HUGE_PAGES, time_in_turns

THREADS = len(os.sched_getaffinity(0))
Inputs = dict[str, Array]


def fused_attention(inputs: Inputs, causal: bool) -> Loaded:
    import torch

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    # Its fused kernel needs a batch axis.
    operands = [torch.from_numpy(inputs[name])[None] for name in "QKV"]
    scale = None if causal else 1.0  # The kernel with no mask does not scale its scores.
    call = partial(torch.nn.functional.scaled_dot_product_attention, *operands, is_causal=causal, scale=scale)
    return call, [call().numpy()]


def cumulative_sum(inputs: Inputs) -> Loaded:
    # Hone is compared with the sums in double, since numpy's own drift.
    exact = numpy.cumsum(inputs["X"], dtype=numpy.float64).astype(numpy.float32)
    return partial(numpy.cumsum, inputs["X"], out=aligned(exact)), [exact]


def histogram(inputs: Inputs) -> Loaded:
    # bincount is much faster than histogram, and fastest on integers that it need not convert.
    call = partial(numpy.bincount, inputs["X"].astype(numpy.intp), minlength=256)
    return call, [call().astype(numpy.float32)]


def lstm(inputs: Inputs) -> Loaded:
    from onnx import TensorProto, helper, numpy_helper

    units, order = inputs["R"].shape[1], [0, 2, 1, 3]  # ONNX has the output gate before the forget gate.
    weights = {name: inputs[name][order].reshape(1, 4 * units, -1) for name in "WR"}
    weights["B"] = numpy.pad(inputs["Bias"][order].ravel(), (0, 4 * units))[None]
    steps = inputs["X"][:, None]
    graph = helper.make_graph(
        [helper.make_node("LSTM", list("XWRB"), ["Y"], hidden_size=units)],
        "lstm",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, steps.shape)],
        [helper.make_tensor_value_info("Y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model: Any = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model_peer.load_onnxruntime(model.SerializeToString(), {"X": steps}, THREADS, False, [])


class Study(NamedTuple):
    source: str
    peer: str
    load: Callable[[Inputs], Loaded]
    points: list[Sizes]
    spread: float = 1


LENGTHS = [{"H": 8, "S": 512}, {"H": 8, "S": 2048}, {"H": 2, "S": 8192}]
LAYERS = [{"T": 100, "I": 128, "N": 256}, {"T": 200, "I": 80, "N": 128}, {"T": 50, "I": 512, "N": 512}]
STUDIES = {
    "causal": Study("examples/attention.hone", "PyTorch", partial(fused_attention, causal=True), LENGTHS),
    "unmasked": Study("workloads/attention.hone", "PyTorch", partial(fused_attention, causal=False), LENGTHS),
    "cumsum": Study("workloads/cumulative_sum.hone", "numpy", cumulative_sum, [{"N": 48_000}, {"N": 480_000}]),
    "histogram": Study("workloads/histogram.hone", "numpy", histogram, [{"N": 100_000}, {"N": 1_000_000}]),
    # With larger weights the recurrence is chaotic, and no two orders of summing agree.
    "lstm": Study("examples/lstm.hone", "ONNX Runtime", lstm, LAYERS, spread=0.05),
}


def row_of(libraries: Libraries, name: str, sizes: Sizes) -> Row:
    study, case = STUDIES[name], f"{name} {'x'.join(map(str, sizes.values()))}"
    export = libraries.tune(case, ROOT / study.source, sizes, libraries.options.seconds)
    libraries.save_inputs(export, study.spread)
    peer = [*HUGE_PAGES, sys.executable, __file__, name, "--turns", str(libraries.folder)]
    times = time_in_turns({"Hone": libraries.caller(export, sizes), "peer": peer}, libraries.options.rounds)
    libraries.require_agreement(export, libraries.folder)
    return {
        "case": case,
        "group": name,
        "peer": study.peer,
        "peer us": 1e6 * times["peer"],
        "Hone us": 1e6 * times["Hone"],
        "x the peer": times["peer"] / times["Hone"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark statements", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(STUDIES), help=f"{', '.join(STUDIES)} [all]")
    parser.add_argument("--seconds", type=float, default=10, help="to tune a kernel [10]")
    parser.add_argument("--turns", type=Path, help=argparse.SUPPRESS)
    add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.cases) - STUDIES.keys():
        parser.error(f"there is no case {', '.join(unknown)}")
    if options.turns:
        inputs = {name: aligned(array) for name, array in numpy.load(options.turns / "named.npz").items()}
        return model_peer.take_turns(STUDIES[options.cases[0]].load(inputs), options.turns)
    with tempfile.TemporaryDirectory() as scratch:
        libraries = Libraries(options, scratch)
        rows = [row_of(libraries, name, sizes) for name in options.cases for sizes in STUDIES[name].points]
        libraries.report("statements", rows)


if __name__ == "__main__":
    main()
