"""Writes files that other processes may be using."""

import uuid
from pathlib import Path


def replace_file(path: Path, contents: bytes) -> None:
    """A reader sees the old file or the whole new one. A library that is loaded must not be overwritten."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_bytes(contents)
    draft.replace(path)
