"""An exported library inside another program."""

import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import types
from pathlib import Path

import numpy
import onnx
import pytest
from graphs import Graph, scaling

import hone
from support import DENSE, cli, output_of

X = numpy.arange(64 * 64, dtype="float32").reshape(64, 64)
# With this strategy the only trial is of the safe schedule, which is parallel.
PARALLEL = ("--threads", 2, "--strategy", "random", "--trials", 1, "-o", "out")


def test_a_library_survives_forks_unloading_signals_and_exits() -> None:
    scaling("model.onnx", 2)
    cli("tune", "model.onnx", *PARALLEL)
    output_of("cc", "-O1", Path(__file__).with_name("server.c"), "-pthread", "-ldl", "-o", "server")
    for scene in ["fork", "fork among callers", *["exit among callers"] * 20, "unload", "threads", "signals"]:
        output_of("env", "OMP_NUM_THREADS=1", "./server", scene, "out/libmodel.so")


def test_a_library_asks_for_nothing_but_an_old_glibc() -> None:
    scaling("model.onnx", 2)
    cli("tune", "model.onnx", *PARALLEL)
    listing = output_of("readelf", "--wide", "--dynamic", "--dyn-syms", "out/libmodel.so")
    assert re.findall(r"NEEDED.*\[(.*)\]", listing) == ["libm.so.6", "libpthread.so.0", "libdl.so.2", "libc.so.6"]
    assert "GLIBC_" not in listing
    # The system's own library says in which version it first had each function.
    known = output_of("readelf", "--wide", "--dyn-syms", output_of("cc", "-print-file-name=libc.so.6").strip())
    for name in re.findall(r"GLOBAL DEFAULT +UND (\w+)", listing):
        assert min(map(int, re.findall(rf" {name}@+GLIBC_2\.(\d+)", known))) <= 17, name


def test_a_program_that_uses_openmp_still_limits_and_places_the_threads() -> None:
    cli("tune", DENSE, *PARALLEL)
    Path("main.c").write_text("""
        #include <omp.h>
        #include <stdio.h>
        #include "dense.h"
        int main(void) {
          omp_set_num_threads(5);
          const int before = dense_set_threads(-1);
          omp_set_num_threads(1);
          printf("%d %d", before, dense_set_threads(-1));
        }""")
    for library in (["out/libdense.a"], ["-Lout", "-ldense", "-Wl,-rpath,out"]):
        output_of("cc", "-fopenmp", "main.c", "-Iout", *library, "-lm")
        assert output_of("env", "OMP_PROC_BIND=true", "./a.out") == "2 1"


def test_a_library_can_run_on_the_threads_of_openmp() -> None:
    scaling("model.onnx", 2)
    cli("tune", "model.onnx", *PARALLEL)
    Path("main.c").write_text("""
        #include <stdio.h>
        #include <sys/stat.h>
        #include "model.h"
        static float x[64 * 64], y[64 * 64];
        int main(void) {
          model_set_threads(3);
          const int is_used = model_use_openmp(1);
          #pragma omp parallel for num_threads(3)
          for (int at = 0; at < 64 * 64; ++at) x[at] = at;
          int wrong = 0;
          for (int round = 0; round < 200; ++round) {
            wrong += model(x, y);
            for (int at = 0; at < 64 * 64; y[at++] = 0) wrong += y[at] != 2 * at;
          }
          struct stat threads;
          stat("/proc/self/task", &threads);
          printf("%d %d %d", is_used, wrong, (int)threads.st_nlink - 2);
        }""")
    for flags, printed in ((["-fopenmp"], "1 0 3"), ([], "0 0 3")):
        output_of("cc", *flags, "main.c", "-Iout", "out/libmodel.a", "-lm")
        assert output_of("./a.out") == printed
    # OpenMP may give fewer threads than a call wants.
    output_of("cc", "-fopenmp", "main.c", "-Iout", "out/libmodel.a", "-lm")
    assert output_of("env", "OMP_THREAD_LIMIT=2", "./a.out") == "1 0 2"


def test_python_loads_a_folder_with_no_daemon(monkeypatch: pytest.MonkeyPatch, state: Path) -> None:
    scaling("model.onnx", 2)
    cli("tune", "model.onnx", "--trials", 1, "-o", "out")
    best = cli("tune", DENSE, "--trials", 1, "-o", "out")["tasks"][0]["best_seconds"]
    with monkeypatch.context() as patch:
        patch.setenv("HONE_STATE", "unused")
        model = hone.load("out", name="model")
        assert hone.load(Path("out"), name="dense").seconds == best
        for folder, cause in [("out", "it has dense, model; choose one"), (state, "it has no libNAME.so")]:
            with pytest.raises(hone.InputError, match=cause):
                hone.load(folder)
        assert not Path("unused").exists()

    # A new export in the same place is not mistaken for the one that is loaded.
    scaling("model.onnx", 3)
    cli("export", "model.onnx", "-o", "out")
    numpy.testing.assert_array_equal(hone.load("out", name="model")(X), 3 * X)
    numpy.testing.assert_array_equal(model(X), 2 * X)
    Path("out/model.weights").unlink()
    with pytest.raises(hone.HoneError, match="weights file is missing"):
        hone.load("out", name="model")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_functions_go_to_other_processes_or_say_why_not() -> None:
    scaling("model.onnx", 2)
    tuned = hone.tune("model.onnx", trials=1, threads=2)
    hone.Client().export("model.onnx", "out", threads=2)
    model = hone.load("out")
    model.threads = 2
    model(X)
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            numpy.testing.assert_array_equal(pool.map(model, [X, -X]), [2 * X, -2 * X])
    kernel = hone.tune("input X: i32[]\nweight W: i32[]\noutput Y[] = X[] * W[]", trials=1)
    seven = numpy.array(7, "int32")
    assert pickle.loads(pickle.dumps(kernel))(seven, seven) == 49
    for function, cause in [(tuned, "export it, and load that folder"), (kernel.prepare(seven), "prepared")]:
        with pytest.raises(hone.InputError, match=cause):
            pickle.dumps(function)


def test_a_function_that_is_dropped_leaves_no_thread_or_descriptor() -> None:
    scaling("model.onnx", 2)
    cli("tune", "model.onnx", "--threads", 2, "--trials", 1, "-o", "out")
    script = """if True:
        import gc, os, hone, numpy
        counts = []
        for _ in range(30):
            hone.load("out")(numpy.ones((64, 64), "float32"))
            gc.collect()
            counts.append(len(os.listdir("/proc/self/fd")) + len(os.listdir("/proc/self/task")))
        assert min(counts[-5:]) <= counts[0], counts"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": ":".join(sys.path)})


def test_inputs_go_by_name_and_booleans_stay_booleans() -> None:
    g = Graph()
    x = g.input(g.noise(5), name="x.1")
    mask = g.input(numpy.array([True, False, True, True, False]), name="mask")
    nothing = g.input(numpy.zeros((0, 3), "float32"), name="out")
    model = g.model(g.And(g.Greater(x, 0.0), mask), g.Relu(nothing))
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.BOOL
    onnx.save(model, "model.onnx")
    function = hone.tune("model.onnx", trials=1)
    values, flags, empty = g.inputs.values()
    for result, _ in [
        function(g.inputs),
        function(values, flags.view("uint8"), empty),
        function({"out": empty, "x.1": values}, mask=flags),
        function(values, flags, empty, out=(numpy.empty(5, "bool"), empty.copy())),
    ]:
        assert result.dtype == bool and result.tolist() == ((values > 0) & flags).tolist()
    for named, cause in [({"mask": flags}, "also needs out"), ({"x.1": values}, "no input 'x.1' left")]:
        with pytest.raises(hone.InputError, match=cause):
            function(values, **named)


def test_out_takes_a_tensor_whose_dlpack_is_read_only(monkeypatch: pytest.MonkeyPatch) -> None:
    class Tensor:
        """As PyTorch's before 2.9, which offer only the first version of DLPack."""

        def __init__(self) -> None:
            self.array = numpy.zeros(3, "float32")
            self.numpy = lambda: self.array
            self.__dlpack__ = lambda stream=None: self.array.__dlpack__()

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))
    out = Tensor()
    hone.tune("output Y[i < 3] = f32(i)", trials=1)(out=out)
    assert out.array.tolist() == [0, 1, 2]
