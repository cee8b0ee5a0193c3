"""Model presets: the user's own file, then the project's, sgl-eval's, and a family's."""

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
    """`org/name` is kept in `org--name.yaml`. A model folder goes by its last part."""
    name = Path(model).resolve().name if model.startswith((".", "/", "~")) else model
    return name.strip("/").replace("/", "--")


def available(near: Path | None = None) -> dict[str, Path]:
    """Every preset's name, with the file that it is read from."""
    folders = [near.parent / "presets"] if near else []
    folders += [root / "configs/presets" for root in project.roots(near)]
    own = {name.replace("--", "/"): file for name, file in project.yaml_files(folders).items()}
    return dict.fromkeys(upstream.presets(), BUILT_IN) | own


def load_preset(name: str, place: Place | None = None) -> Preset:
    """A preset by name or by path. `place` is where it was asked for."""
    return _checked(_find(name, place))


def preset_of(suite: Suite) -> Preset:
    chosen = suite.spec.preset
    if chosen in ("none", "false") or Twin.named(str(chosen or suite.spec.model)):
        return Preset()
    if not isinstance(chosen, dict):
        return load_preset(chosen or suite.spec.model, suite.place("preset" if chosen else "model"))
    return _checked(Document(dict(chosen), suite.document.places_moved(("preset",))))


def _checked(source: Path | Document) -> Preset:
    document = documents.read_extended(source, _find)
    secrets.learn(document.data)
    sampling, problems = validate(PresetSpec, document)
    if problems:
        raise InputError(*problems)
    origins = {key: document.place(key) for key in given(sampling)}
    return Preset(sampling, origins, frozenset(at.file for at in document.places.values()))


def family_of(model: str, near: Path | None = None) -> str | None:
    """The preset whose `matches` fit the last part of a model's name. The longest pattern wins."""
    name, fitting = file_name(model).rpartition("--")[2].lower(), {}
    for preset, path in available(near).items():
        if path != BUILT_IN:
            patterns = documents.read(path).data.get("matches") or []
            for pattern in map(str, patterns if isinstance(patterns, list) else [patterns]):
                if fnmatch.fnmatchcase(name, pattern.lower()):
                    fitting[preset] = len(pattern), not path.is_relative_to(project.SHIPPED)
    return max(fitting, key=fitting.__getitem__, default=None)


def known_for(model: str, near: Path | None = None) -> str | None:
    """The name of the preset that a suite of this model would get."""
    key = file_name(model).replace("--", "/")
    return key if key in available(near) else family_of(model, near)


def _find(name: str, place: Place | None) -> Path | Document:
    path = project.written_path(name, place.file.parent if place else Path())
    if path.suffix.lower() in (".yaml", ".yml"):
        if not path.is_file():
            raise InputError(Problem(f"there is no preset file {path}", place, "check the path"))
        return path
    near = place.file if place else None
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
    """The sampling values that are set."""
    values = {key: getattr(sampling, key) for key in Sampling.model_fields}
    return {key: value for key, value in values.items() if value is not None}


def starter(model: str, generation_config: dict[str, Any] | None) -> str:
    """The text of a new preset file: the one known for the model, or its generation config's."""
    title = f"# How {json.dumps(model)} is sampled. Check it against the model card."
    if known := known_for(model):
        source = available()[known]
        if source != BUILT_IN:
            return f"{title}\n# A copy of the preset `{known}`.\n{_without_matches(source)}"
        return f"{title}\nextends: {json.dumps(known)}  # from {BUILT_IN}\n"
    config = generation_config or {}
    keys = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty", "presence_penalty")
    values = {key: config[key] for key in keys if isinstance(config.get(key), int | float)}
    notes = dict.fromkeys(values, "from generation_config.json")
    if values.get("top_k") == 0:
        values["top_k"] = -1  # transformers turns it off with 0, and SGLang with -1
    if config.get("do_sample") is False or not (values or config.get("do_sample")):
        reason = "names no sampling" if generation_config is not None else "was not found"
        values["temperature"], notes["temperature"] = 0, f"greedy: generation_config.json {reason}"
    elif "temperature" not in values:
        values["temperature"], notes["temperature"] = 1.0, "the default when sampling"
    lines = [f"{key}: {value}  # {notes[key]}" for key, value in values.items()]
    return "\n".join([title, *lines, "# thinking: true", "# reasoning_effort: high", ""])


def _without_matches(preset: Path) -> str:
    with files.open_text(preset) as file:
        return re.sub(r"^matches:.*\n(?:[ -].*\n)*", "", file.read(), flags=re.MULTILINE)
