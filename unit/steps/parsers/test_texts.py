"""How texts are made from what a detector says of itself, and how they are split and sent."""

import asyncio
import json

import pytest

from graphgate.engine.forcing import KEY, NAME, Detector, Registries
from graphgate.steps.parsers import grammars, guesses, splits
from graphgate.steps.parsers.asking import Asker
from graphgate.steps.parsers.cases import Case
from graphgate.steps.parsers.formats import Call
from graphgate.steps.parsers.survey import Survey

CALLS = [Call("f", {"a": "x"}), Call("g", {"b": 1})]


def detector(**fields):
    return Detector(class_name="It", source="1", **fields)


def texts(forms):
    return [form.write(CALLS) for form in forms]


def test_a_structural_tag_gives_what_is_around_all_calls_and_around_each():
    arguments = {"type": "json_schema", "style": "glm_xml"}
    call = {"type": "tag", "begin": f"<c>{NAME}", "content": arguments, "end": ["</c>", "<e>"]}
    calls = {"type": "tags_with_separator", "tags": [call], "separator": ";"}
    form = grammars.format_of({"type": "tag", "begin": "<all>", "content": calls, "end": "</all>"})
    assert form.write(CALLS) == (
        "<all><c>f<arg_key>a</arg_key><arg_value>x</arg_value></c>;"
        "<c>g<arg_key>b</arg_key><arg_value>1</arg_value></c></all>"
    )


def test_further_calls_join_the_list_that_a_structure_opens():
    stated = detector(structure=(f'[CALLS] [{{"{NAME}": ', "}]"))
    assert texts(guesses.declared(stated, []))[0] == '[CALLS] [{"f": {"a": "x"}}, {"g": {"b": 1}}]'


def test_a_detector_with_no_grammar_gets_texts_from_the_tags_in_its_patterns():
    patterns = ['<x:invoke name="(.*?)">(.*?)</x:invoke>', "<x:param=(.*?)>(.*?)</x:param>"]
    wanted = (
        '<x:invoke name="f">\n<x:param=a>x</x:param>\n</x:invoke>\n'
        '<x:invoke name="g">\n<x:param=b>1</x:param>\n</x:invoke>'
    )
    assert wanted in texts(guesses.pieced_together(detector(strings=patterns)))


def test_a_text_is_split_at_every_place():
    assert {cuts[0] for cuts in splits.everywhere("a</think>").values() if cuts} == set(range(1, 9))


def test_a_split_by_token_keeps_a_marker_whole():
    assert splits.token_ends("so it</think>!") == [2, 5, 13, 14]


class Server:
    """Stands in for the network, with a parser that ends a thought at `marker`."""

    model = "m"

    def __init__(self, marker="</t>"):
        self.marker = marker

    async def post(self, _path, body):
        choices = []
        for index, output in enumerate(body["custom_params"][KEY]["outputs"]):
            if output.get("text") == "raise":
                return 500, b"KeyError"
            thought, _, answer = output["text"].removeprefix("<t>").partition(self.marker)
            part = {"reasoning_content": thought, "content": answer}
            finish_reason = "length" if output.get("is_cut_off") else "stop"
            choice = {"index": index, "finish_reason": finish_reason, "meta_info": {KEY: {}}}
            choices.append(choice | {"delta" if body.get("stream") else "message": part})
        prefix = "data: " if body.get("stream") else ""
        return 200, (prefix + json.dumps({"choices": choices})).encode()


def test_a_text_that_raises_does_not_spoil_those_that_were_sent_with_it():
    cases = [Case(text, text) for text in ("a", "raise", "b")]
    trials = asyncio.run(Asker(Server()).trials(cases))
    assert [trial.whole.error for trial in trials.values()] == ["", "HTTP 500: KeyError", ""]


def surveyed(marker, read_marker, theirs=()):
    tokens = {"think_start_token": "<t>", "think_end_token": marker}
    reasoning = {"it": detector(tokens=tokens)}
    registries = Registries(reasoning=reasoning, tool_calls={}, structural_tags=[])
    survey = Survey(Server(read_marker), registries, {parser.label: parser for parser in theirs})
    return asyncio.run(anext(survey.parsers()))


def test_a_parser_that_does_not_read_its_own_markers_has_no_trials():
    assert surveyed("</t>", "</other>").trials == {}


@pytest.mark.parametrize(("is_compared", "marker"), [(False, "</broken>"), (True, "</t>")])
def test_a_changed_marker_does_not_change_the_text_that_tests_it(is_compared, marker):
    theirs = [surveyed("</t>", "</t>")] if is_compared else []
    ours = surveyed("</broken>", "</broken>", theirs)
    assert marker in ours.trials["a thought and an answer"].text
