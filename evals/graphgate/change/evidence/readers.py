"""Finds the files that may read a name, by their text. Parsing them all would take too long."""

import ast
import re
from collections.abc import Iterator

from graphgate.change.reach.index import is_of_one_model
from graphgate.change.searching import PackageSearch
from graphgate.change.source import source_if_sound

# Any server reads a name that more files do, and hooks in all of them would slow its start.
MOST_FILES = 15
_ONLY_REPORTS = re.compile(r"""\s*(#|logger\.|raise |assert |f["']|from |import |class |def )""")
_NOT_ASSIGNED = r"\b(?! *(:[^=\n]*)?=[^=])"


def of_name(home: str, spellings: list[str], package: PackageSearch) -> list[str]:
    """Find the readers of a name that `home` sets. It is spelt `name`, `.name`, or both."""
    name = spellings[0].lstrip(".")
    as_attribute = rf"\.{name}{_NOT_ASSIGNED}|attr\([^()]*['\"]{name}['\"]"
    bare = rf"(?<![\w.]){name}{_NOT_ASSIGNED}"
    files: list[str] = []
    for file, text in package.files_with(name):
        if len(files) > MOST_FILES and not is_of_one_model(file):
            continue
        rows = [row for row in text.split("\n") if name in row]
        is_imported = file == home or any(_imports(row, name) for row in rows)
        code = "\n".join(row for row in rows if not _ONLY_REPORTS.match(row))
        if is_of_one_model(home) and is_of_one_model(file) and file != home:
            code = code.replace(f"self.{name}", "")  # that model's `self` has its own
        reads_attribute = f".{name}" in spellings and re.search(as_attribute, code)
        if reads_attribute or (name in spellings and is_imported and re.search(bare, code)):
            files.append(file)
    return files


def of_parameter(
    function: str, parameter: str, package: PackageSearch
) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Yield the function of a name with its file, if there is just one and it reads a parameter."""
    header = f"def {function}("
    files = [(file, text) for file, text in package.files_with(function) if header in text]
    if not function or sum(text.count(header) for _, text in files) != 1:
        return
    file, text = files[0]
    source = source_if_sound(text.encode())
    for node in source.nodes_on([text[: text.index(header)].count("\n") + 1]):
        if not isinstance(node, ast.FunctionDef) or node.decorator_list:  # it may be a kernel
            continue
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        if any(each.id == parameter and each.lineno not in source.harmless for each in names):
            yield file, node


def _imports(row: str, name: str) -> bool:
    return "import " in row or row.strip() == f"{name},"


def is_one_object(old: str, new: str, package: PackageSearch) -> bool:
    """Say whether two full names end in one that SGLang defines only once."""
    name = new.rpartition(".")[2]
    if not (old.startswith("sglang.") and new.startswith("sglang.") and old.endswith(f".{name}")):
        return False
    defines = re.compile(rf"^((async )?def |class )?{name}\b *[(:=]", re.MULTILINE)
    return sum(bool(defines.search(text)) for _, text in package.files_with(name)) == 1
