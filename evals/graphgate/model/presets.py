"""Finds a model's preset, which says how the model is sampled.

The user's own file comes first, then the project's, sgl-eval's, and a family's.
"""

import fnmatch
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphgate.common import files, project, secrets
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.questions import upstream
from graphgate.suite import document as documents
from graphgate.suite.document import Document
from graphgate.suite.load import Suite
from graphgate.suite.schema import PresetSpec, Sampling
from graphgate.suite.validation import validate
from graphgate.twins.twin import Twin

BUILT_IN = Path("sgl-eval's built-in list")


@dataclass(frozen=True)
class Preset:
    """Sampling values, and the place that each came from."""

    sampling: Sampling = field(default_factory=Sampling)
    origins: dict[str, Place] = field(default_factory=dict)
    files: frozenset[Path] = frozenset()


def file_name(model: str) -> str:
    """Return the name of a model's preset file, without its suffix.

    `org/name` is kept in `org--name.yaml`. A model folder goes by its last part.
    """
    if model.startswith((".", "/", "~")):
        model = Path(model).resolve().name
    return model.strip("/").replace("/", "--")


def available(near: Path | None = None) -> dict[str, Path]:
    """Return every preset's name, with the file that it is read from.

    `near` is the file that asks, beside which there may be a folder `presets`.
    """
    folders = []
    if near:
        folders.append(near.parent / "presets")
    for root in project.roots(near):
        folders.append(root / "configs/presets")
    preset_files = project.yaml_files(folders)
    sources = dict.fromkeys(upstream.presets(), BUILT_IN)
    for name, file in preset_files.items():
        sources[name.replace("--", "/")] = file
    return sources


def load_preset(name: str, place: Place | None = None) -> Preset:
    """Load a preset by name or by path. `place` is where it was asked for."""
    return _checked(_find(name, place))


def preset_of(suite: Suite) -> Preset:
    """Return the preset that a suite names or spells out, or else its model's. A twin has none."""
    chosen = suite.spec.preset
    if chosen in ("none", "false") or Twin.named(str(chosen or suite.spec.model)):
        return Preset()
    if isinstance(chosen, dict):
        return _checked(Document(dict(chosen), suite.document.places_moved(("preset",))))
    if chosen:
        return load_preset(chosen, suite.place("preset"))
    return load_preset(suite.spec.model, suite.place("model"))


def _checked(source: Path | Document) -> Preset:
    """Read a preset with all that it extends, and validate it. Raises InputError."""
    document = documents.read_extended(source, _find)
    secrets.learn(document.data)
    sampling, problems = validate(PresetSpec, document)
    if problems:
        raise InputError(*problems)
    origins = {key: document.place(key) for key in given(sampling)}
    return Preset(sampling, origins, frozenset(place.file for place in document.places.values()))


def family_of(model: str, near: Path | None = None) -> str | None:
    """Name the preset whose `matches` fit the last part of a model's name.

    The longest pattern wins. In a tie, the user's preset wins over one that graphgate ships.
    """
    name = file_name(model).rpartition("--")[2].lower()
    ranks = {}
    for preset, path in available(near).items():
        if path == BUILT_IN:
            continue
        patterns = documents.read(path).data.get("matches") or []
        if not isinstance(patterns, list):
            patterns = [patterns]
        for pattern in sorted(map(str, patterns), key=len):  # so that the longest stands
            if fnmatch.fnmatchcase(name, pattern.lower()):
                is_users = not path.is_relative_to(project.SHIPPED)
                ranks[preset] = (len(pattern), is_users)
    return max(ranks, key=lambda preset: ranks[preset], default=None)


def known_for(model: str, near: Path | None = None) -> str | None:
    """Name the preset that a suite of this model would get."""
    key = file_name(model).replace("--", "/")
    if key in available(near):
        return key
    return family_of(model, near)


def _find(name: str, place: Place | None) -> Path | Document:
    """Return the file of a preset, or the content of a built-in one. Raises InputError."""
    near = place.file if place else None
    folder = near.parent if near else Path()
    path = project.written_path(name, folder)
    if path.suffix.lower() in (".yaml", ".yml"):
        if not path.is_file():
            raise InputError(Problem(f"there is no preset file {path}", place, "check the path"))
        return path
    known = available(near)
    key = known_for(name, near) or file_name(name).replace("--", "/")
    if key not in known:
        fix = f"run `graphgate preset add {name}`, set `preset: none`, or {suggest(key, known)}"
        raise InputError(Problem(f"there is no preset for `{name}`", place, fix))
    # A file that extends its own name builds on the built-in preset that it shadows.
    if known[key] in (BUILT_IN, near) and key in upstream.presets():
        return Document(upstream.presets()[key], {(): Place(BUILT_IN)})
    return known[key]


def given(sampling: Sampling) -> dict[str, Any]:
    """Return the sampling values that are set."""
    values = {key: getattr(sampling, key) for key in Sampling.model_fields}
    return {key: value for key, value in values.items() if value is not None}


def starter(
    model: str, generation_config: dict[str, Any] | None, family_suite: Suite | None = None
) -> str:
    """Write the text of a new preset file, from the model's known preset or generation config.

    The preset of `family_suite` gives what the generation config leaves open.
    """
    title = f"# How {json.dumps(model)} is sampled. Check it against the model card."
    known = known_for(model)
    if known:
        source = available()[known]
        if source != BUILT_IN:
            return f"{title}\n# A copy of the preset `{known}`.\n{_without_matches(source)}"
        return f"{title}\nextends: {json.dumps(known)}  # from {BUILT_IN}\n"
    stated = _stated_sampling(generation_config or {})
    if family_suite:
        defaults = _lines(
            given(preset_of(family_suite).sampling), f"as in {family_suite.path.stem}"
        )
        hints = []
    else:
        defaults = _default_temperature(generation_config, stated)
        hints = ["# thinking: true", "# reasoning_effort: high"]
    lines = _lines(stated, "from generation_config.json")
    for key, line in defaults.items():
        lines.setdefault(key, line)
    return "\n".join([title, *lines.values(), *hints, ""])


def _stated_sampling(config: dict[str, Any]) -> dict[str, Any]:
    """Return the sampling values that a generation config states, as SGLang takes them."""
    keys = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty", "presence_penalty")
    values = {key: config[key] for key in keys if isinstance(config.get(key), int | float)}
    if values.get("top_k") == 0:
        values["top_k"] = -1  # transformers turns it off with 0, and SGLang with -1
    if config.get("do_sample") is False:
        values["temperature"] = 0
    return values


def _default_temperature(config: dict[str, Any] | None, stated: dict[str, Any]) -> dict[str, str]:
    """Return the line for the temperature of a generation config that states none."""
    if config is None:
        return _lines({"temperature": 0}, "greedy: generation_config.json was not found")
    if stated or config.get("do_sample"):
        return _lines({"temperature": 1.0}, "the default when sampling")
    return _lines({"temperature": 0}, "greedy: generation_config.json names no sampling")


def _lines(values: dict[str, Any], origin: str) -> dict[str, str]:
    """Return a line of YAML for each key, with a note on where its value is from."""
    return {key: f"{key}: {json.dumps(value)}  # {origin}" for key, value in values.items()}


def _without_matches(preset: Path) -> str:
    """Return the text of a preset file without its `matches`."""
    with files.open_text(preset) as file:
        return re.sub(r"^matches:.*\n(?:[ -].*\n)*", "", file.read(), flags=re.MULTILINE)
