"""Hands out ports that stay free while a model loads for minutes."""

import contextlib
import ipaddress
import random
import socket
from pathlib import Path

import psutil

from graphgate.engine import flags

EPHEMERAL = Path("/proc/sys/net/ipv4/ip_local_port_range")  # outgoing connections take these
_USUAL = range(20000, 30000)
_LOW = range(2000, 10000)  # SGLang's own tests on the GB300 take 10000
# The port itself, the one for NCCL, those at which nodes and roles meet, and those that SGLang
# derives from it for DP attention.
_OFFSETS = (*range(20), *range(233, 241))
_handed_out: set[int] = set()  # their servers may not have bound them yet


def _ephemeral() -> range:
    """Return the ports that outgoing connections take, or Linux's default if it can't be read."""
    with contextlib.suppress(OSError, ValueError):
        low, high = map(int, EPHEMERAL.read_text().split())
        return range(low, high + 1)
    return range(32768, 61000)


def has_only_loopback() -> bool:
    """Say whether no port here can be reached from outside, as in a new network namespace."""
    for addresses in psutil.net_if_addrs().values():
        for entry in addresses:
            is_ip = entry.family in (socket.AF_INET, socket.AF_INET6)
            if is_ip and not ipaddress.ip_address(entry.address).is_loopback:
                return False
    return True


def are_scarce() -> bool:
    """Say whether the ephemeral ports reach down into our usual range.

    Then SGLang's own choice of a port for NCCL falls among the ephemeral ones too.
    """
    return _ephemeral().start < _USUAL.stop


def free_port() -> int:
    """Reserve a port, and the others that its server needs, until `release` is called."""
    wanted = _LOW if are_scarce() else _USUAL
    stop = min(wanted.stop, _ephemeral().start) - _OFFSETS[-1]
    candidates = range(wanted.start, stop)
    if not candidates:  # the ephemeral ports can't be avoided
        candidates = wanted
    while True:
        port = random.SystemRandom().choice(candidates)
        needed = {port + offset for offset in _OFFSETS}
        if needed.isdisjoint(_handed_out) and all(map(_is_free, needed)):
            _handed_out.update(needed)
            return port


def release(port: int) -> None:
    _handed_out.difference_update(port + offset for offset in _OFFSETS)


def _is_free(port: int) -> bool:
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind((flags.HOST, port))
        return True
    return False
