"""A builder that has the system's C compiler build each schedule, to see what that makes of it.

--param cc=clang --param flags='-O2 -march=native'
"""

import os
import shlex
import subprocess
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import hone

compilers = ThreadPoolExecutor(os.cpu_count())


def compile_c(command: list[str], source: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "kernel.o")
        finished = subprocess.run(
            [*command, "-o", result], input=source, capture_output=True, text=True, check=False
        )
        if finished.returncode != 0:
            raise hone.TrialError(finished.stderr)
        return result.read_bytes()


class SystemCompiler(hone.Builder):
    def build(self, trace: hone.Trace) -> Future[bytes]:
        vector_bits = 8 * self.task.target.vector_bytes
        usual = "-O2 -march=native" + f" -mprefer-vector-width={vector_bits}" * self.task.target.triple.startswith(
            "x86"
        )
        flags = shlex.split(self.task.params.get("flags", usual))
        command = [
            self.task.params.get("cc", "cc"),
            *flags,
            "-fopenmp",
            "-fno-math-errno",
            "-fPIC",
            "-c",
            "-xc",
            "-",
        ]
        return compilers.submit(compile_c, command, self.task.source(trace, "c"))
