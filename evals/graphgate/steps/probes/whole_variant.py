"""Whether a variant's probes, taken together, are evidence: what was asked, read and compared."""

from collections.abc import Iterator

from graphgate.steps.probes import agreement, measures, records, table
from graphgate.steps.probes.judge.evidence import VariantEvidence
from graphgate.steps.probes.probe import IMAGES
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.step import Judgement
from graphgate.store.result import Finding, Verdict, finding


def lack_of_evidence(variant: VariantEvidence) -> Judgement:
    """Report what was lost or never asked, and a server that has read nothing.

    Misses that all sides share only warn. But a server must have read something.
    """
    sure = [*_lost_records(variant), *_lack_of_images(variant), *_left_out_by_name(variant)]
    if variant.state.probes_cut_off:  # so that only a fail can be its verdict
        sure.append(finding("error", "probes_cut_off", count=len(variant.state.probes_cut_off)))
    excusable = []
    blindness, can_be_excused = _blindness(variant)
    if blindness and can_be_excused:
        excusable.append(blindness)
    elif blindness:
        sure.append(blindness)
    if not variant.is_the_measure:
        return Judgement(sure, if_uncompared=[finding("note", "no_baseline"), *excusable])
    if len(variant.folder.manifest.steps) > 1:
        return Judgement(sure)  # the baseline is excused by the comparisons that others make
    return Judgement(sure + excusable)


def lack_of_comparison(variant: VariantEvidence) -> Iterator[Finding]:
    """Report what keeps the variant from being compared with the other side at all."""
    facts = {"against": variant.against}
    if _they_see_images(variant) and not variant.state.sees_images:
        verdict: Verdict = "fail" if variant.side == "build" else "error"
        yield Finding(verdict=verdict, kind="lost_images", facts=facts, side=variant.side)
    if not variant.can_measure_drift:
        if variant.settings.known_answers:
            yield Finding(verdict="note", kind="other_tokenizer", facts=facts, side=variant.side)
        else:
            yield Finding(verdict="error", kind="other_tokenizer", facts=facts, side=variant.side)
        return
    needed = _keys_that_a_side_must_have(variant)
    shares_none = bool(needed) and needed.isdisjoint(variant.theirs)
    asked = table.chosen([reply.probe for reply in variant.replies])
    needs_no_side = bool(asked) and not any(probe.needs_other_side for probe in asked)
    lacks_the_oracle = variant.side == "oracle" and not (variant.theirs or needs_no_side)
    if shares_none or lacks_the_oracle:
        yield Finding(
            verdict=variant.limits.gated("error"),
            kind="nothing_to_compare",
            facts=facts | {"count": len(needed), "total": len(needed)},
            side=variant.side,
        )


def _lost_records(variant: VariantEvidence) -> Iterator[Finding]:
    folder = variant.folder
    answered = {reply.scene for reply in variant.replies}
    if not answered.issuperset(variant.state.probe_scenes):
        yield finding("error", "scenes_missing")
    if agreement.lacks_the_oracle(folder):
        yield finding("error", "file_lost", file=folder.oracle_file.name)


def _lack_of_images(variant: VariantEvidence) -> Iterator[Finding]:
    state = variant.state
    if state.image_refusal:
        yield finding("warn", "refuses_images", refusal=state.image_refusal)
    wants_images = _any_needs_images(variant.settings.probes)
    if wants_images and state.model_has_images and not state.sees_images:
        yield finding("error", "lost_images", against=None)


def _left_out_by_name(variant: VariantEvidence) -> Iterator[Finding]:
    """Report the probes that were left out, though the command line or the suite names them."""
    manifest = variant.folder.manifest
    occasional = {name for name, probe in table.PROBES.items() if probe.is_occasional}
    listed = {}
    for name, why in variant.state.probes_left_out.items():
        if name not in manifest.invocation.named_probes:
            if name not in occasional:
                listed[name] = why
        elif manifest.base_url:
            yield finding("error", "named_probe_left_out", probe=name, why=why)
        else:  # the suite shows why not, and another variant may be asked it
            yield finding("warn", "named_probe_left_out", probe=name, why=why)
    # A suite's list is for all of its variants. The baseline is asked whatever any of them is, so
    # it speaks for them. A twin that was chosen for a change has a list that its user never wrote.
    is_spoken_for = not variant.folder.is_baseline and manifest.settings.baseline in manifest.steps
    is_the_users_list = variant.state.probes_are_listed and not manifest.only_the_change
    if listed and is_the_users_list and not is_spoken_for:
        reasons = list(dict.fromkeys(listed.values()))
        yield finding("warn", "listed_probes_left_out", probes=list(listed), reasons=reasons)


def _blindness(variant: VariantEvidence) -> tuple[Finding | None, bool]:
    """Report a server that reads nothing, or no images. Say too if a comparison can excuse that."""
    settings = variant.settings
    answered = [reply for reply in variant.replies if reply.expected and not reply.error]
    if not (settings.known_answers and answered):
        return None, False
    if not any(measures.is_read(reply) for reply in answered):
        # A suite that sets its own tolerance may be one of random weights that does not say so.
        may_be_random = isinstance(settings.drift_tolerance, float) and variant.limits.gates
        return finding("error", "nothing_read", total=len(answered)), may_be_random
    on_images = [reply for reply in answered if reply.shown]
    first_attempts = [reply for reply in on_images if not reply.attempt]
    if first_attempts and _reads_by_luck_at_most(on_images):
        asked = table.chosen([reply.probe for reply in first_attempts])
        all_were_hard = not any(probe.is_easy for probe in asked)
        return finding("error", "blind", total=len(first_attempts)), all_were_hard
    return None, False


def _reads_by_luck_at_most(on_images: list[ProbeReply]) -> bool:
    """Say whether it reads one image at most, as a server does that always says the same."""
    guessable = {name for name, probe in table.PROBES.items() if probe.can_be_guessed}
    telling = [reply for reply in on_images if reply.probe not in guessable]
    answers = set()
    answers_read = set()
    for reply in telling or on_images:
        answers.add(tuple(reply.expected))
        if measures.is_read(reply):
            answers_read.add(tuple(reply.expected))
    return len(answers_read) < min(2, len(answers))


def _they_see_images(variant: VariantEvidence) -> bool:
    """Say whether the other side takes images. Of a reference, go by the probes that it has."""
    if variant.their_record.sees_images is not None:
        return variant.their_record.sees_images
    return _any_needs_images([records.probe_of(key) for key in variant.theirs])


def _any_needs_images(names: list[str]) -> bool:
    return any(IMAGES in probe.needs for probe in table.chosen(names))


def _keys_that_a_side_must_have(variant: VariantEvidence) -> set[str]:
    compared = {name for name, probe in table.PROBES.items() if probe.needs_other_side}
    keys = set()
    for reply in variant.replies:
        if reply.probe in compared and reply.expected and not (reply.error or reply.is_optional):
            keys.add(reply.key)
    return keys
