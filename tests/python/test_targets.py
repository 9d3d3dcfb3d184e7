import shutil
import subprocess
from pathlib import Path

import pytest

import hone
from support import ROOT, cli

KERNEL = (ROOT / "workloads/dense_int8.hone", "-D", "M=9", "-D", "N=70", "-D", "K=260")
CALLER = """
#include <stdlib.h>
#include <string.h>
#include "dense_int8.h"
int main(void) {
  static uint8_t x[9 * 260], y[9 * 70];
  static int8_t w[260 * 70];
  float scale[70];
  memset(x, 255, sizeof x);
  memset(w, -128, sizeof w);
  for (int j = 0; j < 70; ++j) scale[j] = j / (260 * 255 * -128.0);
  int status = dense_int8(x, w, scale, y);
  for (int at = 0; status == 0 && at < 9 * 70; ++at) if (y[at] != at % 70) return 9;
  return status;
}
"""


def targets() -> dict[str, dict]:
    return {each["target"]: each for each in cli("targets")["targets"]}


@pytest.mark.parametrize(
    ("target", "instruction", "files", "unchecked"),
    [("aarch64:graviton3", "usdot", 5, 0), ("hexagon:v66", "vrmpy", 4, 0), ("hexagon:v73", "vrmpy", 4, 5)],
)
def test_with_no_device_times_are_estimated_and_say_so(
    target: str, instruction: str, files: int, unchecked: int
) -> None:
    status = cli("tune", *KERNEL, "--target", target, "--trials", 5, "--seed", 1, "-o", "out")
    assert (status["estimated"], len(status["files"]), status["tasks"][0]["unchecked"]) == (True, files, unchecked)
    assert sum(status["tasks"][0]["failed"].values()) == 0
    assert all(
        each["estimated"] and each["processor"].startswith("estimated") for each in cli("trials", 1)["trials"]
    )
    shown = cli("show", *KERNEL, "--target", target, "--as", "asm")
    assert shown["estimated"] and instruction in shown["text"]
    assert "estimated" in subprocess.check_output(["hone", "status", "1"], text=True)
    cli("report", 1, "-o", "report.html")
    assert "Every kernel time on this page is estimated" in Path("report.html").read_text()


def test_estimates_never_stand_for_measurements() -> None:
    cli("tune", *KERNEL, "--estimate", "--trials", 3)
    assert "has not been tuned" in cli("show", *KERNEL, status=1)["error"]
    measured = cli("tune", *KERNEL, "--trials", 3)
    assert (measured["estimated"], measured["tasks"][0]["preloaded"]) == (False, 0)
    assert [cli("show", *KERNEL, *flag)["estimated"] for flag in ([], ["--estimate"])] == [False, True]


def test_a_submitted_job_waits_for_a_device_unless_it_has_a_runner() -> None:
    class Board(hone.Runner):
        def run(self, artifact: hone.Artifact, *_: object) -> list[float]:
            assert int.from_bytes(artifact.object[18:20], "little") == 164  # ELF's number for Hexagon.
            return [1e-3]

    waiting = hone.submit(hone.einsum("i->", (9,)), target="hexagon:v66")
    assert "no worker can run hexagon:v66" in waiting.status()["waiting"]
    status = hone.submit(hone.einsum("i->", (9,)), target="hexagon:v66", trials=1, plugins=[Board()]).wait()
    assert (status["estimated"], status["tasks"][0]["best_seconds"]) == (False, 1e-3)


def test_an_export_for_arm_links_runs_and_refuses_an_older_processor() -> None:
    cli("tune", *KERNEL, "--target", "aarch64:graviton2", "--trials", 4, "-o", ".")
    Path("main.c").write_text(CALLER)
    assert shutil.which("aarch64-linux-gnu-gcc"), "install gcc-aarch64-linux-gnu and libc6-dev-arm64-cross"
    for library in (["-L.", "-ldense_int8", "-Wl,-rpath,."], ["libdense_int8.a", "-fopenmp", "-lm"]):
        subprocess.run(["aarch64-linux-gnu-gcc", "main.c", *library], check=True)
        emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu"]
        assert [subprocess.call([*emulator, cpu, "./a.out"]) for cpu in ("neoverse-n1", "cortex-a53")] == [0, 1]


def test_a_file_adds_a_target(state: Path) -> None:
    assert targets()["cpu"]["times"] == "measured"
    board = state / "targets/board.toml"
    board.parent.mkdir()
    text = '[processor]\narchitecture = "aarch64"\ncpu = "cortex-a53"\nextensions = ["dotprod"]\n'
    text += "[machine]\ncores = 3\n"
    board.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").replace(" ", "\t").encode())
    assert targets()["aarch64:board"]["instructions"] == ["sdot", "udot"]
    assert cli("tune", *KERNEL, "--target", "aarch64:board", "--trials", 1)["threads"] == 3
    for good, bad, cause in [
        ("cores = 3", "cores = 0", "board.toml:6:9: machine.cores"),
        ("dotprod", "sve", "no extension 'sve'"),
        ("cortex-a53", "z80", "knows no processor 'z80'"),
        ('cpu = "cortex-a53"', "", "needs an architecture and a cpu"),
    ]:
        board.write_text(text.replace(good, bad))
        assert cause in cli("tune", *KERNEL, "--target", "aarch64:board", status=2)["error"]


def test_samples_use_instructions_that_no_device_has() -> None:
    files = cli("sample", *KERNEL, "--target", "cpu:alderlake", "--as", "asm", "--count", 12, "-o", "out")["files"]
    assert any("{vex}" in Path(path).read_text() for path in files)


def test_what_a_target_cannot_do_is_refused() -> None:
    for options, cause in [
        (["--target", "hexagon:v60"], "V66 or later"),
        (["--target", "hexagon:v66", "--threads", 2], "one thread"),
        (["--target", "riscv:x"], "is not supported"),
        (["--target", "cuda", "--estimate"], "cannot be estimated"),
    ]:
        assert cause in cli("tune", *KERNEL, *options, status=2)["error"]
