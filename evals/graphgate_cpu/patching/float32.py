"""A patch for a module of SGLang that allocates in bfloat16, whatever the server's type is."""

from dataclasses import dataclass
from typing import Any

from graphgate_cpu.patching.patches import Patch
from graphgate_cpu.patching.sites import Site


@dataclass(frozen=True)
class InFloat32(Patch):
    """Makes `torch.bfloat16` mean float32 in the module that defines the target, and no other."""

    def apply(self, site: Site) -> None:
        site.holder.torch = _Widened(site.holder.torch)


class _Widened:
    """Is torch in all but that one name."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self.bfloat16 = torch.float32

    def __getattr__(self, name: str) -> Any:
        return getattr(self._torch, name)
