"""The arithmetic that a case cannot do without, against which its share of the FMA peak is counted."""

import math

from cases import Case


def needed_flop(case: Case, written_flop: float) -> float:
    """Terms that read a convolution's padding or inserted zeros do not count, since a kernel may skip them."""
    n = case.plain().sizes
    axes = [(n[axis], n[f"O{axis}"]) for axis in "LTHW" if f"O{axis}" in n]
    if not axes:
        return written_flop

    def taps_inside(inputs: int, outputs: int) -> int:
        return sum(
            0 <= at * n["S"] + tap * n.get("D", 1) - n["P"] < inputs
            for at in range(outputs)
            for tap in range(n["R"])
        )

    transposed = "transposed" in case.path.stem
    return written_flop * math.prod(
        (taps_inside(outputs, inputs) if transposed else taps_inside(inputs, outputs)) / (outputs * n["R"])
        for inputs, outputs in axes
    )
