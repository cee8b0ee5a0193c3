"""What is excused on a twin stays narrow: each of these was a pass, or an error on health."""

import pytest

from graphgate import verdict
from graphgate.steps.probes.records import ProbeReply, ProbeState
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.variant_folder import VariantFolder
from made_runs import REPLAY, TWIN, judged, likelihoods, make, probe, refused, steps, traffic

PARSER = {"reasoning-parser": "auto"}


def kinds(result, name):
    return [finding.kind for finding in result.variants["base"].probes[name].findings]


def thinking(marks, reasoning="hm"):
    """One reply for each mark of a prompt: with thinking off, and then at each effort."""
    replies = []
    for index, mark in enumerate(marks):
        replies.append(
            ProbeReply(
                probe="thinking",
                scene="thinking-a",
                index=index,
                case="requests that turn thinking on or off",
                is_optional=True,
                prompt_tokens=20,
                steps=steps("a"),
                reasoning=reasoning,
                prompt_mark=mark,
            )
        )
    return replies


def test_a_cold_copy_is_not_excused_as_a_hit_on_the_cache(tmp_path):
    sides = {"base": traffic(tokens=300), "v": traffic(tokens=300, drift=0.9)}
    encoder_replay = {"enable-encoder-swa-bounded-replay": True}
    assert judged(tmp_path, sides, args=encoder_replay, **TWIN).verdict == "fail"


def test_likelihoods_under_replay_do_not_get_the_limit_of_one_token(tmp_path):
    sides = {"base": likelihoods(0.5), "v": likelihoods(0.6)}
    for answer in sides["base"] + sides["v"]:
        answer.prompt_tokens = 300
    result = judged(tmp_path, sides, args=REPLAY, gated={"known_answers": False}, **TWIN)
    assert result.verdict == "fail"


@pytest.mark.parametrize(("drift", "expected"), [(0, "fail"), (0.0003, "error")])
def test_a_little_drift_does_not_hide_a_draft_that_is_never_accepted(tmp_path, drift, expected):
    sides = {
        "base": probe("text", completion_tokens=8, accepted_drafts=[1, 0, 2]),
        "v": probe("text", completion_tokens=8, accepted_drafts=[7], drift=drift),
    }
    dspark = {"speculative-algorithm": "DSPARK"}
    assert judged(tmp_path, sides, shared_args=dspark, **TWIN).verdict == expected


@pytest.mark.parametrize(("moved", "expected"), [(2, "pass"), (8, "fail")])
def test_a_swapped_row_of_the_indexer_is_excused_only_while_it_is_rare(tmp_path, moved, expected):
    sides = {"base": probe("text", tokens=600), "v": probe("text", tokens=600)}
    for name, replies in sides.items():
        for reply in replies:
            is_moved = name == "v" and reply.index < moved
            reply.steps = steps("a", 0.049 if is_moved else 0) + steps("a") + steps("a")
    folder = make(tmp_path, sides, **TWIN)
    sizes = Sizes(78, 58, 512, 128, 1, 8192, index_rows=512)
    VariantFolder.all_in(folder)["v"].write(ProbeState(probe_scenes=["text-a"], sizes=sizes))
    assert verdict.judge(folder).verdict == expected


def test_a_real_models_template_may_print_the_date(tmp_path):
    today = {"base": probe("text") + thinking("cd")}
    yesterday = {"base": probe("text") + thinking("ab")}
    assert judged(tmp_path, today, other_build=yesterday).verdict == "pass"


@pytest.mark.parametrize(
    ("marks", "reasoning", "warning"),
    [("abcd", "", "thoughts_not_split"), ("abbb", "hm", "efforts_alike")],
)
def test_a_fault_of_thinking_that_all_variants_share_is_told(tmp_path, marks, reasoning, warning):
    broken = {"base": probe("text") + thinking(marks, reasoning)}
    healthy = {"base": probe("text") + thinking("abcd")}
    assert warning in kinds(judged(tmp_path, broken, shared_args=PARSER), "thinking")
    assert warning not in kinds(judged(tmp_path, healthy, shared_args=PARSER), "thinking")


def test_a_server_may_have_no_room_for_decodes_long_prompt(tmp_path):
    too_long = refused("HTTP 400: Input length exceeds the maximum allowed length", "too_long")
    reply = ProbeReply(probe="decode", scene="a", index=0, case="c", is_optional=True, **too_long)
    assert judged(tmp_path, {"base": [*probe("text"), reply]}).verdict == "pass"
