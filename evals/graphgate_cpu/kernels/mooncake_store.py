"""Mooncake's store, as a dictionary in the rank's own process. It opens no socket.

The methods have the library's names and results. Nothing is ever evicted, and no lease runs out.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

_OK = 0
_INVALID_PARAMS = -600
_OBJECT_NOT_FOUND = -704

Keys = Sequence[str]
Numbers = Sequence[int]


class ReplicateConfig:
    """Says where an object's replicas go. There is only one place here."""


class Store:
    """Objects of bytes by key, which are read from and written to the caller's addresses."""

    def __init__(self) -> None:
        self._objects: dict[str, bytes] = {}
        self._in_session: set[str] = set()

    def setup(self, *addresses_and_sizes: Any, **options: Any) -> int:
        return _OK

    def register_buffer(self, address: int, size: int) -> int:
        return _OK

    def put(self, key: str, value: bytes) -> int:
        """Store an object. Like the real store, it keeps the first that is put under a key."""
        self._objects.setdefault(key, value)
        return _OK

    def get(self, key: str) -> bytes:
        return self._objects.get(key, b"")

    def remove_all(self) -> None:
        self._objects.clear()

    def is_exist(self, key: str) -> int:
        return int(key in self._objects)

    def batch_is_exist(self, keys: Keys) -> list[int]:
        return [self.is_exist(key) for key in keys]

    def batch_put_from(
        self, keys: Keys, addresses: Numbers, sizes: Numbers, config: Any = None
    ) -> list[int]:
        return self.batch_put_from_multi_buffers(keys, _each_alone(addresses), _each_alone(sizes))

    def batch_put_from_multi_buffers(
        self, keys: Keys, addresses: Sequence[Numbers], sizes: Sequence[Numbers], config: Any = None
    ) -> list[int]:
        results = []
        for key, its_addresses, its_sizes in zip(keys, addresses, sizes, strict=True):
            pieces = map(_bytes_at, its_addresses, its_sizes)
            results.append(self.put(key, b"".join(pieces)))
        return results

    def batch_get_into(self, keys: Keys, addresses: Numbers, sizes: Numbers) -> list[int]:
        return self.batch_get_into_multi_buffers(keys, _each_alone(addresses), _each_alone(sizes))

    def batch_get_into_multi_buffers(
        self, keys: Keys, addresses: Sequence[Numbers], sizes: Sequence[Numbers]
    ) -> list[int]:
        """Read each whole object into its buffers in turn. Return its bytes, or an error."""
        return [self._read_whole(*read) for read in zip(keys, addresses, sizes, strict=True)]

    def batch_get_session_start(self, keys: Keys) -> list[int]:
        self._in_session.update(keys)
        return [_OK if key in self._objects else _OBJECT_NOT_FOUND for key in keys]

    def batch_get_session_end(self, keys: Keys) -> int:
        self._in_session.difference_update(keys)
        return _OK

    def batch_get_into_multi_buffer_ranges(
        self,
        keys: Keys,
        addresses: Sequence[Numbers],
        sizes: Sequence[Numbers],
        offsets: Sequence[Numbers],
    ) -> list[int]:
        """Read parts of objects whose sessions are open. Return the bytes of each, or an error."""
        reads = zip(keys, addresses, sizes, offsets, strict=True)
        return [self._read_ranges(*read) for read in reads]

    def _read_whole(self, key: str, addresses: Numbers, sizes: Numbers) -> int:
        if key not in self._objects:
            return _OBJECT_NOT_FOUND
        value = self._objects[key]
        if sum(sizes) < len(value):
            return _INVALID_PARAMS
        offset = 0
        for address, size in zip(addresses, sizes, strict=True):
            _write(address, value[offset : offset + size])
            offset += size
        return len(value)

    def _read_ranges(self, key: str, addresses: Numbers, sizes: Numbers, offsets: Numbers) -> int:
        if key not in self._in_session:
            return _INVALID_PARAMS
        value = self.get(key)
        for address, size, offset in zip(addresses, sizes, offsets, strict=True):
            if offset + size > len(value):
                return _INVALID_PARAMS
            _write(address, value[offset : offset + size])
        return int(sum(sizes))


def _each_alone(numbers: Numbers) -> list[Numbers]:
    return [[number] for number in numbers]


def _bytes_at(address: int, size: int) -> bytes:
    return ctypes.string_at(int(address), int(size))


def _write(address: int, value: bytes) -> None:
    ctypes.memmove(int(address), value, len(value))
