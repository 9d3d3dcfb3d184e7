"""Random graphs of every listed operator, under random schedules, against ONNX Runtime.

GRAPHS=5000 is the long mode. GRAPH_SEED is the first graph's seed.
"""

import contextlib
import ctypes
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy
import onnx
import pytest
from graphs import Array
from random_graphs import RandomGraph, Unsuitable, Value, make_model
from random_layers import MAKERS

from support import OPERATORS, ROOT

GRAPHS = int(os.environ.get("GRAPHS", "520"))
FIRST_SEED = int(os.environ.get("GRAPH_SEED", "0"))
# Graphs share a model, and so an opset, since each library has a fixed cost.
GRAPHS_IN_A_MODEL = 20
OPSETS = [21, 18, 11, 22, 13, 20, 10, 19, 17, 23, 12, 9, 24]
ATTEMPTS = 40


class Case(NamedTuple):
    seed: int
    opset: int
    graph: onnx.GraphProto
    inputs: dict[str, Array]
    outputs: list[Value]


def draw(seed: int) -> Case:
    """Each operator in turn is the one that a graph is sure to try."""
    opset, operators = OPSETS[seed // GRAPHS_IN_A_MODEL % len(OPSETS)], sorted(MAKERS)
    # Few graphs have the latest opsets, so those give every other turn to the operators that need them.
    newest = [name for name in operators if not onnx.defs.has(name, min(opset - 1, 22))]
    turns = newest if opset > 22 and seed % 2 else operators
    due = turns[seed // (2 if turns is newest else 1) % len(turns)]
    for retry in range(ATTEMPTS):
        g = RandomGraph(seed * ATTEMPTS + retry, opset)
        length = g.between(2, 8)
        for attempt in range(ATTEMPTS):
            is_due = attempt < 8 and due not in (node.op_type for node in g.nodes)
            operator = due if attempt and is_due else g.pick(operators)
            nodes, results = len(g.nodes), len(g.results)
            try:
                MAKERS[operator](g, operator)
            except Unsuitable:
                del g.nodes[nodes:], g.results[results:]
            if len(g.nodes) >= length:
                break
        with contextlib.suppress(Unsuitable):
            return Case(seed, opset, *g.finish())
    raise AssertionError(f"seed {seed} gives no graph")


def faults_in(cases: list[Case]) -> Iterator[str]:
    graph = onnx.GraphProto()
    for case in cases:
        graph.MergeFrom(case.graph)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(make_model(graph, cases[0].opset), f"{folder}/model.onnx")
        command = [ROOT / "build/bin/random-library", f"{folder}/model.onnx", folder, str(cases[0].seed)]
        built = subprocess.run(command, capture_output=True, text=True, check=False)
        if built.returncode != 0:
            alone = [fault for case in cases for fault in faults_in([case])] if len(cases) > 1 else []
            yield from alone or [f"graph {cases[0].seed}: status {built.returncode}, {built.stderr}"]
            return
        wanted = [(case, value) for case in cases for value in case.outputs]
        results = []
        for line in built.stdout.splitlines():
            type, *shape = line.split()
            results.append(numpy.full(list(map(int, shape)), 77, f"{type[0]}{int(type[1:]) // 8}"))
        arrays = [numpy.asarray(array, order="C") for case in cases for array in case.inputs.values()] + results
        assert (
            ctypes.CDLL(f"{folder}/libmodel.so").model(*(ctypes.c_void_p(each.ctypes.data) for each in arrays)) == 0
        )
    for (case, value), result in zip(wanted, results, strict=True):
        if (list(result.shape), result.dtype) != (value.shape, "u1" if value.type.kind == "b" else value.type):
            fault = f"is {result.dtype}{list(result.shape)}, not {value.type}{value.shape}"
        elif (wrong := value.misses(result)).any():
            fault = f"has {result[wrong][:3]} for {value.array[wrong][:3]}, in {wrong.sum()} of {wrong.size} places"
        else:
            continue
        yield f"graph {case.seed}: {value.name} {fault}\n{onnx.printer.to_text(case.graph)[-1500:]}"


@pytest.mark.timeout(300 + GRAPHS)
def test_random_graphs_give_what_onnx_runtime_gives() -> None:
    assert MAKERS.keys() == OPERATORS
    faults: list[str] = []
    used: Counter[str] = Counter()
    with numpy.errstate(all="ignore"):
        start = FIRST_SEED // GRAPHS_IN_A_MODEL * GRAPHS_IN_A_MODEL
        for first in range(start, start + GRAPHS, GRAPHS_IN_A_MODEL):
            cases = [draw(seed) for seed in range(first, first + GRAPHS_IN_A_MODEL)]
            used.update(node.op_type for case in cases for node in case.graph.node)
            faults += faults_in(cases)
    print(f"{GRAPHS} graphs with {used.total()} nodes; the rarest are {used.most_common()[-3:]}")
    assert not faults, "\n".join(faults)
    assert used.keys() == OPERATORS
