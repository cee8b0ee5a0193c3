"""Replies and data files as models and people really write them."""

import csv
import json

import pytest

from graphgate import InputError
from graphgate.common import drawing
from graphgate.errors import Place
from graphgate.questions import load, upstream
from graphgate.questions.grading import grade
from graphgate.suite.schema import EvalSpec
from support import ROOT, png, scripted

CASES = ROOT / "unit/cases"
REPLIES = [json.loads(line) for line in (CASES / "replies.jsonl").read_text().splitlines()]
OHMS = REPLIES[0]["options"]
EGGS = "A tray holds 3 rows of 4 eggs."
CHOICE = {"question": "Which?", "options": ["x", "y"], "answer": "B"}


def letter(reply):
    asked = upstream.with_options("How much?", OHMS)
    return grade("multichoice", "complete", reply, "B", len(OHMS), asked)[0]


def read(path, name="mmmu_pro", **spec):
    return load.load(name, EvalSpec(**spec), path, Place(path))


def one(project, row, name="mmmu_pro", **spec):
    project.write("a.png", png())
    project.write("b.png", png("blue"))
    return read(project.write("q.jsonl", json.dumps(row)), name, **spec).questions[0]


@pytest.mark.parametrize("case", REPLIES, ids=lambda case: case["id"])
def test_a_reply(case):
    if case["options"]:
        assert letter(case["reply"]) == case["right"]
    else:
        expected = case["right"] or case["not"]
        assert grade("math", "complete", case["reply"], expected, None)[1] == bool(case["right"])


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("B) 4 ohms.\n\nThey are in parallel.", "B"),
        ("They are in parallel, so:\n\n**B. 4 ohms**", "B"),
        ("A. 2 ohms is too low", None),
        ("B. 8 ohms", None),
        ("\\boxed{B} or C", None),
        ("<answer>So <|begin_of_box|>B<|end_of_box|></answer>", "B"),
        ("This does not correspond to option B.", None),
        ("4 corresponds to option B, and 8 corresponds to option C.", None),
        ("\u7b54\u6848\u662f\uff08B\uff09\u3002", "B"),
        ("\u7b54\u6848\uff1aA\u3001C", None),
        ("\u25c1think\u25b7Answer: A\u25c1/think\u25b7I can't tell from this.", None),
        ("<think>Answer: B, unless", None),
    ],
)
def test_their_kin_and_their_look_alikes(reply, right):
    assert letter(reply) == right


@pytest.mark.parametrize(
    ("reply", "is_two"),
    [
        ("\\boxed{2\\text{ apples}}", True),
        ("<|begin_of_box|>Answer: 2<|end_of_box|>", True),
        ("\\boxed{2 \\text{ thousand}}", False),
        ("The answer is 2 million.", False),
        ("\\boxed{\\text{2 or more}}", False),
        ("\\boxed{2x}", False),
    ],
)
def test_a_unit_is_dropped_and_a_scale_is_not(reply, is_two):
    assert grade("math", "complete", reply, "2", None)[1] == is_two


def test_sgl_evals_protocol_still_reads_as_sgl_eval_does():
    for case in REPLIES:
        kind, theirs = (
            ("multichoice", upstream.letter) if case["options"] else ("math", upstream.boxed)
        )
        assert grade(kind, "sgl-eval", case["reply"], "1", 5)[0] == theirs(case["reply"])


@pytest.mark.parametrize(
    "name", ["column-images", "column-image1", "column-image-url", "harmless-columns"]
)
def test_the_image_is_sent(name):
    chosen = read(CASES / f"data/{name}.jsonl")
    parts = chosen.messages(question := chosen.questions[0])[0]["content"]
    assert ([part["type"] for part in parts].count("image_url"), question.expected) == (1, "B")


@pytest.mark.parametrize("name", ["svamp-columns.jsonl", "table.csv", "array.json"])
def test_the_whole_question_is_asked(name):
    (question,) = read(CASES / "data" / name, "gsm8k").questions
    assert (question.text.split(), question.expected) == (
        f"{EGGS} How many eggs is that?".split(),
        "12",
    )


def test_options_as_numpy_prints_them():
    (question,) = read(CASES / "data/numpy-options.jsonl").questions
    assert (question.options, question.text.endswith("C) blue")) == (3, True)


@pytest.mark.parametrize(
    ("file", "name", "says"),
    [
        ("marker-without-image", "mmmu_pro", "names an image with `<image_1>`"),
        ("one-line-solution", "gsm8k", "worked solution"),
        ("index-or-text", "mmmu_pro", "B as an option's text and C as an index"),
        ("corrupt-png", "mmmu_pro", "`image_1` is corrupt"),
        ("column-images", "gsm8k", "has an image"),
    ],
)
def test_a_file_is_refused_by_check(project, file, name, says):
    project.suite(evals={name: {"data": str(CASES / f"data/{file}.jsonl"), "threshold": 0}})
    with pytest.raises(InputError, match=rf"{file}\.jsonl:1: .*{says}"):
        project.check()


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"figure": "a.png"}, "an image in `figure`"),
        ({"media": [{"url": drawing.data_url(png())}]}, "an image in `media`"),
        ({"image_1": "a.png", "diagram": "b.png"}, "an image in `diagram`"),
        ({"image_url": "https://example.org/a.png"}, "is a web address"),
        ({"question": "What is <image>?"}, "names an image"),
        ({"question": "What is [Image 1]?"}, "names an image"),
        ({"question": "What is <Image2>?", "image_1": "a.png"}, "`image_2` is missing"),
        ({"table": [[1, 2]]}, "a column `table`"),
    ],
)
def test_nothing_of_a_question_is_left_behind(project, change, says):
    with pytest.raises(InputError, match=says):
        one(project, CHOICE | change)


def test_look_alikes_are_asked_as_before(project):
    assert len(one(project, CHOICE | {"image_1": "a.png", "file_name": "scan.png"}).images) == 1
    assert "pixels[image]" in one(project, CHOICE | {"question": "Is pixels[image] set?"}).text
    assert one(project, CHOICE | {"options": ["1", "2"], "answer": 1}).expected == "B"
    for answer in ("x = 5", "\\frac{1}{2}", "3\\text{ cm}", "(1, 2)", "2 \\sin x", "Evelyn"):
        assert one(project, {"question": "?", "answer": answer}, "gsm8k").expected == answer


def test_a_table_as_a_spreadsheet_saves_it(project):
    with (path := project.path / "q.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([["Question", "Answer"], ['a, "b"\nc?', "1,000"], ["", ""]])
    assert [(q.text, q.expected) for q in read(path, "gsm8k").questions] == [('a, "b"\nc?', "1000")]
    with pytest.raises(InputError, match=r"q\.csv:2: is not sound CSV"):
        read(project.write("q.csv", "question,answer\na, b?,1"), "gsm8k")


def test_subjects_are_picked_before_examples(project):
    path = project.path / project.choice(10)["data"]
    assert [q.id for q in read(path, subjects="art", examples=2).questions] == ["q1", "q3"]
    with pytest.raises(InputError, match=r"no question has the subject `Musik`\n.*Art, Music"):
        read(path, subjects=["Art", "Musik"])


@pytest.mark.parametrize(
    ("row", "reply", "is_right"),
    [
        ({"answer": ["CENTRE"]}, "It says\n'Centre'.", True),
        ({"answers": "CENTRE"}, "center", False),
        ({"answer": ["main st", "main street"]}, "Main\nSt", True),
        ({"answer": ["CENTRE"]}, "<think>centre?</think>I can't read it.", False),
        ({"answer": ["x ^ { 2 }"], "dataset": "HME100k"}, "$x^{2}$", True),
        ({"answer": ["x ^ { 2 }"], "dataset": "HME100k"}, "$X^{2}$", False),
    ],
)
def test_ocrbench(project, row, reply, is_right):
    question = one(project, {"question": "Read it.", "image": "a.png"} | row, "ocrbench")
    assert grade(question.rule, "complete", reply, question.expected, None)[1] == is_right


def test_an_empty_answer_would_be_part_of_any_reply(project):
    with pytest.raises(InputError, match="empty answer"):
        one(project, {"question": "?", "image": "a.png", "answer": ["a", " "]}, "ocrbench")


@pytest.mark.slow
def test_a_private_set_goes_by_its_own_name(project):
    image = drawing.data_url(png())
    rows = [
        {"question": f"Question {n}: read.", "image": image, "answer": ["OPEN"]} for n in (0, 1)
    ]
    signs = {"benchmark": "ocrbench", "data": project.rows("q.jsonl", rows), "threshold": 0.5}
    project.suite({"base": scripted(texts={"0": "Open.", "1": "Shut."})}, evals={"signs": signs})
    assert project.run().variants["base"].evals["signs"].correct == 1
    for name in ("questions/signs.jsonl", "summary.md", "result.json"):
        assert "ocrbench" not in (project.out / name).read_text()
    asked = [
        e["body"]["messages"][0]["content"] for e in project.events("chat") if e["number"] == 0
    ]
    assert [part["type"] for part in asked[0]] == ["image_url", "text"]


def test_algebra_is_no_unit_and_a_unit_is_no_sentence(project):
    assert not grade("math", "complete", "\\boxed{3 xy}", "3", None)[1]
    assert grade("math", "complete", "\\boxed{18 \\text{ days to finish}}", "18", None)[1]
    assert letter("B.\nActually it is C") is None
    assert letter("<answer>A</answer> or <answer>B</answer>") is None
    for answer, meant in (("18 dollars", "18"), ("abc + 1", "abc + 1")):
        row = {"question": "Is <img> a tag?", "answer": answer, "source": "scan_12.png"}
        assert one(project, row, "gsm8k").expected == meant
