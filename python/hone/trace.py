import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from hone.task import Task


@dataclass(slots=True)
class Decision:
    kind: str
    tensor: int
    slot: int
    value: int
    options: list[int] = field(default_factory=list)
    """Empty if any number will do, or if they are unknown."""


@dataclass(slots=True)
class Step:
    kind: str
    tensor: int
    args: list[int] = field(default_factory=list)


class Axis(NamedTuple):
    name: str
    extent: int
    tile: int
    """Its side of the register tile."""
    reduce: bool


class Loop(NamedTuple):
    axis: int
    extent: int
    step: int
    parallel: bool


class Nest(NamedTuple):
    """Loops, outermost first, around one register tile. `runs` counts it in one call of the kernel."""

    name: str
    tensor: int
    is_copy: bool
    runs: float
    vector_axis: int
    lanes: int
    axes: list[Axis]
    loops: list[Loop]


class Trace:
    """The steps are the program, and the decisions what led the rules to them. Both can be changed in place."""

    def __init__(self, task: "Task", document: Sequence[list[Any]] = ([], [])) -> None:
        self.task = task
        self._document = document

    # Most traces only pass through a plug-in, so they are unpacked when they are first looked at.
    @cached_property
    def decisions(self) -> list[Decision]:
        return [
            Decision(kind, tensor, slot, value, options[:])
            for kind, tensor, slot, value, options in self._document[0]
        ]

    @cached_property
    def steps(self) -> list[Step]:
        return [Step(kind, tensor, args[:]) for kind, tensor, args in self._document[1]]

    def document(self) -> list[list[Any]]:
        decisions, steps = self._document
        if "decisions" in self.__dict__:
            decisions = [
                [each.kind, each.tensor, each.slot, each.value, list(each.options)] for each in self.decisions
            ]
        if "steps" in self.__dict__:
            steps = [[each.kind, each.tensor, list(each.args)] for each in self.steps]
        return [decisions, steps]

    def copy(self) -> "Trace":
        return Trace(self.task, self.document())

    def __repr__(self) -> str:
        return f"<hone.Trace {'; '.join(f'{step.kind} {step.tensor} {step.args}' for step in self.steps)}>"

    def loops(self) -> list[Nest]:
        return self.task.loops([self])[0]

    def choose(self, tensor: int, slot: int, options: Sequence[int], rng: random.Random) -> int:
        """For a schedule rule: one of the options, which children inherit and the search mutates."""
        known = next(
            (each for each in self.decisions if (each.kind, each.tensor, each.slot) == ("custom", tensor, slot)),
            None,
        )
        if not known:
            self.decisions.append(known := Decision("custom", tensor, slot, rng.choice(options)))
        if known.value not in options:
            known.value = rng.choice(options)
        known.options = list(options)
        return known.value
