#!/usr/bin/env python3
"""Measures whether times stay true on a busy machine, and whether budgets hold for large kernels and databases."""

import argparse
import contextlib
import json
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cases import ROOT, Case, select
from turns import PEAK_FLOP, compile_c, time_in_turns

from tuning import DEFAULT_HONE, Tuned, tune

DAEMONS = 3
MATMUL = ROOT / "workloads/matmul.hone"
LARGE_KERNELS = {
    "4000-cube": (10, MATMUL.read_text().replace("= 128", "= 4000")),
    "1 GiB elementwise": (3, "size N = 268435456\ninput X: f32[N]\noutput Y[i < N] = 2 * X[i] + 1"),
    "512 MiB sum": (1, "size N = 134217728\ninput X: f32[N]\noutput Y[] = sum(i < N) X[i] * X[i]"),
    "softmax": (1, (ROOT / "workloads/softmax.hone").read_text().replace("= 256", "= 10000")),
    "attention": (2, (ROOT / "workloads/attention.hone").read_text().replace("S = 128", "S = 2048")),
}
COPY_RECORDS = """
WITH RECURSIVE copy(number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM copy)
INSERT INTO records ({0}, program, confirmed_seconds)
SELECT {0}, lower(hex(randomblob(8))), 0 FROM copy CROSS JOIN seed LIMIT 1000000
"""
COPIED = (
    "workload, processor, threads, cold_cache, codegen, trace, outcome, message, seconds, times, kernel, family, "
    "flop, node, device, unix_time"
)


def timed(hone: Path, state: Path, *words: object) -> tuple[dict[str, Any], float]:
    """The seconds include the daemon's start."""
    command = [str(hone), "--state", str(state), "--json", "-q"]
    start = time.monotonic()
    reply = json.loads(subprocess.check_output([*command, *map(str, words)], stderr=subprocess.DEVNULL))
    seconds = time.monotonic() - start
    subprocess.run([*command, "stop"], stdout=subprocess.DEVNULL, check=True)
    return reply, seconds


def busy(hone: Path, scratch: Path) -> None:
    def tuned(case: Case, name: object) -> Tuned:
        return tune(hone, case, ["--time", "5s"], scratch / f"{case.name}-{name}")

    for case in select(["GMM-0", "SFM-0", "DEP-0", "NRM-1"]):
        quiet = tuned(case, "quiet")
        with ThreadPoolExecutor(DAEMONS) as pool:
            jobs = list(pool.map(tuned, [case] * DAEMONS, range(DAEMONS)))
        seconds = time_in_turns({"quiet": quiet.timing} | {str(at): job.timing for at, job in enumerate(jobs)}, 20)
        print(f"{case.name}: in quiet, {len(quiet.job['warnings'])} warning(s)")
        for at, job in enumerate(jobs):
            # Hone would heal what it reads.
            with contextlib.closing(sqlite3.connect(scratch / f"{case.name}-{at}/state/hone.db")) as db:
                rows = db.execute(
                    "SELECT seconds, confirmed_seconds, times FROM records WHERE outcome = 'ok'"
                ).fetchall()
            least = min(min(trial, confirmed or trial) / min(json.loads(times)) for trial, confirmed, times in rows)
            print(
                f"  {len(rows)} times, the least {least:.2f} of its fastest sample; the winner takes "
                f"{seconds[str(at)] / seconds['quiet']:.2f} of the quiet one's time; "
                f"{len(job.job['warnings'])} warning(s)"
            )


def budgets(hone: Path, scratch: Path) -> None:
    machine = compile_c("machine.c", scratch / "machine")
    for name, (budget, text) in LARGE_KERNELS.items():
        (path := scratch / "large.hone").write_text(text)
        job, seconds = timed(hone, scratch / name, "tune", path, "--time", f"{budget}s")
        task = job["tasks"][0]
        print(
            f"{name}: --time {budget}s took {seconds:.1f} s of {1.2 * budget + 1:.1f}; {task['trials']} trials; "
            f"a call takes {task['best_seconds']:.3f} s"
        )
    cube = tune(hone, Case("cube", MATMUL, dict.fromkeys("MNK", 4000)), ["--time", "10s"], scratch / "cube")
    turns = time_in_turns({"cube": cube.timing, "peak": [machine, "peak"]}, 6)
    share = cube.task["flop"] / turns["cube"] * turns["peak"] / PEAK_FLOP
    print(f"the 4000-cube's library runs at {share:.0%} of the peak")


def records(hone: Path, scratch: Path) -> None:
    timed(hone, scratch, "tune", MATMUL, "--trials", 100)
    with contextlib.closing(sqlite3.connect(scratch / "hone.db")) as db, db:
        db.execute("CREATE TEMP TABLE seed AS SELECT * FROM records")
        db.execute(COPY_RECORDS.format(COPIED))
    print(f"show took {timed(hone, scratch, 'show', MATMUL)[1]:.2f} s")
    job, seconds = timed(hone, scratch, "tune", MATMUL, "--time", "2s")
    first = timed(hone, scratch, "trials", job["job"])[0]["trials"][0]["job_seconds"]
    print(f"a job of 2 s took {seconds:.2f} s, and had its first new result after {first:.2f} s")


def main() -> None:
    studies = {study.__name__: study for study in (busy, budgets, records)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        studies[options.study](options.hone, Path(scratch))


if __name__ == "__main__":
    main()
