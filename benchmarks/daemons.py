"""Real daemons with simulated builders and devices, for `load.py`."""

import ctypes
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cases import ROOT


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("gave up waiting; the daemons' logs may say why")
        time.sleep(0.05)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Cluster:
    """A coordinator that neither builds nor times, unless `alone`."""

    def __init__(
        self, build: Path, folder: Path, *, host: str = "127.0.0.1", alone: bool = False, builders: int = -1
    ) -> None:
        self.build = build
        self.folder = folder
        self.state = folder / "state"
        self.address = f"{host}:{free_port()}"
        self.processes: list[subprocess.Popen[bytes]] = []
        self.hone("cluster", "init")
        settings = f"builders.count = {builders if alone else 0}"
        if not alone:
            settings += f"\ndevice.enabled = false\ncluster.listen = '{self.address}'"
        self.coordinator = self.start("coordinator", settings, ["--state", str(self.state)], 0, [])
        wait_until((self.state / "control.sock").exists)

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def start(
        self, name: str, settings: str, options: list[str], milliseconds: int, prefix: list[str]
    ) -> subprocess.Popen[bytes]:
        config = self.folder / f"{name}.toml"
        config.write_text(f"daemon.programs = '{self.build / 'simulated'}'\n{settings}\n")
        with (self.folder / f"{name}.log").open("w") as log:
            command = [*prefix, str(self.build / "bin/honed"), "--config", str(config), *options]
            environment = {"SIMULATED_MILLISECONDS": str(milliseconds)} | dict(os.environ)
            self.processes.append(subprocess.Popen(command, stderr=log, env=environment))
        return self.processes[-1]

    def add_workers(self, count: int, milliseconds: int, prefix: list[str] | None = None) -> None:
        for _ in range(count):
            name = f"worker-{len(self.processes)}"
            join_file = str(self.folder / f"{name}.join")
            self.hone("cluster", "invite", "--address", self.address, "--name", name, "-o", join_file)
            self.start(name, "builders.count = 1", ["--join", join_file], milliseconds, prefix or [])
        wait_until(lambda: self.nodes() == len(self.processes))

    def hone(self, *words: str) -> dict[str, Any]:
        command = [str(self.build / "bin/hone"), "--state", str(self.state), "--no-start", "--json", "-q", *words]
        reply: dict[str, Any] = json.loads(subprocess.check_output(command))
        return reply

    def nodes(self) -> int:
        return len(self.hone("workers")["workers"])

    def submit(self, rows: int, *options: str) -> str:
        return str(self.hone("submit", str(ROOT / "examples/dense.hone"), f"-DM={rows}", *options)["job"])

    def processor_seconds(self) -> float:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.coordinator.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def resident_mebibytes(self) -> float:
        pages = Path(f"/proc/{self.coordinator.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.coordinator.pid}/fd"))
