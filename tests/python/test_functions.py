import re
from pathlib import Path

import numpy
import pytest

import hone
from support import ROOT, examples_in


def integers(*shape: int, dtype: str = "float32") -> numpy.ndarray:
    return numpy.random.default_rng(len(shape)).integers(-3, 4, shape).astype(dtype)


class OnlyDlpack:
    def __init__(self, array: numpy.ndarray) -> None:
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize(
    ("formula", "shapes", "dtype"),
    [
        ("bik, bkj -> bji", [(2, 5, 7), (2, 7, 19)], "float32"),
        ("kj,ik", [(4, 3), (5, 4)], "float64"),
        ("ii", [(6, 6)], "int32"),
        ("i,J,->iJ", [(3,), (9,), ()], "float16"),
    ],
)
def test_an_einsum_equals_numpys(formula: str, shapes: list[tuple[int, ...]], dtype: str) -> None:
    arrays = [integers(*shape, dtype=dtype) for shape in shapes]
    result = hone.tune(hone.einsum(formula, *arrays), trials=2)(*arrays)
    numpy.testing.assert_array_equal(result, numpy.einsum(formula, *arrays))
    assert result.dtype == dtype


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("...i,i", "is no einsum"),
        ("ij", "1 operand(s), but 2"),
        ("ij,jk->ii", "occur once"),
        ("ij,ij", "axis 'i' is both 2 and 3 long"),
        ("i,jk", "operand 0 has 2 axes"),
    ],
)
def test_a_bad_einsum_is_refused(formula: str, cause: str) -> None:
    with pytest.raises(hone.InputError, match=re.escape(cause)):
        hone.einsum(formula, (2, 3), (3, 4))


def test_a_plan_keeps_its_own_weights() -> None:
    x, w = integers(5, 40, dtype="uint8"), integers(40, 9, dtype="int8")
    expected = x.astype("int32") @ w
    prepared = hone.tune(hone.einsum("ik,kj->ij", x, w, accumulate="i32", weights=[1]), trials=2).prepare(w)
    w[:] = 0
    numpy.testing.assert_array_equal(prepared(x), expected)


def test_arguments_are_checked_and_never_copied() -> None:
    function = hone.tune("input X: f32[2, 3]\noutput A[i < 2, j < 3] = X[i, j] + 1\noutput B[] = X[1, 2]", trials=1)
    x = integers(2, 3)
    a, b = numpy.empty_like(x), numpy.empty((), "float32")
    x.flags.writeable = False
    function(x, out=(OnlyDlpack(a), b))
    numpy.testing.assert_array_equal(a, x + 1)
    assert b == x[1, 2] == function(OnlyDlpack(x.copy()))[1]

    for inputs, out, cause in [
        ([], None, "takes 1 argument"),
        ([x.tolist()], None, "not list"),
        ([x.astype("float64")], None, "X must be float32[2, 3], not float64[2, 3]"),
        ([x.astype(">f4")], None, "not >f4"),
        ([x.reshape(3, 2)], None, "not float32[3, 2]"),
        ([numpy.asfortranarray(x)], None, "row-major"),
        ([x], a, "has 2 output"),
        ([a], (a, b), "overlap no other"),
        ([a], (x, b), "writable"),
    ]:
        with pytest.raises(hone.InputError, match=re.escape(cause)):
            function(*inputs, out=out)


def test_kernels_of_one_name_stay_apart() -> None:
    double, triple = (hone.tune(f"input X: i32[]\noutput Y[] = X[] * {factor}", trials=1) for factor in (2, 3))
    seven = numpy.array(7, "int32")
    assert (double(seven), triple(seven)) == (14, 21)


def test_the_manuals_examples_run(tmp_path: Path) -> None:
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    examples = examples_in("python.md")
    assert len(examples) >= 3
    exec("".join(examples), {})
