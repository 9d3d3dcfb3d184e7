"""Measures the daemon under load. It needs a build with the tests, whose simulated children it uses."""

import argparse
import contextlib
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import ROOT
from daemons import Cluster, wait_until


def check_whole(cluster: Cluster, job: str, budget: int) -> None:
    state = cluster.hone("watch", job)["state"]
    with contextlib.closing(sqlite3.connect(cluster.state / "hone.db")) as database:
        (stored,) = database.execute(
            "SELECT count(*) FROM records WHERE job = ? AND outcome = 'ok'", [job]
        ).fetchone()
        (verdict,) = database.execute("PRAGMA integrity_check").fetchone()
    print(f"job {job} is {state}, with {stored} of {budget} trials stored; integrity: {verdict}")
    if (state, stored, verdict) != ("finished", budget, "ok"):
        raise SystemExit(1)


def machine_busy_seconds() -> float:
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK")


def scale(options: argparse.Namespace, folder: Path) -> None:
    """Trials a second of one job, with the default search, on devices of 100 ms a trial."""
    print("devices  trials/s  of linear  whole job  cores: coordinator  machine")
    with Cluster(options.build, folder) as cluster:
        for devices in options.devices:
            cluster.add_workers(devices + 1 - cluster.nodes(), 100)
            job = cluster.submit(1000 + devices, "--time", "30s")
            marks = []
            for pause in (5, 20):
                time.sleep(pause)
                trials = cluster.hone("status", job)["tasks"][0]["trials"]
                marks.append((time.monotonic(), trials, cluster.processor_seconds(), machine_busy_seconds()))
            seconds, trials, own, busy = (after - before for before, after in zip(*marks, strict=True))
            ended = cluster.hone("watch", job)
            whole = ended["tasks"][0]["trials"] / ended["seconds"] / (10 * devices)
            rate = trials / seconds
            cores = f"{own / seconds:19.2f} {busy / seconds:8.2f}"
            print(f"{devices:7} {rate:9.1f} {rate / (10 * devices):10.0%} {whole:10.0%} {cores}", flush=True)


def gpu(options: argparse.Namespace, folder: Path) -> None:
    """How busy 16 builders of 300 ms a build keep a GPU of 20 ms a run."""
    os.environ.update(SIMULATED_GPUS="1", SIMULATED_BUILD_MILLISECONDS="300", SIMULATED_MILLISECONDS="20")
    with Cluster(options.build, folder, alone=True, builders=16) as cluster:
        job = cluster.hone("watch", cluster.submit(1000, "--target", "cuda", "--time", "30s"))
        trials, seconds = job["tasks"][0]["trials"], job["seconds"]
        print(f"{trials / seconds:.1f} trials/s; the device was busy for {trials * 0.02 / seconds:.1%} of the job")


def idle_share(cluster: Cluster) -> float:
    before = cluster.processor_seconds()
    time.sleep(30)
    return (cluster.processor_seconds() - before) / 30


def soak(options: argparse.Namespace, folder: Path) -> None:
    """Memory and descriptors over 100 jobs of 200 trials, four at a time, and then the processor time when idle."""
    with Cluster(options.build, folder) as cluster:
        cluster.add_workers(2, 1)
        for first in range(0, 100, 4):
            for job in [cluster.submit(100 + first + at, "--trials", "200") for at in range(4)]:
                cluster.hone("watch", job)
            trials = cluster.hone("status")["trials"]
            print(
                f"{trials:6} trials: {cluster.resident_mebibytes():.0f} MiB, {cluster.descriptors()} descriptors",
                flush=True,
            )
        print(f"idle, with two workers: {idle_share(cluster):.3%} of a core")
        for worker in cluster.processes[1:]:
            worker.terminate()
        wait_until(lambda: cluster.nodes() == 1)
        print(f"idle, alone: {idle_share(cluster):.3%} of a core")


def status(options: argparse.Namespace, folder: Path) -> None:
    """The time that `hone status` takes during a job, with a million stored trials."""
    with Cluster(options.build, folder, alone=True) as cluster:
        cluster.hone("watch", cluster.submit(64, "--trials", "100"))
    with contextlib.closing(sqlite3.connect(cluster.state / "hone.db")) as database, database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(records)")]
        copied = [{"id": "NULL", "workload": "workload || n"}.get(name, name) for name in columns]
        database.execute(
            "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 10000) "
            f"INSERT INTO records SELECT {', '.join(copied)} FROM copies, records"
        )
    (cluster.state / "control.sock").unlink()
    with Cluster(options.build, folder, alone=True) as cluster:
        job = cluster.submit(65, "--time", "1h")
        for words in (["status"], ["status", job], ["status", "1"]):
            times = []
            for _ in range(200):
                start = time.monotonic()
                cluster.hone(*words)
                times.append(1000 * (time.monotonic() - start))
            print(f"hone {' '.join(words)}: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms")


def partition(options: argparse.Namespace, folder: Path) -> None:
    """Cuts the cable to a worker in another network namespace, and mends it."""

    def run(command: str) -> None:
        subprocess.run(command.split(), check=True)

    for command in (
        "mount -t tmpfs none /run",
        "ip link set lo up",
        "ip netns add far",
        "ip link add near type veth peer name far netns far",
    ):
        run(command)
    for ip, device, address in (("ip", "near", "192.0.2.1"), ("ip -n far", "far", "192.0.2.2")):
        run(f"{ip} address add {address}/24 dev {device}")
        run(f"{ip} link set {device} up")
    with Cluster(options.build, folder, host="192.0.2.1") as cluster:
        cluster.add_workers(1, 20)
        cluster.add_workers(1, 20, ["ip", "netns", "exec", "far"])
        job = cluster.submit(64, "--trials", "2000")
        time.sleep(3)
        for state, nodes in (("down", 2), ("up", 3)):
            start = time.monotonic()
            run(f"ip -n far link set far {state}")
            while cluster.nodes() != nodes:
                time.sleep(0.1)
            print(f"the link is {state}; {nodes} nodes after {time.monotonic() - start:.1f} s")
        check_whole(cluster, job, 2000)


def full_disk(options: argparse.Namespace, folder: Path) -> None:
    """Fills a small file system under a job, and makes room again."""
    disk = folder / "state"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk], check=True)
    with Cluster(options.build, folder, alone=True) as cluster:
        job = cluster.submit(64, "--trials", "2000")
        with contextlib.suppress(OSError):
            (disk / "ballast").write_bytes(bytes(32 << 20))
        wait_until(lambda: cluster.hone("status", job)["state"] == "paused")
        print("paused:", cluster.hone("status", job)["waiting"])
        (disk / "ballast").unlink()
        check_whole(cluster, job, 2000)
    subprocess.run(["umount", disk], check=True)


def main() -> None:
    studies = {each.__name__.replace("_", "-"): each for each in (scale, gpu, soak, status, partition, full_disk)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "study", choices=studies, help=" ".join(f"{name}: {study.__doc__}" for name, study in studies.items())
    )
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default=ROOT / "build")
    parser.add_argument(
        "--devices", type=int, nargs="+", default=[1, 8, 32, 64, 128, 192], help="for scale, rising"
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    # In namespaces of their own, these two change nothing on the machine.
    if options.study in ("partition", "full-disk") and not options.isolated:
        os.execvp(
            "unshare", ["unshare", "--map-root-user", "--mount", "--net", sys.executable, *sys.argv, "--isolated"]
        )
    with tempfile.TemporaryDirectory() as folder:
        studies[options.study](options, Path(folder))


if __name__ == "__main__":
    main()
