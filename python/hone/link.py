"""Calls in both directions between the daemon and a plug-in host, as in src/service/plugin/link.h."""

import json
import operator
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hone.errors import HoneError, InputError

LENGTH = struct.Struct(">I")
MOST_FRAME_BYTES = 64 << 20


class Message(NamedTuple):
    body: Any = None
    blobs: Sequence[bytes] = ()


def frames_of(head: dict[str, object], message: Message) -> list[bytes]:
    # numpy's integers are no ints.
    text = json.dumps(
        head | {"body": message.body, "blobs": len(message.blobs)}, default=operator.index, allow_nan=False
    )
    frames = [text.encode(), *message.blobs]
    if max(map(len, frames)) > MOST_FRAME_BYTES:
        raise InputError(f"an answer, an artifact or an output has {MOST_FRAME_BYTES >> 20} MiB at most")
    return frames


class Link:
    """A plug-in's threads share it while the daemon waits for an answer there."""

    def __init__(self, descriptor: int, answer: Callable[[str, Message], list[bytes]]) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._stream = self._socket.makefile("rb")
        self._answer = answer
        self._lock = threading.RLock()
        self._open_calls = 0

    def ask(self, name: str, **arguments: object) -> Message:
        with self._lock:
            if not self._open_calls:
                raise HoneError("a task can only be asked while its plug-in is being called")
            self._send(frames_of({"call": name}, Message(arguments)))
            return self.serve()

    def serve(self) -> Message:
        """Answers the daemon's calls until it answers one of ours. Raises EOFError once it has gone."""
        while True:
            head = json.loads(self._frame())
            message = Message(head["body"], [self._frame() for _ in range(head["blobs"])])
            if "error" in head:
                raise InputError(head["error"])
            if "call" not in head:
                return message
            self._open_calls += 1
            frames = self._answer(head["call"], message)
            with self._lock:
                self._open_calls -= 1
                self._send(frames)

    def _frame(self) -> bytes:
        if len(head := self._stream.read(LENGTH.size)) < LENGTH.size:
            raise EOFError
        return self._stream.read(LENGTH.unpack(head)[0])

    def _send(self, frames: list[bytes]) -> None:
        self._socket.sendall(b"".join(LENGTH.pack(len(frame)) + frame for frame in frames))
