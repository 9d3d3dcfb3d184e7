"""The check of a whole model, and what follows from its verdict."""

import ctypes
import shlex
import subprocess
from pathlib import Path

import numpy
import onnx
import pytest
from graphs import Graph, encoder
from onnx import TensorProto

import hone
from support import cli


def message_of(*arguments: object, status: int) -> str:
    result = subprocess.run(["hone", *map(str, arguments)], capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stderr


def classifier(scale: float = 1) -> tuple[Graph, list]:
    """Two of its classes have nearly the same weights, so rounding decides many labels."""
    g = Graph()
    weights = g.noise(300, 6, scale=scale)
    weights[:, 4] = weights[:, 1] * (1 + g.noise(300, scale=1e-7))
    scores = g.MatMul(g.input(g.noise(200, 300), name="x"), weights)
    pixels = g.Cast(g.Clip(g.Mul(scores, 4.0), 0.0, 255.0), to=TensorProto.UINT8)
    return g, g.save("m.onnx", g.ArgMax(scores, axis=1), pixels, scores)


def test_near_ties_are_excused_and_other_differences_are_not() -> None:
    g, (labels, pixels, scores) = classifier()
    numpy.savez("in.npz", x=numpy.asfortranarray(g.inputs["x"], float))
    near_whole = (abs(4 * scores - numpy.round(4 * scores)) < 1e-3) & (scores > 1) & (scores < 60)
    tipped = numpy.where(near_whole, 2 * numpy.round(4 * scores) - 1 - pixels, pixels)
    assert near_whole.any() and (labels == 1).any()
    numpy.savez_compressed("out.npz", numpy.where(labels == 1, 4, labels), tipped, scores)
    checked = ("tune", "m.onnx", "--trials", 8, "--inputs", "in.npz", "--expect", "out.npz")
    assert cli(*checked)["model"]["check"] == "passed"

    labels[numpy.argmax(scores[:, 0])] = 2
    numpy.savez("out.npz", labels)
    status = cli(*checked, "-o", "out", status=1)
    assert status["model"]["check"] == "failed" and "out.npz in 1 of 200 elements" in status["error"]
    assert "failed its check in job 2" in message_of("export", "m.onnx", "-o", "out", status=1)
    assert not list(Path("out").iterdir())
    with pytest.raises(hone.HoneError, match="failed its check"):
        hone.load("m.onnx")
    assert hone.load("m.onnx", force=True)(g.inputs["x"])[2] == pytest.approx(scores, abs=1e-3)
    cli("export", "m.onnx", "-o", "out", "--force")
    classifier(scale=2)
    cli("export", "m.onnx", "-o", "out")


def test_an_expected_nan_is_binding() -> None:
    g = Graph()
    g.save("m.onnx", g.Relu(g.input(g.noise(3))))
    numpy.savez("in.npz", [numpy.nan, 1, -1])
    numpy.savez("out.npz", [numpy.nan, 1, 0])
    hone.tune("m.onnx", trials=1, inputs="in.npz", expect="out.npz")
    numpy.savez("out.npz", [numpy.nan, numpy.nan, 0])
    with pytest.raises(hone.JobFailed, match="element 1 is 1, not nan"):
        hone.tune("m.onnx", trials=1, inputs="in.npz", expect="out.npz")


def test_bad_data_is_refused_before_any_tuning() -> None:
    graph, _ = encoder("m.onnx")
    tune = ("tune", "m.onnx", "-D", "batch=1", "-D", "length=10")
    tokens, mask = graph.inputs.values()
    for arrays, cause in [
        ({"tokens": tokens}, "no array for 'mask'; the model's inputs are: tokens, mask"),
        ({"tokens": tokens[:, :4], "mask": mask}, "the shape [1,4], and the model's is [1,10]"),
        ({"tokens": tokens + 0.5, "mask": mask}, "the model's type is i64"),
        ({"tokens": tokens.astype(object), "mask": mask}, "its type is '|O'"),
    ]:
        numpy.savez("in.npz", **arrays)
        assert cause in message_of(*tune, "--inputs", "in.npz", status=2)
    numpy.savez("in.npz", **graph.inputs)
    assert "any of the model's outputs" in message_of(*tune, "--inputs", "in.npz", "--expect", "in.npz", status=2)
    assert "needs the --inputs" in message_of(*tune, "--expect", "in.npz", status=2)
    assert "no such file" in message_of(*tune, "--inputs", "none.npz", status=2)
    whole = Path("in.npz").read_bytes()
    Path("in.npz").write_bytes(whole.replace(tokens.tobytes(), bytes(tokens.nbytes)))
    assert "damaged" in message_of(*tune, "--inputs", "in.npz", status=2)
    Path("in.npz").write_bytes(whole[:100])
    assert "cannot be read as an .npz" in message_of(*tune, "--inputs", "in.npz", status=2)
    assert hone.Client().jobs() == []


@pytest.mark.parametrize("changed", ["m.onnx", "m.data"])
def test_a_model_that_changes_during_its_job_is_noticed(changed: str) -> None:
    g = Graph()
    weights = g.noise(40, 40)
    onnx.save(
        g.model(g.MatMul(g.input(g.noise(4, 40)), weights)),
        "m.onnx",
        save_as_external_data=changed == "m.data",
        location="m.data",
    )
    job = hone.submit("m.onnx", time=3)
    job.pause()
    Path(changed).write_bytes(Path(changed).read_bytes().replace(weights.tobytes(), (-weights).tobytes()))
    job.resume()
    with pytest.raises(hone.JobFailed, match="changed on disk"):
        job.wait()


def test_damage_anywhere_in_the_weights_is_found() -> None:
    encoder("m.onnx", layers=1)
    cli("tune", "m.onnx", "-D", "batch=1", "-D", "length=10", "--trials", 1, "-o", ".")
    load, whole = ctypes.CDLL(Path("libm.so").absolute()).m_load, Path("m.weights").read_bytes()
    for at in (0, 9, 300, len(whole) // 2, len(whole) - 1):
        Path("damaged").write_bytes(whole[:at] + bytes([whole[at] ^ 0x80]) + whole[at + 1 :])
        assert load(b"damaged") == 5
    assert load(None) == 0


def test_the_hint_for_open_dimensions_can_be_pasted() -> None:
    g = Graph()
    image, past = g.input(g.noise(2, 3), ["?", "?"], "x"), g.input(g.noise(0, 3), ["it's past >= 0", 3])
    g.save("m.onnx", g.Concat(past, image, axis=0))
    flags = shlex.split(message_of("tune", "m.onnx", status=2).split("set them with")[1])
    assert flags == ["-D", "it's past >= 0=N", "-D", "x_0=N", "-D", "x_1=N"]
    cli("tune", "m.onnx", "-D", "it's past >= 0=0", "-D", "x_0=2", "-D", "?=3", "--trials", 1, "-o", ".")
    result = numpy.empty((2, 3), numpy.float32)
    assert ctypes.CDLL(Path("libm.so").absolute()).m(g.inputs["x"].ctypes, None, result.ctypes) == 0
    assert (result == g.inputs["x"]).all()
