"""Proof that the server has the flags that make a variant what it is."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from graphgate.common import secrets
from graphgate.engine import variables
from graphgate.engine.settings import DECODER_REPLAY, DEFINING, canonical, is_same
from graphgate.launch.server import Server
from graphgate.steps.features.proof import Proof, Witness
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite import layout
from graphgate.suite.values import ArgValue


class LiveSettings(BaseModel):
    """What the server reports for the flags under `expect.settings`."""

    settings: dict[str, Any] = {}


class ServedFlags(BaseModel):
    """What someone else's server reports for the flags of the variant and of the baseline."""

    served: dict[str, Any] | None = None  # None where we launched the server


async def _gather(witness: Witness) -> LiveSettings:
    server = witness.server
    live = _live_values(server, witness.expect.settings)
    if server.tree:
        live = variables.shown_in(server.tree.lines()) | live
    return LiveSettings(settings=live)


def _judge(evidence: LiveSettings, folder: VariantFolder) -> dict[str, Finding]:
    findings = {}
    for flag, wanted in folder.variant.expect.settings.items():
        findings[flag] = _judge_flag(flag, wanted, evidence.settings, folder)
    return findings


SETTINGS = Proof("settings", LiveSettings, _gather, _judge)


def gather_served_flags(server: Server, args: dict[str, ArgValue]) -> ServedFlags:
    """Read these flags from a server that we did not launch with them."""
    if server.tree:
        return ServedFlags()
    return ServedFlags(served=_live_values(server, layout.plain(args)))


def judge_served_flags(evidence: ServedFlags, folder: VariantFolder) -> dict[str, Finding]:
    """Hold someone else's server to the variant's flags, whatever the variant expects.

    A flag that does not make the variant what it is only warns, as SGLang rewrites some flags.
    """
    served = evidence.served
    if served is None:
        return {}
    settings = folder.manifest.settings
    of_baseline = settings.variants[settings.baseline].args
    findings = {}
    for flag, wanted in layout.plain(folder.variant.args).items():
        is_left_to_sglang = wanted == "auto"
        is_unknown_and_off = wanted is False and flag not in served
        if is_left_to_sglang or is_unknown_and_off:
            continue
        findings[flag] = _judge_flag(flag, wanted, served, folder)
        is_essential = canonical(flag) in DEFINING or of_baseline.get(flag) != wanted
        if findings[flag].verdict == "error" and not is_essential:
            findings[flag].verdict = "warn"
    return findings | _judge_left_out_flags(served, folder)


def _judge_left_out_flags(served: dict[str, Any], folder: VariantFolder) -> dict[str, Finding]:
    """Find the baseline's flags that the variant leaves out, and that the server has all the same.

    The baseline's value may be SGLang's default. So the server is in doubt only if no flag of the
    variant's own tells the two apart.
    """
    baseline = folder.manifest.settings.baseline
    of_baseline = folder.manifest.settings.variants[baseline].args
    for flag, value in folder.variant.args.items():
        if of_baseline.get(flag) != value:
            return {}
    findings = {}
    for flag, value in of_baseline.items():
        is_left_out = value and flag not in folder.variant.args
        if is_left_out and flag in served and is_same(value, served[flag]):
            findings[flag] = finding(
                "error", "setting_of_baseline", flag=flag, live=served[flag], baseline=baseline
            )
    return findings


def _judge_flag(
    flag: str, wanted: ArgValue, live: Mapping[str, Any], folder: VariantFolder
) -> Finding:
    """Judge one flag by the values that the server reports."""
    if flag not in live:
        if folder.manifest.base_url and variables.standing_for(flag, wanted):
            return finding("warn", "setting_not_reported", flag=flag)  # only its log could tell
        return finding("error", "setting_not_reported", flag=flag)
    if not is_same(wanted, live[flag]):
        return finding("error", "setting_differs", flag=flag, wanted=wanted, live=live[flag])
    if flag == DECODER_REPLAY and wanted:
        return finding("pass", "only_configured")
    return finding("pass", "setting_held", live=live[flag])


def _live_values(server: Server, wanted: dict[str, ArgValue]) -> dict[str, Any]:
    """Return the server's values for these flags, with no secret among them.

    Secrets all look alike once they are hidden, so they are compared here.
    """
    live = server.info.settings(wanted)
    hidden = dict(secrets.hide_in(live))
    for flag, value in live.items():
        if hidden[flag] == value:
            continue
        if is_same(wanted[flag], value):
            hidden[flag] = secrets.hide_in(wanted[flag], flag)
        else:
            hidden[flag] = "another value"
    return hidden
