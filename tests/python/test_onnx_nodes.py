"""ONNX's own cases, from its package, for every operator that the manual lists."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy
import onnx
import pytest
from graphs import Array
from onnx import TensorProto, compose, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import hone
from support import OPERATORS, QUANTIZED_OPERATORS

TYPES = {
    getattr(TensorProto, name)
    for name in (
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BFLOAT16",
        "BOOL",
        "UINT8",
        "INT8",
        "INT16",
        "UINT16",
        "INT32",
        "UINT32",
        "INT64",
    )
}
# The inputs that decide a shape, and so have to be constants.
KNOWN_AHEAD = {
    "ConstantOfShape": [0], "CumSum": [1], "Dropout": [1, 2], "Expand": [1], "If": [0], "Pad": [1, 3],
    "Range": [0, 1, 2], "Reshape": [1], "Resize": [1, 2, 3], "Slice": [1, 2, 3, 4], "Split": [1], "Squeeze": [1],
    "Tile": [1], "Trilu": [1], "Unsqueeze": [1], "AffineGrid": [1], "BlackmanWindow": [0], "CenterCropPad": [1],
    "HammingWindow": [0], "HannWindow": [0], "OneHot": [1], "TopK": [1],
} | {name: [1] for name in OPERATORS if name.startswith("Reduce")}  # fmt: skip
CASES_IN_A_MODEL = 60
DISPUTED = {
    # It divides by taps that lie past even the padding. PyTorch and ONNX Runtime do not, and Hone follows them.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # Their answers were rounded at each step. In one element of each, Hone's is the nearer to the answer in double.
    "test_attention_4d_causal_bf16",
    "test_attention_4d_causal_padded_kv_bf16",
}


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: list[Array]
    outputs: list[Array]
    rtol: float
    atol: float


def as_array(value: Any) -> Array:  # noqa: ANN401
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else numpy.asarray(value)


def in_hones_type(array: Array) -> Array:
    return array.copy().view({"bfloat16": "uint16"}.get(array.dtype.name, array.dtype))


def is_training(case: Any) -> bool:  # noqa: ANN401
    return "training" in case.name and "zero_ratio" not in case.name


def prepared(case: Any) -> Case:  # noqa: ANN401
    inputs, outputs = ([as_array(each) for each in side] for side in case.data_sets[0])
    graph = case.model.graph
    node = graph.node[0]
    fixed = {node.input[at] for at in KNOWN_AHEAD.get(node.op_type, []) if at < len(node.input)}
    values = dict(zip((each.name for each in graph.input), inputs, strict=True))
    graph.initializer.extend(numpy_helper.from_array(values.pop(name), name) for name in fixed & values.keys())
    model = compose.add_prefix(case.model, f"{case.name}/")
    return Case(case.name, model, list(values.values()), outputs, case.rtol, case.atol)


def batches_of(cases: list[Case]) -> Iterator[list[Case]]:
    """Many cases share a model, since each job has a fixed cost. Opsets 13 and 29 changed what some nodes mean."""
    alike = defaultdict(list)
    for case in cases:
        opset = case.model.opset_import[0].version
        alike[opset >= 13, opset >= 29].append(case)
    for group in alike.values():
        yield from (group[at : at + CASES_IN_A_MODEL] for at in range(0, len(group), CASES_IN_A_MODEL))


def faults_in(cases: list[Case]) -> Iterator[str]:
    graph = onnx.GraphProto()
    for case in cases:
        graph.MergeFrom(case.model.graph)
    opset = max(11, *(case.model.opset_import[0].version for case in cases))
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), "cases.onnx")
    function = hone.tune("cases.onnx", trials=1, threads=1)
    results = function(*(in_hones_type(array) for case in cases for array in case.inputs))
    remaining = iter(results if isinstance(results, tuple) else [results])
    for case in cases:
        for expected in case.outputs:
            actual = next(remaining)
            rtol = max(case.rtol, 2**-7 if expected.dtype.name == "bfloat16" else 0)
            try:
                assert (actual.shape, actual.dtype) == (expected.shape, in_hones_type(expected).dtype)
                wide = (array.astype(numpy.float64) for array in (actual.view(expected.dtype), expected))
                numpy.testing.assert_allclose(*wide, rtol=rtol, atol=case.atol)
            except AssertionError as error:
                yield f"{case.name}: {error}"


@pytest.mark.timeout(900)
def test_the_listed_operators_pass_their_cases() -> None:
    with warnings.catch_warnings(action="ignore"):
        everything = collect_testcases()
    counts: Counter[str] = Counter()
    cases = []
    for case in everything:
        graph = case.model.graph
        if (
            len(graph.node) != 1
            or graph.node[0].op_type not in OPERATORS | QUANTIZED_OPERATORS
            or graph.node[0].domain
        ):
            continue
        if any(each.type.tensor_type.elem_type not in TYPES for each in (*graph.input, *graph.output)):
            counts["of other types"] += 1
        elif is_training(case):
            counts["in training mode"] += 1
        else:
            cases.append(prepared(case))
    assert {case.model.graph.node[0].op_type for case in cases} == OPERATORS | QUANTIZED_OPERATORS
    faults = [fault for batch in batches_of(cases) for fault in faults_in(batch)]
    assert sorted(fault.split(":")[0] for fault in faults) == sorted(DISPUTED), "\n".join(faults)
    print(f"{len(cases) - len(faults)} of {len(cases)} cases pass; left out: {dict(counts)}")
