"""What does `graphgate run --against main` say of real changes that we did not choose?

    python ci/benchmarks/real_changes.py OUT [PATTERN...]

It draws 40 functions whose code differs between two releases of SGLang, and puts the older version
of each back into the newer release. The files are those that changed_statements.py counts. Each
function is as likely as any other, whether or not a twin runs it.

The older version must still load: the file compiles, and each global name that the function uses
and each part of SGLang that it imports is still there. It may well raise once it is called.
"""

import ast
import gc
import random
import textwrap
from collections.abc import Iterator
from pathlib import Path

import edit_runner
from changed_statements import NEWER, OLDER, changed_files
from edits import Edit, Replacement
from functions import Function, compiles, functions_in, is_docstring
from graphgate.change.names import Import, Names
from graphgate.change.searching import PackageSearch, module_of
from graphgate.engine import builds

SEED = 2027
COUNT = 40


class _WithoutDocstrings(ast.NodeTransformer):
    """Takes the docstrings out of a function, and out of all that it defines."""

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        """Drop a statement that is a docstring."""
        if is_docstring(node):
            return None
        return node


def _differs_in_code(older: Function, newer: Function) -> bool:
    """Say whether two functions differ in more than comments, docstrings and layout."""
    if older.text == newer.text:
        return False
    older_code = ast.dump(_WithoutDocstrings().visit(older.node))
    newer_code = ast.dump(_WithoutDocstrings().visit(newer.node))
    return older_code != newer_code


def _putting_back(older: Function, newer: Function) -> Replacement:
    """Make the replacement of a function by its older version, which may lie at another depth."""
    text = older.text
    if older.node.col_offset != newer.node.col_offset:
        text = textwrap.indent(textwrap.dedent(text), " " * newer.node.col_offset)
    return Replacement(newer.file, newer.text, text, newer.line)


def changed_functions(older: Path, newer: Path) -> Iterator[tuple[str, Replacement]]:
    """Yield the name of each function that differs, with the replacement that puts it back."""
    for file in changed_files(older, newer):
        older_functions = functions_in(file, (older / file).read_text())
        for name, namesakes in functions_in(file, (newer / file).read_text()).items():
            older_namesakes = older_functions.get(name, [])
            if len(older_namesakes) != len(namesakes):
                continue
            for before, after in zip(older_namesakes, namesakes, strict=True):
                if _differs_in_code(before, after):
                    yield name, _putting_back(before, after)


def still_loads(package: Path, replacement: Replacement) -> bool:
    """Say whether a file compiles after a replacement, and needs nothing that is gone."""
    text = (package / replacement.file).read_text()
    edited_text = replacement.made_in(text)
    if not compiles(edited_text):
        return False
    names = Names(text.encode())
    edited = Names(edited_text.encode())
    # A function that assigns to a global name which is gone would seem to define it.
    if edited.undefined - names.undefined or edited.defined - names.defined:
        return False
    holder = module_of(str(Path(replacement.file).with_name("__init__.py")))
    imported_already = {(imported.module, imported.name) for imported in names.imports(holder)}
    for imported in edited.imports(holder):
        is_new = (imported.module, imported.name) not in imported_already
        if is_new and _is_gone(package, imported):
            return False
    return True


def _is_gone(package: Path, imported: Import) -> bool:
    """Say whether an import is of a part of SGLang that the package lacks."""
    top, *parts = imported.module.split(".")
    if top != "sglang":
        return False
    search = PackageSearch(package)
    if all(search.has_module(module) for module in imported.needs):
        return False
    path = package.joinpath(*parts)
    for file in (path / "__init__.py", path.with_suffix(".py")):
        if file.is_file():
            names = Names(file.read_bytes())
            may_have_any = names.has_star_import or "__getattr__" in names.defined
            return not (may_have_any or imported.name in names.defined)
    return True


def draw() -> dict[str, Edit]:
    """Shuffle all the functions that differ, and take the first that still load."""
    older = builds.resolve(f"sglang=={OLDER}", None).package
    newer = builds.resolve(f"sglang=={NEWER}", None).package
    gc.disable()  # a syntax tree has no cycles, and looking for some would take most of the time
    population = list(changed_functions(older, newer))
    gc.enable()
    random.Random(SEED).shuffle(population)
    edits: dict[str, Edit] = {}
    for name, replacement in population:
        if still_loads(newer, replacement):
            edits[f"real-{len(edits) + 1:02}-{name}"] = Edit([replacement], NEWER)
        if len(edits) == COUNT:
            break
    return edits


if __name__ == "__main__":
    edit_runner.main(__doc__, draw)
