"""Translates a kernel on floats into plain C loops in double. It shares no code with Hone, so it can judge it."""

import ast
import math
import re
from dataclasses import dataclass, field

OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.And: "&&",
    ast.Or: "||",
    ast.USub: "-",
    ast.Not: "!",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
FUNCTIONS = {"min": "fmin", "max": "fmax", "abs": "fabs", "round": "rint", "f32": "(double)", "f64": "(double)"}
REDUCERS = {
    "": ("0", "{1}"),
    "sum": ("0", "{0} + {1}"),
    "prod": ("1", "{0} * {1}"),
    "min": ("INFINITY", "fmin({0}, {1})"),
    "max": ("-INFINITY", "fmax({0}, {1})"),
}


@dataclass
class Tensor:
    name: str
    role: str
    shape: list[int]

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


@dataclass
class PlainKernel:
    """`loops` fills `plain_NAME` for each computed tensor, from `plain_NAME` of the inputs."""

    element: str = "float"
    sizes: dict[str, int] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    loops: str = ""

    def size_of(self, text: str) -> int:
        return self.integer(ast.parse(text.strip(), mode="eval").body)

    def integer(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name):
                return self.sizes[name]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self.integer(operand)
            case ast.BinOp(left=left, op=op, right=right):
                methods = {
                    ast.Add: int.__add__,
                    ast.Sub: int.__sub__,
                    ast.Mult: int.__mul__,
                    ast.Div: int.__floordiv__,
                    ast.Mod: int.__mod__,
                }
                return methods[type(op)](self.integer(left), self.integer(right))
        raise ValueError(f"not a size: {ast.unparse(node)}")

    def read(self, node: ast.expr) -> tuple[str, str]:
        """Gives the C for a read, and for the condition that it is in bounds."""
        assert isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
        tensor = self.tensors[node.value.id]
        position, inside = "0", "1"
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        for index, extent in zip(map(self.code, indices), tensor.shape, strict=True):
            position = f"({position}) * {extent} + {index}"
            inside += f" && {index} >= 0 && {index} < {extent}"
        return f"plain_{tensor.name}[{position}]", inside

    def code(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value=value):
                return repr(value)
            case ast.Name(id=name):
                return f"({self.sizes[name]}L)" if name in self.sizes else f"at_{name}"
            case ast.Subscript():
                return self.read(node)[0]
            case ast.UnaryOp(op=sign, operand=operand):
                return f"({OPERATORS[type(sign)]}{self.code(operand)})"
            case ast.BinOp(left=left, op=ast.Div() | ast.Mod() as division, right=right):
                function = "DIVIDE" if isinstance(division, ast.Div) else "floor_mod"
                return f"{function}({self.code(left)}, {self.code(right)})"
            case ast.BinOp(left=left, op=op, right=right):
                return f"({self.code(left)} {OPERATORS[type(op)]} {self.code(right)})"
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return f"({self.code(left)} {OPERATORS[type(comparison)]} {self.code(right)})"
            case ast.BoolOp(op=logic, values=values):
                return "(" + f" {OPERATORS[type(logic)]} ".join(map(self.code, values)) + ")"
            case ast.Call(func=ast.Name(id="pad"), args=[read, filler]):
                element, inside = self.read(read)
                return f"({inside} ? {element} : {self.code(filler)})"
            case ast.Call(func=ast.Name(id="select"), args=args):
                return "({} ? {} : {})".format(*map(self.code, args))
            case ast.Call(func=ast.Name(id=name), args=args):
                return f"{FUNCTIONS.get(name, name)}({', '.join(map(self.code, args))})"
        raise ValueError(f"cannot translate {ast.unparse(node)}")

    def ranges(self, text: str) -> dict[str, int]:
        parts = (part.split("<") for part in text.split(",") if part.strip())
        return {name.strip(): self.size_of(extent) for name, extent in parts}

    def define(self, role: str, name: str, ranges: str, value: str) -> None:
        reduction = re.fullmatch(r"(sum|prod|min|max)\((\s*\w+\s*<[^()]*)\)\s*(.+)", value)
        reducer, reduced, body = reduction.groups() if reduction else ("", "", value)
        axes = self.ranges(ranges)
        start, combine = REDUCERS[reducer]
        term = self.code(ast.parse(body.replace("[]", "[()]"), mode="eval").body)
        position = "0"
        for axis, extent in axes.items():
            position = f"({position}) * {extent} + at_{axis}"
        if axes:
            self.loops += f"#pragma omp parallel for collapse({len(axes)})\n"
        self.loops += (
            f"{loops_over(axes)}{{ double total = {start};\n"
            f"{loops_over(self.ranges(reduced))} total = {combine.format('total', term)};\n"
            f"plain_{name}[{position}] = total; }}\n"
        )
        self.tensors[name] = Tensor(name, role, list(axes.values()))


def loops_over(axes: dict[str, int]) -> str:
    return "".join(
        f"for (long at_{axis} = 0; at_{axis} < {extent}; ++at_{axis})\n" for axis, extent in axes.items()
    )


def statements(text: str) -> list[str]:
    found = [""]
    for line in text.splitlines():
        found[-1] += " " + line.partition("#")[0]
        if sum(map(found[-1].count, "([")) == sum(map(found[-1].count, ")]")):
            found.append("")
    return [statement.strip() for statement in found if statement.strip()]


def translate(text: str, sizes: dict[str, int]) -> PlainKernel:
    kernel = PlainKernel()
    for statement in statements(text):
        if statement.startswith("size "):
            for name, value in (part.split("=") for part in statement.removeprefix("size ").split(",")):
                kernel.sizes[name.strip()] = sizes.get(name.strip(), kernel.size_of(value))
        elif declared := re.fullmatch(r"(input|weight) (\w+): (f32|f64)\[(.*)\]", statement):
            role, name, element, shape = declared.groups()
            kernel.element = "float" if element == "f32" else "double"
            kernel.tensors[name] = Tensor(name, role, [kernel.size_of(part) for part in shape.split(",") if part])
        elif defined := re.fullmatch(r"(let|output) (\w+)\[([^\]]*)\] = (.+)", statement):
            kernel.define(*defined.groups())
        else:
            raise ValueError(f"only kernels on f32 or f64 can be checked here: {statement}")
    return kernel
