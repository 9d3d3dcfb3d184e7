"""Tunes libraries for a benchmark. `libraries.py EXPORT FOLDER NAME=VALUE...` calls one in turns."""

import argparse
import ctypes
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import model_peer
import numpy
from benchmark import table_lines
from cases import ROOT
from compare import Row
from models import TOLERANCE
from turns import HUGE_PAGES, Command

from tuning import DEFAULT_HONE

sys.path.insert(0, str(ROOT / "python"))
import hone
from hone.library import read_export

Sizes = dict[str, int]
CACHE_LINE = 64


def definitions(sizes: dict[str, Any]) -> list[str]:
    return [f"{name}={value}" for name, value in sizes.items()]


def aligned(array: model_peer.Array) -> model_peer.Array:
    """A copy that starts on a cache line, as the peers' own tensors do."""
    room = numpy.empty(array.nbytes + CACHE_LINE, numpy.uint8)
    copy = room[-room.ctypes.data % CACHE_LINE :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def take_turns(export: Path, folder: Path, sizes: Sizes) -> None:
    """Calls the C function itself, since Python's checks would hide the time of a small kernel."""
    function, (library, _) = hone.load(export), read_export(export, None)
    given = dict(numpy.load(folder / "named.npz"))
    results = function(given)
    outputs = [aligned(each) for each in (results if isinstance(results, tuple) else [results])]
    weights, inputs = (
        [aligned(given[each.name]) for each in function.parameters if each.role == role]
        for role in ("weight", "input")
    )

    def pointers(arrays: list[model_peer.Array]) -> list[object]:
        return [ctypes.c_void_p(each.ctypes.data) for each in arrays]

    entry = partial(library[library.name])
    if weights:
        prepare = library[f"{library.name}_prepare"]
        prepare.restype = ctypes.c_void_p
        entry = partial(library[f"{library.name}_run"], ctypes.c_void_p(prepare(*pointers(weights))))
    lengths = [ctypes.c_int64(sizes[name]) for name in library.ranges()]
    for each in outputs:
        each.fill(0)
    model_peer.take_turns((partial(entry, *lengths, *pointers(inputs + outputs)), outputs), export)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=20, help="turns for each program [20]")
    parser.add_argument("--out", type=Path, default=ROOT / "build/benchmark", help="for results [build/benchmark]")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the libraries, also for a later run")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")


class Libraries:
    def __init__(self, options: argparse.Namespace, scratch: str) -> None:
        self.options = options
        self.folder = Path(options.keep or scratch).resolve()
        for folder in (self.folder, options.out):
            folder.mkdir(parents=True, exist_ok=True)

    def tune(self, name: str, source: Path, sizes: dict[str, Any], seconds: float, *options: str) -> Path:
        """From an empty database. A library that an earlier run has kept is used as it is."""
        out = self.folder / name
        if (out / "job.json").exists():
            return out
        print(f"tuning {name}", file=sys.stderr, flush=True)
        command = [self.options.hone, "--state", self.folder / f"{name} state", "--json", "-q"]
        flags = [f"-D{each}" for each in definitions(sizes)] + list(options)
        try:
            job = subprocess.check_output([*command, "tune", source, *flags, "--time", f"{seconds}s", "-o", out])
        finally:
            subprocess.run([*command, "stop"], stdout=subprocess.DEVNULL, check=True)
        (out / "job.json").write_text(job.decode())
        return out

    def save_inputs(self, export: Path, spread: float = 1) -> None:
        """Floats are normal, with that deviation. Integers are bytes."""
        random = numpy.random.default_rng(1)
        inputs: dict[str, Any] = {
            each.name: spread * random.standard_normal(each.shape, numpy.float32)
            if each.type == "f32"
            else random.integers(0, 256, each.shape, each.dtype)
            for each in hone.load(export).parameters
            if each.role != "output"
        }
        numpy.savez(self.folder / "named.npz", **inputs)

    def caller(self, export: Path, sizes: Sizes) -> Command:
        return [*HUGE_PAGES, sys.executable, __file__, export, self.folder, *definitions(sizes)]

    def require_agreement(self, ours: Path, theirs: Path) -> None:
        actual, expected = (numpy.fromfile(folder / "output0", numpy.float32) for folder in (ours, theirs))
        numpy.testing.assert_allclose(actual, expected, atol=TOLERANCE * abs(expected).max(), rtol=0)

    def report(self, title: str, rows: list[Row]) -> None:
        if rows:
            table = "\n".join(table_lines(rows))
            print(table, flush=True)
            (self.options.out / f"{title}.md").write_text(table + "\n")


if __name__ == "__main__":
    pairs = (each.split("=") for each in sys.argv[3:])
    take_turns(Path(sys.argv[1]), Path(sys.argv[2]), {name: int(value) for name, value in pairs})
