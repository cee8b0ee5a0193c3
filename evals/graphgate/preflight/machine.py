"""Checks that the model, the output caps and the command fit this machine."""

import asyncio
import contextlib
import importlib.util
import os
import shutil
from pathlib import Path

from graphgate.common import cache, files
from graphgate.engine import flags
from graphgate.engine.settings import Settings
from graphgate.errors import InputError, Problem
from graphgate.launch import gpus
from graphgate.model import files as model_files
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks

_GIB = 2**30
_ESTIMATE_SECONDS = 20


def check(outline: Outline, remarks: Remarks, *, to_run: bool) -> int | None:
    """Check all of that, and return hf-mem's estimate of the weights, where there is one."""
    _check_largest_image(outline, remarks)
    if outline.base_url:
        return None
    _check_caps(outline, remarks)
    if not outline.runs_installed_sglang:
        if to_run:
            _check_program(outline, remarks)
        return None
    _check_model(outline, remarks)
    lack = lack_of_gpus(outline)
    if lack and to_run:
        place = outline.suite.place("server")
        remarks.problems.append(Problem(lack, place, "run it on a larger machine"))
    elif lack:
        remarks.notes.append(lack)
    weights = None
    if outline.model_config and not outline.twin and (to_run or gpus.visible()):
        weights = _estimate_weights(outline.model)
    _check_weights(outline, weights, remarks)
    return weights


def lack_of_gpus(outline: Outline) -> str | None:
    """Describe the first variant that needs more GPUs than this machine shows it."""
    for name, variant in outline.variants.items():
        needed = outline.of(name).gpus(variant)
        if not needed:
            continue
        shown = len(gpus.visible(variant.env))
        if needed > shown:
            noun = "GPUs" if needed > 1 else "GPU"
            return f"{name} needs {needed} {noun}, and this machine shows {shown}"
    return None


def _check_largest_image(outline: Outline, remarks: Remarks) -> None:
    if not outline.suite.spec.largest_image:
        return
    if not all(outline.largest_image(variant) for variant in outline.variants.values()):
        message = f"the image processor of {outline.model} could not be read, or states no limit"
        fix = "set `largest_image: {max_pixels: N}`"
        remarks.problems.append(Problem(message, outline.suite.place("largest_image"), fix))


def _check_caps(outline: Outline, remarks: Remarks) -> None:
    """Refuse an eval whose output cap leaves no room for a prompt."""
    for variant in outline.variants.values():
        context = Settings(variant.args).context_length
        if not context:
            context = model_files.context_length(outline.model_config)
        for name, planned in outline.evals.items():
            cap = planned.sampling["max_tokens"]
            if context and cap >= context:
                message = f"{name}'s output cap of {cap} leaves no room in a context of {context}"
                place = outline.suite.place("evals", name, "max_tokens")
                remarks.problems.append(Problem(message, place, "lower `max_tokens`"))


def _check_program(outline: Outline, remarks: Remarks) -> None:
    """Refuse a command of the suite's own whose program is not there."""
    program = flags.command(outline.launcher, outline.model, {}, ())[0]
    if os.sep in program:
        program = str(outline.working_folder / program)
    if not shutil.which(program):
        place = outline.suite.place("server", "command")
        message = f"there is no program `{program}`"
        remarks.problems.append(Problem(message, place, "check its path"))


def _check_model(outline: Outline, remarks: Remarks) -> None:
    """Refuse a model that SGLang would not find, and say so if its config can't be read."""
    model = outline.model
    if outline.twin:
        if outline.launcher != flags.CPU_LAUNCHER:
            message = f"only graphgate_cpu serves {model}"
            place = outline.suite.place("server", "command")
            remarks.problems.append(Problem(message, place, "remove `command`"))
    elif not (Path(model).is_dir() or model_files.is_hub_id(model)):
        fix = "give a folder, relative to the suite, or a Hub id"
        place = outline.suite.place("model")
        remarks.problems.append(Problem(f"there is no folder {model}", place, fix))
    elif outline.model_config is None:
        try:
            model_files.needed_json(model, "config.json")
            why = "it has no config.json"
        except InputError as error:
            why = error.problems[0].message
        remarks.unchecked.append(f"the model and the output caps, as {why}")


def _check_weights(outline: Outline, weights: int | None, remarks: Remarks) -> None:
    """Note each variant whose GPUs are too small for one copy of the weights."""
    takes_gpus = any(outline.gpus(variant) for variant in outline.variants.values())
    if takes_gpus and not (weights and gpus.visible()):
        remarks.unchecked.append("whether the weights fit the GPUs")
    if not weights:
        return
    for name, variant in outline.variants.items():
        gpus_per_copy = outline.gpus(variant) // Settings(variant.args).replicas
        room = sum(gpu.total for gpu in gpus.visible(variant.env)[:gpus_per_copy])
        if 0 < room < weights:
            sizes = f"{weights / _GIB:.1f} GiB by hf-mem, and its GPUs have {room / _GIB:.1f} GiB"
            note = f"{name}: the weights can't fit unless some stay on the host: {sizes}"
            remarks.notes.append(note)


def _estimate_weights(model: str) -> int | None:
    """Ask hf-mem for the size of a Hub model's weights, in bytes.

    Its figure for the KV cache is for one sequence, and is of no use here.
    """
    if Path(model).is_dir() or not importlib.util.find_spec("hf_mem"):
        return None
    cached = cache.folder() / "weights" / model.replace("/", "--")
    with contextlib.suppress(OSError, ValueError):
        return int(cached.read_text())
    import hf_mem

    try:
        asking = asyncio.wait_for(hf_mem.arun(model_id=model), _ESTIMATE_SECONDS)
        estimate = int(asyncio.run(asking).memory)
        files.write_atomic(cached, str(estimate))
    except Exception:  # an estimate is a courtesy; whatever stops it must not stop the run
        return None
    return estimate
