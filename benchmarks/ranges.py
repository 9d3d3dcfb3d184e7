"""Tunes once for a range of sizes, and times the one library at sizes that it was not tuned for.

Kernels are set against Hone tuned for each exact size. Models are set against the faster of ONNX Runtime and
OpenVINO, which are told each exact size too.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import model_peer
import numpy
from benchmark import table_lines
from cases import ROOT
from compare import Row
from models import MODELS, PEER, PINNINGS, RUNTIMES, TOLERANCE
from turns import HUGE_PAGES, Command, time_in_turns

from tuning import DEFAULT_HONE

sys.path.insert(0, str(ROOT / "python"))
import hone

Sizes = dict[str, int]


class Study(NamedTuple):
    source: str
    fixed: Sizes
    ranges: dict[str, str]
    points: list[tuple[int, ...]]


KERNELS = {
    "dense": Study(
        "examples/dense.hone", {"N": 768, "K": 768}, {"M": "1..512"}, [(1,), (7,), (37,), (131,), (409,)]
    ),
    "dense-wide": Study(
        "examples/dense.hone", {"N": 1536, "K": 384}, {"M": "1..512"}, [(3,), (19,), (83,), (251,)]
    ),
    "attention": Study("examples/attention.hone", {"H": 12}, {"S": "1..512"}, [(13,), (47,), (131,), (383,)]),
    "layer-norm": Study("examples/layer_norm.hone", {}, {"M": "1..512"}, [(5,), (37,), (251,)]),
    "convolution": Study(
        "examples/convolution.hone", {}, {"H": "14..80", "W": "14..80"}, [(17, 23), (41, 37), (71, 71)]
    ),
}
LENGTHS: list[tuple[int, ...]] = [(1,), (7,), (19,), (43,), (101,), (229,), (509,)]
NETWORKS = {
    "minilm": Study("minilm", {"batch_size": 1}, {"sequence_length": "1..512"}, LENGTHS),
    "distilbert": Study("distilbert", {"batch_size": 1}, {"sequence_length": "1..512"}, LENGTHS),
    "resnet18": Study(
        "resnet18",
        {},
        {"batch_size": "1..16", "height": "160..320", "width": "160..320"},
        [(1, 163, 163), (1, 224, 224), (3, 199, 251), (7, 307, 283), (13, 181, 181)],
    ),
}


def flags_of(sizes: dict[str, Any]) -> list[str]:
    return [f"-D{name}={value}" for name, value in sizes.items()]


def take_turns(library: Path, folder: Path) -> None:
    """Calls an export on the inputs in the folder, as `model_peer.py` does with a runtime."""
    function = hone.load(library)
    inputs = dict(numpy.load(folder / "named.npz"))
    if weights := [inputs.pop(each.name) for each in function.parameters if each.role == "weight"]:
        function = function.prepare(*weights)
    arguments = [inputs[each.name] for each in function.parameters if each.role == "input"]
    results = function(*arguments)
    model_peer.take_turns(
        (partial(function, *arguments), [*results] if isinstance(results, tuple) else [results]), library
    )


class Runs:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder

    def tune(self, name: str, source: Path, sizes: dict[str, Any], seconds: float) -> Path:
        """From an empty database. A library that an earlier run has kept is used as it is."""
        out = self.folder / name
        if (out / "job.json").exists():
            return out
        print(f"tuning {name}", file=sys.stderr, flush=True)
        command = [self.options.hone, "--state", self.folder / f"{name} state", "--json", "-q"]
        try:
            job = subprocess.check_output(
                [*command, "tune", source, *flags_of(sizes), "--time", f"{seconds}s", "-o", out]
            )
        finally:
            subprocess.run([*command, "stop"], stdout=subprocess.DEVNULL, check=True)
        (out / "job.json").write_text(job.decode())
        return out

    def caller(self, library: Path) -> Command:
        return [*HUGE_PAGES, sys.executable, __file__, "--turns", library, self.folder]

    def require_agreement(self, ours: Path, theirs: Path) -> None:
        actual, expected = (numpy.fromfile(folder / "output0", numpy.float32) for folder in (ours, theirs))
        numpy.testing.assert_allclose(actual, expected, atol=TOLERANCE * abs(expected).max(), rtol=0)

    def kernel_rows(self, name: str, study: Study) -> Iterator[Row]:
        source, seconds = ROOT / study.source, self.options.seconds or 8
        whole = self.tune(name, source, study.fixed | study.ranges, 2 * seconds)
        for point in study.points:
            case = f"{name} {'x'.join(map(str, point))}"
            exact = self.tune(case, source, study.fixed | dict(zip(study.ranges, point, strict=True)), seconds)
            random = numpy.random.default_rng(1)
            given = [each for each in hone.load(exact).parameters if each.role != "output"]
            inputs: dict[str, Any] = {
                each.name: random.standard_normal(each.shape, numpy.float32) for each in given
            }
            numpy.savez(self.folder / "named.npz", **inputs)
            times = time_in_turns({"range": self.caller(whole), "exact": self.caller(exact)}, self.options.rounds)
            self.require_agreement(whole, exact)
            yield {
                "case": case,
                "group": "kernels",
                "exact us": 1e6 * times["exact"],
                "range us": 1e6 * times["range"],
                "share of its speed": times["exact"] / times["range"],
            }

    def model_file(self, study: Study) -> Path:
        import onnx

        path: Path = self.options.peers / f"{study.source}.onnx"
        if not path.exists():
            subprocess.run(
                [sys.executable, PEER.with_name("model_files.py"), MODELS[study.source][0], path], check=True
            )
        if "height" not in study.ranges:
            return path
        model = onnx.load(path)
        for dimension, name in zip(
            model.graph.input[0].type.tensor_type.shape.dim[2:], ("height", "width"), strict=True
        ):
            dimension.dim_param = name
        onnx.save(model, self.folder / path.name)
        return self.folder / path.name

    def model_rows(self, name: str, study: Study) -> Iterator[Row]:
        path = self.model_file(study)
        whole = self.tune(name, path, study.fixed | study.ranges, self.options.seconds or 120)
        threads = str(json.loads((whole / "job.json").read_text())["threads"])
        for point in study.points:
            sizes = [flag[2:] for flag in flags_of(study.fixed | dict(zip(study.ranges, point, strict=True)))]
            model_peer.save_inputs(str(path), self.folder, sizes)
            commands = {"Hone": self.caller(whole)}
            for runtime, pinning in itertools.product(RUNTIMES, self.options.pinnings):
                (out := self.folder / runtime).mkdir(exist_ok=True)
                peer = [PEER, runtime, pinning, threads, path, self.folder, out, *sizes]
                commands[f"{runtime} {pinning}"] = [*HUGE_PAGES, sys.executable, *peer]
            times = time_in_turns(commands, self.options.rounds)
            self.require_agreement(whole, self.folder / "onnxruntime")
            peers = {
                title: min(times[f"{each} {way}"] for way in self.options.pinnings)
                for each, title in RUNTIMES.items()
            }
            yield {
                "case": f"{name} {'x'.join(map(str, point))}",
                "group": name,
                **{f"{title} ms": 1e3 * seconds for title, seconds in peers.items()},
                "Hone ms": 1e3 * times["Hone"],
                "x the faster": min(peers.values()) / times["Hone"],
            }


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark ranges", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=[*KERNELS, *NETWORKS], help=f"{', '.join([*KERNELS, *NETWORKS])} [all]"
    )
    parser.add_argument("--seconds", type=float, help="to tune one size of a kernel, or a model [8, or 120]")
    parser.add_argument("--rounds", type=int, default=20, help="turns for each program [20]")
    parser.add_argument(
        "--pinnings", nargs="+", default=PINNINGS, choices=PINNINGS, help="of the peers' threads [both]"
    )
    parser.add_argument("--out", type=Path, default=ROOT / "build/benchmark", help="for results [build/benchmark]")
    parser.add_argument("--peers", type=Path, default=ROOT / "build/peers", help="for the models [build/peers]")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the libraries, also for a later run")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    parser.add_argument("--turns", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.turns:
        return take_turns(*options.turns)
    if unknown := set(options.cases) - KERNELS.keys() - NETWORKS.keys():
        parser.error(f"there is no case {', '.join(unknown)}")
    for folder in filter(None, (options.out, options.peers, options.keep)):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        runs = Runs(options, Path(options.keep or scratch).resolve())
        for kind, studies, rows_of in (
            ("kernels", KERNELS, runs.kernel_rows),
            ("models", NETWORKS, runs.model_rows),
        ):
            rows = [row for name in options.cases if name in studies for row in rows_of(name, studies[name])]
            if rows:
                table = "\n".join(table_lines(rows))
                print(table)
                (options.out / f"ranges-{kind}.md").write_text(table + "\n")


if __name__ == "__main__":
    main()
