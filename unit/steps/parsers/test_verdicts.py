"""What the step `parsers` makes of stored replies: alone, and beside another build."""

import pytest

from graphgate import verdict
from graphgate.engine.forcing import Generation
from graphgate.reports import sentences
from graphgate.steps.parsers import records
from graphgate.steps.parsers.records import (
    REASONING,
    Parser,
    ParserState,
    Reading,
    Streamed,
    Trial,
)
from graphgate.steps.parsers.splits import BY_TOKEN
from graphgate.store import jsonfiles
from graphgate.store.variant_folder import VariantFolder
from made_runs import answers, make

RIGHT = Reading(reasoning="hm", content="yes", finish_reason="stop")
LEAKS = Reading(reasoning="hm</think>yes", finish_reason="stop")
LOSES = Reading(reasoning="hm", content="ye", finish_reason="stop")
RAISES = Reading(error="HTTP 500: KeyError")
SPLITS = (BY_TOKEN, "split at 3", "split at 4")


def trial(whole=RIGHT, streams=(RIGHT, RIGHT, RIGHT), expected=RIGHT, **fields):
    streamed = []
    for split, reading in zip(SPLITS, streams, strict=True):
        streamed.append(Streamed(splits=[split], reading=reading))
    fields = {"text": "hm</think>yes", "is_plain": True} | fields
    return Trial(expected=expected, whole=whole, streams=streamed, **fields)


def parser(*trials, name="it", source="1"):
    by_case = {f"case {number}": each for number, each in enumerate(trials)}
    return Parser(flag=REASONING, name=name, source=source, trials=by_case)


HEALTHY = [parser(trial(), name="first"), parser(trial(), name="second")]
FAULTY = parser(trial(streams=(RIGHT, LEAKS, RIGHT)))


def store(run, parsers):
    manifest = run.manifest()
    manifest.steps["base"].append("parsers")
    run.save_manifest(manifest)
    variant = VariantFolder(run, manifest, "base")
    for each in parsers:
        jsonfiles.append(records.file_of(variant), each)
    variant.state.done.append("parsers")
    variant.write(ParserState(parsers=[each.label for each in parsers]))
    return variant


@pytest.fixture
def judged(tmp_path):
    """Judge a build that has these parsers and two healthy ones, perhaps beside another."""

    def judge(ours, theirs=None, others=HEALTHY):
        other_build = None if theirs is None else {"base": answers(20)}
        run = make(tmp_path, {"base": answers(20)}, other_build=other_build)
        store(run, [*others, *ours])
        if theirs is not None:
            store(run.against, [*others, *theirs])
        return check_of(run)

    return judge


def check_of(run):
    return sentences.describe(verdict.judge(run)).variants["base"].checks["parsers"]


def test_healthy_parsers_pass(judged):
    assert judged([]).verdict == "pass"


def test_a_fault_only_warns_where_no_build_tells_if_it_is_new(judged):
    check = judged([FAULTY])
    assert check.verdict == "warn"
    assert "split at 3, --reasoning-parser it has 'hm</think>yes' for `reasoning`" in check.reason


def test_a_parser_with_no_text_is_named(judged):
    assert "not tested: --reasoning-parser it" in judged([parser()]).reason


def test_there_is_no_verdict_if_most_parsers_have_no_text(judged):
    assert judged([parser()], others=[]).verdict == "error"


def test_a_server_that_takes_no_orders_has_no_verdict(judged):
    assert "takes no forced output" in judged([], others=[]).reason


def test_a_lost_parser_has_no_verdict(tmp_path):
    run = make(tmp_path, {"base": answers(20)})
    file = records.file_of(store(run, [*HEALTHY, FAULTY]))
    assert check_of(run).verdict == "warn"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:2]))
    assert check_of(run).verdict == "error"


def allowing(is_allowed, grammar):
    generation = Generation(grammar=grammar, is_allowed=is_allowed)
    return parser(trial(generation=generation, should_be_allowed=True))


def skipping(special_tokens):
    return parser(trial(generation=Generation(options={"skip_special_tokens": special_tokens})))


def cut_off(whole, streamed):
    return trial(whole, (streamed,) * 3, expected=None, is_plain=False)


SPACED = Reading(reasoning="hm", content="yes\n", finish_reason="stop")
NUMBERED = RIGHT.model_copy(update={"call_ids": ("1 call_",)})
CHANGES = {
    "the same fault": (FAULTY, FAULTY, "pass"),
    "a first fault": (parser(trial()), FAULTY, "fail"),
    "one more faulty split": (FAULTY, parser(trial(streams=(RIGHT, LEAKS, LEAKS))), "fail"),
    "another fault on that split": (FAULTY, parser(trial(streams=(RIGHT, LOSES, RIGHT))), "fail"),
    "a fault that moves": (FAULTY, parser(trial(streams=(RIGHT, RIGHT, LEAKS))), "fail"),
    "a fix": (FAULTY, parser(trial()), "pass"),
    "an exception": (parser(trial()), parser(trial(RAISES, (RAISES,) * 3)), "fail"),
    "a whole reply that follows a wrong stream": (
        parser(trial(streams=(LOSES,) * 3)),
        parser(trial(LOSES, (LOSES,) * 3)),
        "fail",
    ),
    "other ids of calls": (parser(trial()), parser(trial(NUMBERED, (NUMBERED,) * 3)), "fail"),
    "other spaces": (parser(trial()), parser(trial(SPACED, (SPACED,) * 3)), "fail"),
    "a change with no right answer": (
        parser(cut_off(RIGHT, RIGHT)),
        parser(cut_off(LOSES, LOSES)),
        "fail",
    ),
    "a fix with such a change": (
        parser(*FAULTY.trials.values(), cut_off(RIGHT, RIGHT)),
        parser(trial(), cut_off(LOSES, LOSES)),
        "warn",
    ),
    "a cut-off stream that now agrees": (
        parser(cut_off(RIGHT, LOSES)),
        parser(cut_off(RIGHT, RIGHT)),
        "pass",
    ),
    "markers that the engine would drop": (skipping(False), skipping(True), "fail"),
    "a grammar that refuses a sound call": (allowing(True, "a"), allowing(False, "b"), "fail"),
    "a grammar that no longer compiles": (allowing(True, "a"), allowing(None, "b"), "fail"),
    "a mended grammar": (allowing(False, "a"), allowing(True, "b"), "pass"),
    "a grammar that no text tells apart": (allowing(True, "a"), allowing(True, "b"), "error"),
    "a mended split, and another grammar": (
        parser(trial(streams=(RIGHT, LEAKS, RIGHT), generation=Generation(grammar="a"))),
        parser(trial(generation=Generation(grammar="b"))),
        "error",
    ),
    "other texts": (parser(trial()), parser(trial(text="hm</t>yes")), "error"),
    "an untested parser": (parser(), parser(), "warn"),
    "a change to an untested parser": (parser(), parser(source="2"), "error"),
    "a new healthy parser": (None, parser(trial()), "pass"),
    "a new parser with no text": (None, parser(), "error"),
    "a new parser that fails on a split marker": (None, FAULTY, "warn"),
    "a new parser that can't stream": (None, parser(trial(streams=(LEAKS,) * 3)), "fail"),
    "a parser that is removed": (FAULTY, None, "warn"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_gets_its_verdict(judged, change):
    before, after, wanted = CHANGES[change]
    assert judged([after] if after else [], [before] if before else []).verdict == wanted
