import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hone
from support import DENSE


def test_a_job_is_steered_and_its_trials_listed() -> None:
    job = hone.submit(DENSE, sizes={"M": 4}, time=3600)
    next(status for status in job.progress() if status["tasks"][0]["best_seconds"])
    job.pause()
    assert [each.status()["state"] for each in hone.Client().jobs()] == ["paused"]
    job.resume()
    job.cancel()
    status = job.wait()
    assert status["state"] == "cancelled"
    assert len(job.trials()) == status["tasks"][0]["trials"]
    assert hone.load(hone.Kernel.read(DENSE, M=4)).parameters[0].shape == (4, 400)


def test_errors_are_exceptions(state: Path) -> None:
    with pytest.raises(hone.DaemonError, match="no daemon serves"):
        hone.Client(state, start=False).jobs()
    with pytest.raises(hone.DaemonError, match="has not been tuned"):
        hone.load(DENSE)
    for kernel, options, cause in [
        ("output Y[] = Z", {}, "kernel.hone:1:14: 'Z' is not defined"),
        ("missing.hone", {}, "No such file"),
        ("/dev/zero", {}, "larger than the limit"),
        (DENSE, {"trails": 3}, "no option 'trails'"),
        (DENSE, {"time": "10s"}, "positive number of seconds"),
        (DENSE, {"trials": 0}, "positive number"),
        (DENSE, {"sizes": {"Q": 1}}, "no such size"),
        (DENSE, {"target": "aarch64:cortex-a76"}, "only kernels for this machine"),
    ]:
        with pytest.raises(hone.InputError, match=re.escape(cause)):
            hone.tune(kernel, **options)
    assert hone.Client().jobs() == []


def test_a_file_reads_the_same_however_it_was_saved(tmp_path: Path) -> None:
    saved = tmp_path / "dense.hone"
    saved.write_bytes(b"\xef\xbb\xbf" + DENSE.read_bytes().replace(b"\n", b"\r\n\r\n").replace(b" ", b"\t"))
    assert hone.tune(saved, trials=1).seconds == hone.load(DENSE).seconds


def test_a_client_outlives_its_daemon() -> None:
    client = hone.Client()
    client.call("hello")
    subprocess.run(["hone", "stop"], check=True)
    with pytest.raises(hone.DaemonError, match="has gone"):
        client.jobs()
    assert client.jobs() == []


def test_ctrl_c_cancels_and_keeps_the_best_so_far() -> None:
    # A shell's background jobs inherit an ignored SIGINT.
    script = (
        "import hone, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"hone.tune({str(DENSE)!r}, time=3600, progress=True)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, text=True, env=environment
    ) as run:
        assert run.stderr
        next(line for line in run.stderr if "GFLOP/s" in line)
        run.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in run.stderr.read()
    assert hone.Client().jobs()[0].status()["state"] == "cancelled"
    assert hone.load(DENSE).seconds > 0
