"""Times programs in turns, each in its own process, so that a slow spell of the machine hits them alike."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]
PEAK_FLOP = 1e8
# Hone's libraries ask for huge pages. After these words, so does any program's `malloc`.
HUGE_PAGES = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]


def compile_c(source: str, program: Path, *options: str) -> Path:
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]
    subprocess.run(["cc", Path(__file__).with_name(source), *flags, *options, "-lm", "-o", program], check=True)
    return program


def library_options(name: str, include: Path, library: Path) -> list[str]:
    return [f"-I{include}", f"-L{library}", f"-Wl,-rpath,{library}", f"-l{name}"]


def one_turn(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    process.send_signal(signal.SIGCONT)
    print(file=process.stdin, flush=True)
    line = process.stdout.readline()
    if not line:
        raise RuntimeError(f"{process.args!r} ended with status {process.wait()}")
    # Idle worker threads spin for a while, which would slow the next program.
    process.send_signal(signal.SIGSTOP)
    return float(line)


def time_in_turns(commands: Mapping[str, Command], rounds: int) -> dict[str, float]:
    """Gives the best of each program's medians: other load on a machine only ever adds time."""
    processes: dict[str, subprocess.Popen[str]] = {}
    try:
        for name, command in commands.items():
            processes[name] = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env={**os.environ, "OMP_PROC_BIND": "true"},
            )
            one_turn(processes[name])
        medians = [{name: one_turn(process) for name, process in processes.items()} for _ in range(rounds)]
        return {name: min(turn[name] for turn in medians) for name in commands}
    finally:
        for process in processes.values():
            process.kill()
            process.communicate()
