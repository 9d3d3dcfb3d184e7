"""The parts of the search that a user can supply. docs/extending.md says when each is called."""

import copy
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

from hone.task import Argument, Features, Task
from hone.trace import Trace


class Trial(NamedTuple):
    trace: Trace
    outcome: str
    seconds: float
    message: str


@dataclass(frozen=True)
class Candidate:
    trace: Trace
    estimated_cycles: float
    _features: Callable[[], Features] = field(repr=False)

    @property
    def features(self) -> Features:
        return self._features()


class Artifact(NamedTuple):
    """From a builder, None stands for the memory that the schedule needs."""

    object: bytes
    plan_bytes: int | None = None
    workspace_bytes: int | None = None


class Timing(NamedTuple):
    """`outputs` are bytes or arrays. Without them the time is unchecked."""

    seconds: Sequence[float]
    outputs: Sequence[Any] = ()


class Plugin:
    kind: ClassVar[str]
    name = ""
    """By default that of the class."""
    task: Task

    def initialize(self, task: Task) -> None:
        """Is called once, before anything else. The task's fields can be read, but it cannot be asked yet."""

    def clone(self) -> Self:
        """Each kernel of a job gets its own."""
        return copy.deepcopy(self)


class Mutator(Plugin, ABC):
    kind = "mutator"
    probability = 0.2

    @abstractmethod
    def apply(self, trace: Trace, rng: random.Random) -> Trace | None:
        """Changes either decisions, after which the rules run again, or steps. None declines."""


class ScheduleRule(Plugin, ABC):
    kind = "schedule rule"

    @abstractmethod
    def apply(self, trace: Trace, rng: random.Random) -> Trace | None:
        """Changes the steps that the target's rules have made. None leaves them."""


class Postprocessor(Plugin, ABC):
    kind = "postprocessor"

    @abstractmethod
    def apply(self, trace: Trace) -> bool | Trace:
        """Whether to keep the candidate, or one to take its place."""


class FeatureExtractor(Plugin, ABC):
    kind = "feature extractor"

    @abstractmethod
    def extract(self, traces: list[Trace]) -> Iterable[Any]:
        """For each, a row of numbers, or several rows. All rows have one width."""


class CostModel(Plugin, ABC):
    kind = "cost model"

    @abstractmethod
    def predict(self, candidates: list[Candidate]) -> Iterable[float]:
        """Minus the log of each one's time, plus any constant."""

    def update(self, candidates: list[Candidate], seconds: list[float]) -> None:
        """Takes new measurements."""


class SearchPolicy(Plugin, ABC):
    kind = "search policy"

    @abstractmethod
    def propose(self, count: int, rng: random.Random) -> Iterable[Trace]:
        """About so many to try next. Repeats are skipped, and none means that it has run out."""

    def observe(self, trials: list[Trial]) -> None:
        """Takes the trials that have a time, those of earlier jobs too."""


class SearchCallback(Plugin, ABC):
    kind = "search callback"

    @abstractmethod
    def before_search(self) -> Iterable[Trace] | None:
        """May give schedules to try first."""


class MeasureCallback(Plugin, ABC):
    kind = "measure callback"

    @abstractmethod
    def after_trials(self, trials: list[Trial]) -> bool | None:
        """Takes every trial of the job. True ends the task's search."""


class Builder(Plugin, ABC):
    kind = "builder"

    @abstractmethod
    def build(self, trace: Trace) -> bytes | Artifact | Future[bytes] | Future[Artifact]:
        """It gets a whole batch before any future is awaited."""


class Runner(Plugin, ABC):
    kind = "runner"
    local = False
    """Whether it times on the daemon's own cores, which are then kept free."""

    @abstractmethod
    def run(
        self, artifact: Artifact, device: str, arguments: list[Argument]
    ) -> Sequence[float] | Timing | Future[Sequence[float]] | Future[Timing]:
        """The seconds of some calls. It gets a whole batch before any future is awaited."""
