"""The files of an export: their names, their bytes, and the targets that they hold."""

import html
import json
import platform
import shutil
import subprocess
from pathlib import Path

import numpy
import pytest
from graphs import Graph, convnet, scaling

import hone
from support import DENSE, cli, output_of

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the targets are x86's")
CALLER = """
#include "model.h"
float %s(void) {
  static float x[model_input0_ELEMENTS] = {1}, y[model_input0_ELEMENTS];
  return model(x, y) == 0 ? y[0] : -1;
}
"""
# It takes a model of one input and one output, or a kernel like that, and tells which code it ran.
FILTER = """
#include <stdio.h>
#include "fleet.h"
static char x[1 << 20], y[1 << 20];
int main(void) {
  if (!fleet_target()) return printf("none %d\\n", fleet((void*)x, (void*)y)), 0;
  if (fread(x, 1, sizeof x, stdin) == 0 || fleet((void*)x, (void*)y) != 0) return 1;
  puts(fleet_target());
  fwrite(y, 1, sizeof y, stdout);
}
"""


def files_in(folder: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def run_fleet(processor: str, x: numpy.ndarray) -> tuple[str, bytes]:
    command = ["./a.out"] if processor == "host" else ["qemu-x86_64", "-cpu", processor, "./a.out"]
    target, _, y = subprocess.run(command, input=x.tobytes(), capture_output=True, check=True).stdout.partition(
        b"\n"
    )
    return target.decode(), y


def test_two_models_of_one_name_do_not_link_until_one_is_renamed() -> None:
    for folder, factor in [("a", 2), ("b", 3)]:
        Path(folder).mkdir()
        scaling(f"{folder}/model.onnx", factor)
        cli("tune", f"{folder}/model.onnx", "--trials", 1, "-o", folder)
        Path(folder, "call.c").write_text(CALLER % folder)
    Path("main.c").write_text('#include <stdio.h>\nfloat a(), b(); int main() { printf("%g %g", a(), b()); }')
    build = ["cc", "main.c", "a/call.c", "b/call.c"]
    for libraries, fault in [
        (["a/libmodel.a", "b/libmodel.a", "-lm"], "multiple definition"),
        (["a/libmodel.so", "b/libmodel.so"], "undefined reference"),
        (["-include", "a/model.h", "-c"], "two different exports are named model"),
    ]:
        assert fault in subprocess.run([*build, *libraries], capture_output=True, text=True).stderr

    before = files_in("a")
    for command in (["export"], ["tune", "--trials", 1]):
        assert "another model" in cli(*command, "b/model.onnx", "-o", "a", status=2)["error"]
    assert files_in("a") == before and len(cli("jobs")["jobs"]) == 2
    cli("export", "b/model.onnx", "--name", "second", "-o", "a")
    Path("b/call.c").write_text((CALLER % "b").replace("model", "second"))
    for libraries in (["a/libmodel.a", "a/libsecond.a", "-lm"], ["-La", "-lmodel", "-lsecond", "-Wl,-rpath,a"]):
        output_of(*build, "-Ia", *libraries)
        assert output_of("./a.out") == "2 3"
    cli("export", "b/model.onnx", "--force", "-o", "a")
    assert files_in("a")["libmodel.so"] == files_in("b")["libmodel.so"]


def test_any_files_name_gives_a_library_that_c_and_cpp_can_use() -> None:
    stems = ["round", "class", "select", "linux", "int8_t", "模型", "网络", "my kernel", "zeros", "share"]
    for stem in stems:
        Path(f"{stem}.hone").write_text("input X: f32[3]\noutput Y[i < 3] = round(X[i])")
    cli("tune", *(f"{stem}.hone" for stem in stems), "--trials", len(stems), "-o", "out")
    names = [path.stem for path in Path("out").glob("*.h")]
    assert len(names) == len(stems) and {"kernel_round", "kernel_class", "my_kernel", "zeros"} < set(names)
    lines = [f"#include <{name}.h>" for name in ["math", "stdlib", *names]]
    lines += ["int main(void) {", "volatile double half = 2.5; float x[3] = {1.25F}, y[3];"]
    lines += [f"if ({name}(x, y) != 0 || y[0] != 1) return 1;" for name in names]
    Path("main.c").write_text("\n".join([*lines, "return round(half) != 3; }\n"]))
    for compiler in (["cc", "-std=c99"], ["c++", "-xc++"]):
        libraries = [f"-l{name}" for name in names]
        output_of(*compiler, "-Wall", "-Wpedantic", "-Werror", "main.c", "-Iout", "-Lout", *libraries, "-lm")
        output_of("env", "LD_LIBRARY_PATH=out", "./a.out")

    for name, cause in [("round", "use that name"), ("new", "use that name"), ("a-b", "ASCII"), ("../x", "ASCII")]:
        assert cause in cli("export", "zeros.hone", "--name", name, "-o", "out", status=2)["error"]
    assert "one kernel" in cli("export", "zeros.hone", "share.hone", "--name", "x", "-o", "out", status=2)["error"]
    assert hone.load("zeros.hone", name="nearest").name == "nearest"


def test_a_cmake_project_finds_an_export_and_its_constants() -> None:
    g = Graph()
    # The two names come to the same in C.
    first, second = g.input(g.noise(2, 3), name='a"é??/z'), g.input(g.noise(1), name="a______z")
    g.save("model.onnx", g.Add(g.Mul(first, g.noise(3)), second))
    cli("tune", "model.onnx", "--trials", 1, "-o", "out")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(use C)
        find_package(model REQUIRED PATHS out)
        foreach(kind model static)
          add_executable(use_${kind} main.c)
          target_link_libraries(use_${kind} model::${kind})
        endforeach()""")
    Path("main.c").write_text("""
        #include <stdio.h>
        #include "model.h"
        int main(void) {
          const int shape[model_a______z_RANK] = model_a______z_SHAPE;
          printf("%s %d %d %d", model_a______z_NAME, shape[1], model_a______z_2_ELEMENTS, model_load(0));
        }""")
    output_of("cmake", "-G", "Ninja", "-B", "built")
    output_of("cmake", "--build", "built")
    for kind in ("model", "static"):
        assert output_of("env", "-C", "/", Path(f"built/use_{kind}").absolute()) == 'a"é??/z 3 1 0'


@pytest.mark.parametrize("target", ["cpu", "aarch64:raspberry-pi-5"])
def test_an_export_is_made_again_from_its_record_file_alone(target: str, monkeypatch: pytest.MonkeyPatch) -> None:
    convnet("net.onnx")
    shutil.copy(DENSE, ".")
    options = ["--target", target, "--threads", 3]
    cli("tune", "net.onnx", *options, "--trials", 1, "--name", "other", "-o", "first")
    cli("tune", "dense.hone", "-D", "M=7", *options, "--trials", 4, "-o", "first")
    cli("export", "dense.hone", "-D", "M=7", *options, "-o", "second")
    first = files_in("first")
    assert files_in("second").items() < first.items()
    assert not any(str(Path.cwd()).encode() in contents for contents in first.values())

    # It is another folder, with an empty database, and the files have been through an editor.
    Path("elsewhere").mkdir()
    for name in ("net.onnx", "dense.hone"):
        shutil.move(name, "elsewhere")
    for name in ("other.winners.jsonl", "dense.winners.jsonl"):
        Path("elsewhere", name).write_bytes(b"\xef\xbb\xbf" + first[name].replace(b"\n", b"\r\n\r\n"))
    monkeypatch.chdir("elsewhere")
    cli("stop")
    monkeypatch.setenv("HONE_STATE", str(Path("state").absolute()))
    cli("export", "net.onnx", "--preload", "other.winners.jsonl", "-o", "third")
    cli("export", "dense.hone", "--preload", "dense.winners.jsonl", "-o", "third")
    assert files_in("third") == first
    assert cli("jobs")["jobs"] == []

    again = ["export", "dense.hone", "--preload", "dense.winners.jsonl", "-o", "fourth"]
    assert "other sizes" in cli(*again, "-D", "M=8", status=2)["error"]
    assert "no winners for --target" in cli(*again, "--target", "cpu:znver2", status=2)["error"]
    record = json.loads(first["dense.winners.jsonl"])
    for field, value in [("cpu", "x */ int y; /*"), ("triple", "mips"), ("extensions", ["sve"]), ("sizes", 3)]:
        Path("dense.winners.jsonl").write_text(json.dumps(record | {"export": record["export"] | {field: value}}))
        assert "a winner" in cli(*again, status=2)["error"]


@on_x86
def test_a_fleets_library_runs_the_best_code_that_each_processor_can() -> None:
    g = Graph()
    x = g.input(g.noise(1, 16, 12, 12))
    filters = g.noise(16, 16, 3, 3, scale=0.1)
    (expected,) = g.save("fleet.onnx", g.Mul(g.Conv(x, filters, pads=[1] * 4), g.noise(16, 12, 12)))
    targets = ["cpu:nehalem", "cpu:skylake-avx512", "cpu:haswell"]
    for target in targets:
        status = cli("tune", "fleet.onnx", "--target", target, "--estimate", "--trials", 8)
        assert all(task["unchecked"] == 0 and task["best_seconds"] > 0 for task in status["tasks"])
    cli("export", "fleet.onnx", *(f"--target={target}" for target in targets), "-o", "out")
    Path("main.c").write_text(FILTER)
    output_of("cc", "main.c", "-Iout", "out/libfleet.a", "-lm")
    has_avx512 = "avx512bw" in Path("/proc/cpuinfo").read_text()
    paths = {"Nehalem": "nehalem", "Haswell": "haswell"} | ({"host": "skylake-avx512"} if has_avx512 else {})
    for processor, wanted in paths.items():
        target, y = run_fleet(processor, g.inputs[x])
        assert target == wanted
        numpy.testing.assert_allclose(numpy.frombuffer(y, "float32", expected.size), expected.ravel(), atol=1e-3)
    assert run_fleet("Conroe", g.inputs[x])[0] == "none 1"
    assert "%zmm" in output_of("objdump", "-d", "out/libfleet.so")

    # Targets that need the same constants share them.
    scaling("plain.onnx", 2)
    for target in targets[:2]:
        cli("tune", "plain.onnx", "--target", target, "--estimate", "--trials", 1, "-o", "one")
    with pytest.warns(RuntimeWarning, match="never timed"):
        hone.Client().export("plain.onnx", "both", target=targets[:2])
    assert files_in("both")["plain.weights"] == files_in("one")["plain.weights"]
    cli("export", "plain.onnx", "--preload", "both/plain.winners.jsonl", "-o", "again")
    assert files_in("again") == files_in("both")
    cli("tune", "plain.onnx", "--target", "aarch64:cortex-a76", "--trials", 1)
    mixed = ["--target", targets[0], "--target", "aarch64:cortex-a76"]
    assert "all x86" in cli("export", "plain.onnx", *mixed, "-o", "mixed", status=2)["error"]


@on_x86
def test_halves_convert_exactly_on_a_processor_with_no_instruction_for_it() -> None:
    text = "input H: f16[65536]\ninput X: f32[N]\noutput W[i < 65536] = f32(H[i])\noutput Y[i < N] = f16(X[i])"
    halves = numpy.arange(65536, dtype="uint16").view("float16")
    with numpy.errstate(all="ignore"):
        wide = halves.astype("float32")
        ties = wide[:-1] / 2 + wide[1:] / 2
        extremes = numpy.array([65519.996, 65520, 1e9, 1e-30, 1e-45], "float32")
        x = numpy.concatenate([wide, ties, numpy.nextafter(ties, 0), numpy.nextafter(ties, 2 * ties), extremes])
        narrow = x.astype("float16")
    widened, narrowed = hone.tune(f"size N = {len(x)}\n{text}", target="cpu:nehalem", trials=1)(halves, x)
    for got, wanted in [(widened, wide), (narrowed, narrow)]:
        numpy.testing.assert_array_equal(got, wanted)
        assert (numpy.signbit(got) == numpy.signbit(wanted))[~numpy.isnan(wanted)].all()


def test_tasks_name_their_nodes() -> None:
    g = Graph()
    x = g.input(g.noise(4, 8))
    for layer in range(2):
        x = g.Relu(g.MatMul(x, g.noise(8, 8)))
        g.nodes[-2].name = f"/layer.{layer}/<MatMul>"
    g.save("model.onnx", x)
    nodes = ["/layer.0/<MatMul>", "value1", "/layer.1/<MatMul>", "value3"]
    assert [task["nodes"] for task in cli("tune", "model.onnx", "--trials", 1)["tasks"]] == [nodes]
    assert cli("show", "model.onnx")["tasks"][0]["nodes"] == nodes
    assert "(/layer.0/<MatMul> and 3 more)" in output_of("hone", "status", 1)
    cli("report", 1, "-o", "report.html")
    page = Path("report.html").read_text()
    assert "<MatMul>" not in page and ", ".join(nodes) in html.unescape(page)
