"""Python runs this at the start of a server whose SGLang was chosen with --engine or --against.

It logs where `sglang` is really imported from. It can't count on graphgate being installed there.
"""

import contextlib
import importlib.util
import os
import sys


class _Witness:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "sglang":
            sys.meta_path.remove(self)
            spec = importlib.util.find_spec(name)
            print(f"graphgate: SGLang is {spec.origin if spec else None}", file=sys.stderr)


sys.meta_path.insert(0, _Witness())
# The interpreter may have a module of this name too, which this one must not hide.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]  # noqa: PTH120
_this = sys.modules.pop(__name__)
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _this)
