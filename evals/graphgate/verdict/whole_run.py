"""The findings that belong to no one variant. They can leave a run without a verdict."""

from collections import defaultdict

from graphgate.store.records import Manifest
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder


def missing_parts(manifest: Manifest) -> list[Finding]:
    """Find what the run lacks: a shard, any variant at all, or the end of a test class."""
    findings = []
    for problem in manifest.problems:
        findings.append(finding("error", "not_merged", problem=problem))
    needs_no_server = manifest.scope and manifest.change  # the change itself is judged
    if not (manifest.steps or needs_no_server):
        findings.append(finding("error", "no_variant"))
    if manifest.unfinished:
        findings.append(finding("error", "class_unfinished"))
    return findings


def mixed_servers(servers: list[VariantFolder]) -> list[Finding]:
    """Find servers that should have run the same SGLang, or the same weights, and did not.

    A variant is meant to run another SGLang if it has its own PYTHONPATH or command, and other
    weights if it has its own model or `revision`.
    """
    # Each holds groups of variants that should agree, with what each variant's server reported.
    engines: dict[tuple[object, ...], dict[str, str]] = defaultdict(dict)
    weights: dict[tuple[object, ...], dict[str, str]] = defaultdict(dict)
    for server in servers:
        variant = server.variant
        if server.state.sglang_version:
            wanted_engine = (variant.env.get("PYTHONPATH"), *(variant.launcher or ()))
            engines[wanted_engine][server.name] = server.state.sglang_version
        if server.state.resolved.get("revision"):
            wanted_weights = (server.model, variant.args.get("revision"))
            weights[wanted_weights][server.name] = server.state.resolved["revision"]

    findings = []
    for versions in engines.values():
        if len(set(versions.values())) > 1:
            findings.append(finding("error", "mixed_engines", versions=versions))
    for revisions in weights.values():
        if len(set(revisions.values())) > 1:
            findings.append(finding("error", "mixed_weights", versions=revisions))
    return findings


def about_the_builds(manifest: Manifest) -> list[Finding]:
    """Find two builds that do not differ, or that differ in what an overlay can't carry."""
    ours = manifest.engine
    theirs = manifest.against
    if not (ours and theirs):
        return []
    is_same_code = ours.code is not None and ours.code == theirs.code
    compiled_parts = ours.not_covered(theirs)
    if compiled_parts and is_same_code:  # so nothing of the change was tested
        return [finding("error", "not_covered", parts=compiled_parts)]
    if compiled_parts:
        return [finding("warn", "not_covered", parts=compiled_parts)]
    if is_same_code:
        return [finding("warn", "same_code", against=theirs.ref)]
    return []
