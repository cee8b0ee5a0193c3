"""Python runs this at the start of a server whose SGLang was chosen with --engine or --against.

It logs where `sglang` is really imported from, and starts to record the changed lines. It can't
count on graphgate being installed there.
"""

import contextlib
import importlib.util
import os
import sys
from pathlib import Path

_HERE = os.path.dirname(__file__)  # noqa: PTH120


class _OnImport:
    def find_spec(self, name: str, *_: object) -> None:
        if name != "sglang":
            return
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        # In one write, or another rank's line could land before this one's end.
        sys.stderr.write(f"graphgate: SGLang is {spec.origin if spec else None}\n")
        orders = os.environ.get("GRAPHGATE_WATCH")
        if orders and spec and spec.origin:
            with contextlib.suppress(OSError):  # graphgate finds no log, and says so
                _recorder.start(Path(orders), str(Path(spec.origin).parent))


_recorder = importlib.import_module("graphgate_lines")
sys.meta_path.insert(0, _OnImport())
# The interpreter may have a module of this name too, which this one must not hide.
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
_this = sys.modules.pop(__name__)
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _this)
