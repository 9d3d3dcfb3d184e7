"""Loads exported libraries."""

import _ctypes
import ctypes
import json
import math
import os
import weakref
from pathlib import Path
from typing import Any

from hone.errors import HoneError, InputError

FAULTS = {
    1: "this processor lacks the instructions that the kernel was tuned for",
    2: "memory ran out",
    5: "the weights file is missing, is damaged, or belongs to another export",
    6: "a size is outside its range",
}


def memory_file(name: str) -> int:
    """Pythons that were built for an old glibc, as conda's are, lack os.memfd_create."""
    close_on_exec = 1
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode()[:100], close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def unload(handle: int, descriptor: int) -> None:
    _ctypes.dlclose(handle)
    os.close(descriptor)


class Library(ctypes.CDLL):
    """An export's shared library, which is unloaded once nothing uses it.

    It is loaded from memory. So it needs no folder from which code may run, and is not mistaken for an earlier
    library with the same path. A model needs its `weights` file only until this is made.
    """

    def __init__(
        self, image: bytes, name: str, weights: Path | None = None, *, stays_on_disk: bool = False
    ) -> None:
        descriptor = memory_file(name)
        try:
            with open(descriptor, "wb", closefd=False) as file:
                file.write(image)
            super().__init__(f"/proc/self/fd/{descriptor}")
        except OSError as error:
            os.close(descriptor)
            raise InputError(f"lib{name}.so cannot be loaded on this machine: {error}") from error
        weakref.finalize(self, unload, self._handle, descriptor).atexit = False
        self.name = name
        is_model = hasattr(self, f"{name}_load")
        if is_model and (status := self[f"{name}_load"](weights and os.fsencode(weights))):
            raise HoneError(f"{name}: {FAULTS.get(status, f'loading it returned {status}')}")
        self._image = image
        self._weights = weights
        self._can_pickle = stays_on_disk or not (weights and weights.exists())

    def __reduce__(self) -> tuple[object, ...]:
        if not self._can_pickle:
            raise InputError(
                f"{self.name} cannot be pickled, since its weights are in no file; export it, and load that folder"
            )
        return load_again, (self._image, self.name, self._weights)

    def text_of(self, suffix: str) -> str:
        function = self[f"{self.name}_{suffix}"]
        function.restype = ctypes.c_char_p
        return str((function() or b"").decode(errors="replace"))

    def arguments(self) -> list[dict[str, Any]]:
        if not hasattr(self, f"{self.name}_signature"):
            raise InputError(f"lib{self.name}.so does not describe its arguments; export it again with this Hone")
        described: list[dict[str, Any]] = json.loads(self.text_of("signature"))["arguments"]
        return described

    def is_for_gpu(self) -> bool:
        return not hasattr(self, f"{self.name}_set_threads")

    def ranges(self) -> dict[str, tuple[int, int]]:
        sizes = json.loads(self.text_of("signature")).get("sizes", [])
        return {size["name"]: (size["low"], size["high"]) for size in sizes}

    def context(self) -> int:
        """0 unless it is a decoder's."""
        return int(json.loads(self.text_of("signature")).get("context", 0))


def load_again(image: bytes, name: str, weights: Path | None) -> Library:
    return Library(image, name, weights, stays_on_disk=True)


def read_export(folder: Path, name: str | None) -> tuple[Library, float]:
    """Gives the library in a folder, and for a kernel the time of a call, which is otherwise NaN."""
    names = sorted(path.name[len("lib") : -len(".so")] for path in folder.glob("lib*.so"))
    if name is None and len(names) == 1:
        name = names[0]
    if name is None or name not in names:
        held = f"it has {', '.join(names)}; choose one with name=" if names else "it has no libNAME.so"
        raise InputError(f"cannot load an export from {folder}: {held}")
    library = load_again((folder / f"lib{name}.so").read_bytes(), name, folder.absolute() / f"{name}.weights")
    library.arguments()
    seconds = math.nan
    winners = folder / f"{name}.winners.jsonl"
    if winners.is_file() and not hasattr(library, f"{name}_load"):
        records = [json.loads(line) for line in winners.read_text("utf-8-sig").splitlines() if line.strip()]
        chosen = library.text_of("target")
        seconds = next((each["seconds"] for each in records if each["export"]["cpu"] == chosen), seconds)
    return library, seconds
