import ast
import json

import pytest

from graphgate.common import drawing
from graphgate.questions import upstream
from graphgate.questions.grading import grade
from support import png, shared


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("Answer: **E**", "E"),
        ("Answer: \\(E\\)", "E"),
        ("Answer: $F$", "F"),
        ("Answer: (B)", "B"),
        ("**Final Answer:**\n\nC. a fish", "C"),
        ("The correct answer is option D.", "D"),
        ("\\boxed{\\text{G}}", "G"),
        ("Answer: A\nNo, wait.\nAnswer: b", "B"),
        ("Answer: B\n\nThe answer is based on the chart.", "B"),
        ("Answer: C\n\nA common wrong answer is B.", "C"),
        ("**Answer:** Let us see. So the answer is B.", "B"),
        ("Answer: C, I think", "C"),
        ("Answer: B. No. Final answer: none of the above", None),
        ("Answer: I", "I"),
        ("C", "C"),
        ("Answer: I cannot see the image", None),
        ("Maybe the answer is B. Answer: I'm unable to tell.", None),
        ("Answer: A cat", None),
        ("Answer: A or B", None),
        ("Answer: A, E", None),
        ("Answer: AC", None),
        ("Answer: Z", None),
        ("Options A and B are both wrong, so", None),
        ("", None),
    ],
)
def test_complete_reads_ordinary_spellings_and_never_guesses(text, letter):
    assert grade("multichoice", "complete", text, "B", 10) == (letter, letter == "B")


@pytest.mark.parametrize(
    ("text", "complete", "as_sgl_eval"),
    [
        ("\\boxed{1000}", True, True),
        ("\\boxed{1,000}", True, True),
        ("\\boxed{\\frac{2000}{2}}", True, True),
        ("\\boxed{100}", False, False),
        ("The answer is $1,000.", True, False),
        ("**Answer:** 1000 eggs", True, False),
        ("so\n#### 1000", True, False),
        ("The answer is 1000 or 2000", False, False),
        ("The answer is \\dfrac{10}{00}", False, False),
        ("The answer is $\\sqrt{1000}$", False, False),
        ("Answer: 1000\\pi", False, False),
        ("Answer: 10*00", False, False),
        ("First we have 1000", False, False),
    ],
)
def test_math(text, complete, as_sgl_eval):
    grades = [
        grade("math", protocol, text, "1000", None)[1] for protocol in ("complete", "sgl-eval")
    ]
    assert grades == [complete, as_sgl_eval]


def test_the_whole_number_shortcut_agrees_with_sgl_eval():
    numbers = ["0", "1", "-1", "18", "180", "999999999999999", "999999999999998"]
    for expected in numbers:
        for given in numbers:
            ours = grade("math", "sgl-eval", f"\\boxed{{{given}}}", expected, None)[1]
            assert ours == upstream.math_equal(expected, given)


@pytest.mark.parametrize(
    ("text", "right"), [(" Red.", True), ("red or blue", False), ("White", False)]
)
def test_drawn(text, right):
    assert grade("drawn", "complete", text, "RED", None)[1] is right


@pytest.mark.slow
def test_the_published_gpt_4o_responses_replayed(project):
    rows = [json.loads(line) for line in shared("mmmu-pro/gpt-4o-cot-first-865.jsonl").open()]
    script = {n: row["response"] for n, row in enumerate(rows)}
    images = {f"image_{n}": drawing.data_url(png()) for n in range(1, 8)}
    numbered = (
        r | images | {"question": f"Question {n}: {r['question']}"} for n, r in enumerate(rows)
    )
    data, found = project.rows("rows.jsonl", numbered), {}
    with project.serving(texts_file=str(project.write("texts.json", json.dumps(script)))) as (
        url,
        _,
    ):
        for protocol in ("sgl-eval", "complete"):
            project.suite(evals={"mmmu_pro": {"data": data, "threshold": 0, "protocol": protocol}})
            found[protocol] = (
                project.run(base_url=url, out=protocol).variants["base"].evals["mmmu_pro"]
            )
    theirs, ours = found.values()
    assert (theirs.answered, theirs.correct, theirs.unparsed, theirs.lost_images) == (
        865,
        465,
        16,
        23,
    )
    assert (ours.correct >= 472, ours.lost_images) == (True, 0)
    nested = next(
        n for n, row in enumerate(rows) if isinstance(ast.literal_eval(row["options"])[0], list)
    )
    asked = [
        event["body"]["messages"] for event in project.events("chat") if event["number"] == nested
    ]
    assert ["C) Not enough information" in json.dumps(messages) for messages in asked] == [
        False,
        True,
    ]
