"""Runs a graph of ATen operators, with as much of it in Hone as can be."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import cast

import sympy
import torch
from torch.fx import GraphModule, Node

from hone.client import Client, Options, spec_of
from hone.errors import InputError
from hone.pytorch.blame import blame, reason_in
from hone.pytorch.forms import Size, example_of
from hone.pytorch.part import Part
from hone.pytorch.partition import Partition, Piece, sources_of_sizes, tensors_of
from hone.pytorch.translation import Standalone
from hone.pytorch.tuning import translated

log = logging.getLogger("hone")
# These describe a file, or a job that is not run here.
NOT_FOR_MODULES = ("context", "inputs", "expect", "estimate", "runner", "name", "force")


def checked_options(options: Mapping[str, object]) -> Options:
    if refused := [name for name in NOT_FOR_MODULES if name in options]:
        raise InputError(f"the option '{refused[0]}' is not for a PyTorch module")
    if not str(options.get("target", "cpu")).startswith("cpu"):
        raise InputError("a PyTorch module runs on this machine's CPU, so its target is cpu or cpu:NAME")
    checked = cast(Options, dict(options))
    spec_of("model.onnx", checked)
    return checked


@dataclass(frozen=True)
class Explanation:
    """How one graph is shared out. `in_pytorch` counts the nodes that stay there, by operator and reason."""

    parts: int
    operators_in_hone: int
    in_pytorch: Counter[tuple[str, str]]

    def __str__(self) -> str:
        lines = [f"{self.operators_in_hone} operator(s) run in Hone, as {self.parts} part(s)"]
        lines += [f"  {name} stays in PyTorch ({count}x): {why}" for (name, why), count in self.in_pytorch.items()]
        return "\n".join(lines)


def sizes_of(module: GraphModule, names: Mapping[tuple[str, int], str]) -> dict[sympy.Symbol, Size]:
    """A size is called after the first input that shows it, unless `names` has a name for that place."""
    sizes = {}
    for symbol, (node, dim) in sources_of_sizes(module.graph).items():
        number = node.meta["val"] if dim is None else node.meta["val"].shape[dim]
        bounds = number.node.shape_env.bound_sympy(symbol)
        high = int(bounds.upper) if bounds.upper.is_Integer else math.inf
        low = max(1, int(bounds.lower)) if bounds.lower.is_Integer else 1
        name = names.get((node.name, dim or 0), f"{node.name}_{dim or 0}")
        sizes[symbol] = Size(name, example_of(number), low, high)
    return sizes


def work_of(piece: Piece) -> float:
    """Roughly the multiply-adds of its products, and the elements of everything else."""
    work = 1.0
    for node in piece.nodes:
        counts = [
            math.prod(map(example_of, t.shape)) for each in (node, *node.all_input_nodes) for t in tensors_of(each)
        ]
        # For a matrix product this root is exact, and for a convolution it is near.
        work += math.sqrt(math.prod(sorted(counts)[-3:])) if len(counts) >= 3 else sum(counts)
    return work


class Split:
    """A graph's parts, and the function that joins them."""

    def __init__(
        self,
        module: GraphModule,
        weights: Collection[Node],
        sizes: Mapping[sympy.Symbol, Size],
        options: Options,
        client: Client,
        *,
        ahead_of_time: bool,
    ) -> None:
        self._client = client
        self._sizes = sizes
        self._is_ahead_of_time = ahead_of_time
        self._options = options.copy()
        cores = [device["cores"] for device in client.call("status")["devices"]]
        if torch.get_num_threads() < max(cores, default=0):
            self._options.setdefault("threads", torch.get_num_threads())
        refused: dict[Node, str] = {}
        while True:
            self.partition = Partition(module, weights, refused)
            if (parts := self._parts_of(refused)) is not None:
                break
        self.parts = parts
        self.run: Callable[..., object] = self.partition.join(
            {at: part.as_function() for at, part in parts.items()}
        ).forward
        self.explanation = Explanation(
            len(parts),
            len({node for piece in self.partition.pieces.values() for node in piece.operators()}),
            Counter((str(node.target), reason) for node, reason in self.partition.reasons.items()),
        )
        log.info("%s", self.explanation)

    def _parts_of(self, refused: dict[Node, str]) -> dict[int, Part] | None:
        """None if Hone cannot take some piece. The nodes to blame are then added to `refused`."""
        parts = {}
        work = {stage: work_of(piece) for stage, piece in self.partition.pieces.items()}
        for stage, piece in self.partition.pieces.items():
            options = self._options.copy()
            if "time" in options:
                options["time"] *= work[stage] / sum(work.values())
            standalone = Standalone(piece, self._sizes)
            try:
                model = translated(self._client, standalone)
                parts[stage] = Part(
                    standalone, model, self._client.state, options, ahead_of_time=self._is_ahead_of_time
                )
                parts[stage].variant_at([size.example for size in standalone.sizes.values()])
            except InputError as error:
                refused |= blame(self._client, piece, self._sizes, error) or dict.fromkeys(
                    piece.operators(), reason_in(error)
                )
                return None
        return parts
