"""A patch for a module of SGLang that allocates in bfloat16, whatever the server's type is."""

from dataclasses import dataclass
from typing import Any

from graphgate_cpu.patching.patches import Patch
from graphgate_cpu.patching.sites import Site


@dataclass(frozen=True)
class InFloat32(Patch):
    """Makes `torch.bfloat16` mean float32 in one module alone. The target is its name `torch`."""

    def apply(self, site: Site) -> None:
        setattr(site.holder, site.name, _Widened(site.current))


class _Widened:
    """Is torch in all but that one name."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self.bfloat16 = torch.float32

    def __getattr__(self, name: str) -> Any:
        return getattr(self._torch, name)
