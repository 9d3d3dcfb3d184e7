import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hone
from support import DENSE, cli, finished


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


def test_no_time_gives_the_first_choice_of_the_model_checked() -> None:
    (trial,) = finished(DENSE, time=0)[1]
    assert trial["checked"] and trial["confirmed_seconds"] > 0
    assert "sample " in trial["trace"] and trial["predicted_seconds"] > 0
    assert cli("tune", DENSE, "-D", "M=3", "--time", "0s")["tasks"][0]["trials"] == 1


def test_a_job_can_wait_until_the_machine_is_free() -> None:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        job = hone.submit(DENSE, trials=3, when_free=True)
        waiting = next(status for status in job.progress() if status["seconds"] > 2 or status["stop_reason"])
        assert (waiting["waiting"], waiting["tasks"][0]["trials"]) == ("other programs are using the machine", 0)
        cancelled = hone.submit(DENSE, sizes={"M": 5}, when_free=True)
        cancelled.cancel()
        assert cancelled.status()["state"] == "cancelled"
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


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
