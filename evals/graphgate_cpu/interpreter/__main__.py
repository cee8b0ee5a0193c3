"""Prints the digests of kernels: `python -m graphgate_cpu.interpreter MODULE KERNEL...`."""

import importlib
import sys

from graphgate_cpu import interpreter
from graphgate_cpu.interpreter import digests


def main(module_name: str, *kernels: str) -> None:
    interpreter.install()
    module = importlib.import_module(module_name)
    for name in kernels:
        function = digests.python_function(getattr(module, name))
        if function is None:
            sys.exit(f"{name} is not a Triton kernel.")
        print(name, digests.of(function))


if __name__ == "__main__":
    main(*sys.argv[1:])
