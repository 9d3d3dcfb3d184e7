"""The control protocol."""

import os
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from typing import Any

import msgpack

from hone.errors import DaemonError, InputError
from hone.link import LENGTH

PROTOCOL_VERSION = 1
START_ATTEMPTS = 5


def default_state() -> Path:
    base = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(os.environ.get("HONE_STATE") or Path(base, "hone"))


def start_daemon(state: Path) -> None:
    """`hone` does that for any command, and sees to it that clients who start one at once end up with one."""
    program = shutil.which("hone", path=Path(__file__).parent / "bin") or shutil.which("hone")
    if not program:
        raise DaemonError("this package was installed without Hone's programs, and 'hone' is not on the PATH")
    finished = subprocess.run([program, "--state", state, "status"], capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        raise (InputError if finished.returncode == 2 else DaemonError)(finished.stderr.strip())


def dial(state: Path) -> socket.socket:
    # A socket's address holds only 107 bytes, so it goes through a descriptor of the folder.
    folder = os.open(state, os.O_PATH)
    link = socket.socket(socket.AF_UNIX)
    try:
        link.connect(f"/proc/self/fd/{folder}/control.sock")
    except OSError:
        link.close()
        raise
    finally:
        os.close(folder)
    return link


class Connection:
    """It connects when first used, and again after a fault. Threads take turns."""

    def __init__(self, state: Path, start: bool) -> None:
        self._state = state
        self._start = start
        self._link: socket.socket | None = None
        self._lock = threading.Lock()

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def call(self, command: str, **fields: object) -> dict[str, Any]:
        with self._lock:
            try:
                if not self._link:
                    self._connect()
                reply = self._exchange(command, fields)
            except OSError as error:
                self.close()
                raise DaemonError(f"the daemon has gone; the log in {self._state} may say why") from error
            except BaseException:
                # After Ctrl-C, the reply that is still on its way would be taken for the next one.
                self.close()
                raise
        if "error" in reply:
            raise (InputError if reply["input_at_fault"] else DaemonError)(reply["error"])
        result: dict[str, Any] = reply["result"]
        return result

    def _connect(self) -> None:
        for _ in range(START_ATTEMPTS):
            try:
                self._link = dial(self._state)
                greeting = self._exchange("hello", {})
            except OSError as error:
                self.close()
                if not self._start:
                    raise DaemonError(f"no daemon serves {self._state}") from error
                start_daemon(self._state)
                continue
            if "error" in greeting:
                raise DaemonError(greeting["error"])
            return
        raise DaemonError(f"the daemon of {self._state} does not answer")

    def _exchange(self, command: str, fields: dict[str, object]) -> dict[str, Any]:
        assert self._link
        try:
            request = msgpack.packb(
                fields | {"version": PROTOCOL_VERSION, "command": command}, unicode_errors="surrogateescape"
            )
        except (TypeError, OverflowError) as error:
            raise InputError(f"an option cannot be sent: {error}") from error
        self._link.sendall(LENGTH.pack(len(request)) + request)
        with self._link.makefile("rb") as stream:
            head = stream.read(LENGTH.size)
            size = LENGTH.unpack(head)[0] if len(head) == LENGTH.size else 0
            body = stream.read(size)
        if size == 0 or len(body) < size:
            raise ConnectionResetError
        reply: dict[str, Any] = msgpack.unpackb(body, unicode_errors="replace")
        return reply
