"""The `hone` and `honed` commands that pip installs. Each gives way to the program of its name."""

import os
import signal
import sys
from pathlib import Path


def become(name: str) -> None:
    program = Path(__file__).parent / "bin" / name
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])


def hone() -> None:
    become("hone")


def honed() -> None:
    become("honed")
