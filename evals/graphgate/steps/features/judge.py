"""One finding for each feature. One that never ran is an error."""

import math
from typing import Any

from graphgate.engine.settings import DECODER_REPLAY, DEFINING, canonical, is_same
from graphgate.steps.evals.ask import EvalState
from graphgate.steps.features.ask import Evidence
from graphgate.store.answers import Answers
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite import layout
from graphgate.suite.values import ArgValue

_ADAPTER_AT_LEAST = 0.001  # nats


def expected(own: VariantFolder, seen: Evidence) -> dict[str, Finding]:
    expect, findings = own.variant.expect, {}
    for flag, wanted in expect.settings.items():
        findings[flag] = _setting(flag, wanted, seen.settings)
    if expect.prefill_graph:
        findings["prefill_graph"] = _prefill_graph(seen)
    if expect.decode_graph:
        findings["decode_graph"] = _decode_graph(seen.decode_passes)
    if expect.replayed_tokens:
        findings["replayed_tokens"] = _replayed_tokens(seen.replayed_tokens)
    if expect.encoder:
        findings["encoder"] = (
            finding("pass", "encoder_ran") if seen.encoded else finding("error", "encoder_idle")
        )
    if expect.kv_transfer:
        findings["kv_transfer"] = _transfer(seen.transfers)
    if expect.adapter:
        findings["adapter"] = _adapter(seen)
    if expect.draft_acceptance:
        for name, length in _accept_lengths(own, seen).items():
            if length and length > 1:
                findings[name] = finding("pass", "drafts_accepted", length=length)
            else:
                findings[name] = finding("error", "no_draft_accepted", length=length)
    return findings


def _transfer(count: int | None) -> Finding:
    if count:
        return finding("pass", "feature_ran", feature="the KV transfer", count=count)
    return finding(
        "error", "feature_idle", feature="the KV transfer", has_metrics=count is not None
    )


def _adapter(seen: Evidence) -> Finding:
    if (seen.adapter_drift or 0) > _ADAPTER_AT_LEAST + 3 * (seen.repeat_drift or 0):
        return finding("pass", "adapter_used", drift=seen.adapter_drift)
    return finding("error", "adapter_idle")


def served_flags(own: VariantFolder, seen: Evidence) -> dict[str, Finding]:
    """Someone else's server must have the flags that make this variant what it is.

    The others only warn, as SGLang rewrites some of them.
    """
    if seen.served is None:
        return {}
    settings, findings = own.manifest.settings, {}
    shared = settings.variants[settings.baseline].args
    for flag, wanted in layout.plain(own.variant.args).items():
        is_left_to_sglang = wanted == "auto"
        is_unknown_and_off = wanted is False and flag not in seen.served
        if is_left_to_sglang or is_unknown_and_off:
            continue
        findings[flag] = _setting(flag, wanted, seen.served)
        is_essential = canonical(flag) in DEFINING or shared.get(flag) != wanted
        if findings[flag].verdict == "error" and not is_essential:
            findings[flag].verdict = "warn"
    # A flag that the variant leaves out may default to the baseline's value. That is in doubt
    # only if no flag of its own tells the two apart.
    has_its_own = any(shared.get(flag) != value for flag, value in own.variant.args.items())
    for flag, theirs in shared.items():
        is_left_out = theirs and flag not in own.variant.args and not has_its_own
        if is_left_out and flag in seen.served and is_same(theirs, seen.served[flag]):
            facts = {"flag": flag, "live": seen.served[flag], "baseline": settings.baseline}
            findings[flag] = finding("error", "setting_of_baseline", **facts)
    return findings


def _setting(flag: str, wanted: ArgValue, live: dict[str, Any]) -> Finding:
    if flag not in live:
        return finding("error", "setting_not_reported", flag=flag)
    if not is_same(wanted, live[flag]):
        return finding("error", "setting_differs", flag=flag, wanted=wanted, live=live[flag])
    if flag == DECODER_REPLAY and wanted:
        return finding("pass", "only_configured")
    return finding("pass", "setting_held", live=live[flag])


def _prefill_graph(seen: Evidence) -> Finding:
    if seen.graph_passes is None:
        return finding("error", "no_metrics")
    graph, eager = seen.graph_passes
    # A prompt's last chunk may be short, and hold no image. So one request must have had no eager
    # batch at all, which it has if there are fewer of those than requests.
    facts = {"graph": graph, "eager": eager} | ({} if seen.with_images else {"on_text": True})
    if graph > 0 and eager < (seen.graph_requests or math.inf):
        return finding("pass", "graph_ran", **facts)
    return finding("error", "graph_fell_back", **facts)


def _decode_graph(passes: tuple[int, int] | None) -> Finding:
    if passes and passes[0] > passes[1]:
        return finding("pass", "feature_ran", feature="the decode graph", count=passes[0])
    return finding("error", "feature_idle", feature="the decode graph", has_metrics=bool(passes))


def _replayed_tokens(count: int | None) -> Finding:
    if count is None:
        return finding("warn", "replay_log_not_ours")
    if not count:
        return finding("error", "nothing_replayed")
    return finding("pass", "tokens_replayed", count=count)


def _accept_lengths(own: VariantFolder, seen: Evidence) -> dict[str, float | None]:
    """One for each eval that has answers, or else that of this step's own request."""
    servers_own, lengths = own.read(EvalState).accept_lengths, {}
    for name, record in own.evals.items():
        answers = Answers.of_variant(own, name)
        if answers and answers.by_id and record.scoring == "answer":
            lengths[f"draft_acceptance {name}"] = _mean_length(answers) or servers_own.get(name)
    return lengths or {"draft_acceptance": seen.accept_length}


def _mean_length(answers: Answers) -> float | None:
    """From each reply's own figure, which no flush resets and no other eval dilutes."""
    tokens, passes = 0, 0.0
    for (answer,) in answers.by_id.values():
        if answer.accept_length:
            tokens += answer.completion_tokens
            passes += answer.completion_tokens / answer.accept_length
    return tokens / passes if passes else None
