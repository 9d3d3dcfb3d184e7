"""Gets libraries for a part from the daemon: at once, after a search, or once the machine has been free."""

import contextlib
import hashlib
import json
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast

import onnx

from hone.client import Client, Job, Options
from hone.errors import DaemonError, HoneError, InputError
from hone.files import replace_file
from hone.function import Function
from hone.kernel import Size
from hone.pytorch.translation import Standalone, translate, write_model

# After so many, few tasks gain any more.
BACKGROUND_TRIALS_PER_TASK = 60
# Below that of any job that somebody waits for.
BACKGROUND_PRIORITY = -100
# The most that the daemon allows.
WAIT_SECONDS = 5


def cache_of(state: Path) -> Path:
    return state / "pytorch"


def translated(client: Client, piece: Standalone) -> onnx.ModelProto:
    """Translating takes seconds, so it is done once for each state folder."""
    path = cache_of(client.state) / f"{piece.identity()}.onnx"
    with contextlib.suppress(FileNotFoundError):
        return onnx.load_model_from_string(path.read_bytes())
    model = translate(piece)
    replace_file(path, model.SerializeToString())
    return model


def count_tasks(client: Client, model: onnx.ModelProto, piece: Standalone, sizes: Mapping[str, Size]) -> int:
    """Raises InputError if Hone cannot take the model."""
    with tempfile.TemporaryDirectory(prefix="hone-") as folder:
        try:
            return len(client.tasks(write_model(model, piece, None, Path(folder)), sizes=sizes))
        except DaemonError as error:
            # If the daemon still answers, it is the importer that has failed.
            client.call("hello")
            raise InputError(str(error)) from error


class Tuning:
    """The search for one part at one set of sizes, whatever its weights.

    The schedules are in the database. A note beside it says how much of a search they have had.
    """

    def __init__(self, state: Path, identity: str, options: Options, examples: Mapping[str, int]) -> None:
        self.state = state
        self.budget = {name: cast(float, value) for name, value in options.items() if name in ("time", "trials")}
        self._settings = {name: value for name, value in options.items() if name not in self.budget}
        self._examples = examples
        settings = sorted((name, repr(value)) for name, value in self._settings.items())
        key = hashlib.sha256(repr((identity, settings)).encode()).hexdigest()[:32]
        self._note = cache_of(state) / f"{key}.json"

    def _noted(self) -> dict[str, float]:
        try:
            return dict(json.loads(self._note.read_bytes()))
        except FileNotFoundError:
            return {}

    def _add_note(self, **facts: float) -> None:
        replace_file(self._note, json.dumps(self._noted() | facts).encode())

    def _with(self, **changes: object) -> Options:
        return cast(Options, self._settings | changes)

    def library(self, path: Path, *, searches: bool, progress: bool | None) -> Function:
        """Unless it `searches` in any case, it does so only if this budget has not been spent before."""
        with Client(self.state) as client:
            noted = self._noted()
            if searches or any(noted.get(name, -1) < amount for name, amount in self.budget.items()):
                function = client.tune(path, progress=progress, **self._with(**self.budget))
                self._add_note(**self.budget)
                return function
            with contextlib.suppress(DaemonError):
                return client.load(path, **self._with())
            # The first guess is for the sizes at hand, since each further anchor would need trials of its own.
            typical = {name: [size] for name, size in self._examples.items()}
            return client.tune(path, progress=False, **self._with(time=0, typical=typical))

    def go_on(self, path: Path, when_done: Callable[[], None]) -> None:
        """Has the daemon search when the machine is free, unless it has. The job outlives this process."""
        client = Client(self.state)
        remove_finished_copies(client)
        job = None
        with contextlib.suppress(KeyError, HoneError):
            job = Job(client, int(self._noted()["job"]))
            if job.status()["stop_reason"]:
                return
        if job is None or not (self._note.with_suffix(f".{job.id}")).exists():
            # The daemon reads the model again at the end, so the job has a copy of its own.
            copy = Path(tempfile.mkdtemp(dir=self._note.parent))
            shutil.copytree(path.parent, copy, dirs_exist_ok=True)
            tasks = len(client.tasks(copy / path.name, **self._with()))
            options = self._with(
                trials=BACKGROUND_TRIALS_PER_TASK * tasks, priority=BACKGROUND_PRIORITY, when_free=True
            )
            job = client.submit(copy / path.name, **options)
            self._note.with_suffix(f".{job.id}").symlink_to(copy.name)
            self._add_note(job=job.id)
        threading.Thread(target=self._follow, args=(job.id, when_done), name="hone", daemon=True).start()

    def _follow(self, job: int, when_done: Callable[[], None]) -> None:
        # If the daemon stops, the library that is in use stays.
        with contextlib.suppress(HoneError, OSError), Client(self.state, start=False) as client:
            while not (status := client.call("job", job=job, wait=WAIT_SECONDS))["stop_reason"]:
                pass
            if status["state"] == "finished":
                when_done()
            remove_finished_copies(client)

    def export(self, path: Path, folder: Path, name: str) -> list[Path]:
        with Client(self.state) as client:
            # That fails only if the model has no records yet.
            with contextlib.suppress(DaemonError):
                return client.export(path, folder, **self._with(name=name))
            self.library(path, searches=False, progress=False)
            return client.export(path, folder, **self._with(name=name))

    def improved(self, path: Path) -> Function:
        with Client(self.state, start=False) as client:
            return client.load(path, **self._with())


def remove_finished_copies(client: Client) -> None:
    """A link to each copy of a model ends in the number of its job."""
    for link in cache_of(client.state).glob("*.[0-9]*"):
        with contextlib.suppress(HoneError, OSError):
            if Job(client, int(link.suffix[1:])).status()["stop_reason"]:
                shutil.rmtree(link.resolve())
                link.unlink()
