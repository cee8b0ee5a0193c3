"""Searches a whole package for the imports of a name or for a word, parsing few of its files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from graphgate.change.difference import code_files
from graphgate.change.names import Import, Names
from graphgate.common import files

_IMPORT_STATEMENT = re.compile(rb"\b(?:from +[\w.]+ +)?import +(?:\([^)]*\)|(?:.*\\\n)*.*)")


@dataclass(frozen=True)
class Importer:
    """A place where a file imports something that was looked for."""

    file: str
    statement: Import
    target: str  # the name or module that was looked for, in full


class PackageSearch:
    """One copy of SGLang's package. Its files are read once, and only if a search needs them."""

    def __init__(self, package: Path) -> None:
        self._package = package

    @cached_property
    def _python_files(self) -> dict[str, bytes]:
        contents = {}
        for name in sorted(code_files(self._package)):
            if name.endswith(".py"):
                contents[name] = files.bytes_of(f"{self._package}/{name}")
        return contents

    def has_module(self, module: str) -> bool:
        """Say whether it has a module or a package of this full name."""
        path = self._package.joinpath(*module.split(".")[1:])
        return path.with_suffix(".py").is_file() or any(path.rglob("*.py"))

    def files_with(self, word: str) -> Iterator[tuple[str, str]]:
        """Yield the name and the text of each Python file that has this as a whole word."""
        encoded = word.encode()
        # It begins with the word itself, as such a pattern is searched for many times as fast.
        whole_word = re.compile(rb"%s\b(?<!\w%s)" % (re.escape(encoded), re.escape(encoded)))
        for name, content in self._python_files.items():
            if whole_word.search(content):
                yield name, content.decode(errors="replace")

    def text_of(self, name: str) -> str:
        """Return a Python file's text, which is empty if there is no such file."""
        return self._python_files.get(name, b"").decode(errors="replace")

    def has_word(self, word: str) -> bool:
        """Say whether any Python file has this as a whole word."""
        return any(self.files_with(word))

    def count_word(self, word: str) -> int:
        """Count a whole word in all the Python files."""
        pattern = re.compile(rf"\b{re.escape(word)}\b")
        return sum(len(pattern.findall(text)) for _, text in self.files_with(word))

    def importers_of(self, targets: set[str]) -> Iterator[Importer]:
        """Yield each import of one of these names or modules, which are given in full."""
        if not targets:
            return
        endings = {tuple(target.encode().split(b".")[-2:]) for target in targets}
        for file, content in self._python_files.items():
            if not _may_import(content, endings):
                continue
            holder = module_of(str(Path(file).with_name("__init__.py")))
            for statement in names_if_sound(content).imports(holder):
                for target in statement.needs & targets:
                    yield Importer(file, statement, target)


def module_of(file: str) -> str:
    """Return the full name of a file's module, such as sglang.srt.utils."""
    return f"sglang/{file}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def names_if_sound(content: bytes | None) -> Names:
    """Read a file's names. One that is missing or does not compile has none."""
    try:
        return Names(content or b"")
    except (SyntaxError, ValueError):
        return Names(b"")


def _may_import(content: bytes, endings: set[tuple[bytes, ...]]) -> bool:
    """Rule most files out unparsed, by the last two words of each full name that is looked for."""
    if not any(last in content for _, last in endings):
        return False
    for statement in _IMPORT_STATEMENT.findall(content):
        words = set(re.findall(rb"\w+", statement))
        is_relative = re.match(rb"from +\.", statement)
        for parent, last in endings:
            if last in words and (is_relative or parent in words):
                return True
    return False
