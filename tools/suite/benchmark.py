"""Measures Hone against its peers and against itself. It prints a table, and writes it with JSON to a folder."""

import argparse
import json
import statistics
from collections.abc import Iterator
from pathlib import Path

import compare
import plot
import studies
from cases import GROUPS, ROOT, select
from compare import Row
from peers import OneDnn, Tvm
from turns import compile_c

from tuning import DEFAULT_HONE

STUDIES = {"parts": studies.parts, "seeds": studies.seeds, "transfer": studies.transfer, "scaling": studies.scaling}
HIDDEN = ("group", "details")


def line_of(cells: list[object]) -> str:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.2f}" if cell < 10 else f"{cell:.1f}" if cell < 100 else f"{cell:.0f}"
        return "" if cell is None else str(cell)

    return "| " + " | ".join(f"{text(cell):>8}" for cell in cells) + " |"


def table_lines(results: Iterator[Row], rows: list[Row]) -> Iterator[str]:
    """Gives each line as soon as it is known, and collects the rows."""
    columns: list[str] = []
    for row in results:
        if not rows:
            columns = [name for name in row if name not in HIDDEN]
            yield line_of(list(columns))
            yield "|" + "---|" * len(columns)
        rows.append(row)
        yield line_of([row[name] for name in columns])
    for group in dict.fromkeys(row.get("group", "all") for row in rows):
        members = [row for row in rows if row.get("group", "all") == group]
        values = [[row[name] for row in members if isinstance(row[name], float)] for name in columns[1:]]
        for label, summary in (("geometric mean", statistics.geometric_mean), ("least", min)):
            yield line_of([f"{group}: {label}", *(summary(each) if each else None for each in values)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark", description=__doc__)
    parser.add_argument("what", choices=["tvm", "onednn", *STUDIES])
    parser.add_argument("cases", nargs="*", default=["core"], help=f"cases, kernel files, or {GROUPS} [core]")
    parser.add_argument("--seconds", type=float, default=15, help="to tune a case, except against TVM [15]")
    parser.add_argument("--rounds", type=int, default=25, help="turns for each program [25]")
    parser.add_argument("--out", type=Path, default=ROOT / "build/benchmark", help="for results [build/benchmark]")
    parser.add_argument("--peers", type=Path, default=ROOT / "build/peers", help="to install in [build/peers]")
    parser.add_argument("--tvm-winners", type=Path, help="where TVM's winners are kept [PEERS/winners]")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps each case's database and library")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    cases = select(options.cases)
    peers = options.peers.resolve()
    for folder in (options.out, peers):
        folder.mkdir(parents=True, exist_ok=True)
    machine = compile_c("machine.c", peers / "machine")
    setting = compare.Setting(
        options.hone, machine, options.seconds, options.rounds, options.keep and options.keep.resolve()
    )

    if options.what == "tvm":
        if strangers := [case.name for case in cases if "suite" not in case.groups]:
            parser.error(f"TVM has no workload for {', '.join(strangers)}")
        results = compare.against_tvm(setting, cases, Tvm(peers, options.tvm_winners or peers / "winners"))
    elif options.what == "onednn":
        results = compare.against_onednn(setting, cases, OneDnn(peers))
    else:
        results = STUDIES[options.what](setting, cases)

    rows: list[Row] = []
    with (options.out / f"{options.what}.md").open("w") as table:
        for line in table_lines(results, rows):
            print(line, flush=True)
            print(line, file=table, flush=True)
            (options.out / f"{options.what}.json").write_text(json.dumps(rows) + "\n")
    if options.what == "tvm":
        plot.draw(rows, options.out / "tvm.svg")


if __name__ == "__main__":
    main()
