"""Run folders made from records, with no server, for testing the judge by itself."""

import uuid

from graphgate import verdict
from graphgate.common.drawing import WORDS
from graphgate.reports import sentences
from graphgate.steps.probes import measures
from graphgate.steps.probes.records import REPLIES, ProbeReply, ProbeState
from graphgate.store import answers as stored
from graphgate.store import jsonfiles
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.invocation import Invocation
from graphgate.store.records import EvalRecord, Manifest, SuiteRecord, VariantRecord
from graphgate.store.reference import Reference, ReferenceEval
from graphgate.store.variant_folder import VariantFolder

REPLAY = {"enable-decoder-swa-bounded-replay": True}


def steps(word, drift=0.0):
    return [(word, {word: -0.2, "the": -1.5 - drift})]


def probe(name, count=8, *, drift=0.0, text_drift=0.0, noise=0.0, missed=(), tokens=80, **fields):
    """One scene that was asked twice, and its text control. `drift` may be a list, by request."""
    drifts = drift if isinstance(drift, list) else [drift] * count
    has_images, replies = name != "text", []
    for index, word in enumerate(WORDS[:count]):
        about = {"probe": name, "index": index, "case": name, "expected": [word]}
        about["prompt_tokens"] = tokens
        said = "garbage" if index in missed else word
        for attempt in (0, 1):
            own = {"text": said, "steps": steps(said, drifts[index] + attempt * noise)} | fields
            shown = [word] if has_images else []
            replies.append(
                ProbeReply(**about, scene=f"{name}-a", attempt=attempt, shown=shown, **own)
            )
        if has_images:
            own = {"text": word, "steps": steps(word, text_drift)} | fields
            replies.append(ProbeReply(**about, scene=f"{name}-b", control=True, **own))
    return replies


def answers(right, total=20, **fields):
    kept = {"text": "x", "extracted": "x", "finish_reason": "stop"} | fields
    return [Answer(id=f"q{n}", correct=n < right, **kept) for n in range(total)]


def reference(right=None, total=20, probes=None):
    evals = {}
    if right is not None:
        questions = {f"q{n}": (8 * (n < right), [10] * 8) for n in range(total)}
        evals["e"] = ReferenceEval(content_hash="", protocol="", sampling={}, questions=questions)
    recorded = probes and measures.as_baseline("base", probes)
    return Reference(model="m", repeats=8, provenance={}, evals=evals, probes=recorded)


def make(
    path, variants, *, args=None, fast=False, reference=None, threshold=0.75, gated=None, **settings
):
    """`variants` has each one's probe replies and answers, in one list. The baseline is `base`.

    `gated` has more fields for the eval's record.
    """
    names, ids = {}, {}
    for record in (record for own in variants.values() for record in own):
        if isinstance(record, Answer):
            ids[record.id] = None
        else:
            names[record.probe] = None
    plain = {"env": {}, "expect": {}, "regressions": [], "optional": False}
    asked_how = {"content_hash": "", "protocol": "", "sampling": {"max_tokens": 99}}
    evals = {}
    if ids:
        limits, asked_how = {"truncated": 0.2}, asked_how | {"margin": 0.01} | (gated or {})
        evals["e"] = EvalRecord(
            ids=[*ids], threshold=threshold, limits=limits, concurrency=1, **asked_how
        )
    listed = ["probes"] * bool(names) + [*evals]
    manifest = Manifest(
        graphgate="0",
        suite="suite.yaml",
        invocation=Invocation(suite="suite.yaml"),
        fast=fast,
        steps=dict.fromkeys(variants, listed),
        settings=SuiteRecord(
            model="m",
            launcher=["serve"],
            baseline="base",
            variants={
                name: VariantRecord(args={} if name == "base" else args or {}, **plain)
                for name in ("base", *variants)
            },
            evals=evals,
            false_alarm_budget=0.01,
            reference_hash=reference and reference.digest,
            versions={},
            **{"probes": [*names], "drift_tolerance": None} | settings,
        ),
    )
    folder = RunFolder(path)
    folder.save_manifest(manifest)
    if reference:
        folder.save_reference(reference)
    for name, own in variants.items():
        variant, scenes = VariantFolder(folder, manifest, name), {}
        for record in own:
            if isinstance(record, Answer):
                stored.append(stored.file(variant, "e"), record)
            else:
                jsonfiles.append(variant.path / REPLIES, record)
                scenes[record.scene] = None
        variant.state.done = listed
        variant.write(ProbeState(probe_scenes=[*scenes]))
    return folder


def judged(path, variants, **options):
    folder = make(path / uuid.uuid4().hex, variants, **options)
    return sentences.describe(verdict.judge(folder))
