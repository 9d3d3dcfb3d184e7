"""Models that are damaged, unsupported, or spread over several files."""

import random
import subprocess
from pathlib import Path

import onnx
import pytest
from graphs import Graph, assert_close, convnet, encoder

import hone


def refusal(*arguments: object) -> str:
    result = subprocess.run(["hone", "tune", *map(str, arguments)], capture_output=True, text=True, check=False)
    assert result.returncode == 2, result.stderr
    return result.stderr


def test_everything_that_is_missing_is_named_at_once() -> None:
    g = Graph()
    x = g.input(g.noise(2, 3), ["rows", None], "x")
    known = g.input(g.noise(2, 3))
    first = g.Reshape(known, g.ArgMax(known, keepdims=0))
    onnx.save(
        g.model(g.NonZero(g.Relu(g.NonZero(x))), g.BeamSearch(first, domain="com.microsoft"), g.Relu(known, odd=1)),
        "m.onnx",
    )
    message = refusal("m.onnx")
    for part in (
        "-D rows=N -D x_1=N",
        "NonZero (2 times)",
        "com.microsoft.BeamSearch",
        "Reshape whose input 2 depends",
        "Relu with the attribute 'odd'",
    ):
        assert part in message
    assert "the dimensions are: rows, x_1" in refusal("m.onnx", "-D", "columns=3")
    assert hone.Client().jobs() == []


def test_bad_usage_is_refused() -> None:
    encoder("open.onnx")
    sizes = ("-D", "batch=1", "-D", "length=10")
    assert "a job of its own" in refusal("open.onnx", "open.onnx")
    assert "libraries use that name" in refusal("open.onnx", *sizes, "--name", "open", "-o", "out")
    assert "unknown task scheduler" in refusal("open.onnx", *sizes, "--task-scheduler", "fair")
    assert "cannot be -1" in refusal("open.onnx", "-D", "batch=-1", "-D", "length=10")
    assert "the limits are" in refusal("open.onnx", "-D", "batch=1000000000", "-D", "length=1000000")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<html>", "not an ONNX model"),
        (None, "No such file"),
    ],
)
def test_a_file_that_is_no_model_says_what_it_is(contents: bytes | None, message: str) -> None:
    if contents is not None:
        Path("m.onnx").write_bytes(contents)
    assert message in refusal("m.onnx")


def test_a_fault_names_its_node() -> None:
    g = Graph()
    onnx.save(g.model(g.MatMul(g.input(g.noise(2, 3)), g.noise(4, 5), name="first\x1b[2J")), "m.onnx")
    assert "MatMul 'first?[2J': [2, 3] cannot be multiplied by [4, 5]" in refusal("m.onnx")


@pytest.mark.parametrize("kind", ["encoder", "convnet"])
def test_damage_is_refused_or_harmless(kind: str) -> None:
    encoder("m.onnx", layers=1) if kind == "encoder" else convnet("m.onnx", 4, 2)
    whole = Path("m.onnx").read_bytes()
    nodes = sum(node.ByteSize() for node in onnx.load("m.onnx").graph.node)
    draws = random.Random(1)
    refused = 0
    with hone.Client() as client:
        for attempt in range(150):
            damaged = bytearray(whole[: draws.randrange(len(whole))] if attempt < 10 else whole)
            if attempt >= 10:
                damaged[draws.randrange(nodes if kind == "encoder" else len(whole))] = draws.choice(
                    [0, 1, 2, 3, 48, 49, 127, 255]
                )
            Path("m.onnx").write_bytes(damaged)
            try:
                client.show("m.onnx", "kernel", sizes={"batch": 1, "length": 4} if kind == "encoder" else {})
            except hone.InputError as error:
                refused += "m.onnx: " in str(error)
    assert refused > 60


def save_with_external_data(folder: str) -> tuple[Graph, list]:
    Path(folder).mkdir()
    graph, expected = convnet("whole.onnx", 4, 4)
    onnx.save(
        onnx.load("whole.onnx"),
        f"{folder}/m.onnx",
        save_as_external_data=True,
        location="m.data",
        size_threshold=64,
    )
    return graph, expected


def test_external_data_is_read_also_through_a_hubs_links() -> None:
    graph, expected = save_with_external_data("blobs")
    Path("snapshot").mkdir()
    for name in ("m.onnx", "m.data"):
        Path("blobs", name).rename(f"blobs/{name}.hash")
        Path("snapshot", name).symlink_to(f"../blobs/{name}.hash")
    assert_close(hone.tune("snapshot/m.onnx", trials=1)(*graph.inputs.values()), expected)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("location", "../secret", "outside the model's folder"),
        ("location", "{}/secret", "outside the model's folder"),
        ("location", "link", "links to outside"),
        ("location", "gone", "No such file"),
        ("location", ".", "is not a file"),
        ("offset", "999999", "are not within"),
        ("offset", "-4", "the offset of its data"),
        ("length", "4", "its shape needs"),
    ],
)
def test_external_data_stays_inside_the_folder(field: str, value: str, message: str) -> None:
    save_with_external_data("model")
    Path("secret").write_bytes(Path("model/m.data").read_bytes())
    Path("model/link").symlink_to("../secret")
    model = onnx.load("model/m.onnx", load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == field).value = value.format(
        Path.cwd()
    )
    Path("model/m.onnx").write_bytes(model.SerializeToString())
    assert message in refusal("model/m.onnx")
