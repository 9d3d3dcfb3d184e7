import json
import os
import pty
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import onnx
import pytest
from graphs import Graph, assert_close, convnet, encoder

import hone
from support import ROOT, cli, examples_in

SIZES = {"batch": 1, "length": 10}
ENCODER = ("encoder.onnx", "-D", "batch=1", "-D", "length=10")
CALLER = """
#include <stdio.h>
#include "encoder.h"
int main(int count, char** words) {
  int64_t inputs[20];
  float outputs[352];
  if (fread(inputs, sizeof inputs, 1, stdin) != 1 || encoder(inputs, 0, outputs, outputs + 320) != 3) return 9;
  int status = count > 1 ? encoder_load(words[1]) : 0;
  if (status == 0) status = encoder(inputs, inputs + 10, outputs, outputs + 320);
  fwrite(outputs, sizeof outputs, 1, stdout);
  return status;
}
"""


def kernels_of(*model: object) -> dict[str, dict]:
    return {task["name"]: task for task in cli("show", *model, "--as", "kernel")["tasks"]}


def status_of_caller(graph: Graph, expected: list, *command: object) -> int:
    given = b"".join(array.tobytes() for array in graph.inputs.values())
    result = subprocess.run(list(map(str, command)), input=given, capture_output=True, check=False)
    if result.returncode == 0:
        assert_close(numpy.frombuffer(result.stdout, numpy.float32), [numpy.concatenate(expected, axis=None)])
    return result.returncode


def test_a_transformer_is_tuned_checked_and_called() -> None:
    graph, expected = encoder("encoder.onnx")
    function = hone.tune("encoder.onnx", sizes=SIZES, trials=80, cold_weights=True)
    assert [each.name for each in function.parameters[:2]] == ["tokens", "mask"]
    with ThreadPoolExecutor(4) as threads:
        for outputs in threads.map(lambda _: function(*graph.inputs.values()), range(40)):
            assert_close(outputs, expected)
    status = cli("status", 1)
    assert (
        status["model"]["cold_weights"] and status["model"]["seconds"] > 0 and status["model"]["difference"] < 1e-4
    )
    assert sum(task["share"] for task in status["tasks"]) == pytest.approx(1)
    assert not any(any(task["failed"].values()) for task in status["tasks"])
    with pytest.raises(hone.HoneError, match=r"encoder\.onnx has not been tuned"):
        hone.load("encoder.onnx", sizes=SIZES)
    assert_close(hone.load("encoder.onnx", sizes=SIZES, cold_weights=True)(*graph.inputs.values()), expected)
    cli("report", 1, "-o", "report.html")
    assert "share of the time" in Path("report.html").read_text()


def test_equal_layers_are_one_task_and_transposes_are_none() -> None:
    encoder("encoder.onnx", layers=3)
    tasks = kernels_of(*ENCODER)
    assert sorted(task["weight"] for task in tasks.values()) == [1, 1, 1, 3, 3, 3, 3, 6, 9]
    assert "erf(" in tasks["matmul_add_div_erf_10x48"]["text"]
    assert not any("transpose" in name or "%" in task["text"] for name, task in tasks.items())


@pytest.mark.parametrize(("side", "batch"), [(22, 1), (12, 2)])
def test_a_convnet_keeps_its_channels_last_and_folds_its_norms(side: int, batch: int) -> None:
    graph, expected = convnet("net.onnx", side, batch=batch)
    tasks = kernels_of("net.onnx")
    assert not any("batchnorm" in name for name in tasks)
    assert [task["weight"] for name, task in tasks.items() if name.startswith("winograd")] == [2, 2, 2]
    assert all(name.endswith("x48") for name in tasks if name.startswith(("conv", "winograd", "maxpool")))
    assert_close(hone.tune("net.onnx", trials=40)(*graph.inputs.values()), expected)


def random_step(g: Graph, values: list[tuple[str, list[int]]]) -> tuple[str, list[int]]:
    pick = lambda options: options[g.random.integers(len(options))]  # noqa: E731
    x, shape = pick(values[-3:])
    axis = pick(range(len(shape)))
    resized = lambda extent: [*shape[:axis], extent, *shape[axis + 1 :]]  # noqa: E731
    match pick(range(11)):
        case 0 | 1:
            order = g.random.permutation(len(shape)).tolist()
            return g.Transpose(x, perm=order), [shape[dim] for dim in order]
        case 2 | 3:
            left, extents = int(numpy.prod(shape)), []
            for _ in range(pick([1, 2, 3])):
                extents.append(pick([n for n in range(1, 13) if left % n == 0]))
                left //= extents[-1]
            return g.Reshape(x, [*extents, left]), [*extents, left]
        case 4:
            columns = pick([1, 4, 6])
            return g.MatMul(x, g.noise(shape[-1], columns, scale=shape[-1] ** -0.5)), [*shape[:-1], columns]
        case 5:
            return g.Concat(x, g.Sigmoid(x), axis=axis), resized(2 * shape[axis])
        case 6:
            return g.Slice(x, [-1], [-1000_000], [axis], [-2]), resized((shape[axis] + 1) // 2)
        case 7:
            return g.Sub(x, g.ReduceMean(g.Relu(x), axes=[axis])), shape
        case 8:
            pads = [int(dim % len(shape) == axis) for dim in range(2 * len(shape))]
            return g.Pad(x, pads, pick([0.0, 1.0])), resized(shape[axis] + 2)
        case 9:
            return g.Gather(x, g.input(g.random.integers(0, shape[axis], 3)), axis=axis), resized(3)
    return g.Add(g.Mul(x, g.noise(shape[-1])), pick([name for name, other in values if other == shape])), shape


def test_random_graphs_keep_their_meaning_through_fusion_and_layouts() -> None:
    g = Graph(seed=int(os.environ.get("GRAPH_SEED", "0")))
    outputs = []
    for _ in range(40):
        values = [(g.input(g.noise(2, 3, 4, 6)), [2, 3, 4, 6])]
        for _ in range(9):
            values.append(random_step(g, values))
        outputs += [values[-1][0], values[-2][0]]
    expected = g.save("random.onnx", *outputs)
    assert_close(hone.tune("random.onnx", trials=1, threads=1)(*g.inputs.values()), expected)


def test_a_library_finds_its_weights_and_refuses_others() -> None:
    graph, expected = encoder("encoder.onnx")
    status = cli("tune", *ENCODER, "--time", "1ms", "-o", 'a "folder"')
    assert {Path(path).name for path in status["files"]} == {
        "encoder.h",
        "encoder.weights",
        "encoder.winners.jsonl",
        "encoderConfig.cmake",
        "libencoder.a",
        "libencoder.so",
    }
    Path("main.c").write_text(CALLER)
    build = ["cc", "-Wall", "-Werror", "main.c", '-Ia "folder"']
    subprocess.run([*build, 'a "folder"/libencoder.a', "-fopenmp", "-lm", "-o", "static"], check=True)
    subprocess.run([*build, '-La "folder"', "-lencoder", "-Wl,-rpath,moved", "-o", "shared"], check=True)
    assert status_of_caller(graph, expected, "./static") == 0
    shutil.move('a "folder"', "moved")
    assert status_of_caller(graph, expected, "./shared") == 0
    assert status_of_caller(graph, expected, "./static") == 5
    assert status_of_caller(graph, expected, "./static", "moved/encoder.weights") == 0
    shutil.copy("moved/encoder.weights", ".")
    assert status_of_caller(graph, expected, "./static") == 0

    # Other weights of the same shapes need no tuning, and their file is not this library's.
    model = onnx.load("encoder.onnx")
    largest = max(model.graph.initializer, key=lambda tensor: tensor.dims == [32, 48])
    largest.raw_data = bytes(len(largest.raw_data))
    onnx.save(model, "encoder.onnx")
    cli("export", *ENCODER, "-o", "other")
    assert status_of_caller(graph, expected, "./static", "other/encoder.weights") == 5


def test_a_model_is_exported_for_arm() -> None:
    graph, expected = encoder("encoder.onnx", layers=1)
    status = cli("tune", *ENCODER, "--target", "aarch64:cortex-a76", "--trials", 1, "-o", "out")
    assert status["estimated"] and status["model"]["seconds"] is None
    Path("main.c").write_text(CALLER)
    subprocess.run(["aarch64-linux-gnu-gcc", "main.c", "-Iout", "-Lout", "-lencoder", "-Wl,-rpath,out"], check=True)
    assert status_of_caller(graph, expected, "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "a.out") == 0


@pytest.mark.parametrize("count", ["4", "1..6"])
def test_the_same_path_serves_a_gpu(monkeypatch: pytest.MonkeyPatch, count: str) -> None:
    monkeypatch.setenv("LD_LIBRARY_PATH", str(ROOT / "build/stand-in"))
    g = Graph()
    rows = g.Gather(g.noise(9, 8), g.input(numpy.array([3, -1, 0, 8]), ["count"]))
    shared = g.constant(g.noise(8, 8))
    g.save("net.onnx", g.Softmax(g.Relu(g.MatMul(g.Relu(g.MatMul(rows, shared)), shared))))
    status = cli("tune", "net.onnx", f"-Dcount={count}", "--target", "cuda", "--trials", 6, "-o", "out")
    assert status["model"]["seconds"] > 0 and status["model"]["difference"] < 1e-5
    assert "CUstream" in Path("out/net.h").read_text()


def test_attention_on_halves_is_one_launch_on_a_gpu(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LD_LIBRARY_PATH", str(ROOT / "build/stand-in"))
    g = Graph()
    q, k, v, mask = (
        g.input(g.noise(*shape).astype("f2")) for shape in [(2, 48, 16), (2, 16, 64), (2, 64, 16), (64,)]
    )
    g.save("attend.onnx", g.MatMul(g.Softmax(g.Add(g.MatMul(q, k), mask)), v))
    status = cli("tune", "attend.onnx", "--target", "cuda", "--trials", 4, "-o", "out")
    assert len(status["tasks"]) == 1 and status["model"]["difference"] < 2e-3
    assert "attend tensor=" in Path("out/attend.winners.jsonl").read_text()


def test_a_terminal_shows_the_tasks_live() -> None:
    encoder("encoder.onnx", layers=1)
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        ["hone", "tune", *ENCODER, "--time", "2s", "--json"], stdout=subprocess.PIPE, stderr=terminal
    ) as tuning:
        os.close(terminal)
        shown = b""
        while b"softmax_10x2x16" not in shown:
            shown += os.read(screen, 4096)
        assert b"share" in shown and tuning.poll() is None
        with ThreadPoolExecutor(1) as drain:
            drain.submit(lambda: list(iter(lambda: os.read(screen, 4096), b"")))
            assert json.loads(tuning.communicate()[0])["state"] == "finished"
    os.close(screen)


def test_a_job_goes_on_after_a_restart_and_a_cancelled_one_still_exports() -> None:
    graph, expected = encoder("encoder.onnx", layers=1)
    job = hone.submit("encoder.onnx", sizes=SIZES, time=600)
    next(status for status in job.progress() if all(task["best_seconds"] for task in status["tasks"]))
    cli("stop")
    assert cli("status", 1)["model"]["name"] == "encoder"
    assert cli("cancel", 1)["state"] == "cancelled"
    assert_close(hone.load("encoder.onnx", sizes=SIZES)(*graph.inputs.values()), expected)


def test_halves_are_summed_in_single_precision() -> None:
    g = Graph()
    x, w = (numpy.abs(g.noise(*shape)).astype(numpy.float16) for shape in ((3, 8000), (8000, 5)))
    onnx.save(g.model(g.MatMul(g.input(x), w)), "half.onnx")
    assert "weight W1: f16[8000, 5]" in next(iter(kernels_of("half.onnx").values()))["text"]
    assert_close(hone.tune("half.onnx", trials=3)(x), [x.astype(float) @ w.astype(float)], 1e-3)


def test_an_average_leaves_out_what_lies_past_the_padding() -> None:
    g = Graph()
    ones = numpy.ones((1, 1, 6), numpy.float32)
    pooled = g.AveragePool(
        g.input(ones), kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, count_include_pad=1
    )
    onnx.save(g.model(pooled), "pool.onnx")
    assert hone.tune("pool.onnx", trials=1)(ones).ravel().tolist() == pytest.approx([2 / 3, 1, 1, 1 / 2])


def test_the_manual_runs() -> None:
    encoder("model.onnx")
    names: dict = {"tokens": numpy.ones((1, 10), numpy.int64), "mask": numpy.ones((1, 10), numpy.int64)}
    (example,) = examples_in("models.md")
    exec(
        example.replace('"batch_size": 1, "sequence_length": 128', '"batch": 1, "length": 10').replace(
            "time=180", "time=1"
        ),
        names,
    )
    assert names["outputs"][0].shape == (1, 10, 32)
