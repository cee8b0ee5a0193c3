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
    name: str  # the suite's
    files: dict[Path, str]
    traits: Traits
    gpus: int  # that its largest variant takes; 0 on a CPU
    runs_here: bool
    twin: str | None  # the name of its twin's suite
    why_no_twin: str | None
    has_test: bool


def start(model: str, gpu_count: int | None, nodes: int = 1) -> Start:
    """`gpu_count` is that of the machine that is to run it; by default, this one.

    With several `nodes`, it is that of all of them.
    """
    if nodes > 1 and (not gpu_count or gpu_count % nodes):
        message = f"--nodes {nodes} needs the number of GPUs on all of them together"
        raise InputError(Problem(message, fix=f"give a multiple of it, such as --gpus {8 * nodes}"))
    source, root = model_files.locate(model, Path()), _root()
    found, visible = traits.read(source, Installed.find([])), gpus.visible()
    ranks = _ranks(found, visible[0].total if visible else _USUAL_GPU_BYTES)
    if gpu_count is None:
        is_small = found.weights is not None and found.weights <= _CPU_BYTES
        gpu_count = len(visible) or (0 if is_small else ranks)
    per_node = gpu_count // nodes if nodes > 1 else None
    if per_node:  # so that the first variant to be doubled spans two nodes
        while 2 * ranks <= per_node and found.heads % (4 * ranks) == 0:
            ranks *= 2
    can_double = 2 * ranks <= gpu_count
    needed = gpu_count and ranks * (2 if can_double else 1)
    suites = root / "configs/suites"
    name, known_as = _names(model, source, suites)
    preset = f"{presets.file_name(known_as)}.yaml"
    is_folder = source != model and model_files.is_folder(project.written_path(model, Path()))
    written, stem = (
        os.path.relpath(source, suites) if is_folder else model,
        re.sub(r"[.-]", "_", name),
    )
    why_no_twin = _why_no_twin(source, found) if needed else _SMALL
    twin = f"{name}-twin" if not why_no_twin else None
    twin_test, has_graph = f"e2e/cpu/test_{stem}_twin.py", _has_graph(found)
    suite = starters.render(
        "suite",
        name=name,
        model=json.dumps(written),
        first_stage=twin and twin_test,
        has_graph=has_graph or not needed,
        preset=json.dumps(f"../presets/{preset}"),
        traits=found,
        guard=json.dumps(f"*{found.model_type}*"),
        on_gpus=bool(needed),
        ranks=ranks,
        can_double=can_double,
        per_node=per_node,
        nodes_for=lambda ranks: _nodes_for(ranks, per_node),
        cap=_cap(known_as, found),
    )
    runner = _runner(root, needed)
    test = starters.render("test", name=name, suite=yaml.safe_load(suite), runner=runner)
    sampling = presets.starter(known_as, model_files.needed_json(source, "generation_config.json"))
    pointer = "# yaml-language-server: $schema=../preset.schema.json\n"
    test_name = f"{'models' if needed else 'cpu'}/test_{stem}.py"
    files = {
        root / "configs/presets" / preset: pointer + sampling,
        suites / f"{name}.yaml": suite,
        root / "registered/e2e" / test_name: test,
        root / "configs/suite.schema.json": json_schema.text("suite"),
        root / "configs/preset.schema.json": json_schema.text("preset"),
    }
    if needed and not runner:  # `check` would refuse a test that no runner can take
        del files[root / "registered/e2e" / test_name]
    if twin:
        shipped = (
            f"cpu-{Twin.of_type(found.model_type).model_type}"  # which has SGLang's known gaps
        )
        is_shipped = shipped in project.named_suites([project.SHIPPED])
        variants = ["eager", "bcg"] if has_graph or is_shipped else ["eager"]
        files[suites / f"{twin}.yaml"] = starters.render(
            "twin",
            name=twin,
            shipped=shipped if is_shipped else "cpu-twin",
            model=json.dumps(Twin(original=written).name),
            guard=json.dumps(f"*{found.model_type}*"),
            has_graph="bcg" in variants,
        )
        test = starters.render("twin_test", name=twin, variants=variants)
        files[root / "registered" / twin_test] = test
    has_test = bool(runner or not needed)
    return Start(name, files, found, needed, needed <= len(visible), twin, why_no_twin, has_test)


def _names(model: str, source: str, suites: Path) -> tuple[str, str]:
    """The suite's, and the model's for its preset. If another model has the first, a longer one."""
    parts = Path(source).parts
    last = presets.file_name(model).rpartition("--")[2]
    for words, known_as in ((last, model), ("/".join(parts[-2:]),) * 2):
        name = re.sub(r"[^a-z0-9.]+", "-", words.lower()).strip("-.") or "model"
        if not (file := suites / f"{name}.yaml").is_file():
            return name, known_as
        its_model = document.read(file).data.get("model")
        if not its_model or model_files.locate(str(its_model), suites) == source:
            return name, known_as
    raise InputError(Problem("is the suite of another model", Place(file), "rename or remove it"))


def _has_graph(found: Traits) -> bool:
    """Whether SGLang itself would use a prefill graph. Naming one skips its rules for that."""
    if found.has_kda or found.model_type.startswith("deepseek_v4"):
        return False
    return not found.sees_images or found.graphs_images


def _why_no_twin(model: str, found: Traits) -> str | None:
    if not found.architecture:
        return "its config.json names no architecture"
    if not model_files.needed_bytes(model, "tokenizer_config.json"):
        return "it has no tokenizer"
    return twins.make(Twin(original=model), twins.packages_with_no_build())


def _root() -> Path:
    """In SGLang's checkout, a folder apart from SGLang's own tests."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "python/sglang").is_dir():
            return folder / project.IN_SGLANG
    return project.own_root()


def _ranks(found: Traits, gpu_bytes: int) -> int:
    """The fewest GPUs that hold the weights."""
    ranks = 1
    while (found.weights or 0) > _FOR_WEIGHTS * gpu_bytes * ranks:
        ranks *= 2
    return ranks


def _nodes_for(ranks: int, per_node: int | None) -> int:
    """The fewest that share the ranks evenly."""
    nodes = 1
    while per_node and ranks > per_node * nodes:
        nodes *= 2
    return nodes


def _cap(model: str, found: Traits) -> int | None:
    """An output cap of the suite's own, where the usual one would not suit the model."""
    known = presets.known_for(model)
    usual = presets.load_preset(known).sampling.max_tokens if known else None
    wanted = usual or (8 * _DEFAULT_CAP if found.thinks else _DEFAULT_CAP)
    cap = min(wanted, (found.context or 2 * wanted) // 2)
    return None if cap == (usual or _DEFAULT_CAP) else cap


def _runner(root: Path, needed: int) -> str | None:
    """The smallest in the table that has the GPUs, going by its name."""
    sizes = {}
    for name in read_runners(root):
        if (count := re.match(r"(\d+)-gpu", name)) and int(count[1]) >= needed:
            sizes[name] = int(count[1]), "large" not in name
    return min(sizes, key=sizes.__getitem__, default=None) if needed else None
