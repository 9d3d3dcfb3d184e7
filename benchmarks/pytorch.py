"""Sets torch.compile with Hone against eager PyTorch and Inductor, with empty caches."""

import argparse
import json
import os
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import pytorch_models
import torch
from benchmark import table_lines
from cases import ROOT
from compare import Row
from turns import HUGE_PAGES, Command, time_in_turns

import hone
from hone.pytorch.backend import backend
from tuning import DEFAULT_HONE

WAYS = ("eager", "inductor", "hone")
TOLERANCE = 1e-3


def measure(name: str, seconds: float, rounds: int, folder: Path) -> Row:
    print(name, file=sys.stderr, flush=True)
    # Binding would hold the compilers that a process starts to one core.
    settings = ["env", "-u", "OMP_PROC_BIND", f"TORCHINDUCTOR_CACHE_DIR={folder}/inductor", *HUGE_PAGES]
    peer = Path(__file__).with_name("pytorch_peer.py")
    commands: dict[str, Command] = {
        way: [*settings, sys.executable, peer, way, name, str(seconds), folder] for way in WAYS
    }
    times = time_in_turns(commands, rounds)
    facts = {way: json.loads((folder / f"{way}.json").read_text()) for way in WAYS}
    if not facts["hone"]["error"] <= TOLERANCE:
        raise SystemExit(f"{name}: Hone's result is {facts['hone']['error']:.1e} from eager's")
    return {
        "case": name,
        "group": "models",
        "Hone ms": 1e3 * times["hone"],
        "x eager": times["eager"] / times["hone"],
        "x Inductor": times["inductor"] / times["hone"],
        "% in Hone": 100 * facts["hone"]["share"],
        "parts": facts["hone"]["parts"],
        "first result s": facts["hone"]["first result"],
        "Inductor's": facts["inductor"]["first result"],
        "error": f"{facts['hone']['error']:.0e}",
    }


@torch.no_grad()  # type: ignore[misc]
def print_overheads(folder: Path) -> None:
    """The model is so small that its library takes under a microsecond, so the times are all overhead."""
    os.environ["HONE_STATE"] = str(folder)
    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 8)), torch.ones(1, 8)
    ways = {
        "eager": model,
        "hone.tune": hone.tune(model, (x,), time=0),
        "torch.compile with Hone": torch.compile(model, backend=backend, options={"time": 0}),
        "torch.compile with a back end that does nothing": torch.compile(model, backend=lambda *_: lambda *_: (x,)),
    }
    for way, function in ways.items():
        function(x)
        times = timeit.repeat(lambda: function(x), number=1000, repeat=15)  # noqa: B023
        print(f"a call of a tiny model, through {way}: {1e3 * statistics.median(times):.1f} us")
    hone.Client().call("stop")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark pytorch", description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=pytorch_models.NAMES, help=f"{', '.join(pytorch_models.NAMES)} [all]"
    )
    parser.add_argument("--seconds", type=float, default=30, help="to tune a model [30]")
    parser.add_argument("--rounds", type=int, default=8, help="turns for each program [8]")
    parser.add_argument("--out", type=Path, default=ROOT / "build/benchmark", help="for results [build/benchmark]")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    os.environ["PATH"] = f"{options.hone.parent}{os.pathsep}{os.environ['PATH']}"
    options.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(name, options.seconds, options.rounds, Path(folder)))
        (options.out / "pytorch.md").write_text("\n".join(table_lines(rows)) + "\n")
    print("\n".join(table_lines(rows)))
    with tempfile.TemporaryDirectory() as folder:
        print_overheads(Path(folder))


if __name__ == "__main__":
    main()
