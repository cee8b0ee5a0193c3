"""Run folders made from records, with no server, for testing the judge by itself."""

import uuid

from graphgate import verdict
from graphgate.common import files
from graphgate.common.drawing import WORDS
from graphgate.engine.builds import BuildRecord
from graphgate.reports import sentences
from graphgate.steps.memory.loads import Sweep
from graphgate.steps.probes import measures
from graphgate.steps.probes.records import REPLIES, ProbeReply, ProbeState
from graphgate.steps.probes.table import PROBES
from graphgate.store import answers as stored
from graphgate.store import jsonfiles
from graphgate.store.answers import Answer
from graphgate.store.folder import RunFolder
from graphgate.store.invocation import Invocation
from graphgate.store.records import EvalRecord, Manifest, SuiteRecord, VariantRecord
from graphgate.store.reference import Reference, ReferenceEval
from graphgate.store.result import Headroom, ImageLoad
from graphgate.store.variant_folder import VariantFolder

TWIN = {"model": "tiny-random-llama", "known_answers": False, "drift_tolerance": 0.001}
REPLAY = {"enable-decoder-swa-bounded-replay": True}
# Each record's step, and its key in state.json.
MEMORY = {Sweep: ("long_prompts", "sweep"), Headroom: ("largest_image", "headroom")}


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


def traffic(count=8, *, drift=0.0, from_copy=0.0, again=True, tokens=80, copies=None, **fields):
    """One generated scene: so many requests with an image, and then a copy of each.

    `drift` moves a request and its copy alike, and `from_copy` only the request. Either may be a
    list, by request. `fields` change the requests' replies, and `copies` those of their copies.
    The scene is played a second time, on which it goes wrong `again`, or else is healthy.
    """
    drifts = drift if isinstance(drift, list) else [drift] * count
    extras = from_copy if isinstance(from_copy, list) else [from_copy] * count
    replies = []
    for attempt in (0, 1):
        for index, word in enumerate(WORDS[:count]):
            copy = ProbeReply(
                probe="traffic",
                scene="traffic-a",
                index=count + index,
                attempt=attempt,
                case=f"request {index}",
                shown=[word],
                is_optional=True,
                text=word,
                steps=steps(word, drifts[index]),
                finish_reason="length",
                prompt_tokens=tokens,
                completion_tokens=1,
            )
            request = copy.model_copy(update={"index": index, "echo": copy.index}, deep=True)
            if again or not attempt:
                request.steps = steps(word, drifts[index] + extras[index])
                request = request.model_copy(update=fields)
            replies += [request, copy.model_copy(update=copies)]
    return replies


def refused(words="HTTP 400: no", finish_reason=""):
    """The fields of a reply to a request that was refused."""
    nothing = {"text": "", "steps": [], "prompt_tokens": 0, "completion_tokens": 0}
    return nothing | {"refusal": words, "finish_reason": finish_reason}


def scenes_of(name, sizes):
    """A probe's scenes, for an SGLang server of these sizes that takes images."""
    scenes, _ = PROBES[name].scenes_for([sizes], ProbeState())
    return scenes


def answers(right, total=20, **fields):
    kept = {"text": "x", "extracted": "x", "finish_reason": "stop"} | fields
    return [Answer(id=f"q{n}", correct=n < right, **kept) for n in range(total)]


def likelihoods(sure, total=60, babbles=()):
    """`sure` is the right letter's probability, or a list of them. A babbler names no option."""
    records = []
    for n, chance in enumerate(sure if isinstance(sure, list) else [sure] * total):
        right, wrong = "ABCD"[n % 4], "ABCD"[(n + 1) % 4]
        scale = 0.15 if n in babbles else 1
        options = dict.fromkeys("ABCD", 0.0) | {right: scale * chance, wrong: scale * (1 - chance)}
        said = "!!!!!" if n in babbles else max(options, key=options.get)
        records.append(Answer(id=f"q{n}", text=said).with_options(options, right))
    return records


def sweep(*speeds, **fields):
    """Tokens a second on prompts of 1,000, 2,000, 4,000 tokens and so on."""
    return [Sweep(speeds={1000 * 2**n: [speed] for n, speed in enumerate(speeds)}, **fields)]


def headroom(free_mib, outcome="ok"):
    loads = [ImageLoad(phase="one image", outcome=outcome)]
    sizes = {"least_free_bytes": free_mib * 2**20, "peak_bytes": 2**30}
    return [Headroom(size=(9, 9), tokens=9, loads=loads, source="NVML", **sizes)]


def as_oracle(replies, more_tokens=0):
    """What transformers would have said, if it agreed with these replies."""
    recorded = reference(probes=replies)
    for reply in replies:
        recorded.probes.replies[reply.key].prompt_tokens = reply.prompt_tokens + more_tokens
        recorded.probes.replies[reply.key].text = None
    return recorded


def reference(right=None, total=20, probes=None):
    evals = {}
    if right is not None:
        questions = {f"q{n}": (8 * (n < right), [10] * 8) for n in range(total)}
        evals["e"] = ReferenceEval(content_hash="", protocol="", sampling={}, questions=questions)
    recorded = probes and measures.as_baseline("base", probes)
    return Reference(model="m", repeats=8, provenance={}, evals=evals, probes=recorded)


def make(
    path,
    variants,
    *,
    args=None,
    fast=False,
    reference=None,
    threshold=0.75,
    gated=None,
    other_build=None,
    oracle=None,
    gaps=None,
    version=None,
    model="m",
    shared_args=None,
    **settings,
):
    """`variants` has each one's records of all kinds, in one list. The baseline is `base`.

    `gated` has more fields for the eval's record. `other_build` is like `variants`, for --against.
    `oracle` is what transformers said to every variant, and `gaps` are those of all but `base`.
    `args` are the flags of all but `base` too, and `shared_args` those of all.
    """
    names, ids, memory = {}, {}, {}
    for record in (record for own in variants.values() for record in own):
        if isinstance(record, Answer):
            ids[record.id] = None
            if record.options:
                threshold, gated = None, {"scoring": "likelihood"} | (gated or {})
        elif isinstance(record, ProbeReply):
            names[record.probe] = None
        else:
            memory[MEMORY[type(record)][0]] = {"margin_mib": 512}
    plain = {"env": {}, "expect": {}, "regressions": [], "optional": False}
    asked_how = {"content_hash": "", "protocol": "", "sampling": {"max_tokens": 99}}
    evals = {}
    if ids:
        limits, asked_how = {"truncated": 0.2}, asked_how | {"margin": 0.01} | (gated or {})
        evals["e"] = EvalRecord(
            ids=[*ids], threshold=threshold, limits=limits, concurrency=1, **asked_how
        )
    shared = shared_args or {}
    listed = ["probes"] * bool(names) + [*evals, *memory]
    manifest = Manifest(
        graphgate="0",
        suite="suite.yaml",
        invocation=Invocation(suite="suite.yaml"),
        fast=fast,
        steps=dict.fromkeys(variants, listed),
        settings=SuiteRecord(
            model=model,
            launcher=["serve"],
            baseline="base",
            variants={
                name: VariantRecord(
                    args=shared if name == "base" else shared | (args or {}), **plain
                )
                for name in ("base", *variants)
            },
            evals=evals,
            false_alarm_budget=0.01,
            reference_hash=reference and reference.digest,
            versions={},
            oracle=oracle and "transformers",
            **{"probes": [*names], "drift_tolerance": None} | memory | settings,
        ),
    )
    for name in variants.keys() - {"base"}:
        manifest.settings.variants[name].known_gaps = gaps
    folder = RunFolder(path)
    if other_build:
        options = {"args": args, "threshold": threshold, "gated": gated}
        options |= {"oracle": oracle, "gaps": gaps, "version": version}
        options |= {"model": model, "shared_args": shared_args}
        theirs = make(folder.against.path, other_build, **options, **settings)
        theirs.save_manifest(theirs.manifest().model_copy(update={"for_comparison": True}))
        manifest.engine, manifest.against = BuildRecord(ref="mine"), BuildRecord(ref="main")
        manifest.compared = [*other_build]
    folder.save_manifest(manifest)
    if reference:
        folder.save_reference(reference)
    for name, own in variants.items():
        variant, scenes = VariantFolder(folder, manifest, name), {}
        for record in own:
            if isinstance(record, Answer):
                stored.append(stored.file(variant, "e"), record)
            elif isinstance(record, ProbeReply):
                jsonfiles.append(variant.path / REPLIES, record)
                scenes[record.scene] = None
            else:
                setattr(variant.state, MEMORY[type(record)][1], record.model_dump(mode="json"))
        variant.state.done, variant.state.sglang_version = listed, version
        if oracle:
            files.write_atomic(variant.oracle_file, oracle.text())
        variant.write(ProbeState(probe_scenes=[*scenes]))
    return folder


def judged(path, variants, **options):
    folder = make(path / uuid.uuid4().hex, variants, **options)
    return sentences.describe(verdict.judge(folder))
