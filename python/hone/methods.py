"""Carries out the daemon's calls on a plug-in, and checks what comes back. Each call has a function of its name."""

import math
import random
from array import array
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from hone import plugins
from hone.errors import InputError, TrialError
from hone.link import Message
from hone.plugins import Artifact, Candidate, Plugin, Timing, Trial
from hone.task import Argument, Task, unpack_features
from hone.trace import Trace

Item = TypeVar("Item")


def unexpected(value: object, wanted: str) -> InputError:
    return InputError(f"it must return {wanted}, not {value!r:.80}")


def plain(value: Any) -> Any:  # noqa: ANN401
    """Turns arrays and their scalars into Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def listed(values: object, wanted: str) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, str | bytes):
        raise unexpected(values, wanted)
    return list(values)


def numbers(values: object, wanted: str) -> list[float]:
    found = list(map(plain, listed(values, wanted)))
    if not all(isinstance(each, int | float) and math.isfinite(each) for each in found):
        raise unexpected(found, wanted)
    return found


def document_of(trace: object, wanted: str) -> object:
    if not isinstance(trace, Trace):
        raise unexpected(trace, wanted)
    return trace.document()


def traces_in(plugin: Plugin, request: Message) -> list[Trace]:
    return [Trace(plugin.task, document) for document in request.body["traces"]]


def trials_in(plugin: Plugin, request: Message) -> list[Trial]:
    return [Trial(**each | {"trace": Trace(plugin.task, each["trace"])}) for each in request.body["trials"]]


def candidates_in(plugin: Plugin, request: Message) -> list[Candidate]:
    arrays = cache(partial(unpack_features, request.body["shapes"], request.blobs[0]))
    return [
        Candidate(trace, request.body["cycles"][at], partial(lambda at: arrays()[at], at))
        for at, trace in enumerate(traces_in(plugin, request))
    ]


def change_traces(plugin: plugins.Mutator | plugins.ScheduleRule, request: Message, declined: object) -> Message:
    rng = random.Random(request.body["seed"])
    changed = [plugin.apply(trace, rng) for trace in traces_in(plugin, request)]
    return Message([declined if each is None else document_of(each, "a Trace or None") for each in changed])


mutate = partial(change_traces, declined=None)
apply_rule = partial(change_traces, declined=True)


def postprocess(plugin: plugins.Postprocessor, request: Message) -> Message:
    verdicts = [plain(plugin.apply(trace)) for trace in traces_in(plugin, request)]
    return Message(
        [each if isinstance(each, bool) else document_of(each, "a bool or a Trace") for each in verdicts]
    )


def extract(plugin: plugins.FeatureExtractor, request: Message) -> Message:
    shapes = []
    values = array("f")
    for features in listed(plugin.extract(traces_in(plugin, request)), "features for each trace"):
        rows = listed(plain(features), "a row of numbers, or several, for each trace")
        rows = rows if rows and isinstance(rows[0], Iterable) else [rows]
        if len(set(map(len, rows))) > 1:
            raise InputError("its rows must have one width")
        for row in rows:
            values.extend(row)
        shapes.append((len(rows), len(rows[0])))
    return Message(shapes, [values.tobytes()])


def predict(plugin: plugins.CostModel, request: Message) -> Message:
    return Message(numbers(plugin.predict(candidates_in(plugin, request)), "a finite score for each candidate"))


def update(plugin: plugins.CostModel, request: Message) -> Message:
    plugin.update(candidates_in(plugin, request), request.body["seconds"])
    return Message()


def propose(plugin: plugins.SearchPolicy, request: Message) -> Message:
    traces = plugin.propose(request.body["count"], random.Random(request.body["seed"]))
    return Message([document_of(trace, "Traces") for trace in listed(traces, "Traces")])


def observe(plugin: plugins.SearchPolicy, request: Message) -> Message:
    plugin.observe(trials_in(plugin, request))
    return Message()


def before_search(plugin: plugins.SearchCallback, _: Message) -> Message:
    return Message(
        [document_of(trace, "Traces") for trace in listed(plugin.before_search() or [], "Traces or None")]
    )


def after_trials(plugin: plugins.MeasureCallback, request: Message) -> Message:
    if not isinstance(stop := plain(plugin.after_trials(trials_in(plugin, request))), bool | None):
        raise unexpected(stop, "a bool or None")
    return Message(bool(stop))


def gather(start: Callable[[Item], object], items: Iterable[Item]) -> list[object]:
    """Starts all of a batch before it waits for any. A TrialError stands in the place of its result."""

    def caught(work: Callable[[], object]) -> object:
        try:
            return work()
        except TrialError as error:
            return error

    pending = [caught(partial(start, item)) for item in items]
    wait([each for each in pending if isinstance(each, Future)])
    return [caught(each.result) if isinstance(each, Future) else each for each in pending]


def build(plugin: plugins.Builder, request: Message) -> Message:
    answers: list[object] = []
    objects = []
    for built in gather(plugin.build, traces_in(plugin, request)):
        artifact = Artifact(built) if isinstance(built, bytes) else built
        if isinstance(artifact, TrialError):
            answers.append({"failure": str(artifact)})
            objects.append(b"")
        elif isinstance(artifact, Artifact) and isinstance(artifact.object, bytes):
            answers.append({"plan_bytes": artifact.plan_bytes, "workspace_bytes": artifact.workspace_bytes})
            objects.append(artifact.object)
        else:
            raise unexpected(built, "bytes or an Artifact")
    return Message(answers, objects)


@cache
def arguments_of(task: Task, real_values: bool) -> list[Argument]:
    inputs = cache(lambda: task.link.ask("inputs", real_values=real_values).blobs)
    return [
        each if each.role == "output" else replace(each, data=partial(lambda at: inputs()[at], at))
        for at, each in enumerate(task.arguments)
    ]


def run(plugin: plugins.Runner, request: Message) -> Message:
    arguments = arguments_of(plugin.task, request.body["real_values"])
    artifacts = [
        Artifact(code, *sizes) for code, sizes in zip(request.blobs, request.body["artifacts"], strict=True)
    ]
    answers: list[object] = []
    outputs: list[bytes] = []
    for result in gather(lambda artifact: plugin.run(artifact, plugin.task.target.device, arguments), artifacts):
        if isinstance(result, TrialError):
            answers.append({"failure": str(result)})
            continue
        seconds, own = result if isinstance(result, Timing) else (result, ())
        answers.append({"seconds": numbers(seconds, "a list of seconds or a Timing"), "outputs": len(own)})
        outputs += (memoryview(output).tobytes() for output in own)
    return Message(answers, outputs)
