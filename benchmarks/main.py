#!/usr/bin/env python3
"""Tunes kernels with an empty database, exports them, and checks and times each from a separate C program."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import GROUPS, Case, select
from turns import PEAK_FLOP, compile_c, time_in_turns

from tuning import DEFAULT_HONE, TOLERANCE, tune


def run_case(case: Case, hone: Path, budget: list[str]) -> bool:
    """Prints the case's line, and says whether everything was right."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            tuned = tune(hone, case, budget, Path(folder))
        except subprocess.CalledProcessError:
            print(f"{case.name:<18} FAILED to tune")
            return False
        error = tuned.worst_error()
        machine = compile_c("machine.c", Path(folder, "machine"))
        seconds = time_in_turns({"hone": tuned.timing, "peak": [machine, "peak"]}, 10)
    right = error <= TOLERANCE and tuned.failed == 0
    of_peak = tuned.task["flop"] / seconds["hone"] * seconds["peak"] / PEAK_FLOP
    print(
        f"{case.name:<18} {tuned.checked_trials_per_second:>8.1f} {tuned.failed:>6} "
        f"{tuned.task['best_seconds'] * 1e6:>11.1f} {seconds['hone'] * 1e6:>11.1f} {of_peak:>8.0%} {error:>8.1e}"
        f"{'' if right else '  WRONG'}",
        flush=True,
    )
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["suite"], help=f"cases, kernel files, or {GROUPS} [suite]")
    parser.add_argument("--time", default="10s", help="time to tune each case [10s]")
    parser.add_argument("--trials", help="also limit the trials of each case")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    cases = select(options.cases)
    budget = ["--time", options.time] + (["--trials", options.trials] if options.trials else [])

    print("case               trials/s failed reported us   us from C  of peak    error")
    right = sum(run_case(case, options.hone, budget) for case in cases)
    print(f"{right} passed, {len(cases) - right} failed")
    return 0 if right == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
