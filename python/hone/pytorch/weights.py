"""Notices when weights have changed, at a cost that does not grow with their size.

PyTorch counts a tensor's updates, but not those through `.data`, nor any of a tensor made in inference mode. So a
weight's storage is marked as copy-on-write instead. It has no second owner and is never copied, but PyTorch takes
the mark off before any operator may write to it. The contents are then hashed, to see whether one really did.
"""

import contextlib
import ctypes
import hashlib
import itertools
from collections.abc import Sequence

import numpy
import torch
from torch.utils.weak import WeakIdKeyDictionary

is_marked = torch._C._is_cow_tensor
# Unlike `data_ptr`, this leaves the mark on.
address_of = torch.Tensor.const_data_ptr
# Of a weight that can be written behind PyTorch's back, so many elements are read at every call.
SAMPLED_ELEMENTS = 16


class Marks:
    """Each marking has a number, so that one library sees when a weight was marked again for another."""

    def __init__(self) -> None:
        self.latest = 0
        self._numbers = itertools.count(1)
        self._of_storages = WeakIdKeyDictionary()

    def renew(self, tensor: torch.Tensor) -> int:
        """Gives the number of its mark, or 0 if it cannot have one."""
        storage = tensor.untyped_storage()
        if not is_marked(tensor) or storage not in self._of_storages:
            # Memory that PyTorch does not own, such as numpy's or a mapped file's, cannot be copy-on-write.
            with contextlib.suppress(RuntimeError):
                torch._lazy_clone(tensor.detach())
            if not is_marked(tensor):
                return 0
            self._of_storages[storage] = self.latest = next(self._numbers)
        return int(self._of_storages[storage])


marks = Marks()


def bytes_of(tensor: torch.Tensor) -> memoryview:
    """In row-major order."""
    dense = tensor.detach().contiguous()
    array = (ctypes.c_char * dense.nbytes).from_address(address_of(dense))
    array.owner = dense
    return memoryview(array)


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


class Samples:
    """Some bytes of each of several tensors, which one call of numpy reads."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        places = []
        for tensor in tensors:
            count = min(tensor.numel(), SAMPLED_ELEMENTS)
            positions = numpy.linspace(0, tensor.numel() - 1, count, dtype=numpy.int64)
            indices = numpy.unravel_index(positions, tensor.shape or (1,))
            starts = tensor.itemsize * numpy.dot(tensor.stride() or (1,), indices) + address_of(tensor)
            places.append(numpy.add.outer(starts, numpy.arange(tensor.itemsize)).ravel())
        addresses = numpy.concatenate(places)
        self._offsets = addresses - addresses.min()
        span = (ctypes.c_char * int(self._offsets.max() + 1)).from_address(int(addresses.min()))
        self._memory = numpy.frombuffer(memoryview(span), numpy.uint8)

    def read(self) -> bytes:
        return bytes(self._memory.take(self._offsets).data)


class Watch:
    """It holds no tensor. Each call must give tensors with the same addresses and layouts as the first."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self._digests = [b""] * len(weights)
        self._marks = [0] * len(weights)
        self.has_changed(weights)

    def is_untouched(self, weights: Sequence[torch.Tensor]) -> bool:
        """The quick test. If it fails, `has_changed` decides."""
        if self._latest_mark != marks.latest:
            return False
        if not self._samples:
            return all(map(is_marked, weights))
        return all(map(is_marked, itertools.compress(weights, self._marks))) and self._signs == self._signs_of(
            weights
        )

    def _signs_of(self, weights: Sequence[torch.Tensor]) -> object:
        return self._samples and (self._samples.read(), [version_of(weights[at]) for at in self._exposed])

    def has_changed(self, weights: Sequence[torch.Tensor]) -> bool:
        """Since the last call of this."""
        before = self._digests.copy()
        numbers = [*map(marks.renew, weights)]
        # A storage stops being resizable once numpy has seen it.
        self._exposed = [
            at
            for at, weight in enumerate(weights)
            if weight.numel() > 0 and not (numbers[at] and weight.untyped_storage().resizable())
        ]
        self._samples = Samples([weights[at] for at in self._exposed]) if self._exposed else None
        self._signs = self._signs_of(weights)
        for at, weight in enumerate(weights):
            if numbers[at] != self._marks[at] or at in self._exposed:
                self._digests[at] = hashlib.sha256(bytes_of(weight)).digest()
        self._marks, self._latest_mark = numbers, marks.latest
        return self._digests != before
