"""Calls the library of a decoder: a language model with a cache for each sequence of tokens."""

import ctypes
import operator
import threading
import weakref
from collections.abc import Sequence as Items
from functools import cached_property
from typing import Any, NoReturn

import numpy

from hone.errors import HoneError, InputError
from hone.function import Function
from hone.library import FAULTS, Library


class Sequence:
    """Some tokens, with their keys and values. Different sequences may be fed on different threads at once."""

    def __init__(self, library: Library, context: int, vocabulary: int) -> None:
        start = library[f"{library.name}_open"]
        start.restype = ctypes.c_void_p
        self._pointer = ctypes.c_void_p(start())
        if not self._pointer:
            raise HoneError(f"{FAULTS[1]}, or {FAULTS[2]}")
        self._library, self._feed = library, library[f"{library.name}_feed"]
        self._context, self._vocabulary, self._length = context, vocabulary, 0
        self._lock = threading.Lock()
        # It holds the library, so that the code is still there to be called.
        self._close = weakref.finalize(
            self, lambda pointer: library[f"{library.name}_close"](pointer), self._pointer
        )
        self._close.atexit = False

    def __len__(self) -> int:
        return self._length

    def __enter__(self) -> "Sequence":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def feed(self, tokens: Items[int] | numpy.ndarray[Any, Any]) -> numpy.ndarray[Any, Any]:
        """Appends tokens, and gives the logits of the one that would follow them."""
        given = numpy.asarray(tokens)
        if given.ndim != 1 or given.size == 0 or given.dtype.kind not in "iu":
            raise InputError("tokens is a list of integers, with at least one")
        if given.min() < 0 or given.max() >= self._vocabulary:
            raise InputError(
                f"a token is 0 to {self._vocabulary - 1}, but these are {given.min()} to {given.max()}"
            )
        given = numpy.require(given, numpy.int64, ["C", "A"])
        logits = numpy.empty(self._vocabulary, numpy.float32)
        with self._lock:
            self._require_open()
            if self._length + given.size > self._context:
                raise InputError(
                    f"{self._length} tokens and {given.size} more would pass the context of {self._context}"
                )
            if status := self._feed(self._pointer, ctypes.c_int64(given.size), given.ctypes, logits.ctypes):
                raise HoneError(FAULTS.get(status, f"feeding returned {status}"))
            self._length += given.size
        return logits

    def rewind(self, length: int) -> None:
        """Forgets all but the first `length` tokens."""
        length = operator.index(length)
        with self._lock:
            self._require_open()
            if not 0 <= length <= self._length:
                raise InputError(f"a sequence of {self._length} tokens cannot be rewound to {length}")
            self._library[f"{self._library.name}_rewind"](self._pointer, ctypes.c_int64(length))
            self._length = length

    def close(self) -> None:
        """Frees the cache now, and not when the sequence is collected."""
        with self._lock:
            self._close()

    def _require_open(self) -> None:
        if not self._close.alive:
            raise InputError("the sequence is closed")


class Decoder(Function):
    """A model that was tuned with `context`. It is used through its sequences, which share its weights."""

    entry_suffix = "_feed"
    _library: Library

    @cached_property
    def context(self) -> int:
        return self._library.context()

    @property
    def vocabulary(self) -> int:
        return self.parameters[-1].shape[-1]

    def __repr__(self) -> str:
        return f"<hone.Decoder {self.name}, for {self.context} tokens>"

    def __call__(self, /, *_: object, **__: object) -> NoReturn:
        raise InputError(f"{self!r} is not called; open() a sequence, and feed() that")

    def open(self) -> Sequence:
        return Sequence(self._library, self.context, self.vocabulary)
