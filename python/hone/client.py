import base64
import json
import operator
import os
import random
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypedDict, Unpack, cast, overload

import cloudpickle

from hone.connection import Connection, default_state
from hone.errors import InputError, JobFailed
from hone.files import replace_file
from hone.function import Function
from hone.kernel import Kernel, Size
from hone.library import Library, read_export
from hone.plugins import Plugin
from hone.progress import show_progress
from hone.ranges import function_of

if TYPE_CHECKING:
    from hone.pytorch.modules import TunedModule

Shapes: TypeAlias = Mapping[str, Any] | Sequence[object] | None
KernelLike: TypeAlias = Kernel | str | os.PathLike[str]
Status: TypeAlias = dict[str, Any]
POLL_SECONDS = 0.2
# In the protocol, 0 seconds are no limit. This budget gives each task its first result and no more.
LEAST_SECONDS = 1e-3


class Options(TypedDict, total=False):
    """As those of `hone tune`. `time` is in seconds."""

    sizes: Mapping[str, Size]
    typical: Mapping[str, Sequence[int]]
    name: str
    target: str | Sequence[str]
    threads: int
    cold_cache: bool
    cold_weights: bool
    time: float
    trials: int
    seed: int
    strategy: str
    cost_model: str
    task_scheduler: str
    priority: int
    when_free: bool
    plugins: Sequence[Plugin | str | os.PathLike[str]]
    params: Mapping[str, object]
    plugin_timeout: float
    runner: str
    estimate: bool
    plain_arithmetic: bool
    quantize_activations: bool
    context: int
    inputs: str | os.PathLike[str]
    expect: str | os.PathLike[str]
    force: bool


class Module(Protocol):
    """A `torch.nn.Module`."""

    training: bool


def is_module(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def as_kernel(given: KernelLike) -> Kernel:
    if isinstance(given, Kernel):
        return given
    # Every kernel has a bracket, and hardly a path does.
    is_text = isinstance(given, str) and "[" in given and not given.endswith(".hone")
    return Kernel(str(given)) if is_text else Kernel.read(given)


def plugin_spec(plugins: object, params: Mapping[str, object], timeout: object) -> dict[str, object]:
    if not isinstance(plugins, list | tuple):
        raise InputError("plugins is a list of objects and files")
    files, objects = [], []
    for plugin in plugins:
        if isinstance(plugin, Plugin):
            try:
                objects.append(base64.b64encode(cloudpickle.dumps(plugin)).decode())
            except Exception as error:
                raise InputError(f"{type(plugin).__name__} cannot be sent to its process: {error}") from error
        elif isinstance(plugin, str | os.PathLike):
            files.append(os.path.abspath(plugin))
        else:
            raise InputError(f"{plugin!r} is neither a file nor an instance of a class such as hone.Mutator")
    return {
        "files": files,
        "objects": objects,
        "params": {name: str(value) for name, value in params.items()},
        "timeout": timeout,
        "python": sys.executable,
        "folder": os.getcwd(),
        # Objects refer to the modules that they came from.
        "environment": os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    }


def size_fields(given: Mapping[str, Size]) -> dict[str, object]:
    sizes, ranges = {}, {}
    for name, size in given.items():
        if not isinstance(size, tuple | list):
            sizes[name] = operator.index(size)
        elif len(size) == 2:
            ranges[name] = [*map(operator.index, size)]
        else:
            raise InputError(f"the size {name} is a number, or a pair of the lowest and the highest, not {size!r}")
    return {"sizes": sizes, "ranges": ranges}


def spec_of(
    kernels: KernelLike | Sequence[KernelLike], options: Options, may_be_a_fleet: bool = False
) -> dict[str, Any]:
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise InputError(f"there is no option '{unknown[0]}'; there are {', '.join(Options.__annotations__)}")
    spec: dict[str, Any] = {"seed": random.SystemRandom().getrandbits(32), **options, "kernels": []}
    if not isinstance(spec.get("time", 0), int | float) or not spec.get("time", 0) >= 0:
        raise InputError(f"time is 0 or a positive number of seconds, not {spec['time']!r}")
    if not isinstance(spec.get("trials", 1), int | float) or not spec.get("trials", 1) > 0:
        raise InputError(f"trials is a positive number, not {spec['trials']!r}")
    if isinstance(spec.get("target"), list | tuple):
        if not (may_be_a_fleet and spec["target"]):
            raise InputError("target is one name; only export and load take a list of them")
        spec["targets"], spec["target"] = list(spec["target"]), spec["target"][0]
    spec["seconds"] = max(spec.pop("time"), LEAST_SECONDS) if "time" in spec else 0
    spec["estimated"] = spec.pop("estimate", False)
    plugins = plugin_spec(spec.pop("plugins", []), spec.pop("params", {}), spec.pop("plugin_timeout", None))
    if plugins["files"] or plugins["objects"]:
        spec["plugins"] = plugins
    shared_sizes = spec.pop("sizes", {})
    spec["typical"] = {name: [*map(operator.index, values)] for name, values in spec.get("typical", {}).items()}
    model: dict[str, Any] = {"plain_arithmetic": spec.pop("plain_arithmetic", False)}
    model |= {name: os.path.abspath(spec.pop(name)) for name in ("inputs", "expect") if name in spec}
    model |= {name: spec.pop(name) for name in ("context", "quantize_activations") if name in spec}
    if "context" in model and not (type(model["context"]) is int and model["context"] > 0):
        raise InputError(f"context is a positive number of tokens, not {model['context']!r}")
    given = [kernels] if isinstance(kernels, Kernel | str | os.PathLike) else list(kernels)
    paths = [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]
    if models := [path for path in paths if path.endswith(".onnx")]:
        if len(given) > 1:
            raise InputError("a model is a job of its own; give no other file with it")
        return spec | {"model": model | {"path": os.path.abspath(models[0])} | size_fields(shared_sizes)}
    if model.keys() & {"inputs", "expect"}:
        raise InputError("inputs and expect are for a model; a kernel is checked against its own text")
    if model.keys() & {"context", "quantize_activations"}:
        raise InputError("context and quantize_activations are for a model")
    for kernel in map(as_kernel, given):
        sizes = size_fields({**kernel.sizes, **shared_sizes})
        spec["kernels"].append({"path": kernel.path, "text": kernel.text} | sizes)
    return spec


def check_callable(spec: dict[str, Any]) -> None:
    if str(spec.get("target", "")).startswith(("aarch64", "hexagon")):
        raise InputError(
            "only kernels for this machine can be called from Python; use submit and export for others"
        )


class Client:
    """A connection to the daemon of a state folder. With `start`, one is started if there is none."""

    def __init__(self, state: str | os.PathLike[str] | None = None, *, start: bool = True) -> None:
        self.state = Path(state or default_state()).absolute()
        self._connection = Connection(self.state, start)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def call(self, command: str, **fields: object) -> dict[str, Any]:
        """Any command of the control protocol."""
        return self._connection.call(command, **fields)

    @overload
    def tune(self, kernel: KernelLike, *, progress: bool | None = None, **options: Unpack[Options]) -> Function: ...

    @overload
    def tune(
        self,
        kernel: Module,
        example_inputs: object,
        *,
        dynamic_shapes: Shapes = None,
        progress: bool | None = None,
        **options: Unpack[Options],
    ) -> "TunedModule": ...

    def tune(
        self,
        kernel: KernelLike | Module,
        example_inputs: object = None,
        *,
        dynamic_shapes: Shapes = None,
        progress: bool | None = None,
        **options: Unpack[Options],
    ) -> "Function | TunedModule":
        """Searches, and gives the winner. Ctrl-C cancels the job, whose best so far `load` can still give."""
        if is_module(kernel):
            from hone.pytorch.modules import TunedModule

            if example_inputs is None:
                raise InputError("a module is tuned for example inputs, as in hone.tune(module, (x,))")
            return TunedModule(self, kernel, example_inputs, dynamic_shapes, progress, options)
        if example_inputs is not None or dynamic_shapes is not None:
            raise InputError("example_inputs and dynamic_shapes are for a torch.nn.Module")
        kernel = cast(KernelLike, kernel)
        spec = spec_of([kernel], options)
        check_callable(spec)
        job = Job(self, self.call("submit", spec=spec, for_export=True)["job"])
        try:
            status = job.wait(progress=progress)
        except KeyboardInterrupt:
            job.cancel()
            raise
        spec["runner"] = status["runner"]
        if "model" in spec:
            spec["model"]["digest"] = status["model"]["digest"]
        return self._load(spec)

    def submit(self, kernels: KernelLike | Sequence[KernelLike], **options: Unpack[Options]) -> "Job":
        """The job outlives this program, and waits for a device if there is none."""
        return Job(self, self.call("submit", spec=spec_of(kernels, options), may_wait=True)["job"])

    def jobs(self) -> list["Job"]:
        return [Job(self, status["job"]) for status in self.call("jobs")["jobs"]]

    def load(self, kernel: KernelLike, **options: Unpack[Options]) -> Function:
        """The best known code, from the database alone. Given a folder, the export in it, with no daemon."""
        if isinstance(kernel, str | os.PathLike) and os.path.isdir(kernel):
            if unused := sorted(options.keys() - {"name"}):
                raise InputError(f"an export is loaded as it is, with no option '{unused[0]}'")
            return function_of(*read_export(Path(kernel), options.get("name")))
        return self._load(spec_of([kernel], options, may_be_a_fleet=True))

    def show(self, kernel: KernelLike, form: str = "loops", **options: Unpack[Options]) -> str:
        return str(self.call("show", spec=spec_of([kernel], options), **{"as": form})["text"])

    def tasks(self, model: str | os.PathLike[str], **options: Unpack[Options]) -> list[dict[str, Any]]:
        """The kernels that a model is split into, each with its name, text and weight."""
        return list(self.call("show", spec=spec_of([model], options), **{"as": "kernel"})["tasks"])

    def export(self, kernel: KernelLike, folder: str | os.PathLike[str], **options: Unpack[Options]) -> list[Path]:
        """Writes the header and the libraries, and a model's weights. `target` may be a list, for a fleet."""
        reply = self._export(spec_of([kernel], options, may_be_a_fleet=True), os.path.abspath(folder))
        files = reply["files"]
        for name, contents in files.items():
            replace_file(Path(folder, name), contents)
        return [Path(folder, name) for name in [*files, *reply.get("written", [])]]

    def _export(self, spec: dict[str, Any], folder: str) -> dict[str, Any]:
        reply = self.call(
            "export", spec=spec, folder=folder, force=spec.get("force", False), targets=spec.get("targets", [])
        )
        for warning in reply.get("warnings", []):
            warnings.warn(warning, RuntimeWarning, stacklevel=3)
        return reply

    def _load(self, spec: dict[str, Any]) -> Function:
        check_callable(spec)
        with tempfile.TemporaryDirectory(prefix="hone-") as folder:
            reply = self._export(spec, folder)
            (kernel,) = reply["kernels"]
            name = kernel["name"]
            image = reply["files"].get(f"lib{name}.so") or Path(folder, f"lib{name}.so").read_bytes()
            return function_of(Library(image, name, Path(folder, f"{name}.weights")), kernel["best_seconds"])


class Job:
    """A status has the fields of `hone status JOB --json`."""

    def __init__(self, client: Client, id: int) -> None:
        self.client = client
        self.id = id

    def __repr__(self) -> str:
        return f"<hone.Job {self.id}>"

    def status(self) -> Status:
        return self.client.call("job", job=self.id)

    def progress(self) -> Iterator[Status]:
        """A status several times a second, ending with the job's last."""
        while True:
            yield (status := self.client.call("job", job=self.id, wait=POLL_SECONDS))
            if status["stop_reason"]:
                return

    def wait(self, *, progress: bool | None = None) -> Status:
        show_progress(self.progress(), progress)
        status = self.status()
        for warning in status["warnings"]:
            warnings.warn(f"job {self.id}: {warning}", RuntimeWarning, stacklevel=2)
        if status["state"] == "failed":
            raise JobFailed(f"job {self.id} failed: {status['error']}")
        return status

    def pause(self) -> None:
        self.client.call("pause", job=self.id)

    def resume(self) -> None:
        self.client.call("resume", job=self.id)

    def cancel(self) -> None:
        """Returns once the best so far is confirmed."""
        self.client.call("cancel", job=self.id)
        show_progress(self.progress(), False)

    def trials(self) -> list[dict[str, Any]]:
        """A record for each, in their order, as `pandas.DataFrame` takes them."""
        rows: list[dict[str, Any]] = []
        page: dict[str, Any] = {"last": 0}
        while (page := self.client.call("records", job=self.id, after=page["last"]))["lines"]:
            rows += map(json.loads, page["lines"])
        return rows

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes the page of `hone report`."""
        Path(path).write_text(self.client.call("report", job=self.id)["text"], encoding="utf-8")


@overload
def tune(kernel: KernelLike, *, progress: bool | None = None, **options: Unpack[Options]) -> Function: ...


@overload
def tune(
    kernel: Module,
    example_inputs: object,
    *,
    dynamic_shapes: Shapes = None,
    progress: bool | None = None,
    **options: Unpack[Options],
) -> "TunedModule": ...


def tune(kernel: Any, example_inputs: Any = None, **options: Any) -> Any:
    with Client() as client:
        return client.tune(kernel, example_inputs, **options)


def submit(kernels: KernelLike | Sequence[KernelLike], **options: Unpack[Options]) -> Job:
    return Client().submit(kernels, **options)


def load(kernel: KernelLike, **options: Unpack[Options]) -> Function:
    with Client() as client:
        return client.load(kernel, **options)
