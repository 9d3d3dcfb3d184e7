"""Measures Hone against its peers and against itself. It prints a table, and writes it with JSON to a folder."""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import compare
import plot
import studies
from cases import GROUPS, ROOT, Case, select
from compare import Contest, Row
from peers import OneDnn, Tvm
from turns import compile_c

from tuning import DEFAULT_HONE

STUDIES = {
    "first-trials": studies.first_trials,
    "parts": studies.parts,
    "seeds": studies.seeds,
    "transfer": studies.transfer,
    "scaling": studies.scaling,
}
HIDDEN = ("group", "details")
SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "geometric mean": statistics.geometric_mean,
    "median": statistics.median,
    "least": min,
}
PASSES = 4


def line_of(cells: list[object]) -> str:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.2f}" if cell < 10 else f"{cell:.1f}" if cell < 100 else f"{cell:.0f}"
        return "" if cell is None else str(cell)

    return "| " + " | ".join(f"{text(cell):>8}" for cell in cells) + " |"


def table_lines(rows: list[Row]) -> Iterator[str]:
    columns = [name for name in rows[0] if name not in HIDDEN]
    yield line_of(list(columns))
    yield "|" + "---|" * len(columns)
    yield from (line_of([row[name] for name in columns]) for row in rows)
    for group in dict.fromkeys(row["group"] for row in rows):
        members = [row for row in rows if row["group"] == group]
        values = [[row[name] for row in members if isinstance(row[name], float)] for name in columns[1:]]
        for label, summary in SUMMARIES.items():
            yield line_of([f"{group}: {label}", *(summary(each) if each else None for each in values)])


def measure(cases: list[Case], prepare: Callable[[Case], Contest], rounds: int) -> list[Row]:
    """A slow spell can outlast all the turns of a case, so they come in passes that lie far apart."""
    contests = []
    for case in cases:
        print(f"tuning {case.name}", file=sys.stderr, flush=True)
        contests.append(prepare(case))
        contests[-1].take_turns(-(-rounds // PASSES))
    for contest in contests * (PASSES - 1):
        contest.take_turns(-(-rounds // PASSES))
    return [
        {"case": case.name, "group": case.groups[0] if case.groups else "files"} | contest.row(contest.seconds)
        for case, contest in zip(cases, contests, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark", description=__doc__)
    parser.add_argument("what", choices=["tvm", "tvm-briefly", "onednn", "earlier", *STUDIES])
    parser.add_argument("cases", nargs="*", default=["core"], help=f"cases, kernel files, or {GROUPS} [core]")
    parser.add_argument("--seconds", type=float, default=15, help="to tune a case, except for 'tvm' [15]")
    parser.add_argument("--rounds", type=int, default=40, help="turns for each program [40]")
    parser.add_argument("--out", type=Path, default=ROOT / "build/benchmark", help="for results [build/benchmark]")
    parser.add_argument("--peers", type=Path, default=ROOT / "build/peers", help="to install in [build/peers]")
    parser.add_argument("--tvm-winners", type=Path, help="where TVM's winners are kept [PEERS/winners]")
    parser.add_argument("--cpu", help="an LLVM CPU name, to which both TVM and Hone are held [the host's]")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps each case's database and library")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    parser.add_argument("--earlier", type=Path, help="another build's program, to see whether a change costs speed")
    options = parser.parse_args()
    if (options.what == "earlier") != bool(options.earlier):
        parser.error("the comparison 'earlier' and --earlier go together")
    if options.cpu and not options.what.startswith("tvm"):
        parser.error("--cpu is only for the comparison with TVM")
    cases = select(options.cases)
    peers = options.peers.resolve()
    for folder in (options.out, peers):
        folder.mkdir(parents=True, exist_ok=True)
    machine = compile_c("machine.c", peers / "machine")

    with tempfile.TemporaryDirectory() as scratch:
        if options.keep:
            options.keep.mkdir(parents=True)
        setting = compare.Setting(options.hone, machine, options.seconds, Path(options.keep or scratch).resolve())
        prepare: Callable[[Case], Contest]
        if options.what.startswith("tvm"):
            if strangers := [case.name for case in cases if "suite" not in case.groups]:
                parser.error(f"TVM has no workload for {', '.join(strangers)}")
            prepare = partial(
                compare.against_tvm if options.what == "tvm" else compare.against_tvm_briefly,
                setting,
                tvm=Tvm(peers, options.tvm_winners or peers / "winners", options.cpu),
            )
        elif options.what == "onednn":
            prepare = partial(compare.against_onednn, setting, onednn=OneDnn(peers))
        elif options.what == "earlier":
            prepare = partial(compare.against_earlier, setting, earlier=options.earlier)
        else:
            prepare = partial(STUDIES[options.what], setting)
        rows = measure(cases, prepare, options.rounds)

    table = "\n".join(table_lines(rows))
    print(table)
    (options.out / f"{options.what}.md").write_text(table + "\n")
    (options.out / f"{options.what}.json").write_text(json.dumps(rows) + "\n")
    if options.what == "tvm":
        plot.draw(rows, options.out / "tvm.svg")


if __name__ == "__main__":
    main()
