"""Finds the nodes for which a piece was refused, by trying one node of each kind apart from the rest."""

import re
from collections.abc import Mapping, Sequence

import sympy
import torch
from torch.fx import Node, map_arg

from hone.client import Client
from hone.errors import InputError
from hone.pytorch.forms import Size, is_size
from hone.pytorch.partition import Piece, is_item, tensors_of
from hone.pytorch.translation import Standalone, translate, with_only
from hone.pytorch.tuning import count_tasks

Kind = list[Node]


def reason_in(error: InputError) -> str:
    """Without the name of the temporary file."""
    return " ".join(str(error).rpartition("model.onnx: ")[2].split())


def used_items(node: Node) -> list[Node]:
    return [user for user in node.users if is_item(user) and user.users]


def alone(nodes: Sequence[Node]) -> Piece:
    """A piece in which each of the nodes has operands of its own, to try them apart from the rest."""
    graph = torch.fx.Graph()
    piece = Piece([])

    def stand_in(operand: Node) -> Node:
        copy = graph.placeholder("operand")
        copy.meta = operand.meta
        (piece.nodes if is_size(operand) else piece.inputs).append(copy)
        return copy

    for node in nodes:
        copy = graph.node_copy(node, stand_in)
        items = [graph.node_copy(user, {node: copy}.get) for user in used_items(node)]
        piece.nodes += [copy, *items]
        piece.outputs += items or [copy]
    return piece


def is_named_in(error: InputError, kind: Kind) -> bool:
    """The exporter names an operator that it lacks."""
    return bool(re.search(rf"op='{re.escape(str(kind[0].target.overloadpacket))}'", str(error)))


def blame(client: Client, piece: Piece, sizes: Mapping[sympy.Symbol, Size], refusal: InputError) -> dict[Node, str]:
    """Empty if Hone takes each node alone."""

    def search(kinds: list[Kind], known: InputError | None = None) -> dict[Node, str]:
        if not kinds:
            return {}
        if known and (named := [kind for kind in kinds if is_named_in(known, kind)]):
            blamed = {node: reason_in(known) for kind in named for node in kind}
            return blamed | search([kind for kind in kinds if kind not in named])
        trial = Standalone(alone([kind[0] for kind in kinds]), sizes)
        try:
            model = translate(trial)
        except InputError as error:
            if any(is_named_in(error, kind) for kind in kinds):
                return search(kinds, error)
            if len(kinds) == 1:
                return dict.fromkeys(kinds[0], reason_in(error))
            # A translation takes most of a second, so this goes by halves.
            return search(kinds[: len(kinds) // 2]) | search(kinds[len(kinds) // 2 :])
        blamed = {}
        examples = {size.name: size.example for size in trial.sizes.values()}
        end = 0
        for kind in kinds:
            start, end = end, end + max(1, len(used_items(kind[0])))
            try:
                count_tasks(client, with_only(model, range(start, end)), trial, examples)
            except InputError as error:
                blamed |= dict.fromkeys(kind, reason_in(error))
        return blamed

    kinds: dict[str, Kind] = {}
    for node in piece.operators():
        operands = map_arg((node.args, node.kwargs), lambda each: [(t.dtype, t.dim()) for t in tensors_of(each)])
        kinds.setdefault(f"{node.target}{operands}", []).append(node)
    return search([*kinds.values()], refusal)
