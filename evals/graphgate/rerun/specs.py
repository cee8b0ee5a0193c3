"""Finds the tests, suites and presets that the words of a comment name."""

import fnmatch
import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from graphgate.errors import Problem, suggest
from graphgate.preflight import registered_files
from graphgate.preflight.registered_files import RegisteredFile
from graphgate.rerun.command import Command
from graphgate.rerun.picks import Picks

SGLANGS_OWN = "test/registered/"  # in its checkout
_NAMED = "the comment names it"


def read_tests(root: Path) -> dict[str, RegisteredFile]:
    """Read the project's test files, and key each by its path below `registered/`."""
    folder = root / "registered"
    tests = registered_files.under(folder)
    return {test.path.relative_to(folder).as_posix(): test for test in tests}


def own_part(command: Command, root: Path) -> Command:
    """Return the command without SGLang's own tests, which are for SGLang's bot to answer."""
    tests = read_tests(root)

    def is_ours(spec: str) -> bool:
        written = spec.partition("::")[0]
        if written.removeprefix("./").startswith(SGLANGS_OWN):
            return False
        return bool(_matches(written, tests) or input_file(written, root))

    groups = tuple(group for group in command.groups if is_ours(group_as_spec(group)))
    specs = tuple(spec for spec in command.specs if is_ours(spec))
    return replace(command, specs=specs, groups=groups)


def group_as_spec(group: str) -> str:
    """End a group's name with one slash, which is how a spec names a folder."""
    return group.rstrip("/") + "/"


def input_file(spec: str, root: Path) -> Path | None:
    """Return the project's suite or preset that a spec names, if it names one.

    The spec is the file's path from the project's root, or from a folder above that.
    """
    _, configs, below_configs = spec.rpartition("configs/")
    path = (root / configs / below_configs).resolve()
    if configs and path.is_relative_to(root.resolve()) and os.path.isfile(path):  # noqa: PTH113
        return path
    return None


def _matches(written: str, tests: dict[str, RegisteredFile]) -> list[str]:
    """Return the names of the tests that a folder, a glob or a file's name stands for.

    A path may start anywhere above registered/, as in a pull request's list of files.
    """
    path = re.sub(r"^(.*/)?registered/|^\./", "", written)
    if written.endswith("/"):
        return [name for name in tests if name.startswith(path)]
    if glob.has_magic(path):
        if "/" in path:
            return [name for name in tests if fnmatch.fnmatchcase(name, path)]
        return [name for name in tests if fnmatch.fnmatchcase(Path(name).name, path)]
    if path in tests:
        return [path]
    return [name for name in tests if f"/{name}".endswith((f"/{path}", f"/{path}.py"))]


def pick_named(picks: Picks, spec: str, tests: dict[str, RegisteredFile]) -> Problem | None:
    """Pick what `FILE[::Class[.method]]` names, or return why it names nothing."""
    written, has_selector, selector = spec.partition("::")
    matches = _matches(written, tests)
    if not matches:
        return _no_match(written, tests)
    may_name_several = written.endswith("/") or glob.has_magic(written)
    if len(matches) > 1 and not may_name_several:
        return Problem(f"`{written}` is ambiguous", fix=f"use one of: {', '.join(matches)}")
    if not has_selector:
        for name in matches:
            picks.add(tests[name].parts(), _NAMED)
        return None
    if may_name_several:
        return Problem(f"`{spec}`: a class can't follow a glob", fix="name one file")
    return _pick_class(picks, tests[matches[0]], selector)


def _no_match(written: str, tests: dict[str, RegisteredFile]) -> Problem:
    """Say that there is no such group or test, and suggest one with a similar name."""
    if written.endswith("/"):
        groups = set()
        for name in tests:
            for folder in Path(name).parents[:-1]:  # the last parent is "."
                groups.add(folder.as_posix())
        return Problem(f"there is no group `{written[:-1]}`", fix=suggest(written, groups))
    fix = suggest(Path(written).name, {Path(name).name for name in tests})
    return Problem(f"`{written}` matches no test under registered/", fix=fix)


def _pick_class(picks: Picks, test: RegisteredFile, selector: str) -> Problem | None:
    """Pick the `Class`, `Class.method` or `Class::method` of a file, or return why it has none."""
    name, _, method = selector.replace("::", ".").partition(".")
    if name not in test.classes:
        return Problem(f"{test.path.name} has no class `{name}`", fix=suggest(name, test.classes))
    case = test.classes[name]
    if method and method not in case.methods:
        return Problem(f"{name} has no test `{method}`", fix=suggest(method, set(case.methods)))
    picks.add([case], _NAMED, method.split())
    return None
