"""Checks that each variant's nodes, roles and adapter could answer, and its job be submitted."""

import importlib.util
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from graphgate.engine import flags
from graphgate.engine.settings import Settings
from graphgate.errors import Problem
from graphgate.model import files as model_files
from graphgate.plan import jobs, processes
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks
from graphgate.steps import prerequisites
from graphgate.suite import layout
from graphgate.suite.load import Variant
from graphgate.twins import adapters

_ROLES_THAT_ANSWER = ("", "encoder language", "decode prefill", "decode encoder prefill")
_ALIKE_IN_PREFILL_AND_DECODE = ("page-size", "kv-cache-dtype", "disaggregation-transfer-backend")


class _Flaw(NamedTuple):
    """A problem of one variant, before its place in the suite's file has been looked up."""

    key: str  # what to point at; empty for the variant itself
    message: str
    fix: str


def check(outline: Outline, remarks: Remarks, *, to_run: bool) -> None:
    """Check each variant's layout, and the suite's options for Slurm."""
    for variant in outline.variants.values():
        remarks.problems += faults(outline, variant)
        needs_router = "prefill" in layout.roles(variant.args) and outline.runs_installed_sglang
        if to_run and needs_router and not importlib.util.find_spec("sglang_router"):
            message = f"{variant.name} needs SGLang's router, which is not installed"
            fix = "pip install sglang-router"
            remarks.problems.append(Problem(message, variant.places[""], fix))
    _check_slurm(outline, remarks, to_run=to_run)


def _check_slurm(outline: Outline, remarks: Remarks, *, to_run: bool) -> None:
    options = outline.slurm
    if options is None:
        return
    for key, value in options.items():
        place = outline.suite.place("slurm", key.replace("-", "_"))
        if key in jobs.OURS:
            fix = "give the variant `nodes`" if key == "nodes" else "remove it"
            remarks.problems.append(Problem(f"sbatch's `{key}` is set by graphgate", place, fix))
        elif " " in key or not "".join(flags.words(key, value)).isprintable():
            remarks.problems.append(Problem(f"`{key}` is not one option on one line", place))
    if outline.uses_gpus is None and "gpu" not in str(options):
        note = "its jobs ask for no GPU, as graphgate can't tell what its `command` needs"
        remarks.notes.append(f"{note}. Add `gpus_per_node` under `slurm`")
    if to_run and not shutil.which("sbatch"):
        fix = "run it on the cluster's login node, or here with --set slurm=null"
        place = outline.suite.place("slurm")
        remarks.problems.append(Problem("there is no program `sbatch`", place, fix))


def faults(outline: Outline, variant: Variant) -> list[Problem]:
    """Return the reasons for which a variant's layout could never answer."""
    flaws = [
        *_of_roles(outline, variant),
        *_of_nodes(outline, variant),
        *_of_slurms_gpus(outline, variant),
        *_of_adapter(outline, variant),
    ]
    problems = []
    for flaw in dict.fromkeys(flaws):
        place = variant.places.get(flaw.key, variant.places.get(""))
        problems.append(Problem(f"{variant.name}: {flaw.message}", place, flaw.fix))
    return problems


def _of_roles(outline: Outline, variant: Variant) -> Iterator[_Flaw]:
    roles = layout.roles(variant.args)
    if " ".join(roles) not in _ROLES_THAT_ANSWER:
        fix = "give encoder and language, or prefill and decode, or those two and encoder"
        yield _Flaw("roles", f"a server of {' and '.join(roles)} alone can't answer", fix)
        return
    for needed in prerequisites(variant.expect):
        if needed.role and needed.role not in roles:
            message = f"it expects `{needed.key}`, and has no {needed.role} role"
            yield _Flaw("", message, "add `roles`")
    if not roles:
        yield from _of_a_lone_server(outline, variant)
        return
    config = outline.model_config
    if "encoder" in roles and config and not model_files.has_vision(config):
        yield _Flaw("roles", "the model has no image encoder to serve apart", "remove the role")
    if "prefill" in roles:
        yield from _of_prefill_and_decode(variant)
    for key in variant.args:
        flag = layout.without_role(key)
        if flag in processes.SET_FOR_ROLES:
            yield _Flaw(key, f"`{flag}` is set by graphgate", "remove it")


def _of_a_lone_server(outline: Outline, variant: Variant) -> Iterator[_Flaw]:
    """Find the flags that make a server with no `roles` one half of a split one.

    A server that names a router or an encoder elsewhere may answer, but these never do.
    """
    if not outline.wraps_sglang:
        return
    settings = Settings(variant.args)
    halving = []
    if settings.text("disaggregation-mode") in ("prefill", "decode"):
        halving.append("disaggregation-mode")
    if settings.on("encoder-only"):
        halving.append("encoder-only")
    for flag in halving:
        yield _Flaw(flag, f"a server with `{flag}` can't answer alone", "use `roles` in its place")


def _of_prefill_and_decode(variant: Variant) -> Iterator[_Flaw]:
    prefill = Settings(layout.plain(variant.args, "prefill"))
    decode = Settings(layout.plain(variant.args, "decode"))
    for flag in _ALIKE_IN_PREFILL_AND_DECODE:
        if prefill.args.get(flag) != decode.args.get(flag):
            message = f"prefill and decode must have the same `{flag}`"
            yield _Flaw("roles", message, "set it in `args`")
    if Settings(variant.args).api_key:
        yield _Flaw("api-key", "SGLang's router would not pass the `api-key` on", "remove it")


def _of_nodes(outline: Outline, variant: Variant) -> Iterator[_Flaw]:
    for role in layout.servers(variant.args):
        nodes = layout.nodes(variant.args, role)
        settings = Settings(layout.plain(variant.args, role))
        if nodes == 1:
            awaits_others = settings.size("nnodes") > 1 and outline.runs_installed_sglang
            if awaits_others and not settings.on("dist-init-addr"):
                message = "with `nnodes`, it would wait for ever"
                yield _Flaw("nnodes", message, "use `nodes` in its place")
            continue
        for flag in processes.SET_FOR_NODES:
            if flag in settings.args:
                yield _Flaw(flag, f"`{flag}` is set by graphgate", "remove it")
        ranks = settings.size("tp-size") * settings.size("pp-size")
        if ranks % nodes:
            message = f"tp-size times pp-size is {ranks}, which {nodes} nodes can't share"
            yield _Flaw("nodes", message, "change one of them")
        if settings.replicas > 1:
            yield _Flaw("nodes", "SGLang spreads no `dp-size` over nodes", "use attn-dp-size")


def _of_slurms_gpus(outline: Outline, variant: Variant) -> Iterator[_Flaw]:
    """Find where the variant needs more GPUs than the suite's `slurm` asks for."""
    if not (outline.slurm and outline.uses_gpus):
        return
    needs = [process.gpus for process in processes.of(variant)]
    per_node = outline.gpus_per_node
    for need in needs:
        if per_node and need > per_node:
            message = f"it needs {need} GPUs on one node, and `slurm` asks for {per_node}"
            yield _Flaw("", message, "give it more `nodes`")
    in_all = str(outline.slurm.get("gpus")).rpartition(":")[2]
    if in_all.isdigit() and int(in_all) < sum(needs):
        message = f"it needs {sum(needs)} GPUs, and `slurm` asks for {in_all}"
        yield _Flaw("", message, "raise `gpus`")


def _of_adapter(outline: Outline, variant: Variant) -> Iterator[_Flaw]:
    wanted = variant.args.get(layout.ADAPTER)
    if wanted and outline.suite.spec.oracle and outline.base_url:
        yield _Flaw("adapter", "the oracle lacks that server's adapter", "set `oracle: null`")
    paths: list[str] = []
    for role in layout.servers(variant.args):
        if role == "encoder" or outline.base_url:
            continue
        settings = Settings(layout.plain(variant.args, role))
        paths += settings.adapters.values()
        served = adapters.served(outline.model, settings)
        if wanted and wanted not in served:
            message = f"`lora-paths` has no adapter `{wanted}`"
            yield _Flaw("adapter", message, f"add {wanted}=FOLDER to it")
        elif variant.expect.adapter and not served:
            yield _Flaw("", "it expects an adapter, and has none", "add `lora-paths` to its `args`")
    if not outline.runs_installed_sglang:
        return
    for path in paths:
        folder = outline.working_folder / path
        is_local = folder.exists() or not model_files.is_hub_id(path)
        if is_local and not (folder / adapters.CONFIG).exists():
            message = f"there is no adapter in {path}"
            yield _Flaw("lora-paths", message, "give its folder, or a Hub id")
