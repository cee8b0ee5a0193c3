"""Do the model, the output caps and the command fit this machine?"""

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
from graphgate.plan import Plan
from graphgate.twins.twin import Twin


def check(plan: Plan, problems: list[Problem], *, to_run: bool) -> int | None:
    """Returns hf-mem's estimate of the weights, where there is one."""
    if plan.suite.spec.largest_image and not all(map(plan.largest_image, plan.variants.values())):
        message = f"the image processor of {plan.model} could not be read, or states no limit"
        fix = "set `largest_image: {max_pixels: N}`"
        problems.append(Problem(message, plan.suite.place("largest_image"), fix))
    if plan.base_url:
        return None
    _check_caps(plan, problems)
    if not plan.runs_installed_sglang:
        program = flags.command(plan.launcher, plan.model, {}, ())[0]
        program = str(plan.working_folder / program) if os.sep in program else program
        if to_run and not shutil.which(program):
            place = plan.suite.place("server", "command")
            problems.append(Problem(f"there is no program `{program}`", place, "check its path"))
        return None
    if plan.twin:
        if plan.launcher != flags.CPU_LAUNCHER:
            message, fix = f"only graphgate_cpu serves {plan.model}", "remove `command`"
            problems.append(Problem(message, plan.suite.place("server", "command"), fix))
    elif not (Path(plan.model).is_dir() or model_files.is_hub_id(plan.model)):
        fix = "give a folder, relative to the suite, or a Hub id"
        problems.append(Problem(f"there is no folder {plan.model}", plan.suite.place("model"), fix))
    elif plan.model_config is None:
        try:
            model_files.needed_json(plan.model, "config.json")
            why = "it has no config.json"
        except InputError as error:
            why = error.problems[0].message
        plan.unchecked.append(f"the model and the output caps, as {why}")
    if lack := lack_of_gpus(plan):
        if to_run:
            problems.append(Problem(lack, plan.suite.place("server"), "run it on a larger machine"))
        else:
            plan.notes.append(lack)
    weights = _weights(plan.model) if plan.model_config and (to_run or gpus.visible()) else None
    if any(map(plan.gpus, plan.variants.values())) and not (weights and gpus.visible()):
        plan.unchecked.append("whether the weights fit the GPUs")
    for name, variant in plan.variants.items():
        one_copy = plan.gpus(variant) // Settings(variant.args).replicas
        room = sum(gpu.total for gpu in gpus.visible(variant.env)[:one_copy])
        if weights and 0 < room < weights:
            sizes = f"{weights / 2**30:.1f} GiB by hf-mem, and its GPUs have {room / 2**30:.1f} GiB"
            plan.notes.append(
                f"{name}: the weights can't fit unless some stay on the host: {sizes}"
            )
    return weights


def lack_of_gpus(plan: Plan) -> str | None:
    for name, variant in plan.variants.items():
        needed = plan.of(name).gpus(variant)
        if needed and needed > (found := len(gpus.visible(variant.env))):
            return f"{name} needs {needed} GPU{'s' * (needed > 1)}, and this machine shows {found}"
    return None


def _check_caps(plan: Plan, problems: list[Problem]) -> None:
    for variant in plan.variants.values():
        context = Settings(variant.args).context_length
        context = context or model_files.context_length(plan.model_config)
        for name, planned in plan.evals.items():
            if context and (cap := planned.sampling["max_tokens"]) >= context:
                message = f"{name}'s output cap of {cap} leaves no room in a context of {context}"
                place = plan.suite.place("evals", name, "max_tokens")
                problems.append(Problem(message, place, "lower `max_tokens`"))


def _weights(model: str) -> int | None:
    """hf-mem reads only the Hub. Its KV figure is for one sequence, and is of no use here."""
    if Path(model).is_dir() or Twin.named(model) or not importlib.util.find_spec("hf_mem"):
        return None
    cached = cache.folder() / "weights" / model.replace("/", "--")
    with contextlib.suppress(OSError, ValueError):
        return int(cached.read_text())
    import hf_mem

    try:
        estimate = int(asyncio.run(asyncio.wait_for(hf_mem.arun(model_id=model), 20)).memory)
        files.write_atomic(cached, str(estimate))
    except Exception:  # an estimate is a courtesy; whatever stops it must not stop the run
        return None
    return estimate
