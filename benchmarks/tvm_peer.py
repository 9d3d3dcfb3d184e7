"""TVM MetaSchedule's side of the benchmark.

usage: tvm_peer.py CPU tune CASE WINNER.json | CPU time WINNER.json RESULT

CPU is a name of LLVM's, or `host`. `time` reads the operands that lie beside RESULT, and writes the output to it.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# TVM reads this when it is imported, and would otherwise take half the cores.
CORES = int(os.environ.setdefault("TVM_NUM_THREADS", str(len(os.sched_getaffinity(0)))))

import numpy as np  # noqa: E402
import tvm  # noqa: E402
from tvm.s_tir import meta_schedule  # noqa: E402
from tvm.s_tir.meta_schedule.testing.te_workload import create_te_workload  # noqa: E402
from tvm.target.codegen import llvm_get_system_cpu  # noqa: E402

TRIALS = 256
ROUND = 64


def load_x86_intrinsics_only() -> None:
    """Importing them all takes longer than a builder's time limit."""
    import importlib
    import types

    import tvm.s_tir

    package = types.ModuleType("tvm.s_tir.tensor_intrin")
    package.__path__ = [f"{tvm.s_tir.__path__[0]}/tensor_intrin"]
    sys.modules[package.__name__] = package
    importlib.import_module(f"{package.__name__}.x86")


def task_of(case: str, cpu: str) -> tuple[Any, Any]:
    family, index = case.split("-")
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": CORES})
    return create_te_workload(family, int(index)), target


def tune(cpu: str, case: str, winner: Path) -> None:
    function, target = task_of(case, cpu)
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        builder = meta_schedule.builder.LocalBuilder(max_workers=CORES, initializer=load_x86_intrinsics_only)
        meta_schedule.tune_tir(
            function,
            target,
            folder,
            TRIALS,
            num_trials_per_iter=ROUND,
            num_tuning_cores=CORES,
            seed=0,
            builder=builder,
        )
        seconds = time.monotonic() - start
        lines = Path(folder, "database_tuning_record.json").read_text().splitlines()
    records = [json.loads(line)[1] for line in lines]
    times = [sum(record[1]) / len(record[1]) for record in records]
    summary = {
        "case": case,
        "cpu": cpu,
        "cores": CORES,
        "seconds": seconds,
        "trials": len(times),
        "best_after": {count: min(times[:count]) for count in range(ROUND, len(times) + ROUND, ROUND)},
        "winner": records[times.index(min(times))][0],
    }
    winner.write_text(json.dumps(summary) + "\n")


def take_turns(cpu: str, winner: Path, result: Path) -> None:
    summary = json.loads(winner.read_text())
    if (summary["cpu"], summary["cores"]) != (cpu, CORES):
        raise SystemExit(f"{winner} was tuned for {summary['cores']} cores of {summary['cpu']}; tune it again here")
    function, target = task_of(summary["case"], cpu)
    schedule = tvm.s_tir.Schedule(tvm.IRModule({"main": function}))
    tvm.s_tir.schedule.Trace.apply_json_to_schedule(summary["winner"], schedule)
    library = tvm.compile(schedule.mod, target=target).jit()
    *shapes, output = (
        [int(n) for n in info.shape] for info in meta_schedule.arg_info.ArgInfo.from_prim_func(function)
    )
    arrays = [
        np.fromfile(result.with_name(f"operand{at}"), np.float32).reshape(shape) for at, shape in enumerate(shapes)
    ]
    arguments = [tvm.runtime.tensor(array) for array in (*arrays, np.full(output, np.nan, np.float32))]
    warm_up = library.time_evaluator("main", tvm.cpu(), number=1, repeat=1, min_repeat_ms=4)
    seconds = warm_up(*arguments).median
    arguments[-1].numpy().tofile(result)
    calls = 1 + int(50e-6 / seconds)
    sample = library.time_evaluator("main", tvm.cpu(), number=calls, repeat=1 + int(0.02 / (calls * seconds)))
    for _ in sys.stdin:
        warm_up(*arguments)
        print(sample(*arguments).median, flush=True)


if __name__ == "__main__":
    load_x86_intrinsics_only()
    match [llvm_get_system_cpu() if word == "host" else word for word in sys.argv[1:]]:
        case [cpu, "tune", case, path]:
            tune(cpu, case, Path(path))
        case [cpu, "time", path, result]:
            take_turns(cpu, Path(path), Path(result))
        case _:
            raise SystemExit(__doc__)
