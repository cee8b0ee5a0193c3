"""Finds a suite, reads it, and resolves what each variant inherits."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from graphgate.common import project, secrets
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.suite import document as documents
from graphgate.suite import layout, variant_suites
from graphgate.suite import overrides as overriding
from graphgate.suite.document import Document, Keys, without_nulls
from graphgate.suite.schema import Expect, KnownGap, Layer, SuiteSpec, is_variable
from graphgate.suite.validation import validate
from graphgate.suite.values import ArgValue, Tolerance

_REPLACED = {"regressions", "first_stage", "drift_tolerance", "nodes", "adapter"}  # by the nearest
_MERGED = {"args", "env", "expect", "roles"}
_INHERITED = _MERGED | _REPLACED


@dataclass(frozen=True)
class Variant:
    """One server configuration, with all that it inherits filled in."""

    name: str
    args: dict[str, ArgValue]
    env: dict[str, str]
    expect: Expect = field(default_factory=Expect)
    regressions: tuple[str, ...] = ()
    optional: bool = False
    places: dict[str, Place] = field(default_factory=dict)  # by flag, variable, or key
    first_stage: tuple[str, ...] = ()
    drift_tolerance: Tolerance | None = None  # its own; None leaves it to the suite
    guards: tuple[str, ...] = ()  # patterns of SGLang's files, the suite's among them
    has_own_command: bool = False
    known_gaps: tuple[KnownGap, ...] = ()  # its own, and those of the variants that it extends

    def guards_any(self, sources: Iterable[str]) -> bool:
        """Of SGLang's files, each from the root of its checkout or of its package."""
        for source in sources:
            inside = source.removeprefix("python/sglang/")
            for pattern in self.guards:
                for name in (source, inside, f"python/sglang/{inside}"):
                    if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern.rstrip('/')}/*"):
                        return True
        return False


@dataclass(frozen=True)
class Suite:
    """A suite file, read and resolved."""

    name: str  # as it was asked for: a path or a shipped name
    path: Path
    spec: SuiteSpec
    variants: dict[str, Variant]
    baseline: str
    document: Document
    of_variants: dict[str, "Suite"] = field(default_factory=dict)  # those that have it otherwise

    def of(self, variant: str) -> "Suite":
        """With this variant's own model, command, preset and evals in the place of the suite's."""
        return self.of_variants.get(variant, self)

    def place(self, *keys: str) -> Place:
        return self.document.place(*keys)

    def gates(self, also: Iterable[str] = ()) -> int:
        """How many eval gates a whole run has, with these optional variants too."""
        usual = {name for name, variant in self.variants.items() if not variant.optional}
        return max(1, sum(len(self.of(name).spec.evals) for name in usual.union(also)))

    def path_of(self, value: str, *keys: str) -> Path:
        """A path that was written at these keys, relative to the file that it was written in."""
        return project.written_path(value, self.place(*keys).file.parent)


def eval_name(written: str) -> str:
    return written.strip().lower().replace("-", "_")


def _spelling(keys: Keys, key: str) -> str:
    section = keys[2:] if keys[:1] == ("variants",) else keys[1:]
    section = section[2:] if section[:1] == ("roles",) else section
    if keys[:1] in (("server",), ("variants",)) and section in (("args",), ("expect", "settings")):
        return key.lstrip("-").replace("_", "-")
    if keys == ("matrix",):
        return key if is_variable(key) else key.lstrip("-").replace("_", "-")
    if documents.is_evals(keys):
        return eval_name(key)
    verbatim = {"args", "env", "chat_template_kwargs", "extra_body", "matrix", "columns"}
    names_are_the_users = keys == ("variants",) or verbatim & {*keys}
    return key if names_are_the_users else key.replace("-", "_")


def find_suite(name: str, near: Path | None = None, place: Place | None = None) -> Path:
    """A file, else a suite of that name in the project's `configs/suites`, else a shipped one."""
    path = project.written_path(name, place.file.parent if place else Path())
    named = project.named_suites(project.roots(near))
    if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        return path.absolute()
    if name in named:
        return named[name]
    message = f"there is no suite file or name `{name}`"
    raise InputError(Problem(message, place, suggest(name, named)))


def read_suite(name: str | Path, overrides: Sequence[str] = ()) -> tuple[Suite, list[Problem]]:
    """As much of a suite as is sound, and the problems with the rest."""
    path = find_suite(str(name))
    document = documents.read_extended(
        path, lambda parent, place: find_suite(parent, place.file, place), _spelling
    )
    document = overriding.applied(document, overrides, _spelling)
    return resolved(str(name), path, document)


def resolved(name: str, path: Path, document: Document) -> tuple[Suite, list[Problem]]:
    secrets.learn(document.data)
    spec, problems = validate(SuiteSpec, document)
    ancestries = {key: _ancestry(key, spec, document, problems) for key in spec.variants}
    variants = {key: _resolve(line, spec, document) for key, line in ancestries.items()}
    baseline = spec.baseline or next(iter(variants))
    if baseline not in variants:
        message = f"the baseline `{baseline}` is not a variant"
        problems.append(Problem(message, document.place("baseline"), suggest(baseline, variants)))
        baseline = next(iter(variants))
    secrets.learn([spec.server.command, *([v.args, v.env] for v in variants.values())])  # as sent
    suite = Suite(name, path, spec, variants, baseline, document)
    if problems:
        return suite, problems
    for key, line in ancestries.items():
        if changed := variant_suites.document_of(line, document, problems):
            its_spec, more = validate(SuiteSpec, changed)
            problems += more
            secrets.learn(its_spec.server.command)
            suite.of_variants[key] = replace(suite, spec=its_spec, document=changed, of_variants={})
    return suite, problems


def load_suite(name: str | Path) -> Suite:
    """Read a suite by path or by name. Raises InputError with every problem in the file."""
    suite, problems = read_suite(name)
    if problems:
        raise InputError(*problems)
    return suite


def _ancestry(name: str, spec: SuiteSpec, document: Document, problems: list[Problem]) -> list[str]:
    line = [name]
    while parent := spec.variants[line[-1]].extends:
        place = document.place("variants", line[-1], "extends")
        if parent in line:
            loop = " -> ".join([*line[line.index(parent) :], parent])
            problems.append(Problem(f"`extends` forms a cycle: {loop}", place, "remove one link"))
            break
        if parent not in spec.variants:
            fix = suggest(parent, spec.variants)
            problems.append(Problem(f"there is no variant `{parent}` to extend", place, fix))
            break
        line.append(parent)
    return line[::-1]


def _taken_back(document: Document, keys: Keys) -> dict[str, None]:
    """The parts of an inherited layout that are set to `null` here."""
    section = document.data
    for key in keys:
        section = section.get(str(key)) or {}
    return {key: None for key in ("nodes", "roles", "adapter") if section.get(key, True) is None}


def _resolve(ancestry: list[str], spec: SuiteSpec, document: Document) -> Variant:
    name = ancestry[-1]
    layers: dict[Keys, Layer] = {("server",): spec.server}
    layers |= {("variants", key): spec.variants[key] for key in ancestry}
    inherited: dict[str, Any] = {}
    places = {"": document.place("variants", name)}
    for keys, layer in layers.items():
        written = layer.model_dump(include=_INHERITED, exclude_unset=True)
        inherited = documents.merge(inherited, written | _taken_back(document, keys))
        places |= {
            key: document.place(*keys, key) for key in written if key in {*_REPLACED, "roles"}
        }
        places |= {flag: document.place(*keys, "args", flag) for flag in layer.args}
        places |= {variable: document.place(*keys, "env", variable) for variable in layer.env}
        for role, own in (layer.roles or {}).items():
            for flag in own.args if own else ():
                places[f"{role}.{flag}"] = document.place(*keys, "roles", role, "args", flag)
    expect, (args, env) = inherited.get("expect", {}), layout.flattened(inherited)
    return Variant(
        name,
        without_nulls(inherited.get("args")) | args,
        without_nulls(inherited.get("env")) | env,
        Expect.model_validate(expect | {"settings": without_nulls(expect.get("settings"))}),
        tuple(inherited.get("regressions", ())),
        spec.variants[name].optional,
        places,
        tuple(inherited.get("first_stage", ())),
        inherited.get("drift_tolerance"),
        (*spec.guards, *(guard for key in ancestry for guard in spec.variants[key].guards)),
        any(spec.variants[key].command for key in ancestry),
        tuple(gap for key in ancestry for gap in spec.variants[key].known_gaps),
    )
