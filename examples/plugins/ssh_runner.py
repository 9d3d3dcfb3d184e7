"""A runner for a board behind ssh, which needs only a shell, tar and a C compiler.

--param host=pi@board. With no host, the same commands run on this machine.
"""

import io
import struct
import subprocess
import tarfile
from concurrent.futures import Future, ThreadPoolExecutor

import hone

# Reads the inputs, and writes the times of some calls and then the outputs.
HARNESS = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
void hone_prepare(void** arguments, void* plan, void* workspace);
void hone_run(void** arguments, void* plan, void* workspace, int threads);
static void* poisoned(size_t bytes) { return memset(aligned_alloc(4096, (bytes / 4096 + 1) * 4096), 255, bytes); }
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}
int main(void) {
  alarm(20);
  const size_t sizes[] = {SIZES};
  enum { count = sizeof sizes / sizeof *sizes };
  void* arguments[count];
  for (int at = 0; at < count; ++at) {
    arguments[at] = poisoned(sizes[at]);
    if (at < INPUTS && fread(arguments[at], sizes[at], 1, stdin) != 1) return 1;
  }
  void *plan = poisoned(PLAN), *workspace = poisoned(WORKSPACE);
  hone_prepare(arguments, plan, workspace);
  for (int sample = 0; sample < SAMPLES; ++sample) {
    double start = now(), seconds;
    int calls = 0;
    do hone_run(arguments, plan, workspace, THREADS), ++calls; while ((seconds = now() - start) < 1e-3);
    seconds /= calls;
    fwrite(&seconds, sizeof seconds, 1, stdout);
  }
  for (int at = INPUTS; at < count; ++at) fwrite(arguments[at], sizes[at], 1, stdout);
}
"""
SCRIPT = """set -e; folder=$(mktemp -d); trap 'rm -r "$folder"' EXIT; cd "$folder"; tar x
cc -fopenmp harness.c kernel.o -lm -o harness; OMP_PROC_BIND=spread ./harness < inputs"""
TIMES = struct.Struct("<5d")

# A board times one thing at a time.
board = ThreadPoolExecutor(1)


def archive(files: dict[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, contents in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            tar.addfile(entry, io.BytesIO(contents))
    return stream.getvalue()


class SshRunner(hone.Runner):
    def initialize(self, task: hone.Task) -> None:
        host = task.params.get("host")
        # Times are ranked together by the runner's name, so each board needs its own.
        self.name = f"ssh {host}" if host else "shell"
        self.local = not host
        self.shell = ["ssh", "-o", "BatchMode=yes", "--", host] if host else ["sh", "-c"]

    def run(self, artifact: hone.Artifact, device: str, arguments: list[hone.Argument]) -> Future[hone.Timing]:
        inputs = [each.data() for each in arguments if each.role != "output"]
        constants = {
            "SIZES": ", ".join(str(each.nbytes) for each in arguments),
            "INPUTS": len(inputs),
            "SAMPLES": TIMES.size // 8,
            "PLAN": artifact.plan_bytes,
            "WORKSPACE": artifact.workspace_bytes,
            "THREADS": self.task.target.threads,
        }
        harness = "".join(f"#define {name} {value}\n" for name, value in constants.items()) + HARNESS
        files = {"harness.c": harness.encode(), "kernel.o": artifact.object, "inputs": b"".join(inputs)}
        return board.submit(self.time, archive(files), arguments[len(inputs) :])

    def time(self, files: bytes, outputs: list[hone.Argument]) -> hone.Timing:
        finished = subprocess.run([*self.shell, SCRIPT], input=files, capture_output=True, check=False)
        complaint = finished.stderr.decode(errors="replace").strip()
        if finished.returncode == 255:
            raise ConnectionError(complaint)
        if finished.returncode != 0:
            raise hone.TrialError(complaint or f"exit status {finished.returncode}")
        reply = io.BytesIO(finished.stdout)
        return hone.Timing(TIMES.unpack(reply.read(TIMES.size)), [reply.read(each.nbytes) for each in outputs])
