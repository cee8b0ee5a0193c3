"""The user's own questions: their files, their graders, and what `check` says of them."""

import json

import pytest

from graphgate import InputError
from graphgate.common import drawing
from graphgate.errors import Place
from graphgate.questions import load
from graphgate.questions.grading import grade
from graphgate.suite.schema import EvalSpec
from support import ROOT, png, scripted

DATA = ROOT / "unit/cases/data"
VIDEO = b"\0\0\0\x18ftypmp42"
CHART = {"question": "query", "answer": "label", "image": "imgname"}


def read(path, grader="short-answer", **spec):
    return load.load("own", EvalSpec(data=str(path), grader=grader, **spec), path, Place(path))


def shape(chosen):
    """The first question's messages, with a word in the place of each image and video."""
    turns = []
    for message in chosen.messages(chosen.questions[0]):
        content = message["content"]
        parts = [{"text": content}] if isinstance(content, str) else content
        turns.append((message["role"], [part.get("text") or part["type"] for part in parts]))
    return turns


def checked(project, rows, **spec):
    project.suite(evals={"own": {"data": project.rows("q.jsonl", rows), "threshold": 0.9} | spec})
    return project.check()


def numbered(answers):
    return [{"question": f"Question {n}: say.", "answer": one} for n, one in enumerate(answers)]


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("5", ["5", "Five.", "There are 5 bars.", "**5.0**", "Chart 7 has 5"], ["15", "5.5", "-5"]),
        ("5", ["It has 2, then 3.\nAnswer: 5", "\\boxed{5}"], ["5 or 6", "not 5", "5 million"]),
        ("5", ["5kg"], ["more than 5", "A5", "4, 5, 6", "I can't tell; 5?", "<think>5</think>no"]),
        ("7", ["7", "Chart 7 has 7 bars"], ["Chart 7 has many bars", "Chart 7 has 2 bars"]),
        ("1,200.50", ["1200.50", "$1,200.5", "The total is 1200.50."], ["1,200", "11,200.50"]),
        ("$5", ["5", "$5.00"], ["\u20ac5"]),
        ("-3", ["minus three", "\u22123"], ["3"]),
        ("No", ["no", "No, it is not.", "Answer: No"], ["I cannot see any image", "November"]),
        ("No", ["No."], ["No image was given.", "No, I can't see it", "Yes, no doubt", "No. Yes."]),
        ("the cat", ["A cat.", "It is a cat"], ["category", "It isn't a cat", "a cat or a dog"]),
        ("red", ["Red, not blue."], ["Blue, not red.", "bored", ""]),
        ("A", ["A.", "a"], ["A tall bar"]),
        ("ACME, Inc.", ["It is from Acme, Inc."], ["Acme"]),
        ("2024-01-05", ["Due 2024-01-05."], ["2024-05-01", "2024-01-15"]),
        ("C++", ["c++"], ["C", "C#"]),
        ("\u5317\u4eac", ["\u662f\u5317\u4eac\u3002"], ["\u5357\u4eac"]),
        ("+", ["+"], ["-", ""]),
        ("red", ["It is red."], ["red, blue, green", "red/blue", "Red, or maybe blue"]),
        ("red", ["Red (dark)"], ["Red? No, blue.", "blue instead of red", "There is no dark red"]),
        ("5", ["The second bar is 5."], ["5 is not the total", "Maybe 5", "up to 5", "5, 7"]),
        ("5", ["5, and each one is blue"], ["negative five", "\u20135", ">5", "5k", "$5M"]),
        (
            "5",
            ["The answer is 5"],
            ["five and a half", "\\boxed{4} or \\boxed{5}", "\\boxed{\\sqrt{5}}"],
        ),
        ("12", ["\\boxed{\\text{12}}"], ["\\boxed{\\frac{1}{2}}", "1*2", "1\u00b2"]),
        ("1", ["One.", "There is one bar."], ["Which one do you mean?", "Please upload one."]),
        ("yes", ["Yes it is.", "The answer is yes.", "Yes (paid)"], ["Yes. Actually no."]),
        ("no", ["No it isn't", "No, it cannot fly.", "No, I do not see a stamp."], ["No idea"]),
        ("paid", ["It is paid."], ["yet to be paid", "non-paid"]),
        ("A", ["The answer is A"], ["A-"]),
        ("INV-007", ["inv 007"], ["INV-7"]),
        ("1500000", ["1.5 million"], ["1.5"]),
        ("50%", ["50 percent", "50"], ["$50"]),
        ("<5", ["under 5"], [">5", "5"]),
        ("McDonald's, USA", ["McDonalds, U.S.A."], ["McDonald, USA"]),
        ("\u0926\u093f\u0932", ["\u0926\u093f\u0932"], ["\u0926\u093e\u0932"]),
    ],
)
def test_short_answers(answer, right, wrong):
    known = json.dumps([answer])
    credited = [
        reply
        for reply in right + wrong
        if grade("short-answer", "complete", reply, known, None, "Chart 7: what is it?")[1]
    ]
    assert credited == right


@pytest.mark.parametrize(
    ("file", "spec", "expected"),
    [
        ("base64.tsv", {}, None),
        ("keyed.json", {}, '["4"]'),
        ("messages.jsonl", {}, '["blue"]'),
        ("sharegpt.json", {}, '["blue"]'),
        ("chart.jsonl", {"columns": CHART}, '["3"]'),
        ("chart.jsonl", {"columns": CHART, "grader": "math"}, "3"),
        ("option-text.jsonl", {"grader": "choice"}, "B"),
    ],
)
def test_a_file_from_the_field_is_asked_with_its_image(file, spec, expected):
    chosen = read(DATA / file, **spec)
    assert shape(chosen)[0][1].count("image_url") == 1
    assert expected in (None, chosen.questions[0].expected)


def test_options_in_columns_of_their_own():
    (question,) = read(DATA / "lettered.csv", "choice").questions
    assert question.text.endswith("A) 4\nB) 5\nC) 6\nD) 8")
    assert question.expected == "C"


def test_a_file_may_number_each_of_its_parts_anew():
    assert [one.id for one in read(DATA / "repeated-id.jsonl").questions] == ["7", "7 (2)"]


@pytest.mark.parametrize(
    ("file", "spec", "says"),
    [
        ("panel.jsonl", {"grader": "choice"}, "C as an option's text and B as a letter"),
        ("short-row.tsv", {}, "this row has 4 cells, and the header has 5"),
        ("video.jsonl", {"grader": "choice"}, "`video_1` can't be read from cart.mp4"),
        ("chart.jsonl", {}, r"add `columns: \{question: ITS_NAME\}`"),
        ("chart.jsonl", {"columns": CHART | {"image": "imgnam"}}, "did you mean imgname"),
        ("chart.jsonl", {"columns": CHART | {"image": None}}, "an image in `imgname`"),
        ("lettered.csv", {}, "has options, which would not be sent"),
    ],
)
def test_what_would_be_lost_or_misread_is_refused(file, spec, says):
    with pytest.raises(InputError, match=says):
        read(DATA / file, **spec)


@pytest.mark.parametrize("answer", ["#N/A", "#DIV/0!", "TBD", "(7)", "1250,5", "1.250,50"])
def test_what_a_spreadsheet_leaves_in_a_cell_is_no_number(project, answer):
    with pytest.raises(InputError, match=r"q\.jsonl:2: "):
        read(project.path / project.rows("q.jsonl", numbered(["1,250", answer])), "math")


@pytest.mark.parametrize(
    ("row", "grader", "says"),
    [
        ({"options": ["1", "2", "3", "4"], "answer": 3}, "choice", "C as an option's text and D"),
        ({"options": [3.0, 2, 1, 4], "answer": "3"}, "choice", "A as an option's text and D"),
        ({"answer": "3"}, "choice", "has no options to choose from"),
        ({"a": "", "b": "x", "c": "y", "answer": "B"}, "choice", "has no option A"),
        ({"answer": "(7)"}, "short-answer", "may mean a negative number"),
        ({"answer": ["red", None]}, "short-answer", "no answer that could be graded"),
        ({"answer": "x", "audio": "a.ogg"}, "short-answer", "a sound in `audio`"),
    ],
)
def test_a_doubtful_key_is_refused(project, row, grader, says):
    with pytest.raises(InputError, match=says):
        read(project.write("q.jsonl", json.dumps({"question": "?"} | row)), grader)


@pytest.mark.parametrize(
    ("answer", "known"),
    [
        ({"text": ["Paris"], "answer_start": [3]}, ["Paris"]),
        (1e-5, ["0.00001"]),
        (True, ["yes", "true"]),
    ],
)
def test_answers_as_json_has_them(project, answer, known):
    path = project.write("q.json", json.dumps({"data": numbered([answer])}))
    assert json.loads(read(path).questions[0].expected) == known


def test_no_column_takes_anothers_place_unseen(project):
    project.write("a.png", png())
    row = {"question": "Q", "query": "R", "answer": "x", "answers": ["y"], "system": "S"}
    row |= {"context": "C", "hint": "H", "img": "a.png", "image_url": "a.png"}
    path = project.write("q.jsonl", json.dumps(row))
    chosen = read(path, columns={"question": "query", "context": "hint"})
    assert shape(chosen) == [("system", ["S"]), ("user", ["image_url", "image_url", "C\nH\nR"])]
    assert chosen.unsent == ["its own question", "answers"]


def test_one_cause_is_one_error(project):
    rows = [row | {"image": f"{n}.png"} for n, row in enumerate(numbered("x" * 30))]
    with pytest.raises(InputError) as raised:
        read(project.path / project.rows("q.jsonl", [*numbered("x"), *rows, {"question": "?"}]))
    images, answers = raised.value.problems
    assert images.place.line == 2
    assert "30 rows have this problem" in images.message
    assert answers.place.line == 32


@pytest.mark.parametrize(
    "content",
    [
        "question;answer\r\nWho, then?;007\r\n",
        "sep=;\nQuestion;Answer;;\nWho, then?;007;;\n;;;\n",
        "question\tanswer\nWho, then?\t007".encode("utf-16"),
    ],
)
def test_a_table_however_it_was_saved(project, content):
    (question,) = read(project.write("q.csv", content)).questions
    assert (question.text, question.expected) == ("Who, then?", '["007"]')


def test_two_columns_of_one_name_are_refused(project):
    with pytest.raises(InputError, match="two columns named `answer`"):
        read(project.write("q.csv", "question,answer,Answer\na,b,c"))


def test_a_conversation_is_sent_whole_and_in_order(project):
    project.write("a.png", png())
    project.write("a.mp4", VIDEO)
    said = [("system", "Be brief."), ("human", "See <image>."), ("gpt", "Yes."), ("human", "Now?")]
    turns = [{"from": who, "value": text} for who, text in [*said, ("gpt", "blue")]]
    row = {"conversations": turns, "images": ["a.png", "a.png"], "video": "a.mp4"}
    chosen = read(project.write("q.jsonl", json.dumps(row)), prompt="{question} In {one} word.")
    assert shape(chosen) == [
        ("system", ["Be brief."]),
        ("user", ["See ", "image_url", "."]),
        ("assistant", ["Yes."]),
        ("user", ["video_url", "image_url", "Now? In {one} word."]),
    ]
    assert chosen.questions[0].expected == '["blue"]'


def test_a_benchmarks_rows_keep_their_video(project):
    project.write("cart.mp4", VIDEO)
    path = project.write("q.jsonl", (DATA / "video.jsonl").read_bytes())
    assert "video_url" in shape(load.load("mmmu_pro", EvalSpec(), path, Place(path)))[0][1]
    with pytest.raises(InputError, match="which sgl-eval does not send"):
        load.load("mmmu_pro", EvalSpec(protocol="sgl-eval"), path, Place(path))


def test_an_image_folder_with_metadata(project):
    project.write("set/test/a.png", png())
    project.write("set/test/metadata.csv", "file_name,question,answer\na.png,When?,2024-01-05")
    project.write("set/train/metadata.csv", "")
    assert read(project.path / "set", columns={"image": "file_name"}).questions[0].images
    chosen = read(project.path / "set")
    assert shape(chosen) == [("user", ["image_url", "When?"])]
    assert chosen.questions[0].expected == '["2024-01-05"]'


@pytest.mark.slow
def test_a_saved_dataset_has_its_labels_names(project):
    import datasets

    table = {"question": ["What?"], "label": [1], "image": [{"bytes": png(), "path": None}]}
    labels = datasets.ClassLabel(names=["cat", "dog"])
    datasets.Dataset.from_dict(table).cast_column("label", labels).save_to_disk("set")
    chosen = read(project.path / "set", columns={"answer": "label"})
    assert chosen.questions[0].expected == '["dog"]'
    assert shape(chosen) == [("user", ["image_url", "What?"])]


def test_another_prompt_or_grader_makes_other_questions(project):
    path, file = project.path / project.rows("q.jsonl", numbered("5")), project.write("g.py", "")
    hashes = [read(path, **spec).content_hash for spec in ({}, {"prompt": "So: {question}"})]
    hashes += [read(path, "contains").content_hash, read(path, f"{file}:grade").content_hash]
    project.write("g.py", "# edited")
    assert len({*hashes, read(path, f"{file}:grade").content_hash}) == 5


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({}, "does not say how its replies are graded"),
        ({"grader": "short_anwser"}, "did you mean short-answer"),
        ({"grader": "gone.py:grade"}, "there is no file"),
        ({"grader": "g.py:grades"}, "has no function `grades`"),
        ({"grader": "g.py:grade"}, "must take two arguments"),
        ({"grader": "math", "prompt": "Be brief."}, "the question would not be sent"),
        ({"grader": "math", "columns": {"query": "question"}}, "write `question: query`"),
        ({"grader": "contains", "scoring": "likelihood"}, "has no options"),
    ],
)
def test_a_mistake_in_the_suite_is_found_before_a_launch(project, spec, says):
    project.write("g.py", "def grade(reply): return True")
    with pytest.raises(InputError, match=says):
        checked(project, numbered("12"), **spec)


@pytest.mark.parametrize(
    ("answers", "grader", "warned"),
    [
        (["no", "left", "up", "down"], "contains", ['"I cannot see any image. ', "scores 25%"]),
        (["5", "left", "up", "down"], "contains", ['"1234567890" scores 25%']),
        (["no", "5", "up", "down"], "short-answer", []),
        (["yes"] * 9 + ["no"], "short-answer", ['"yes" scores 90%, which passes its threshold']),
        (["1", "1", "2"], "math", ['"1" scores 67%']),
    ],
)
def test_check_warns_if_a_model_that_read_nothing_would_do_well(project, answers, grader, warned):
    notes = checked(project, numbered(answers), grader=grader).notes
    assert len(notes) == bool(warned)
    assert all(words in notes[0] for words in warned)


def test_check_names_the_columns_that_are_not_sent(project):
    rows = [row | {"Currency": "EUR", "note": "x"} for row in numbered("123")]
    notes = checked(project, rows, grader="math", columns={"note": None}).notes
    assert notes == ("own: these columns are not sent: currency",)


@pytest.mark.slow
def test_own_questions_get_the_paired_gate(project):
    rows = [row | {"image": drawing.data_url(png())} for row in numbered(range(40))]
    right, near = ({n: f"It is {start}{n}." for n in range(40)} for start in ("", "1"))
    own = {"data": project.rows("q.jsonl", rows), "grader": "short-answer"}
    project.suite({"base": scripted(texts=right), "v": scripted(texts=near)}, evals={"own": own})
    result = project.run()
    assert [one.evals["own"].correct for one in result.variants.values()] == [40, 0]
    assert result.verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("on_the_third", "says"),
    [
        ("return True", None),
        ("raise KeyError('total')", "q.jsonl:3: KeyError: 'total'"),
        ("return 'no'", "q.jsonl:3: TypeError: `grade` returned 'no'"),
        ("os._exit(1)", "q.jsonl:3: its process died"),
    ],
)
def test_a_function_of_the_users(project, on_the_third, says):
    code = "import os\ndef grade(reply, answer):\n  os.system('echo noise')\n"
    code += f"  if answer == 2: {on_the_third}\n  return reply == 'x' * answer + '.'"
    project.write("g.py", code)
    own = {"data": project.rows("q.jsonl", numbered(range(4))), "grader": "g.py:grade"}
    texts = {n: "x" * n + "." for n in range(4)}
    project.suite({"base": scripted(texts=texts)}, evals={"own": own | {"threshold": 0.5}})
    result = project.run()
    assert result.verdict == ("error" if says else "pass")
    assert (says or "") in "\n".join([result.reason, (project.out / "summary.md").read_text()])
    assert result.variants["base"].evals["own"].correct == (3 if says else 4)


def run_with_a_lenient_grader(project, texts, threshold):
    project.write("g.py", "def grade(reply, answer):\n  return reply in f'It is {answer}'")
    own = {"data": project.rows("q.jsonl", numbered(range(4))), "grader": "g.py:grade"}
    variants = {"base": scripted(texts=dict(enumerate(texts)))}
    project.suite(variants, evals={"own": own | {"threshold": threshold}})
    return project.run()


@pytest.mark.slow
def test_a_reply_that_says_nothing_is_wrong_whatever_the_grader_says(project):
    result = run_with_a_lenient_grader(project, ["0", "", " \n", "<think>3</think>"], 0.5)
    assert result.variants["base"].evals["own"].correct == 1
    assert result.verdict == "fail"


@pytest.mark.slow
def test_replies_that_are_all_empty_do_not_pass_even_with_no_score_to_reach(project):
    result = run_with_a_lenient_grader(project, [""] * 4, 0)
    assert result.verdict == "error"
    assert "only empty replies" in result.reason
