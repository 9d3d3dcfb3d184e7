"""The cases of the tables in workloads/."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

from plain_c import PlainKernel, translate

ROOT = Path(__file__).resolve().parents[1]
GROUPS = "core, suite, awkward, held-out, activations, chains"


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    sizes: dict[str, int]
    groups: tuple[str, ...] = ()

    def plain(self) -> PlainKernel:
        return translate(self.path.read_text(), self.sizes)

    def argument_bytes(self) -> int:
        kernel = self.plain()
        elements = sum(tensor.elements for tensor in kernel.tensors.values() if tensor.role != "let")
        return elements * (8 if kernel.element == "double" else 4)

    def with_packed_filter(self, folder: Path) -> "Case":
        """The workloads call their filter F, and declare it an input, as TVM has it."""
        copy = folder / self.path.name
        copy.write_text(self.path.read_text().replace("input F:", "weight F:"))
        return replace(self, path=copy)


def read_table(name: str, column: str, yes: tuple[str, ...], no: tuple[str, ...]) -> list[Case]:
    with (ROOT / "workloads" / name).open() as table:
        return [
            Case(
                row["case"],
                ROOT / "workloads" / row["kernel"],
                {name: int(value) for name, value in (size.split("=") for size in row["sizes"].split())},
                yes if row[column] == "yes" else no,
            )
            for row in csv.DictReader(table, delimiter="\t")
        ]


def select(words: list[str]) -> list[Case]:
    """Each word is a case, a group of them, or a kernel file."""
    known = read_table("suite.tsv", "core", ("suite", "core"), ("suite",))
    known += read_table("awkward.tsv", "held_out", ("held-out",), ("awkward",))
    known += read_table("fused.tsv", "chain", ("chains",), ("activations",))
    cases = []
    for word in words:
        named = [case for case in known if word in (case.name, *case.groups)]
        if not named and not Path(word).is_file():
            raise SystemExit(f"{word} is neither a case, a file, nor one of {GROUPS}")
        cases += named or [Case(Path(word).stem, Path(word), {})]
    return list({case.name: case for case in cases}.values())
