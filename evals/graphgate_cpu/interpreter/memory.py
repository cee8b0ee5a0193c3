"""The memory that one launch may reach: the storages of its arguments.

A pointer is an int64 whose top bits number the storage that it came from. So an access is checked
against that storage, whatever lies next to it. The number 0 is for a true address, which a kernel
has made from an integer, and which can't be checked.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from torch import Tensor

from graphgate_cpu.interpreter import numbers
from graphgate_cpu.interpreter.errors import FaultError
from graphgate_cpu.interpreter.numbers import Array
from graphgate_cpu.kernels import unrounded

_ADDRESS_BITS = 48
_FIRST_ADDRESS = 4096
_EVERY_BYTE = np.asarray(
    SimpleNamespace(
        __array_interface__={
            "version": 3,
            "typestr": "|u1",
            "shape": (2**_ADDRESS_BITS - _FIRST_ADDRESS,),
            "data": (_FIRST_ADDRESS, False),
        }
    )
)
# Sound kernels read a little past a tensor and drop the values, which a GPU's allocator allows.
_SPARE_BYTES = 64 << 10
_JUNK = 0x3F  # each byte of those; not 0, or a missing mask would not show


@dataclass(frozen=True)
class _Storage:
    name: str  # of the first argument that lies in it
    tensor: Tensor | None
    origin: int  # the pointer to its first byte
    address: int
    size: int

    def cells(self, element: str) -> Array:
        dtype = numbers.stored_as(element)
        start = max(self.address - _FIRST_ADDRESS, 0)
        return _EVERY_BYTE[start : start + self.size // dtype.itemsize * dtype.itemsize].view(dtype)

    def places(self, pointers: Array, size: int) -> Array:
        """Return the index of the cell that each pointer names."""
        offsets = pointers - self.origin
        if size == 1:
            return offsets
        if np.bitwise_or.reduce(offsets, axis=None) % size:
            raise FaultError(f"used a misaligned address in `{self.name}`")
        offsets >>= size.bit_length() - 1
        return offsets

    def read(self, cells: Array, places: Array, element: str) -> Array:
        if element not in numbers.NARROW:
            return cells.take(places)
        if len(cells) < places.size:
            return self._decoded(cells, slice(None), element).take(places)
        return self._decoded(cells, places, element)

    def _decoded(self, cells: Array, places: Array | slice, element: str) -> Array:
        values = numbers.decoded(cells[places], element)
        kept = self.unrounded() if element == numbers.FP8 else None
        return values if kept is None else unrounded.chosen(values, kept[places])

    def unrounded(self, *, make: bool = False) -> Array | None:
        return None if self.tensor is None else unrounded.of_storage(self.tensor, make=make)

    def fault(self, verb: str, places: Array, length: int) -> FaultError:
        furthest = places.min() if places.min() < 0 else places.max()
        return FaultError(
            f"made an illegal memory access: it {verb} element {furthest} of the storage of "
            f"`{self.name}`, which has {length}"
        )


class Memory:
    """Gives out pointers to a launch's tensors, and follows them."""

    def __init__(self) -> None:
        everything = _Storage("memory", None, _FIRST_ADDRESS, _FIRST_ADDRESS, len(_EVERY_BYTE))
        self._storages = [everything]

    def pointer_to(self, name: str, tensor: Tensor) -> Array:
        storage = tensor.untyped_storage()
        origin = (2 * len(self._storages) + 1) << (_ADDRESS_BITS - 1)  # with room on both sides
        self._storages.append(_Storage(name, tensor, origin, storage.data_ptr(), storage.nbytes()))
        return np.array([origin + tensor.storage_offset() * tensor.itemsize], np.int64)

    def addresses(self, pointers: Array) -> Array:
        """Return the true addresses that pointers stand for."""
        shifts = np.array([storage.address - storage.origin for storage in self._storages])
        addresses: Array = pointers + shifts.take(pointers >> _ADDRESS_BITS, mode="clip")
        return addresses

    def load(self, element: str, pointers: Array, mask: Array | None, other: Array) -> Array:
        """Read through each pointer whose mask is true, and take `other` for the rest."""
        if mask is not None:
            reading = np.count_nonzero(mask)
            if not reading:
                return np.where(mask, other, other)
            if reading == mask.size:
                mask = None
        number = pointers.item(0) >> _ADDRESS_BITS
        if 0 < number < len(self._storages):
            storage = self._storages[number]
            cells = storage.cells(element)
            places = storage.places(pointers, cells.itemsize)
            is_inside = numbers.unsigned(places).max() < len(cells)
            if mask is not None and not is_inside:
                places = places * mask
                is_inside = numbers.unsigned(places).max() < len(cells)
            if is_inside:
                values = storage.read(cells, places, element)
                return values if mask is None else np.where(mask, values, other)
        if mask is None:
            return self._load_each(element, pointers.reshape(-1)).reshape(pointers.shape)
        pointers, mask, other = np.broadcast_arrays(pointers, mask, other)
        values = other.copy()
        values[mask] = self._load_each(element, pointers[mask])
        return values

    def _load_each(self, element: str, pointers: Array) -> Array:
        values = np.empty(len(pointers), numbers.held_as(element))
        for storage, lanes in self._by_storage(pointers):
            cells = storage.cells(element)
            places = storage.places(pointers[lanes], cells.itemsize)
            if numbers.unsigned(places).max() < len(cells):
                values[lanes] = storage.read(cells, places, element)
                continue
            spare = _SPARE_BYTES // cells.itemsize
            if storage.tensor is None or places.min() < -spare or places.max() > len(cells) + spare:
                raise storage.fault("read", places, len(cells))
            junk = np.full(len(places) * cells.itemsize, _JUNK, np.uint8).view(cells.dtype)
            read = numbers.decoded(junk, element)
            is_inside = numbers.unsigned(places) < len(cells)
            read[is_inside] = storage.read(cells, places[is_inside], element)
            values[lanes] = read
        return values

    def has_unrounded(self, pointers: Array) -> bool:
        number = pointers.item(0) >> _ADDRESS_BITS
        return 0 < number < len(self._storages) and self._storages[number].unrounded() is not None

    def store(self, element: str, pointers: Array, values: Array, fp8: Array | None = None) -> None:
        """Write one value through each of a row of pointers, and keep any unrounded FP8 values."""
        for storage, lanes in self._by_storage(pointers):
            cells = storage.cells(element)
            places = storage.places(pointers[lanes], cells.itemsize)
            if numbers.unsigned(places).max() >= len(cells):
                raise storage.fault("wrote", places, len(cells))
            cells[places] = numbers.encoded(values[lanes], element)
            kept = storage.unrounded(make=fp8 is not None) if cells.itemsize == 1 else None
            if kept is not None:
                kept[places] = np.nan if fp8 is None else unrounded.worth_keeping(fp8[lanes])

    def _by_storage(self, pointers: Array) -> Iterator[tuple[_Storage, Array | slice]]:
        """Yield each storage that a row of pointers reaches, with the lanes that reach it."""
        if not len(pointers):
            return
        first = int(pointers.min()) >> _ADDRESS_BITS
        last = int(pointers.max()) >> _ADDRESS_BITS
        if first < 0 or last >= len(self._storages):
            raise FaultError("made an illegal memory access, far from any of its arguments")
        if first == last:
            yield self._storages[first], slice(None)
            return
        storage_numbers = pointers >> _ADDRESS_BITS
        for number in np.unique(storage_numbers):
            yield self._storages[number], storage_numbers == number
