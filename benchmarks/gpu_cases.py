"""The GPU benchmark's cases, the most telling first. Each has PyTorch as its peer, and so cuBLAS or cuDNN."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from cases import ROOT
from gpu_products import CUBE, product_text
from torch.nn.attention import SDPBackend, sdpa_kernel

Tensor = Any


@dataclass
class Problem:
    source: Path
    inputs: list[Tensor]
    peers: Mapping[str, Callable[[], Tensor]]
    tolerance: float
    """Of the largest difference from the first peer, as a share of its largest element."""
    sizes: dict[str, int] = field(default_factory=dict)
    weights: list[Tensor] = field(default_factory=list)
    settings: str = ""
    """For the daemon."""


def random(dtype: Any, *shape: int) -> Tensor:  # noqa: ANN401
    if dtype.is_floating_point:
        return torch.randn(*shape, dtype=dtype, device="cuda")
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max + 1, shape, dtype=dtype, device="cuda")


def workload(name: str) -> Path:
    return ROOT / "workloads" / f"{name}.hone"


def product(
    kind: str, folder: Path, *, transposed: bool = False, weight: bool = False, settings: str = ""
) -> Problem:
    dtype = {"f16": torch.float16, "i8": torch.int8}.get(kind, torch.float32)
    tolerance = {"f32": 1e-4, "i8": 0}.get(kind, 2e-3)
    source = folder / "product.hone"
    source.write_text(product_text(kind, transposed=transposed, weight=weight))
    a, b = random(dtype, CUBE, CUBE), random(dtype, CUBE, CUBE)
    torch.backends.cuda.matmul.allow_tf32 = kind == "tf32"
    multiply = torch._int_mm if kind == "i8" else torch.matmul
    peers = {"cuBLAS": functools.partial(multiply, a, b.T if transposed else b)}
    if weight:
        peers["cuBLAS, repacked"] = functools.partial(multiply, a, b.T.contiguous().T)
    return Problem(
        source, [a] if weight else [a, b], peers, tolerance, weights=[b] if weight else [], settings=settings
    )


def attention(_: Path, *, causal: bool = False, depth: int = 128, settings: str = "") -> Problem:
    q, k, v = (random(torch.float16, 32, 4096, depth) for _ in range(3))

    def peer(backend: SDPBackend) -> Tensor:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)[0]

    backends = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FlashAttention": SDPBackend.FLASH_ATTENTION}
    peers = {name: functools.partial(peer, each) for name, each in backends.items()}
    sizes = {"D": depth} | ({"AHEAD": 0} if causal else {})
    return Problem(workload("attention_half"), [q, k, v], peers, 5e-3, sizes, settings=settings)


def convolution(_: Path, *, halves: bool) -> Problem:
    dtype = torch.float16 if halves else torch.float32
    x, f = random(dtype, 32, 56, 56, 64), random(dtype, 3, 3, 64, 128)
    packed = f.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    sizes = {"N": 32, "H": 56, "W": 56, "CI": 64, "CO": 128, "R": 3, "S": 1, "P": 1}

    def peer() -> Tensor:
        return torch.nn.functional.conv2d(x.permute(0, 3, 1, 2), packed, padding=1).permute(0, 2, 3, 1)

    return Problem(workload("conv2d_half" if halves else "conv2d"), [x, f], {"cuDNN": peer}, 2e-3, sizes)


def softmax(_: Path) -> Problem:
    x = random(torch.float32, 16384, 4096)
    return Problem(
        workload("softmax"), [x], {"PyTorch": lambda: torch.softmax(x, 1)}, 1e-4, {"M": 16384, "N": 4096}
    )


def norm(_: Path) -> Problem:
    x = random(torch.float32, 1, 16384, 4096)
    peer = {"PyTorch": lambda: torch.linalg.vector_norm(x, dim=(1, 2))}
    return Problem(workload("norm"), [x], peer, 1e-4, {"M": 16384, "N": 4096})


def four_bits(_: Path, *, rows: int) -> Problem:
    size, block = 8192, 128
    x, codes = random(torch.float16, rows, size), random(torch.uint8, size, size // 2)
    scale = random(torch.float16, size, size // block) / 64
    values = torch.stack([codes & 15, codes >> 4], -1).view(size, size).half() - 8
    expanded = values * scale.repeat_interleave(block, 1)
    peer = {"cuBLAS on halves": lambda: x @ expanded.T}
    return Problem(workload("dense_4bit"), [x], peer, 2e-3, {"M": rows}, [codes, scale])


def resnet(folder: Path) -> Problem:
    import torchvision

    model = torchvision.models.resnet18().eval()
    x = random(torch.float32, 1, 3, 224, 224)
    torch.onnx.export(model, (x.cpu(),), folder / "resnet18.onnx", dynamo=False)
    model = model.cuda().requires_grad_(False)
    return Problem(folder / "resnet18.onnx", [x], {"PyTorch in a graph": lambda: model(x)}, 1e-3)


# Each with its seconds of tuning.
CASES: dict[str, tuple[Callable[[Path], Problem], float]] = {
    "f16": (functools.partial(product, "f16"), 20),
    "f32": (functools.partial(product, "f32"), 30),
    "attention": (attention, 20),
    "causal": (functools.partial(attention, causal=True), 20),
    "i8-nt": (functools.partial(product, "i8", transposed=True), 15),
    "i8": (functools.partial(product, "i8"), 15),
    "i8-weight": (functools.partial(product, "i8", weight=True), 15),
    "tf32-nt": (functools.partial(product, "tf32", transposed=True), 15),
    "tf32": (functools.partial(product, "tf32"), 15),
    "f16-nt": (functools.partial(product, "f16", transposed=True), 15),
    "conv-f16": (functools.partial(convolution, halves=True), 15),
    "conv-f32": (functools.partial(convolution, halves=False), 15),
    "softmax": (softmax, 10),
    "norm": (norm, 10),
    "4bit-1": (functools.partial(four_bits, rows=1), 10),
    "4bit-16": (functools.partial(four_bits, rows=16), 10),
    "resnet18": (resnet, 40),
}
