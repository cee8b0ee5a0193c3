"""Did the features that a variant expects really run? And did its paired regressions hold?"""

import json
import math
from collections.abc import Mapping
from typing import Any

from graphgate.engine.settings import DECODER_REPLAY
from graphgate.judge.results import Check
from graphgate.store.records import Answer, Evidence, RegressionRun, VariantState
from graphgate.suite.schema import Expect
from graphgate.suite.values import ArgValue


def judge_regression(run: RegressionRun) -> Check:
    """A test that could not run says that SGLang's internals moved, not that it has the bug."""
    if run.failed:
        reason = f"{len(run.failed)} CPU regressions are red, the first {run.failed[0]}"
        return Check(verdict="fail", reason=reason)
    if run.errors or not run.passed:
        cause = run.errors[0] if run.errors else "it holds no test"
        return Check(verdict="warn", reason=f"could not run on this SGLang: {cause}")
    return Check(verdict="pass", reason=f"{run.passed} tests passed")


def judge_features(
    expect: Expect, state: VariantState, answers: Mapping[str, Mapping[str, Answer]]
) -> dict[str, Check]:
    """A feature that never ran is an error: the variant then tested nothing."""
    if not (seen := state.evidence):
        return {}
    checks = {flag: _setting(flag, want, seen.settings) for flag, want in expect.settings.items()}
    if expect.prefill_graph:
        checks["prefill_graph"] = _prefill_graph(seen)
    if expect.replayed_tokens:
        checks["replayed_tokens"] = _replayed_tokens(seen)
    if expect.draft_acceptance:
        lengths = {
            f"draft_acceptance {name}": _accept_length(own) or state.accept_lengths.get(name)
            for name, own in answers.items()
            if any(not answer.error for answer in own.values())
        }
        for name, length in (lengths or {"draft_acceptance": seen.accept_length}).items():
            figure = f"{length:.2f} tokens a verify pass" if length else "the server reports none"
            checks[name] = _held(length and length > 1, figure, f"no draft was accepted: {figure}")
    return checks


def _held(condition: object, proof: str, otherwise: str) -> Check:
    return Check(verdict="pass" if condition else "error", reason=proof if condition else otherwise)


def _same(wanted: ArgValue, resolved: Any) -> bool:
    if isinstance(wanted, bool):
        return wanted == bool(resolved)
    if isinstance(wanted, list):
        pairs = zip(wanted, resolved, strict=True) if isinstance(resolved, list) else ()
        return (
            isinstance(resolved, list)
            and len(wanted) == len(resolved)
            and all(_same(*p) for p in pairs)
        )
    try:
        return bool(json.loads(wanted or "") == resolved) or wanted == resolved
    except ValueError:
        return str(wanted).lower() == str(resolved).lower()


def _setting(flag: str, wanted: ArgValue, settings: dict[str, Any]) -> Check:
    if flag not in settings:
        return Check(verdict="error", reason="the server does not report this setting")
    proof = f"resolved to {(resolved := settings[flag])}"
    if flag == DECODER_REPLAY and wanted:
        proof = "only configured: SGLang gives no run-time evidence of it"
    return _held(_same(wanted, resolved), proof, f"resolved to {resolved}, not {wanted}")


def _prefill_graph(seen: Evidence) -> Check:
    if seen.graph_passes is None:
        return Check(verdict="error", reason="the server has no metrics to show it")
    graph, eager = seen.graph_passes
    figures = f"{graph} of {graph + eager} prefill batches of image traffic ran in the graph"
    # A prompt's last chunk may be short, and hold no image. So one request must have had no eager
    # batch at all, which it has if there are fewer of those than requests.
    proved = graph and eager < (seen.graph_requests or math.inf)
    return _held(proved, figures, f"it fell back to eager: {figures}")


def _replayed_tokens(seen: Evidence) -> Check:
    if seen.replayed_tokens is None:
        return Check(verdict="warn", reason="only configured: the proof is in the server's own log")
    figure = f"{seen.replayed_tokens} tokens were replayed on a repeated prompt"
    return _held(seen.replayed_tokens, figure, figure)


def _accept_length(answers: Mapping[str, Answer]) -> float | None:
    """From each reply's own figure, which no flush resets and no other eval dilutes."""
    known = [(a.completion_tokens, a.accept_length) for a in answers.values() if a.accept_length]
    passes = sum(tokens / length for tokens, length in known)
    return sum(tokens for tokens, _ in known) / passes if passes else None
