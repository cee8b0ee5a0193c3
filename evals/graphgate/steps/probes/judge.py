"""Each probe's findings, from its known answers and its drift, and whether those are evidence."""

from collections.abc import Iterator
from typing import Any

from graphgate.engine import logs
from graphgate.steps.probes import (
    decoding,
    drift,
    known_answers,
    known_gaps,
    many_images,
    measures,
    records,
    repeating,
    sampling,
    whole_reply,
)
from graphgate.steps.probes.probe_replies import NEED_NO_IMAGES, ProbeReplies, TheirReplies
from graphgate.steps.probes.records import STEP, TRAFFIC, ProbeReply, ProbeSettings, ProbeState
from graphgate.steps.probes.traffic import judge as traffic
from graphgate.steps.probes.traffic.mismatches import Rule
from graphgate.steps.step import HELD, UNFINISHED, WHOLE_VARIANT, Judgement
from graphgate.store.result import Finding, Verdict, finding, gravest
from graphgate.store.sides import OF_BASELINE, Side
from graphgate.store.variant_folder import VariantFolder

# One large word or one colour in one image. A model that sees at all gets some of these.
_PLAIN = ("image", "colours", "jpeg", "same-text", "repeat", "image-sizes", "concurrent")


class ProbeJudge:
    """With no side, or beside one. A few findings hold in any case, and the rest depend on it."""

    def __init__(self, own: VariantFolder, other: Side | None = None) -> None:
        self._own, self._other, self._is_done = own, other, STEP in own.state.done
        self._settings, self._state = own.settings(ProbeSettings), own.read(ProbeState)
        self._theirs = (other and other.read(TheirReplies, STEP)) or TheirReplies({})
        self._replies = records.current_replies(own)
        self._limits = drift.limits(own, self._theirs.replays)
        self._is_across_builds = bool(other and other.role == "build")
        self._is_baseline = own.is_baseline and (not other or other.role in OF_BASELINE)
        self._gaps = known_gaps.applying(own, other)
        is_other_model = other and other.model != own.model
        self._has_drift = not (is_other_model and self._theirs.tokenizer_is_not(self._state))
        if is_other_model:  # it may have another template, and other tokens that end a reply
            self._theirs = self._theirs.without("prompt_tokens", "finish_reason")
        elif other and other.role in OF_BASELINE and self._settings.known_answers:
            # A variant's flags may shrink its images. On a twin, that would fail on drift too.
            self._theirs = self._theirs.without("prompt_tokens")

    def all_probes(self) -> dict[str, Judgement]:
        judged = {}
        for name in self._settings.probes:
            why_not = self._state.probes_left_out.get(name)
            left_out = Judgement([finding("skip", "left_out", why=why_not)])
            judged[name] = left_out if why_not else self._one(name)
        _name_a_general_fault_first(judged)
        whole = judged[WHOLE_VARIANT] = Judgement()
        if self._other:
            whole.figures["probes_against"] = self._other.label
        if self._is_done and self._other:
            whole.findings += self._lack_of_comparison(self._other.label)
            whole.findings += known_gaps.account(self._gaps, judged.values(), self._other.label)
        elif self._is_done:
            self._add_lack_of_evidence(whole)
        return judged

    def _one(self, name: str) -> Judgement:
        probe = ProbeReplies(name, self._replies, self._other, self._theirs)
        part = Judgement(list(self._depending_on_a_side(name, probe)) or [HELD])
        if not self._other:
            # Only the baseline's misses are the model's own. Any other's need a side to tell.
            part = Judgement(list(self._in_any_case(name, probe)), if_uncompared=part.findings)
            if self._is_baseline:
                part.findings += part.if_uncompared
                part.if_uncompared = []
        if not (probe.replies and self._is_done):  # then only a fail is sure
            part.findings = [one for one in part.findings if one.verdict == "fail"] + [UNFINISHED]
            part.if_uncompared = [one for one in part.if_uncompared if one.verdict == "fail"]
        if probe.replies:
            part.figures = self._figures(name, probe)
        if name == TRAFFIC:
            part.figures |= {"noise": traffic.from_copies(probe), "on_images": None}
            if self._other and self._has_drift:
                part.figures["drift"] = [round(drift, 4) for _, drift in traffic.from_side(probe)]
        self._add_how_to_repeat(name, part)
        return part

    def _add_how_to_repeat(self, name: str, part: Judgement) -> None:
        findings = part.findings + part.if_uncompared
        lead = next(one for one in findings if one.verdict == gravest(findings))
        if "scene" in lead.facts and (name != TRAFFIC or lead.verdict == "fail"):
            # The scene of a crash is not among the current ones.
            replies = records.replies(self._own) if name == TRAFFIC else self._replies
            figures, notes = repeating.figures(self._own, lead, replies)
            part.figures |= figures
            (part.findings if lead in part.findings else part.if_uncompared).extend(notes)

    def _in_any_case(self, name: str, probe: ProbeReplies) -> Iterator[Finding]:
        if name == TRAFFIC:
            yield from traffic.by_itself(self._own, probe)
            if reasons := known_gaps.why_no_cancelling(self._own):
                yield finding("warn", "none_cancelled", reasons=reasons)
        if name == sampling.NAME:
            yield from sampling.findings(probe, self._limits)
        if failed := [reply for reply in probe.replies if reply.error]:
            facts = {"count": len(failed), "total": len(probe.replies), "first": failed[0].error}
            yield finding("error", "requests_failed", **facts, status=failed[0].refused_with)
        for reply in probe.replies:
            if reply.refusal and logs.tells_of_a_fault(reply.refusal):
                yield finding("error", "refusal_is_a_fault", case=reply.case, refusal=reply.refusal)
                break
        # A probe of the prefix cache that never hit it has tested nothing.
        meant = [reply for reply in probe.asked if reply.must_be_cached]
        if not (meant and self._state.has_cache):
            return
        best = max(meant, key=lambda reply: reply.cached_tokens)
        facts = {"cached": best.cached_tokens, "tokens": best.prompt_tokens}
        if not (self._state.reports_cache or any(r.cached_tokens for r in self._replies)):
            yield finding("pass", "hit_not_reported")
        elif best.cached_tokens < best.must_be_cached:
            # Only of SGLang do we know what it caches.
            yield finding("error" if self._state.is_sglang else "warn", "cache_missed", **facts)
        else:
            yield finding("pass", "cache_hit", **facts)

    def _depending_on_a_side(self, name: str, probe: ProbeReplies) -> Iterator[Finding]:
        limits, knows_answers = self._limits, self._settings.known_answers
        if self._is_across_builds:
            yield from _errors_of_ours_alone(probe)
        if name == decoding.NAME:
            yield from decoding.findings(probe, limits)
            return
        if name == TRAFFIC:
            if self._other and self._has_drift:
                context = self._state.sizes.context if self._state.sizes else 0
                rule = Rule(limits, self._gaps, context, self._theirs.context)
                yield from traffic.beside(self._other, probe, rule)
            return
        if name == many_images.NAME:
            yield from many_images.findings(probe, limits, knows_answers)
            return
        if refusal := _refusal_of_ours_alone(probe):
            yield refusal
            return
        if self._has_drift and not (self._is_across_builds and _reads_better(probe)):
            yield from whole_reply.findings(probe, limits)
            yield from known_gaps.findings(probe, limits, probe.drift, probe.against, self._gaps)
        needed = [reply for reply in probe.asked if not reply.is_optional]
        if knows_answers:
            yield from known_answers.findings(probe, is_baseline=self._is_baseline)
        elif not (self._is_baseline or self._other):
            yield finding("error", "needs_baseline")
        elif not self._other and None in map(probe.noise, needed):  # its only evidence
            total = len(probe.asked)
            yield finding("error", "no_logprobs", count=total, total=total, against=None)
        own_gaps = known_gaps.applying(self._own, None)
        yield from known_gaps.findings(probe, limits, probe.drift_from_self, None, own_gaps)
        if self._is_baseline:
            yield from drift.unsteady(probe, limits)
        if self._has_drift:
            yield from drift.unmeasured(probe, limits, is_baseline=self._is_baseline)
        yield from drift.acceptance(probe)
        scenes = {reply.scene for reply in probe.replies}
        lacking = probe.theirs.keys() - {reply.key for reply in probe.replies}
        if any(key.rpartition("-")[0] in scenes for key in lacking):
            yield finding("error", "replies_missing")

    def _figures(self, name: str, probe: ProbeReplies) -> dict[str, Any]:
        figures = {
            "on_images": any(reply.shown for reply in probe.asked),
            "asked": len(probe.asked),
            "read": sum(probe.own[reply.key].read for reply in probe.asked),
            "noise": drift.values(probe.asked, probe.noise),
            "limits": sorted(set(map(self._limits.of, probe.asked))),
            "drift_gates": self._limits.gates,
            "completion_tokens": sum(reply.completion_tokens for reply in probe.replies),
            "requests": [],
            "script": None,
        }
        if name == decoding.NAME:
            figures["drift"] = drift.values(probe.asked, decoding.drift)
        elif self._other and self._has_drift:
            figures["drift"] = drift.values(probe.asked, probe.drift)
            figures["control"] = drift.values(probe.controls, probe.drift)
        return figures

    def _lack_of_comparison(self, against: str) -> Iterator[Finding]:
        if self._theirs.sees_images and not self._state.sees_images:
            verdict: Verdict = "fail" if self._is_across_builds else "error"
            yield finding(verdict, "lost_images", against=against)
        asked = [r for r in self._replies if r.expected and r.probe != many_images.NAME]
        keys = {reply.key for reply in asked if not (reply.error or reply.is_optional)}
        theirs = self._theirs.replies
        is_oracle = self._other and self._other.role == "oracle"
        if not self._has_drift:
            has_answers = self._settings.known_answers
            yield finding("note" if has_answers else "error", "other_tokenizer", against=against)
        elif (keys and keys.isdisjoint(theirs)) or (is_oracle and not theirs):
            facts = {"count": len(keys), "total": len(keys), "against": against}
            yield finding(self._limits.gated("error"), "nothing_to_compare", **facts)

    def _named_and_left_out(self) -> Iterator[Finding]:
        """Report each probe that the command line names, and that the server was not asked.

        Of a server that we launch, the suite shows why not, and another variant may be asked it.
        """
        manifest = self._own.manifest
        for name, why in self._state.probes_left_out.items():
            if name in manifest.invocation.named_probes:
                verdict: Verdict = "error" if manifest.base_url else "warn"
                yield finding(verdict, "named_probe_left_out", probe=name, why=why)

    def _add_lack_of_evidence(self, whole: Judgement) -> None:
        """Misses that all sides share only warn. But a server must have read something."""
        settings, state, excusable = self._settings, self._state, whole.if_uncompared
        if set(state.probe_scenes) - {reply.scene for reply in self._replies}:
            whole.findings.append(finding("error", "scenes_missing"))
        if self._own.manifest.settings.oracle and not self._own.oracle_file.exists():
            whole.findings.append(finding("error", "file_lost", file=self._own.oracle_file.name))
        if state.image_refusal:
            whole.findings.append(finding("warn", "refuses_images", refusal=state.image_refusal))
        needs_images = set(settings.probes) - set(NEED_NO_IMAGES)
        if state.model_has_images and needs_images and not state.sees_images:
            whole.findings.append(finding("error", "lost_images", against=None))
        whole.findings += self._named_and_left_out()
        if self._is_baseline:  # it is excused by the comparisons that others make with it
            excusable = [] if len(self._own.manifest.steps) > 1 else whole.findings
        else:
            excusable.append(finding("note", "no_baseline"))
        replies = [reply for reply in self._replies if reply.expected and not reply.error]
        images = [reply for reply in replies if reply.shown and not reply.attempt]
        if settings.known_answers and replies and not any(map(measures.is_read, replies)):
            # A suite that sets its own tolerance may be one of random weights that does not say so.
            may_be_random = isinstance(settings.drift_tolerance, float) and self._limits.gates
            findings = excusable if may_be_random else whole.findings
            findings.append(finding("error", "nothing_read", total=len(replies)))
        elif settings.known_answers and images and _reads_by_luck_at_most(replies):
            is_fair = any(reply.probe in _PLAIN for reply in images)
            findings = whole.findings if is_fair else excusable
            findings.append(finding("error", "blind", total=len(images)))


def _errors_of_ours_alone(probe: ProbeReplies) -> Iterator[Finding]:
    """Fail if our build raises on a request that the other build answers."""
    for reply in probe.replies:
        theirs = probe.theirs.get(reply.key)
        if reply.has_raised and theirs and theirs.finish_reason:
            about = {"case": reply.case, "scene": reply.scene, "against": probe.against}
            yield finding("fail", "traffic_refused", refusal=reply.error, **about)
            return


def _refusal_of_ours_alone(probe: ProbeReplies) -> Finding | None:
    """As in `traffic`. A request that is too long for this server says nothing against it."""
    for reply in probe.asked:
        theirs = probe.theirs.get(reply.key)
        they_answer = theirs and theirs.steps and theirs.history == reply.history
        if they_answer and reply.refusal and reply.finish_reason != records.TOO_LONG:
            about = {"case": reply.case, "scene": reply.scene, "against": probe.against}
            return finding("fail", "traffic_refused", refusal=reply.refusal, **about)
    return None


def _reads_better(probe: ProbeReplies) -> bool:
    """A change that lets the model read what it could not is bound to drift from the old build."""
    fixed = 0
    for reply in probe.asked:
        theirs = probe.theirs.get(reply.key)
        fixed += bool(theirs and not theirs.read and probe.own[reply.key].read)
    return 2 * fixed > len(probe.asked)


def _name_a_general_fault_first(judged: dict[str, Judgement]) -> None:
    """A slight fault in all images may fail only a harder probe, and seem to be of its kind."""
    plain = judged.get("image")
    failed = next((part for part in judged.values() if part.verdict == "fail"), None)
    if plain and plain.verdict == "warn" and failed and failed.figures.get("on_images"):
        for slight in plain.findings:
            if slight.kind == "drift":
                failed.findings.insert(0, finding("fail", "drift_in_general", **slight.facts))
                return


def _reads_by_luck_at_most(replies: list[ProbeReply]) -> bool:
    """A server that always says the same is right for one image."""
    replies = [reply for reply in replies if reply.shown]
    replies = [reply for reply in replies if reply.probe != "colours"] or replies
    asked = {tuple(reply.expected) for reply in replies}
    read = {tuple(reply.expected) for reply in replies if measures.is_read(reply)}
    return len(read) < min(2, len(asked))
