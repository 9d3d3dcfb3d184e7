"""The process that runs a job's Python plug-ins. It needs only the standard library."""

import base64
import contextlib
import faulthandler
import importlib.util
import inspect
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hone import methods
from hone.errors import InputError
from hone.link import Link, Message, frames_of
from hone.plugins import Plugin
from hone.task import Task

DESCRIPTORS = {"search": 3, "builder": 4, "runner": 5}
LONGEST_REPORT = 8000


def plugins_in(path: Path, number: int) -> list[object]:
    """Those that the file lists as PLUGINS, or else one of each class that it defines."""
    sys.path.insert(1, str(path.parent))
    spec = importlib.util.spec_from_file_location(f"hone_plugin_{number}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    own = [each for each in vars(module).values() if inspect.isclass(each) and each.__module__ == spec.name]
    classes = [each for each in dict.fromkeys(own) if issubclass(each, Plugin) and not each.__subclasses__()]
    found = list(module.PLUGINS) if hasattr(module, "PLUGINS") else [each() for each in classes]
    if not found:
        raise InputError(f"{path} has no plug-in; derive a class from one such as hone.Mutator")
    return found


def report_of(error: BaseException) -> str:
    """The traceback, less this package's frames, which are of no use to the plug-in's author."""
    shown = traceback.TracebackException.from_exception(error)
    ours = (os.path.dirname(__file__), "<frozen importlib")
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(ours)]
    if isinstance(error, InputError) and not shown.stack:
        return f" {error}"
    return "\n" + "".join(shown.format()).strip()[-LONGEST_REPORT:]


class Host:
    def __init__(self) -> None:
        self.links = {lane: Link(descriptor, self.answer) for lane, descriptor in DESCRIPTORS.items()}
        self.copies: list[list[Plugin]] = []
        """By plug-in, and then by task."""

    def load(self, request: dict[str, Any]) -> Iterator[dict[str, object]]:
        os.chdir(request["folder"])
        found = [each for at, path in enumerate(request["files"]) for each in plugins_in(Path(path), at)]
        for plugin in found + [pickle.loads(base64.b64decode(each)) for each in request["objects"]]:
            if not isinstance(plugin, Plugin) or not hasattr(plugin, "kind"):
                raise InputError(f"{plugin!r:.80} is no instance of a class such as hone.Mutator")
            plugin.name = str(plugin.name or type(plugin).__name__)
            self.copies.append([plugin, *(plugin.clone() for _ in request["tasks"][1:])])
            for copy, description in zip(self.copies[-1], request["tasks"], strict=True):
                copy.task = Task(self.links.get(plugin.kind, self.links["search"]), description, request["params"])
                copy.initialize(copy.task)
            probability, local = float(getattr(plugin, "probability", 0)), bool(getattr(plugin, "local", False))
            yield {"kind": plugin.kind, "name": plugin.name, "probability": probability, "local": local}

    def answer(self, method: str, request: Message) -> list[bytes]:
        who = "loading the plug-ins"
        try:
            if method == "load":
                return frames_of({}, Message(list(self.load(request.body))))
            plugin = self.copies[request.body["plugin"]][request.body["task"]]
            who = f"the {plugin.kind} '{plugin.name}'"
            return frames_of({}, getattr(methods, method)(plugin, request))
        except BaseException as error:
            report = f"{who} failed:{report_of(error)}"
            return frames_of({"error": report.encode(errors="replace").decode()}, Message())


def serve(link: Link) -> None:
    with contextlib.suppress(EOFError, ConnectionError):
        link.serve()


def main() -> None:
    faulthandler.enable()
    links = Host().links
    for lane in ("builder", "runner"):
        threading.Thread(target=serve, args=[links[lane]], daemon=True).start()
    serve(links["search"])
