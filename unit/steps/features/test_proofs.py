"""The table of proofs, and how each is judged, on stored evidence."""

import pytest

from graphgate import InputError, verdict
from graphgate.reports import sentences
from graphgate.steps.features import PROOFS
from graphgate.steps.features.drafts import DRAFT_ACCEPTANCE
from graphgate.steps.features.settings import ServedFlags
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import Expect
from made_runs import answers, make

PROVED_BY_OTHER_STEPS = {"mixed_chunks", "retraction", "parsers", "fields"}


def judge(tmp_path, expect, evidence):
    """Judge a variant whose answers are all right, and that expects these features."""
    folder = make(tmp_path, {"base": answers(20)})
    manifest = folder.manifest()
    manifest.steps["base"].insert(0, "features")
    manifest.settings.variants["base"].expect = Expect(**expect)
    folder.save_manifest(manifest)
    variant = VariantFolder(folder, manifest, "base")
    variant.state.evidence = evidence
    variant.save()
    return sentences.describe(verdict.judge(folder)).variants["base"]


def test_every_key_of_expect_has_one_proof():
    keys = [proof.key for proof in PROOFS]
    assert sorted([*keys, *PROVED_BY_OTHER_STEPS]) == sorted(Expect.model_fields)


def test_no_two_proofs_store_their_evidence_under_one_key():
    fields = list(ServedFlags.model_fields)
    for proof in PROOFS:
        fields += proof.evidence.model_fields
    assert len(fields) == len(set(fields))


@pytest.mark.parametrize("key", [proof.key for proof in PROOFS])
@pytest.mark.parametrize("evidence", [None, {}], ids=["never gathered", "lost"])
def test_no_proof_passes_without_its_evidence(tmp_path, key, evidence):
    values = {"settings": {"tp-size": "2"}, "tree_core": "python", "evicts_from": "window"}
    wanted = values.get(key, True)
    (check,) = judge(tmp_path, {key: wanted}, evidence).features.values()
    assert check.verdict in ("error", "warn")


@pytest.mark.parametrize(
    ("key", "evidence", "expected", "says"),
    [
        ("prefill_graph", {"graph_passes": [4, 2], "graph_requests": 3}, "pass", "4 of 6 prefill"),
        ("prefill_graph", {"graph_passes": [3, 3], "graph_requests": 3}, "error", "fell back"),
        ("prefill_graph", {"graph_passes": [0, 0], "graph_requests": 3}, "error", "fell back"),
        ("prefill_graph", {"graph_passes": [0, 3], "with_images": False}, "error", "on text"),
        ("prefill_graph", {"graph_passes": None}, "error", "no metrics"),
        ("decode_graph", {"decode_passes": [5, 4]}, "pass", "a count of 5"),
        ("decode_graph", {"decode_passes": [4, 4]}, "error", "no sign that the decode graph ran"),
        ("replayed_tokens", {"replayed_tokens": 128}, "pass", "128 tokens were replayed"),
        ("replayed_tokens", {"replayed_tokens": 0}, "error", "replayed 0 tokens"),
        ("replayed_tokens", {"replayed_tokens": None}, "warn", "only configured"),
        ("encoder", {"encoded": 1}, "pass", "it encoded an image"),
        ("encoder", {"encoded": 0}, "error", "the encoder was not tested"),
        ("kv_transfer", {"transfers": 1}, "pass", "the KV transfer, with a count of 1"),
        ("kv_transfer", {"transfers": 0}, "error", "no sign that the KV transfer ran"),
        ("adapter", {"adapter_drift": 0.5, "repeat_drift": 0.1}, "pass", "by 0.50 nats"),
        ("adapter", {"adapter_drift": 0.5, "repeat_drift": 0.2}, "error", "adapter was not tested"),
        ("adapter", {"adapter_drift": 0.001, "repeat_drift": 0}, "error", "adapter was not tested"),
    ],
)
def test_what_the_evidence_shows(tmp_path, key, evidence, expected, says):
    check = judge(tmp_path, {key: True}, evidence).features[key]
    assert check.verdict == expected
    assert says in check.reason


def test_damaged_evidence_is_refused(tmp_path):
    with pytest.raises(InputError, match="is damaged: transfers"):
        judge(tmp_path, {"kv_transfer": True}, {"transfers": "many"})


@pytest.mark.parametrize(
    ("model", "passes", "expected"),
    [
        ("tiny-random-llama", [3, 0, 9], "pass"),
        ("tiny-random-llama", [0, 0, 12], "error"),
        ("org/real", [0, 0, 12], "pass"),
    ],
)
def test_a_twin_must_be_seen_to_turn_drafts_down(tmp_path, model, passes, expected):
    folder = make(tmp_path, {"base": []}, model=model)
    evidence = DRAFT_ACCEPTANCE.evidence(accept_length=2.5, accepted_drafts=passes)
    variant = VariantFolder(folder, folder.manifest(), "base")
    assert DRAFT_ACCEPTANCE.judge(evidence, variant).verdict == expected
