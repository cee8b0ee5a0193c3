"""Packed vectors, with the float32 values that they were rounded from.

Rounding to 4 or 8 bits would turn a difference in the last bit into drift. So each row's values
are kept beside its storage, and count for as long as the row still has the bytes that they gave.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphgate_cpu.kernels.packings import Packing


@dataclass(frozen=True)
class PackedRows:
    """Rows that are numbered through their pages. Both tensors are [page, row, byte]."""

    packing: Packing
    data: Tensor
    scales: Tensor

    @staticmethod
    def in_pages(cache: Tensor, page_size: int, packing: Packing) -> "PackedRows":
        """View a cache in which a page has all of its rows' data, and then all of their scales."""
        pages = cache.view(torch.uint8).flatten(1)
        data_end = page_size * packing.data_bytes
        scales_end = data_end + page_size * packing.scale_bytes
        data = pages[:, :data_end].unflatten(1, (page_size, -1))
        scales = pages[:, data_end:scales_end].unflatten(1, (page_size, -1))
        return PackedRows(packing, data, scales)

    @staticmethod
    def apart(data: Tensor, scales: Tensor, packing: Packing) -> "PackedRows":
        """View rows whose data and whose scales are two tensors, of any type."""
        data = data.view(torch.uint8).view(-1, 1, packing.data_bytes)
        scales = scales.unsqueeze(-1).view(torch.uint8).view(-1, 1, packing.scale_bytes)
        return PackedRows(packing, data, scales)

    @property
    def slots(self) -> Tensor:
        return torch.arange(self.data.shape[0] * self.data.shape[1])

    def write(self, slots: Tensor, values: Tensor) -> None:
        """Pack these vectors into their slots."""
        data, scales = self.packing.pack(values.float())
        self.data[self._places(slots)] = data
        self.scales[self._places(slots)] = scales
        self._keep(slots, values, torch.cat([data, scales], -1))

    def note(self, slots: Tensor, values: Tensor) -> None:
        """Keep the vectors that one of SGLang's kernels was to pack into these slots."""
        self._keep(slots, values, torch.cat(self.packing.pack(values.float()), -1))

    def note_copy(self, source: "PackedRows", slots: Tensor) -> None:
        """Keep the values of the rows that one of SGLang's kernels was to copy here."""
        self._keep(self.slots, source.read(slots), source._bytes(slots))

    def read(self, slots: Tensor) -> Tensor:
        """Return the vectors in these slots, as they were before they were rounded."""
        kept_values, kept_bytes = self._kept()
        numbers = self._numbers(slots)
        values = kept_values.index_select(0, numbers)
        has_changed = (kept_bytes.index_select(0, numbers) != self._bytes(slots)).any(-1)
        if has_changed.any():
            values[has_changed] = self.rounded(slots[has_changed])
        return values

    def rounded(self, slots: Tensor) -> Tensor:
        """Return what the bytes in these slots stand for."""
        places = self._places(slots)
        return self.packing.unpack(self.data[places], self.scales[places])

    def _places(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        page_size = self.data.shape[1]
        return slots.long() // page_size, slots.long() % page_size

    def _bytes(self, slots: Tensor) -> Tensor:
        places = self._places(slots)
        return torch.cat([self.data[places], self.scales[places]], -1)

    def _numbers(self, slots: Tensor) -> Tensor:
        """Number rows by where they lie in the storage, so that every view of it agrees."""
        pages, rows = self._places(slots)
        starts = pages * self.data.stride(0) + rows * self.data.stride(1)
        return (starts + self.data.storage_offset()) // self.packing.data_bytes

    def _keep(self, slots: Tensor, values: Tensor, packed: Tensor) -> None:
        kept_values, kept_bytes = self._kept()
        kept_values[self._numbers(slots)] = values.float()
        kept_bytes[self._numbers(slots)] = packed

    def _kept(self) -> tuple[Tensor, Tensor]:
        """Return the values and the bytes that are kept for each row of the whole storage."""
        storage = self.data.untyped_storage()
        packing = self.packing
        by_packing = vars(storage).setdefault("packed_rows", {})
        if packing not in by_packing:  # NumPy's zeros take no memory until they are written
            rows = storage.nbytes() // packing.data_bytes
            values = np.zeros((rows, packing.width), np.float32)
            packed = np.zeros((rows, packing.data_bytes + packing.scale_bytes), np.uint8)
            by_packing[packing] = (values, packed)
        values, packed = by_packing[packing]
        return torch.from_numpy(values), torch.from_numpy(packed)
