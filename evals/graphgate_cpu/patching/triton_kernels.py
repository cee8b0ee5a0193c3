"""A patch for a Triton kernel itself, so that the Python which launches it stays SGLang's."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from graphgate_cpu.patching import signatures
from graphgate_cpu.patching.patches import Patch
from graphgate_cpu.patching.sites import Site


@dataclass(frozen=True)
class KernelShortcut(Patch):
    """Runs a stand-in for speed. A launch with other arguments than it takes goes to the kernel."""

    stand_in: Callable[..., None]  # it takes the grid, and then the kernel's own arguments

    def apply(self, site: Site) -> None:
        site.put(_Launcher(site.current, self.stand_in))


class _Launcher:
    """Is launched as a kernel is, with `kernel[grid](...)`."""

    def __init__(self, kernel: Any, stand_in: Callable[..., None]) -> None:
        self._kernel = kernel
        self._stand_in = stand_in
        self._signature = inspect.signature(stand_in)

    def __getitem__(self, grid: tuple[int, ...]) -> Callable[..., None]:
        def launch(*args: Any, **kwargs: Any) -> None:
            if signatures.refusal(self._signature, (grid, *args), kwargs):
                self._kernel[grid](*args, **kwargs)
            else:
                self._stand_in(grid, *args, **kwargs)

        return launch
