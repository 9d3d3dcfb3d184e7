#!/usr/bin/env python3
"""Tunes kernels with an empty database, exports them, and checks and times each from a separate C program."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import judge
from plain_c import translate

ROOT = Path(__file__).resolve().parents[2]
TOLERANCE = 1e-4


@dataclass
class Case:
    name: str
    path: Path
    sizes: dict[str, int]
    core: bool = False


def suite_cases() -> list[Case]:
    with (ROOT / "workloads/suite.tsv").open() as table:
        return [
            Case(
                row["case"],
                ROOT / "workloads" / row["kernel"],
                {name: int(value) for name, value in (size.split("=") for size in row["sizes"].split())},
                row["core"] == "yes",
            )
            for row in csv.DictReader(table, delimiter="\t")
        ]


def run_case(case: Case, hone: Path, budget: list[str]) -> bool:
    """Prints the case's line, and says whether everything was right."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(hone), "--state", f"{folder}/state", "--json", "-q"]
        sizes = [f"-D{name}={value}" for name, value in case.sizes.items()]
        tuned = subprocess.run([*command, "tune", case.path, *sizes, *budget, "-o", folder], stdout=subprocess.PIPE)
        subprocess.run([*command, "stop"], stdout=subprocess.DEVNULL, check=True)
        if tuned.returncode != 0:
            print(f"{case.name:<18} FAILED to tune")
            return False
        job = json.loads(tuned.stdout)
        task = job["tasks"][0]
        verdict = judge(task["name"], translate(case.path.read_text(), case.sizes), Path(folder))
    failed = sum(task["failed"].values())
    right = verdict.error <= TOLERANCE and failed == 0
    print(
        f"{case.name:<18} {(task['trials'] - task['cut']) / job['seconds']:>8.1f} {failed:>6} {task['best_seconds'] * 1e6:>11.1f} "
        f"{verdict.seconds * 1e6:>11.1f} {task['flop'] / verdict.seconds / verdict.peak_flops:>8.0%} {verdict.error:>8.1e}"
        f"{'' if right else '  WRONG'}",
        flush=True,
    )
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help="cases of workloads/suite.tsv, 'core', or kernel files [all cases]"
    )
    parser.add_argument("--time", default="10s", help="time to tune each case [10s]")
    parser.add_argument("--trials", help="also limit the trials of each case")
    parser.add_argument("--hone", type=Path, default=ROOT / "build/bin/hone", help="the program [build/bin/hone]")
    options = parser.parse_args()

    suite = suite_cases()
    cases = [] if options.cases else suite
    for word in options.cases:
        named = [case for case in suite if case.name == word or (word == "core" and case.core)]
        if not named and not Path(word).is_file():
            parser.error(f"{word} is neither a case nor a file")
        cases += named or [Case(Path(word).stem, Path(word), {})]
    budget = ["--time", options.time] + (["--trials", options.trials] if options.trials else [])

    print(
        f"{'case':<18} {'trials/s':>8} {'failed':>6} {'reported us':>11} {'us from C':>11} {'of peak':>8} {'error':>8}"
    )
    right = sum(run_case(case, options.hone, budget) for case in cases)
    print(f"{right} passed, {len(cases) - right} failed")
    return 0 if right == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
