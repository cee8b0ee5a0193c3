"""Could each variant's nodes, roles and adapter ever answer, and could its job be submitted?"""

import importlib.util
import json
import shutil
from collections.abc import Iterator

from graphgate.engine import flags
from graphgate.engine.settings import Settings
from graphgate.errors import Problem
from graphgate.model import files as model_files
from graphgate.plan import Plan, jobs, processes
from graphgate.suite import layout
from graphgate.suite.load import Variant

_SOUND = ("", "encoder language", "decode prefill", "decode encoder prefill")
_ALIKE_IN_BOTH = ("page-size", "kv-cache-dtype", "disaggregation-transfer-backend")
_FOR_ROLE = {"encoder": "encoder", "kv_transfer": "decode"}  # by key of `expect`

Fault = tuple[str, str, str]  # the key to point at, what is wrong, and the fix


def check(plan: Plan, problems: list[Problem], *, to_run: bool) -> None:
    for variant in plan.variants.values():
        problems += faults(plan, variant)
        needs_router = "prefill" in layout.roles(variant.args) and plan.runs_installed_sglang
        if to_run and needs_router and not importlib.util.find_spec("sglang_router"):
            message = f"{variant.name} needs SGLang's router, which is not installed"
            problems.append(Problem(message, variant.places[""], "pip install sglang-router"))
    for key, value in (plan.slurm or {}).items():
        place = plan.suite.place("slurm", key.replace("-", "_"))
        if key in jobs.OURS:
            fix = "give the variant `nodes`" if key == "nodes" else "remove it"
            problems.append(Problem(f"sbatch's `{key}` is set by graphgate", place, fix))
        elif " " in key or not "".join(flags.words(key, value)).isprintable():
            problems.append(Problem(f"`{key}` is not one option on one line", place))
    if plan.slurm is not None and plan.uses_gpus is None and "gpu" not in str(plan.slurm):
        note = "its jobs ask for no GPU, as graphgate can't tell what its `command` needs"
        plan.notes.append(f"{note}. Add `gpus_per_node` under `slurm`")
    if to_run and plan.slurm is not None and not shutil.which("sbatch"):
        fix = "run it on the cluster's login node, or here with --set slurm=null"
        problems.append(Problem("there is no program `sbatch`", plan.suite.place("slurm"), fix))


def faults(plan: Plan, variant: Variant) -> list[Problem]:
    found = [*_of_roles(plan, variant), *_of_nodes(plan, variant), *_of_adapter(plan, variant)]
    problems = []
    for key, message, fix in dict.fromkeys(found):
        place = variant.places.get(key, variant.places.get(""))
        problems.append(Problem(f"{variant.name}: {message}", place, fix))
    return problems


def _of_roles(plan: Plan, variant: Variant) -> Iterator[Fault]:
    roles, settings = layout.roles(variant.args), Settings(variant.args)
    if " ".join(roles) not in _SOUND:
        fix = "give encoder and language, or prefill and decode, or those two and encoder"
        yield "roles", f"a server of {' and '.join(roles)} alone can't answer", fix
        return
    for key, role in _FOR_ROLE.items():
        if getattr(variant.expect, key) and role not in roles:
            yield "", f"it expects `{key}`, and has no {role} role", "add `roles`"
    if "encoder" in roles and plan.model_config and not model_files.has_vision(plan.model_config):
        yield "roles", "the model has no image encoder to serve apart", "remove the role"
    if "prefill" in roles:
        both = [Settings(layout.plain(variant.args, role)) for role in ("prefill", "decode")]
        for flag in _ALIKE_IN_BOTH:
            if both[0].args.get(flag) != both[1].args.get(flag):
                yield "roles", f"prefill and decode must have the same `{flag}`", "set it in `args`"
        if settings.api_key:
            yield "api-key", "SGLang's router would not pass the `api-key` on", "remove it"
    elif not (roles or plan.base_url) and plan.wraps_sglang:
        # One that names a router or an encoder elsewhere may answer, but these two never do.
        is_half = settings.text("disaggregation-mode") in ("prefill", "decode")
        for flag in ["disaggregation-mode"] * is_half + ["encoder-only"] * settings.on(
            "encoder-only"
        ):
            yield flag, f"a server with `{flag}` can't answer alone", "use `roles` in its place"
    for key in variant.args if roles else ():
        if layout.without_role(key) in processes.SET_FOR_ROLES:
            yield key, f"`{layout.without_role(key)}` is set by graphgate", "remove it"


def _of_nodes(plan: Plan, variant: Variant) -> Iterator[Fault]:
    for role in layout.servers(variant.args):
        count, settings = (
            layout.nodes(variant.args, role),
            Settings(layout.plain(variant.args, role)),
        )
        if count == 1:
            is_alone = settings.size("nnodes") > 1 and plan.launcher in flags.LAUNCHERS
            if is_alone and not (settings.on("dist-init-addr") or plan.base_url):
                yield "nnodes", "with `nnodes`, it would wait for ever", "use `nodes` in its place"
            continue
        for flag in settings.args.keys() & processes.SET_FOR_NODES:
            yield flag, f"`{flag}` is set by graphgate", "remove it"
        if (ranks := settings.size("tp-size") * settings.size("pp-size")) % count:
            message = f"tp-size times pp-size is {ranks}, which {count} nodes can't share"
            yield "nodes", message, "change one of them"
        if settings.replicas > 1:
            yield "nodes", "SGLang spreads no `dp-size` over nodes", "use attn-dp-size"
    room = plan.gpus_per_node
    for process in processes.of(variant) if room and plan.uses_gpus else ():
        if room and process.gpus > room:
            message = f"it needs {process.gpus} GPUs on one node, and `slurm` asks for {room}"
            yield "", message, "give it more `nodes`"
    in_all, needed = str((plan.slurm or {}).get("gpus")).rpartition(":")[2], processes.of(variant)
    if plan.uses_gpus and in_all.isdigit() and int(in_all) < (count := sum(p.gpus for p in needed)):
        yield "", f"it needs {count} GPUs, and `slurm` asks for {in_all}", "raise `gpus`"


def _of_adapter(plan: Plan, variant: Variant) -> Iterator[Fault]:
    wanted = variant.args.get(layout.ADAPTER)
    if variant.expect.adapter and not wanted:
        yield "", "it expects an adapter, and names none", "add `adapter: NAME`"
    if wanted and plan.suite.spec.oracle:
        yield "adapter", "the oracle has no adapter", "set `oracle: null`"
    paths = list[str]()
    for role in {*layout.servers(variant.args)} - {"encoder"}:
        adapters = _adapters(Settings(layout.plain(variant.args, role)))
        paths += adapters.values()
        if wanted and not plan.base_url and wanted not in adapters:
            yield "adapter", f"`lora-paths` has no adapter `{wanted}`", f"add {wanted}=FOLDER to it"
    for path in paths if plan.runs_installed_sglang else ():
        folder = plan.working_folder / path
        is_local = folder.exists() or not model_files.is_hub_id(path)
        if is_local and not (folder / "adapter_config.json").exists():
            yield "lora-paths", f"there is no adapter in {path}", "give its folder, or a Hub id"


def _adapters(settings: Settings) -> dict[str, str]:
    """By name. SGLang takes PATH, NAME=PATH, or the same in JSON."""
    listed, adapters = settings.args.get("lora-paths") or [], {}
    for entry in listed if isinstance(listed, list) else [str(listed)]:
        try:
            given = json.loads(entry)
            adapters[given["lora_name"]] = given["lora_path"]
        except (ValueError, LookupError, TypeError):
            name, _, path = entry.partition("=")
            adapters[name] = path or name
    return adapters
