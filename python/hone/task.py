import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from hone.link import Link
from hone.trace import Axis, Loop, Nest, Trace

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

Features: TypeAlias = "NDArray[float32]"


class Target(NamedTuple):
    device: str
    triple: str
    processor: str
    instruction_set: str
    threads: int
    vector_bytes: int
    vector_registers: int
    cache_bytes: list[int]


@dataclass(frozen=True)
class Argument:
    name: str
    role: str
    type: str
    shape: list[int]
    nbytes: int
    data: Callable[[], bytes] = field(default=bytes, repr=False)
    """For a runner: the values of an input or a weight, on which the outputs are checked."""


def unpack_features(shapes: list[list[int]], blob: bytes) -> list[Features]:
    import numpy  # Only plug-ins that look at features need it.

    values = numpy.frombuffer(bytearray(blob), numpy.float32)
    arrays = []
    for rows, width in shapes:
        arrays.append(values[: rows * width].reshape(rows, width))
        values = values[rows * width :]
    return arrays


def documents_of(traces: Iterable[Trace]) -> list[object]:
    return [trace.document() for trace in traces]


class Task:
    """One kernel on one target. Its methods ask the daemon, so they work only while a plug-in is being called."""

    def __init__(self, link: Link, description: dict[str, Any], params: dict[str, str]) -> None:
        self.link = link
        self.name: str = description["name"]
        self.text: str = description["text"]
        self.sizes: dict[str, int] = description["sizes"]
        self.flop: float = description["flop"]
        self.tensors: list[str] = description["tensors"]
        self.arguments = [Argument(**each) for each in description["arguments"]]
        self.target = Target(**description["target"])
        self.params = params

    def sample(self, count: int, rng: random.Random, following: Trace | None = None) -> list[Trace]:
        """Runs the rules. They follow another trace's decisions where those apply."""
        earlier = (following or Trace(self)).document()
        reply = self.link.ask("sample", count=count, seed=rng.getrandbits(64), following=earlier)
        return [Trace(self, document) for document in reply.body]

    def mutate(self, traces: Iterable[Trace], rng: random.Random, mutator: str = "") -> list[Trace | None]:
        """A child of each, unless the mutator declines. With no name, it is drawn from the target's set."""
        reply = self.link.ask("mutate", traces=documents_of(traces), seed=rng.getrandbits(64), mutator=mutator)
        return [document and Trace(self, document) for document in reply.body]

    def loops(self, traces: Iterable[Trace]) -> list[list[Nest]]:
        def nest(axes: list[Any], loops: list[Any], **fields: Any) -> Nest:  # noqa: ANN401
            return Nest(axes=list(map(Axis._make, axes)), loops=list(map(Loop._make, loops)), **fields)

        return [
            [nest(**each) for each in nests] for nests in self.link.ask("loops", traces=documents_of(traces)).body
        ]

    def features(
        self,
        traces: Iterable[Trace],
        buffers_per_store: int = 5,
        intensity_samples: int = 10,
        cache_line_bytes: int = 64,
        workload_features: bool = False,
    ) -> list[Features]:
        """A row for each nest: the per-store columns, and then Hone's own."""
        reply = self.link.ask(
            "features",
            traces=documents_of(traces),
            buffers_per_store=buffers_per_store,
            intensity_samples=intensity_samples,
            cache_line_bytes=cache_line_bytes,
            workload_features=workload_features,
        )
        return unpack_features(reply.body, reply.blobs[0])

    def predict(self, traces: Sequence[Trace]) -> list[float]:
        """The job's cost model's scores. Higher is faster."""
        return list(self.link.ask("predict", traces=documents_of(traces)).body)

    def source(self, trace: Trace, form: str) -> str:
        """As trace, loops, c, llvm, cuda or asm."""
        return self.link.ask("source", trace=trace.document(), form=form).blobs[0].decode()

    def build(self, trace: Trace) -> bytes:
        """What Hone's own builder makes."""
        return self.link.ask("source", trace=trace.document(), form="object").blobs[0]
