"""Applies every feature's patches to the SGLang that Python finds, and prints what is wrong.

`python unit/cpu/fit.py DEVICE [FEATURE...]` leaves the named features out, and starts no server. It
changes SGLang and torch for good, so it needs a process of its own. Beyond what each launch checks,
it finds patches that would change nothing.
"""

import argparse
import ast
import importlib
import os
import re
import sys
from pathlib import Path

from graphgate_cpu import combining, features
from graphgate_cpu.patching import applying
from graphgate_cpu.patching.patches import Add, Rewrite, Uses
from graphgate_cpu.patching.sites import is_in_sglang

PROBLEM = "problem: "
_NOT_THE_SERVER = ("test", "multimodal_gen")


class Source:
    """The text of SGLang's server and kernels."""

    def __init__(self, package):
        texts = []
        for file in package.rglob("*.py"):
            if file.relative_to(package).parts[0] not in _NOT_THE_SERVER:
                texts.append(file.read_bytes())
        self._text = b"\n".join(texts)

    def mentions(self, name):
        """Count the places that have a name as a whole word, but for a `def` or `class` of it."""
        count = 0
        for match in re.finditer(re.escape(name.encode()) + rb"\b", self._text):
            before = self._text[max(0, match.start() - 6) : match.start()]
            if not re.search(rb"(\w|def |class )\Z", before):
                count += 1
        return count


def imported_names(module):
    """Return the names that a module only imports, and neither defines nor assigns."""
    imported = set()
    defined = set()
    waiting = list(ast.parse(Path(sys.modules[module].__file__).read_bytes()).body)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.alias):
            imported.add(node.asname or node.name)
        else:
            waiting += ast.iter_child_nodes(node)
    return imported - defined


def problem_of(patch, source):
    """Say what is wrong with a patch that fits, if its target is an importer or is never used."""
    site = applying.locate(patch)
    module, _, path = site.target.partition(":")
    is_missing = isinstance(patch, Add) and "." not in path  # it is imported only with a GPU
    if is_in_sglang(module) and not is_missing and path.split(".")[0] in imported_names(module):
        return f"{site.target} only imports that name: patch the module that defines it"
    is_called_by_name = not (site.name.startswith("__") or isinstance(patch, Rewrite | Uses))
    is_for_sglang = is_in_sglang(module) or isinstance(patch, Add)
    if is_called_by_name and is_for_sglang and not source.mentions(site.name):
        return f"nothing in SGLang uses {site.target}, so its patch has no effect"
    return None


def unknown_settings(known, source):
    """Yield a problem for each flag and variable of a feature that SGLang does not read."""
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    for feature in known:
        for flag in feature.flags:
            if f"--{flag}" not in parser._option_string_actions:
                yield f"SGLang has no --{flag}, which {feature.name} sets"
        for name in feature.env:
            if name.startswith("SGLANG_") and not source.mentions(name):
                yield f"SGLang never reads {name}, which {feature.name} sets"


def main():
    device, *left_out = sys.argv[1:]
    known = []
    for feature in features.discover():
        if device in feature.devices and feature.name not in left_out:
            known.append(feature)
    for name, value in combining.declared_env(known).items():
        if isinstance(value, str):
            os.environ[name] = value
    os.environ.update(features.as_variable(known))
    for feature in known:
        if feature.prepare:
            feature.prepare()
    importlib.import_module("sglang.launch_server")  # as a server has, before its plugins load
    sglang = sys.modules["sglang"]
    source = Source(Path(sglang.__file__).parent)

    patches = combining.patches_of(known)
    problems = list(unknown_settings(known, source))
    outside = [patch for patch in patches if not is_in_sglang(patch.target)]
    inside = [patch for patch in patches if is_in_sglang(patch.target)]
    for group in (outside, inside):  # in the order of a launch
        for patch in group:
            if applying.is_needed(patch, sglang.__version__):
                try:
                    problems.append(problem_of(patch, source))
                except Exception:
                    continue  # applying it gives the same error, with its reason
        problems += applying.apply(group, sglang.__version__)
    for problem in filter(None, problems):
        print(f"{PROBLEM}{problem}")
    print(f"checked {len(patches)} patches on {sglang.__version__}")


if __name__ == "__main__":
    main()
