"""The SGLang that a launch would use, and what its own parser accepts."""

import ast
import contextlib
import importlib.machinery
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from graphgate.common import cache, files
from graphgate.common.children import end_with_parent
from graphgate.engine import flags, logs
from graphgate.errors import CrashOnImport, InputError, Problem, suggest
from graphgate.suite.values import ArgValue

UNKNOWN_VERSION = "0.0.0.dev0"  # what a checkout calls itself
_MODEL_CONFIG = "srt/configs/model_config.py"
_TYPES = {"str": str, "int": int, "float": float}


class _Option(BaseModel):
    names: list[str]
    type: str | None
    nargs: int | str | None
    choices: list[str]


class _Learned(BaseModel):
    options: list[_Option] = []
    refusals: dict[str, str | None] = {}  # by a hash of the words, which may hold a secret


@dataclass(frozen=True)
class Refusal:
    message: str
    fix: str
    unknown_flag: bool = False


def stated_version(read: Callable[[str], str | None]) -> str:
    """Return the version that a package's own files state. `read` gives a file's text."""
    for name in ("_version.py", "version.py", "__init__.py"):
        stated = re.search(r"""__version__ = .*?['"](\d[^'"]*)""", read(name) or "")
        if stated:
            return stated[1]
    return UNKNOWN_VERSION


class Installed:
    """One copy of SGLang. What its parser says is cached under a hash of the files that it took."""

    def __init__(self, package: Path, first: Sequence[str] = ()) -> None:
        self.package = package
        self._first = first  # the folders that its server has first on its path

    @classmethod
    def find(cls, first: list[str]) -> "Installed | None":
        """The copy that a server would import, with these folders first on its path."""
        spec = importlib.machinery.PathFinder.find_spec("sglang", first)
        if not (spec and spec.origin):
            spec = importlib.util.find_spec("sglang")
        return cls(Path(spec.origin).parent, first) if spec and spec.origin else None

    @cached_property
    def version(self) -> str:
        return stated_version(self._text_of)

    def _text_of(self, name: str) -> str | None:
        with contextlib.suppress(OSError):
            return (self.package / name).read_text()
        return None

    @cached_property
    def source_hash(self) -> str:
        """Every checkout may call itself 0.0.0.dev0, so the version can't be the key."""
        return files.digest(sorted((self.package / "srt").rglob("*.py")))

    def architectures(self, listing: str) -> set[str] | None:
        """Those in the list of this name in its model_config.py. None if it has no such list."""
        with contextlib.suppress(OSError, SyntaxError):
            for node in ast.walk(ast.parse((self.package / _MODEL_CONFIG).read_bytes())):
                if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == listing:
                    return self._texts_in(node.value)
        return None

    def _texts_in(self, listed: ast.expr) -> set[str]:
        texts = set()
        for node in ast.walk(listed):
            if isinstance(node, ast.Constant):
                texts.add(str(node.value))
            elif isinstance(node, ast.Name):  # another list, spliced in
                texts |= self.architectures(node.id) or set()
        return texts

    def reasoning_parser(self, chat_template: str) -> str | None:
        """The one that it would pick for this template. None also if it can't be asked."""
        with contextlib.suppress(InputError):
            return self._ask("ask_template", chat_template)["parser"]  # type: ignore[no-any-return]
        return None

    def _cache(self, sources: list[str]) -> Path:
        paths = [self.package / name for name in sources]
        return cache.folder() / "parsers" / f"{files.digest(paths, self.package)}.json"

    @cached_property
    def _learned(self) -> _Learned:
        """From any copy whose parser was made from the same files."""
        for entry in (cache.folder() / "parsers").glob("*.sources"):
            with contextlib.suppress(OSError, ValueError):
                stored = self._cache(entry.read_text().split("\n"))
                return _Learned.model_validate_json(stored.read_bytes())
        return _Learned()

    def learn(self, all_args: list[dict[str, ArgValue]]) -> None:
        """Ask the real parser, once, about everything in these that the cache can't answer."""
        pairs = [(flag, value) for args in all_args for flag, value in args.items() if value]
        learned = self._learned
        open_questions = [
            flags.words(flag, value)
            for flag, value in pairs
            if _key(flag, value) not in learned.refusals
            and (not learned.options or any(o.type is None for o in self._matches(flag)))
        ]
        if learned.options and not open_questions:
            return
        answer = self._ask("ask_parser", open_questions)
        learned.options = [_Option(**option) for option in answer["options"]]
        for words, refusal in zip(open_questions, answer["refusals"], strict=True):
            if any(option.type is None for option in self._matches(words[0][2:])):
                learned.refusals[files.digest_of(words)] = refusal
        with contextlib.suppress(OSError):  # a read-only home only costs time
            sources = sorted(answer["sources"])
            files.write_atomic(stored := self._cache(sources), learned.model_dump_json())
            listing = stored.with_name(f"{files.digest_of(sources)}.sources")
            files.write_atomic(listing, "\n".join(sources))

    def _ask(self, module: str, questions: object) -> dict[str, Any]:
        folders = [*self._first, str(self.package.parent), os.environ.get("PYTHONPATH", "")]
        path = os.pathsep.join(folders)
        env = os.environ | {"PYTHONPATH": path.rstrip(os.pathsep)}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        with tempfile.NamedTemporaryFile("r") as answer:
            done = subprocess.run(
                [sys.executable, "-P", "-m", f"graphgate.engine.{module}", answer.name],
                input=json.dumps(questions),
                env=env,
                capture_output=True,
                text=True,
                preexec_fn=end_with_parent,
            )
            if done.returncode:
                raise self._import_error(done.stderr)
            return dict(json.load(answer))

    def _import_error(self, traceback: str) -> InputError:
        """Name the line that raised, if the fault lies in SGLang's own code."""
        cause = (traceback.strip().splitlines() or ["no message"])[-1]
        message = f"the SGLang in {self.package} can't be imported: {cause}"
        frames = re.findall(rf'File "{re.escape(str(self.package))}/(.+)", line (\d+)', traceback)
        if not (frames and logs.is_crash(cause)):
            return InputError(Problem(message, fix="repair that installation"))
        file, line = frames[-1]
        fix = f"look at its {file}:{line}, or repair that installation"
        return InputError(CrashOnImport(message, fix=fix, file=file, line=int(line), cause=cause))

    @property
    def negatable(self) -> set[str]:
        names = (name for option in self._learned.options for name in option.names)
        return {name.removeprefix("--no-") for name in names if name.startswith("--no-")}

    def _matches(self, flag: str) -> list[_Option]:
        """The options that a flag could mean. As in argparse, a unique abbreviation will do."""
        options = self._learned.options
        exact = [option for option in options if f"--{flag}" in option.names]
        return exact or [o for o in options if any(n.startswith(f"--{flag}") for n in o.names)]

    def refusal(self, flag: str, value: ArgValue) -> Refusal | None:
        """Why the parser would reject this flag, if it would. `learn` must have seen it."""
        matches = self._matches(flag)
        if not matches:
            names = [name[2:] for option in self._learned.options for name in option.names]
            return Refusal("is not a flag", suggest(flag, names), unknown_flag=True)
        if len(matches) > 1:
            names = [option.names[0][2:] for option in matches[:6]]
            return Refusal("is ambiguous", f"use one of: {', '.join(names)}")
        if value is False or value is None:
            return None
        if matches[0].type is None:
            message = self._learned.refusals.get(_key(flag, value))
            return Refusal(f"is refused: {message}", "change or remove it") if message else None
        return _judge(matches[0], flags.words(flag, value)[1:])


def _judge(option: _Option, values: list[str]) -> Refusal | None:
    if option.nargs == 0:
        return Refusal("takes no value", "write true or false") if values else None
    if not values and option.nargs not in ("*", "?"):
        return Refusal("needs a value", "give it one")
    if len(values) > 1 and option.nargs in (None, "?"):
        return Refusal("takes one value, not a list", "give it one")
    for value in values:
        try:
            parsed = str(_TYPES[option.type or "str"](value))
        except ValueError:
            return Refusal(f"can't take `{value}`", f"give it a value of type {option.type}")
        if option.choices and parsed not in option.choices:
            return Refusal(f"can't take `{value}`", suggest(value, option.choices))
    return None


def _key(flag: str, value: ArgValue) -> str:
    return files.digest_of(flags.words(flag, value))
