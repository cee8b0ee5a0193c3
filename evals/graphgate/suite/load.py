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

# Of the keys that a variant inherits, the nearest layer replaces some, and the others are merged.
_REPLACED = {"regressions", "first_stage", "drift_tolerance", "nodes", "adapter"}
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
        """Say whether this variant guards any of these files of SGLang.

        Each path starts at the root of SGLang's checkout or of its package.
        """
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
    # The suite as a variant has it, for each that sets its own model, command, preset or evals.
    of_variants: dict[str, "Suite"] = field(default_factory=dict)

    def of(self, variant: str) -> "Suite":
        """Return the suite with this variant's own model, command, preset and evals."""
        return self.of_variants.get(variant, self)

    def place(self, *keys: str) -> Place:
        return self.document.place(*keys)

    def gates(self, also: Iterable[str] = ()) -> int:
        """Count the eval gates of a whole run, with the optional variants in `also`."""
        usual = {name for name, variant in self.variants.items() if not variant.optional}
        return max(1, sum(len(self.of(name).spec.evals) for name in usual.union(also)))

    def path_of(self, value: str, *keys: str) -> Path:
        """Resolve a path that was written at these keys, relative to the file that it is in."""
        return project.written_path(value, self.place(*keys).file.parent)


def eval_name(written: str) -> str:
    return written.strip().lower().replace("-", "_")


def _spelling(keys: Keys, key: str) -> str:
    """Return the usual spelling of a key in the mapping at `keys`.

    Flags have hyphens, graphgate's keys have underscores, and the user's own names stay as written.
    """
    if _holds_flags(keys):
        return _flag_name(key)
    if keys == ("matrix",):
        if is_variable(key):
            return key
        return _flag_name(key)
    if documents.is_evals(keys):
        return eval_name(key)
    verbatim = {"args", "env", "chat_template_kwargs", "extra_body", "matrix", "columns"}
    sections = keys
    if keys[:1] == ("variants",):
        sections = keys[2:]  # the variant's own name is none, whatever it is
    if keys == ("variants",) or verbatim.intersection(sections):
        return key
    return key.replace("-", "_")


def _holds_flags(keys: Keys) -> bool:
    """Say whether the mapping at `keys` has SGLang's flags as its keys."""
    if keys[:1] == ("variants",):
        section = keys[2:]
    elif keys[:1] == ("server",):
        section = keys[1:]
    else:
        return False
    if section[:1] == ("roles",):
        section = section[2:]
    return section in (("args",), ("expect", "settings"))


def _flag_name(written: str) -> str:
    return written.lstrip("-").replace("_", "-")


def find_suite(name: str, near: Path | None = None, place: Place | None = None) -> Path:
    """Find a suite: a file, else one in the project's `configs/suites`, else a shipped one."""
    path = project.written_path(name, place.file.parent if place else Path())
    named = project.named_suites(project.roots(near))
    if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        return path.absolute()
    if name in named:
        return named[name]
    message = f"there is no suite file or name `{name}`"
    raise InputError(Problem(message, place, suggest(name, named)))


def read_suite(name: str | Path, overrides: Sequence[str] = ()) -> tuple[Suite, list[Problem]]:
    """Return as much of a suite as is sound, and the problems with the rest."""
    path = find_suite(str(name))
    document = documents.read_extended(
        path, lambda parent, place: find_suite(parent, place.file, place), _spelling
    )
    document = overriding.applied(document, overrides, _spelling)
    return resolved(str(name), path, document)


def resolved(name: str, path: Path, document: Document) -> tuple[Suite, list[Problem]]:
    """Validate a suite's document and fill in its variants. Return the suite and its problems."""
    secrets.learn(document.data)
    spec, problems = validate(SuiteSpec, document)
    ancestries = {key: _ancestry(key, spec, document, problems) for key in spec.variants}
    variants = {key: _resolve(ancestry, spec, document) for key, ancestry in ancestries.items()}
    baseline = spec.baseline or next(iter(variants))
    if baseline not in variants:
        message = f"the baseline `{baseline}` is not a variant"
        problems.append(Problem(message, document.place("baseline"), suggest(baseline, variants)))
        baseline = next(iter(variants))
    # A secret is learnt again in the form in which a server is sent it.
    settings = [[variant.args, variant.env] for variant in variants.values()]
    secrets.learn([spec.server.command, *settings])
    suite = Suite(name, path, spec, variants, baseline, document)
    if not problems:
        _add_variant_suites(suite, ancestries, problems)
    return suite, problems


def _add_variant_suites(
    suite: Suite, ancestries: dict[str, list[str]], problems: list[Problem]
) -> None:
    """Fill in `suite.of_variants`, and add what is wrong with those suites to `problems`."""
    for name, ancestry in ancestries.items():
        document = variant_suites.document_of(ancestry, suite.document, problems)
        if document is None:
            continue
        spec, spec_problems = validate(SuiteSpec, document)
        problems.extend(spec_problems)
        secrets.learn(spec.server.command)
        suite.of_variants[name] = replace(suite, spec=spec, document=document, of_variants={})


def load_suite(name: str | Path) -> Suite:
    """Read a suite by path or by name. Raises InputError with every problem in the file."""
    suite, problems = read_suite(name)
    if problems:
        raise InputError(*problems)
    return suite


def _ancestry(name: str, spec: SuiteSpec, document: Document, problems: list[Problem]) -> list[str]:
    """Return the variants that this one extends, the farthest first, and then this one.

    A cycle or an unknown name ends the list, and is added to `problems`.
    """
    chain = [name]
    while True:
        child = chain[-1]
        parent = spec.variants[child].extends
        if not parent:
            break
        place = document.place("variants", child, "extends")
        if parent in chain:
            loop = " -> ".join([*chain[chain.index(parent) :], parent])
            problems.append(Problem(f"`extends` forms a cycle: {loop}", place, "remove one link"))
            break
        if parent not in spec.variants:
            fix = suggest(parent, spec.variants)
            problems.append(Problem(f"there is no variant `{parent}` to extend", place, fix))
            break
        chain.append(parent)
    return chain[::-1]


def _taken_back(document: Document, keys: Keys) -> dict[str, None]:
    """Return the parts of an inherited layout that the section at `keys` sets to `null`."""
    section = document.data
    for key in keys:
        section = section.get(str(key)) or {}
    return {key: None for key in ("nodes", "roles", "adapter") if section.get(key, True) is None}


def _places_in(
    layer: Layer, keys: Keys, written: Iterable[str], document: Document
) -> dict[str, Place]:
    """Return where the layer at `keys` sets its `written` keys, its flags and its variables."""
    places = {}
    for key in written:
        if key in _REPLACED or key == "roles":
            places[key] = document.place(*keys, key)
    for flag in layer.args:
        places[flag] = document.place(*keys, "args", flag)
    for variable in layer.env:
        places[variable] = document.place(*keys, "env", variable)
    for role, role_spec in (layer.roles or {}).items():
        if role_spec:
            for flag in role_spec.args:
                places[f"{role}.{flag}"] = document.place(*keys, "roles", role, "args", flag)
    return places


def _resolve(ancestry: list[str], spec: SuiteSpec, document: Document) -> Variant:
    """Build the last variant of an ancestry, by laying each of them in turn over `server`."""
    name = ancestry[-1]
    layers: dict[Keys, Layer] = {("server",): spec.server}
    guards = list(spec.guards)
    known_gaps: list[KnownGap] = []
    for ancestor in ancestry:
        layers["variants", ancestor] = spec.variants[ancestor]
        guards += spec.variants[ancestor].guards
        known_gaps += spec.variants[ancestor].known_gaps

    inherited: dict[str, Any] = {}
    places = {"": document.place("variants", name)}
    for keys, layer in layers.items():
        written = layer.model_dump(include=_INHERITED, exclude_unset=True)
        inherited = documents.merge(inherited, written | _taken_back(document, keys))
        places |= _places_in(layer, keys, written, document)

    layout_args, layout_env = layout.flattened(inherited)
    expect = inherited.get("expect", {})
    expected_settings = without_nulls(expect.get("settings"))
    return Variant(
        name=name,
        args=without_nulls(inherited.get("args")) | layout_args,
        env=without_nulls(inherited.get("env")) | layout_env,
        expect=Expect.model_validate(expect | {"settings": expected_settings}),
        regressions=tuple(inherited.get("regressions", ())),
        optional=spec.variants[name].optional,
        places=places,
        first_stage=tuple(inherited.get("first_stage", ())),
        drift_tolerance=inherited.get("drift_tolerance"),
        guards=tuple(guards),
        has_own_command=any(spec.variants[ancestor].command for ancestor in ancestry),
        known_gaps=tuple(known_gaps),
    )
