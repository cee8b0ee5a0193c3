"""`graphgate init MODEL`: a preset, a suite and a registered test that work as they are."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from graphgate import starters
from graphgate.common import project
from graphgate.engine.installed import Installed
from graphgate.errors import InputError, Place, Problem
from graphgate.launch import gpus, twins
from graphgate.model import files as model_files
from graphgate.model import presets, traits
from graphgate.model.traits import Traits
from graphgate.preflight.runners import read_runners
from graphgate.suite import document, json_schema
from graphgate.twins.twin import Twin

_CPU_BYTES = 2 * 2**30  # of weights: a larger model is too slow on a CPU
_USUAL_GPU_BYTES = 80 * 2**30
_FOR_WEIGHTS = 0.7  # of a GPU's memory
_DEFAULT_CAP = 4096
_SMALL = "it runs on the CPU itself; add `oracle: transformers` to its suite for the same check"


@dataclass(frozen=True)
class Start:
    """The text of each file to write for a model, and what the user is told about them."""

    name: str  # the suite's
    files: dict[Path, str]
    traits: Traits
    gpus: int  # that its largest variant takes; 0 on a CPU
    runs_here: bool
    twin: str | None  # the name of its twin's suite
    why_no_twin: str | None
    has_test: bool


@dataclass(frozen=True)
class _GpuLayout:
    """How the suite's variants are spread over GPUs."""

    ranks: int  # of a variant that is not doubled
    can_double: bool  # there are GPUs for a variant with twice as many
    per_node: int | None  # the GPUs of one node, if there are several nodes
    needed: int  # by the largest variant; 0 on a CPU


def start(model: str, gpu_count: int | None, nodes: int = 1) -> Start:
    """Prepare the files for a model, and write none of them.

    `gpu_count` is that of the machine that is to run it; by default, this one. With several
    `nodes`, it is that of all of them.
    """
    if nodes > 1 and (not gpu_count or gpu_count % nodes):
        message = f"--nodes {nodes} needs the number of GPUs on all of them together"
        raise InputError(Problem(message, fix=f"give a multiple of it, such as --gpus {8 * nodes}"))
    source = model_files.locate(model, Path())
    root = _root()
    model_traits = traits.read(source, Installed.find([]))
    visible = gpus.visible()
    gpu_bytes = visible[0].total if visible else _USUAL_GPU_BYTES
    layout = _lay_out(model_traits, gpu_bytes, len(visible), gpu_count, nodes)

    suites = root / "configs/suites"
    name, known_as = _names(model, source, suites)
    preset = f"{presets.file_name(known_as)}.yaml"
    written_model = _as_written(model, source, suites)
    stem = re.sub(r"[.-]", "_", name)
    why_no_twin: str | None = _SMALL
    if layout.needed:
        why_no_twin = _why_no_twin(source, model_traits)
    twin = None if why_no_twin else f"{name}-twin"
    twin_test = f"e2e/cpu/test_{stem}_twin.py"

    suite = starters.render(
        "suite",
        name=name,
        model=json.dumps(written_model),
        first_stage=twin_test if twin else None,
        has_graph=_has_graph(model_traits) or not layout.needed,
        preset=json.dumps(f"../presets/{preset}"),
        traits=model_traits,
        guard=_guard(model_traits),
        on_gpus=bool(layout.needed),
        ranks=layout.ranks,
        can_double=layout.can_double,
        per_node=layout.per_node,
        nodes_for=lambda ranks: _nodes_for(ranks, layout.per_node),
        cap=_cap(known_as, model_traits),
    )
    runner = _runner(root, layout.needed)
    test = starters.render("test", name=name, suite=yaml.safe_load(suite), runner=runner)
    files = {
        root / "configs/presets" / preset: _preset_text(known_as, source),
        suites / f"{name}.yaml": suite,
    }
    has_test = bool(runner or not layout.needed)  # `check` would refuse one that no runner can take
    if has_test:
        group = "models" if layout.needed else "cpu"
        files[root / "registered/e2e" / group / f"test_{stem}.py"] = test
    files[root / "configs/suite.schema.json"] = json_schema.text("suite")
    files[root / "configs/preset.schema.json"] = json_schema.text("preset")
    if twin:
        twin_suite_text, twin_test_text = _twin_texts(twin, written_model, model_traits)
        files[suites / f"{twin}.yaml"] = twin_suite_text
        files[root / "registered" / twin_test] = twin_test_text
    runs_here = layout.needed <= len(visible)
    return Start(name, files, model_traits, layout.needed, runs_here, twin, why_no_twin, has_test)


def _lay_out(
    model_traits: Traits, gpu_bytes: int, gpus_here: int, gpu_count: int | None, nodes: int
) -> _GpuLayout:
    """Choose the ranks for `gpu_count` GPUs. With no count, go by this machine and the model."""
    ranks = _ranks(model_traits, gpu_bytes)
    if gpu_count is None:
        is_small = model_traits.weights is not None and model_traits.weights <= _CPU_BYTES
        if gpus_here:
            gpu_count = gpus_here
        elif is_small:
            gpu_count = 0
        else:
            gpu_count = ranks
    per_node = None
    if nodes > 1:
        per_node = gpu_count // nodes
    if per_node:  # so that the first variant to be doubled spans two nodes
        while 2 * ranks <= per_node and model_traits.heads % (4 * ranks) == 0:
            ranks *= 2
    can_double = 2 * ranks <= gpu_count
    if not gpu_count:
        needed = 0
    elif can_double:
        needed = 2 * ranks
    else:
        needed = ranks
    return _GpuLayout(ranks, can_double, per_node, needed)


def _as_written(model: str, source: str, suites: Path) -> str:
    """Return the model as its suite names it: a folder by its path from the suites' folder."""
    if source != model and model_files.is_folder(project.written_path(model, Path())):
        return os.path.relpath(source, suites)
    return model


def _guard(model_traits: Traits) -> str:
    """Return the quoted pattern for the files of SGLang that have the model's type in the name."""
    return json.dumps(f"*{model_traits.model_type}*")


def _preset_text(known_as: str, source: str) -> str:
    generation_config = model_files.needed_json(source, "generation_config.json")
    schema_line = "# yaml-language-server: $schema=../preset.schema.json\n"
    return schema_line + presets.starter(known_as, generation_config)


def _twin_texts(name: str, written_model: str, model_traits: Traits) -> tuple[str, str]:
    """Return the text of the twin's suite, which is called `name`, and that of its test."""
    # The shipped suite for this type of model has SGLang's known gaps.
    shipped = f"cpu-{Twin.of_type(model_traits.model_type).model_type}"
    is_shipped = shipped in project.named_suites([project.SHIPPED])
    variants = ["eager"]
    if _has_graph(model_traits) or is_shipped:
        variants.append("bcg")
    suite = starters.render(
        "twin",
        name=name,
        shipped=shipped if is_shipped else "cpu-twin",
        model=json.dumps(Twin(original=written_model).name),
        guard=_guard(model_traits),
        has_graph="bcg" in variants,
    )
    test = starters.render("twin_test", name=name, variants=variants)
    return suite, test


def _names(model: str, source: str, suites: Path) -> tuple[str, str]:
    """Return the name of the suite, and the name that the model's preset goes by.

    If another model's suite has the short name, both come from the last two parts of `source`.
    """
    long_name = "/".join(Path(source).parts[-2:])
    short_name = presets.file_name(model).rpartition("--")[2]
    for words, known_as in ((short_name, model), (long_name, long_name)):
        name = re.sub(r"[^a-z0-9.]+", "-", words.lower()).strip("-.") or "model"
        file = suites / f"{name}.yaml"
        if not file.is_file():
            return name, known_as
        its_model = document.read(file).data.get("model")
        if not its_model or model_files.locate(str(its_model), suites) == source:
            return name, known_as
    raise InputError(Problem("is the suite of another model", Place(file), "rename or remove it"))


def _has_graph(model_traits: Traits) -> bool:
    """Say whether SGLang itself would use a prefill graph. Naming one skips its rules for that."""
    if model_traits.has_kda or model_traits.model_type.startswith("deepseek_v4"):
        return False
    return not model_traits.sees_images or model_traits.graphs_images


def _why_no_twin(model: str, model_traits: Traits) -> str | None:
    """Make the model's twin and return None, or else return why it can have none."""
    if not model_traits.architecture:
        return "its config.json names no architecture"
    if not model_files.needed_bytes(model, "tokenizer_config.json"):
        return "it has no tokenizer"
    return twins.make(Twin(original=model), twins.packages_with_no_build())


def _root() -> Path:
    """Return the project's folder. In SGLang's checkout, it is apart from SGLang's own tests."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "python/sglang").is_dir():
            return folder / project.IN_SGLANG
    return project.own_root()


def _ranks(model_traits: Traits, gpu_bytes: int) -> int:
    """Return the fewest GPUs that hold the weights, as a power of two."""
    ranks = 1
    while (model_traits.weights or 0) > _FOR_WEIGHTS * gpu_bytes * ranks:
        ranks *= 2
    return ranks


def _nodes_for(ranks: int, per_node: int | None) -> int:
    """Return the fewest nodes that share the ranks evenly."""
    nodes = 1
    while per_node and ranks > per_node * nodes:
        nodes *= 2
    return nodes


def _cap(model: str, model_traits: Traits) -> int | None:
    """Return an output cap of the suite's own, or None where the usual one suits the model."""
    preset = presets.known_for(model)
    preset_cap = None
    if preset:
        preset_cap = presets.load_preset(preset).sampling.max_tokens
    if preset_cap:
        cap = preset_cap
    elif model_traits.thinks:
        cap = 8 * _DEFAULT_CAP
    else:
        cap = _DEFAULT_CAP
    if model_traits.context:
        cap = min(cap, model_traits.context // 2)
    usual_cap = preset_cap or _DEFAULT_CAP
    if cap == usual_cap:
        return None
    return cap


def _runner(root: Path, needed: int) -> str | None:
    """Return the smallest runner in the table that has the needed GPUs, going by its name."""
    runners = read_runners(root)
    if not needed:
        return None
    sizes = {}
    for name in runners:
        match = re.match(r"(\d+)-gpu", name)
        if match and int(match[1]) >= needed:
            sizes[name] = (int(match[1]), "large" not in name)  # of two alike, a large one wins
    return min(sizes, key=lambda name: sizes[name], default=None)
