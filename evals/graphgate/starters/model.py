"""`graphgate init MODEL`: a preset and a suite that work as they are."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import project
from graphgate.engine.installed import Installed
from graphgate.errors import InputError, Place, Problem
from graphgate.launch import twins
from graphgate.model import files as model_files
from graphgate.model import presets, traits
from graphgate.starters import family_suite, general_suite, machine
from graphgate.starters.subject import Subject
from graphgate.suite import document, json_schema
from graphgate.suite.load import Suite
from graphgate.twins.twin import Twin


@dataclass(frozen=True)
class Start:
    """The text of each file to write for a model, and what the user is told about them."""

    subject: Subject
    root: Path  # the project's folder
    suite_file: Path
    files: dict[Path, str]
    gpus: int  # that its largest variant takes; 0 on a CPU
    cautions: list[str]  # sentences on what the user should look at


def start(model: str, gpu_count: int | None, nodes: int = 1) -> Start:
    """Prepare the files for a model, and write none of them.

    `gpu_count` is that of the machine that is to run it; by default, this one. With several
    `nodes`, it is that of all of them.
    """
    source = model_files.locate(model, Path())
    installed = Installed.find([])
    root, sglang = _root_and_sglang(installed)
    suites = root / "configs/suites"
    model_traits = traits.read(source, installed)
    name, known_as = _names(model, source, suites)
    subject = Subject(
        name=name,
        model=_as_written(model, source, suites),
        source=source,
        preset=f"{presets.file_name(known_as)}.yaml",
        traits=model_traits,
        machine=machine.for_model(model_traits, gpu_count, nodes),
    )
    shipped = None
    if subject.machine.gpus != 0:
        shipped = family_suite.shipped_for(model_traits.model_type)
    if shipped:
        suite = family_suite.write(subject, shipped)
    else:
        suite = general_suite.write(subject, known_as, sglang)

    suite_file = suites / f"{name}.yaml"
    preset_file = root / "configs/presets" / subject.preset
    files = {
        preset_file: _preset_text(known_as, source, shipped),
        suite_file: suite.text,
        root / "configs/suite.schema.json": json_schema.text("suite"),
        root / "configs/preset.schema.json": json_schema.text("preset"),
    }
    cautions = list(suite.cautions)
    if not presets.known_for(model):
        where = os.path.relpath(preset_file)
        cautions.append(f"graphgate has no preset for this model: check {where} against its card.")
    if model_traits.has_own_code:
        cautions.append("The suite lets SGLang run the model's own Python files.")
    return Start(subject, root, suite_file, files, suite.gpus, cautions)


def why_no_twin(subject: Subject) -> str | None:
    """Make the model's twin and return None, or else return why it can have none."""
    twin = Twin.standing_for(subject.model)
    if twin.original:
        if not subject.traits.architecture:
            return "its config.json names no architecture"
        if not model_files.needed_bytes(subject.source, "tokenizer_config.json"):
            return "it has no tokenizer"
        twin = Twin(original=subject.source)
    return twins.make(twin, twins.packages_with_no_build())


def _root_and_sglang(installed: Installed | None) -> tuple[Path, Path | None]:
    """Return the project's folder, and SGLang's package if there is one.

    In SGLang's checkout, the project is apart from SGLang's own tests.
    """
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "python/sglang").is_dir():
            return folder / project.IN_SGLANG, folder / "python/sglang"
    return project.own_root(), installed.package if installed else None


def _as_written(model: str, source: str, suites: Path) -> str:
    """Return the model as its suite names it: a folder by its path from the suites' folder."""
    if source != model and model_files.is_folder(project.written_path(model, Path())):
        return os.path.relpath(source, suites)
    return model


def _preset_text(known_as: str, source: str, shipped: Suite | None) -> str:
    """Write the model's preset. `shipped` is the suite of its family, if it extends one."""
    generation_config = model_files.needed_json(source, "generation_config.json")
    schema_line = "# yaml-language-server: $schema=../preset.schema.json\n"
    return schema_line + presets.starter(known_as, generation_config, shipped)


def _names(model: str, source: str, suites: Path) -> tuple[str, str]:
    """Return the name of the suite, and the name that the model's preset goes by.

    If another model's suite has the short name, both come from the last two parts of `source`.
    A shipped suite counts, as a file of its name would hide it.
    """
    long_name = "/".join(Path(source).parts[-2:])
    short_name = presets.file_name(model).rpartition("--")[2]
    shipped = project.named_suites([project.SHIPPED])
    for words, known_as in ((short_name, model), (long_name, long_name)):
        name = re.sub(r"[^a-z0-9.]+", "-", words.lower()).strip("-.") or "model"
        file = suites / f"{name}.yaml"
        if not file.is_file():
            if name in shipped:
                continue
            return name, known_as
        its_model = document.read(file).data.get("model")
        if not its_model or model_files.locate(str(its_model), suites) == source:
            return name, known_as
    raise InputError(Problem("is the suite of another model", Place(file), "rename or remove it"))
