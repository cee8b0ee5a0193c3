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
    """Why SGLang's parser would reject a flag, and what to do about it."""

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
        """Find the copy that a server would import, with these folders first on its path."""
        spec = importlib.machinery.PathFinder.find_spec("sglang", first)
        if not (spec and spec.origin):
            spec = importlib.util.find_spec("sglang")
        if not (spec and spec.origin):
            return None
        return cls(Path(spec.origin).parent, first)

    @cached_property
    def version(self) -> str:
        return stated_version(self._text_of)

    def _text_of(self, name: str) -> str | None:
        with contextlib.suppress(OSError):
            return (self.package / name).read_text()
        return None

    @cached_property
    def source_hash(self) -> str:
        """Hash the Python files in srt/.

        Every checkout may call itself 0.0.0.dev0, so the version can't be the key.
        """
        folder = self.package / "srt"
        names = [name for name in files.names_in(folder) if name.endswith(".py")]
        names.sort(key=lambda name: name.split("/"))
        return files.digest(f"{folder}/{name}" for name in names)

    def architectures(self, listing: str) -> set[str] | None:
        """Read the list of this name in model_config.py. Return None if there is no such list."""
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
        """Ask which reasoning parser SGLang would pick for a chat template.

        Return None if it picks none, and also if it can't be asked.
        """
        with contextlib.suppress(InputError):
            return self._ask("ask_template", chat_template)["parser"]  # type: ignore[no-any-return]
        return None

    def _cache(self, sources: list[str]) -> Path:
        """Return the cache's file for the parser that is made from these files of this copy."""
        paths = [self.package / name for name in sources]
        return cache.folder() / "parsers" / f"{files.digest(paths, self.package)}.json"

    @cached_property
    def _learned(self) -> _Learned:
        """Load what was learned from any copy whose parser was made from the same files."""
        for entry in (cache.folder() / "parsers").glob("*.sources"):
            with contextlib.suppress(OSError, ValueError):
                stored = self._cache(entry.read_text().split("\n"))
                return _Learned.model_validate_json(stored.read_bytes())
        return _Learned()

    def learn(self, all_args: list[dict[str, ArgValue]]) -> None:
        """Ask the real parser, once, about everything in these that the cache can't answer."""
        learned = self._learned
        open_questions = self._open_questions(all_args)
        if learned.options and not open_questions:
            return
        answer = self._ask("ask_parser", open_questions)
        learned.options = [_Option(**option) for option in answer["options"]]
        for words, refusal in zip(open_questions, answer["refusals"], strict=True):
            flag = words[0][2:]
            if self._needs_real_parser(flag):
                learned.refusals[files.digest_of(words)] = refusal
        with contextlib.suppress(OSError):  # a read-only home only costs time
            self._store(learned, sorted(answer["sources"]))

    def _open_questions(self, all_args: list[dict[str, ArgValue]]) -> list[list[str]]:
        """List the command-line words of each flag that the cache can't judge."""
        learned = self._learned
        questions = []
        for args in all_args:
            for flag, value in args.items():
                if not value or _key(flag, value) in learned.refusals:
                    continue
                if not learned.options or self._needs_real_parser(flag):
                    questions.append(flags.words(flag, value))
        return questions

    def _needs_real_parser(self, flag: str) -> bool:
        """Say whether a flag may mean an option with no plain type, which `_judge` can't check."""
        return any(option.type is None for option in self._matches(flag))

    def _store(self, learned: _Learned, sources: list[str]) -> None:
        """Cache what was learned, and beside it the names of the files that made the parser."""
        stored = self._cache(sources)
        files.write_atomic(stored, learned.model_dump_json())
        listing = stored.with_name(f"{files.digest_of(sources)}.sources")
        files.write_atomic(listing, "\n".join(sources))

    def _ask(self, module: str, questions: object) -> dict[str, Any]:
        """Run one of our `ask_` modules in a process that imports this copy; return its answer.

        Raises InputError if that process fails.
        """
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
                raise self._import_error(done.stderr, done.returncode)
            return dict(json.load(answer))

    def _import_error(self, traceback: str, exit_code: int) -> InputError:
        """Make the error for a failed import. It names the line, if the fault is in SGLang."""
        cause = logs.why_it_ended(traceback.strip().splitlines(), f"exited with code {exit_code}")
        message = f"the SGLang in {self.package} can't be imported: {cause}"
        frames = re.findall(rf'File "{re.escape(str(self.package))}/(.+)", line (\d+)', traceback)
        if not (frames and logs.is_crash(cause)):
            return InputError(Problem(message, fix="repair that installation"))
        file, line = frames[-1]
        fix = f"look at its {file}:{line}, or repair that installation"
        return InputError(CrashOnImport(message, fix=fix, file=file, line=int(line), cause=cause))

    @property
    def negatable(self) -> set[str]:
        """Return the flags that have a `--no-` form."""
        negatable = set()
        for name in self._option_names():
            if name.startswith("--no-"):
                negatable.add(name.removeprefix("--no-"))
        return negatable

    def lacks(self, flag: str) -> bool:
        """Say whether the parser has no flag of exactly this name."""
        self.learn([])
        return f"--{flag}" not in self._option_names()

    def _option_names(self) -> list[str]:
        """List every name of every option, with its dashes."""
        names = []
        for option in self._learned.options:
            names += option.names
        return names

    def _matches(self, flag: str) -> list[_Option]:
        """List the options that a flag could mean. As in argparse, it may be an abbreviation."""
        options = self._learned.options
        exact = [option for option in options if f"--{flag}" in option.names]
        if exact:
            return exact
        abbreviated = []
        for option in options:
            if any(name.startswith(f"--{flag}") for name in option.names):
                abbreviated.append(option)
        return abbreviated

    def refusal(self, flag: str, value: ArgValue) -> Refusal | None:
        """Say why the parser would reject this flag, if it would. `learn` must have seen it."""
        matches = self._matches(flag)
        if not matches:
            names = [name[2:] for name in self._option_names()]
            return Refusal("is not a flag", suggest(flag, names), unknown_flag=True)
        if len(matches) > 1:
            names = [option.names[0][2:] for option in matches[:6]]
            return Refusal("is ambiguous", f"use one of: {', '.join(names)}")
        if value is False or value is None:
            return None
        if matches[0].type is None:
            message = self._learned.refusals.get(_key(flag, value))
            if message:
                return Refusal(f"is refused: {message}", "change or remove it")
            return None
        return _judge(matches[0], flags.words(flag, value)[1:])


def _judge(option: _Option, values: list[str]) -> Refusal | None:
    """Check the values of an option with a plain type as argparse would: count, type, choices."""
    if option.nargs == 0:
        if values:
            return Refusal("takes no value", "write true or false")
        return None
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
