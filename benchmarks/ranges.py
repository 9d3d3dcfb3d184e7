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
from pathlib import Path
from typing import NamedTuple

import model_peer
from cases import ROOT
from compare import Row
from libraries import Libraries, Sizes, add_options, definitions
from models import MODELS, PEER, PINNINGS, RUNTIMES
from turns import HUGE_PAGES, time_in_turns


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


class Runs(Libraries):
    def kernel_rows(self, name: str, study: Study) -> Iterator[Row]:
        source, seconds = ROOT / study.source, self.options.seconds or 8
        whole = self.tune(name, source, study.fixed | study.ranges, 2 * seconds)
        for point in study.points:
            case = f"{name} {'x'.join(map(str, point))}"
            sizes = study.fixed | dict(zip(study.ranges, point, strict=True))
            exact = self.tune(case, source, sizes, seconds)
            self.save_inputs(exact)
            callers = {"range": self.caller(whole, sizes), "exact": self.caller(exact, sizes)}
            times = time_in_turns(callers, self.options.rounds)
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
            sizes = study.fixed | dict(zip(study.ranges, point, strict=True))
            model_peer.save_inputs(str(path), self.folder, definitions(sizes))
            commands = {"Hone": self.caller(whole, sizes)}
            for runtime, pinning in itertools.product(RUNTIMES, self.options.pinnings):
                (out := self.folder / runtime).mkdir(exist_ok=True)
                peer = [PEER, runtime, pinning, threads, path, self.folder, out, *definitions(sizes)]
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
    parser.add_argument(
        "--pinnings", nargs="+", default=PINNINGS, choices=PINNINGS, help="of the peers' threads [both]"
    )
    parser.add_argument("--peers", type=Path, default=ROOT / "build/peers", help="for the models [build/peers]")
    add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.cases) - KERNELS.keys() - NETWORKS.keys():
        parser.error(f"there is no case {', '.join(unknown)}")
    options.peers.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        runs = Runs(options, scratch)
        for kind, studies, rows_of in (
            ("kernels", KERNELS, runs.kernel_rows),
            ("models", NETWORKS, runs.model_rows),
        ):
            rows = [row for name in options.cases if name in studies for row in rows_of(name, studies[name])]
            runs.report(f"ranges-{kind}", rows)


if __name__ == "__main__":
    main()
