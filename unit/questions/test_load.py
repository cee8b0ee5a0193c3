import base64
import io
import json
import random

import pytest
from PIL import Image

from graphgate import InputError
from graphgate.common import drawing
from graphgate.errors import Place
from graphgate.questions import images, load
from graphgate.suite.schema import EvalSpec
from support import png, shared

MATH = '{"question": "a?", "answer": "#### 1000"}\n{"question": "é?", "answer": "#### 2"}\n'
CHOICE = {
    "id": "q",
    "question": "<image 1>?",
    "options": ["x", "y"],
    "answer": "B",
    "image_1": "é b.png",
}


def read(path, name="gsm8k", **spec):
    return load.load(name, EvalSpec(threshold=0, **spec), path, Place(path, 99))


def pictures(content):
    urls = [part["image_url"]["url"] for part in content if "image_url" in part]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


@pytest.mark.parametrize(
    "content",
    [
        MATH.encode("utf-8-sig"),
        MATH.encode("utf-16"),
        MATH.replace("\n", "\r\n\r\n"),
        MATH.strip().replace("1000", "1,000"),
        MATH.replace('"#### 1000"', "1000.0").replace("question", "Question"),
        MATH.replace("question", "problem")
        .replace("answer", "expected_answer")
        .replace("#### ", ""),
    ],
)
def test_other_spellings_give_the_same_questions(project, content):
    assert (
        read(project.write("b.jsonl", content)).content_hash
        == read(project.write("a.jsonl", MATH)).content_hash
    )


def test_each_way_to_give_an_image_or_a_letter(project):
    project.write("é b.png", png())
    encoded = base64.b64encode(png()).decode()
    forms = [{}, {"answer": "b"}, {"answer": 1}, {"answer": "1"}, {"options": "['x', 'y']"}]
    forms += [{"image_1": drawing.data_url(png())}, {"image_1": {"bytes": encoded, "path": None}}]
    hashes = {
        read(project.write("c.jsonl", json.dumps(CHOICE | form)), "mmmu_pro").content_hash
        for form in forms
    }
    assert len(hashes) == 1
    project.write("é b.png", png("blue"))
    assert read(project.write("c.jsonl", json.dumps(CHOICE)), "mmmu_pro").content_hash not in hashes


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"id": "first"}, "duplicate id `first`, first on line 1"),
        ({"image_1": None}, "`image_1` is missing"),
        ({"image_1": "gone.png"}, "can't be read from gone.png"),
        ({"image_1": drawing.data_url(png()[:-20])}, "is corrupt"),
        ({"image_1": drawing.data_url(png(1, "1", (9000, 9000)))}, "limit of 80,000,000 pixels"),
        ({"options": ["x", "<image 2>"]}, "`image_2` is missing"),
        ({"options": "x, y"}, "not a list"),
        ({"answer": "C"}, "not a letter from A to B"),
        ({"question": ""}, "has no `problem` or `question`"),
    ],
)
def test_a_bad_row_is_reported_at_its_line(project, change, says):
    project.write("é b.png", png())
    path = project.write(
        "c.jsonl", f"{json.dumps(CHOICE | {'id': 'first'})}\n\n{json.dumps(CHOICE | change)}"
    )
    with pytest.raises(InputError, match=rf"c\.jsonl:3: .*{says}"):
        read(path, "mmmu_pro")


@pytest.mark.parametrize(
    ("row", "sent"),
    [
        ({"problem": "<image 1>?", "options": ["x", "y"], "image_1": "a.png"}, 1),
        ({"problem": "[image]?\n\nA) x\nB) y", "options": "A) x\nB) y", "image_path": "a.png"}, 1),
        ({"question": "?", "options": ["x", "y"], "image_path": "a.png"}, 1),
        ({"question": "?", "options": ["x", "y"], "image_1": "a.png", "image_2": "a.png"}, 2),
    ],
)
def test_no_option_or_image_goes_unsent(project, row, sent):
    project.write("a.png", png())
    chosen = read(project.write("c.jsonl", json.dumps(row | {"answer": "B"})), "mmmu_pro")
    content = chosen.messages(chosen.questions[0])[0]["content"]
    assert (len(pictures(content)), json.dumps(content).count("B) y")) == (sent, 1)


def test_bad_files(project):
    for content, spec, says in [
        (MATH, {"examples": 3}, "has 2 questions, and `examples` asks for 3"),
        (MATH + "{oops", {}, ":3: is not valid JSON"),
        (MATH.replace("a?", "<image 1>"), {}, "has an image, and gsm8k sends none"),
        (b"PAR1 no more", {}, "not a sound Parquet"),
        ("", {}, "has 0 questions"),
    ]:
        with pytest.raises(InputError, match=says):
            read(project.write("d.jsonl", content), **spec)


def test_complete_sends_every_named_image_in_place():
    chosen = {
        p: read(shared("mmmu-pro/standard-sample.parquet"), "mmmu_pro", protocol=p)
        for p in ("complete", "sgl-eval")
    }
    music = {p: next(q for q in s.questions if q.id == "test_Music_251") for p, s in chosen.items()}
    content = chosen["complete"].messages(music["complete"])[0]["content"]
    # Its question names image 1, and its options name 4, 2, 5 and 3.
    assert [image.size for image in pictures(content)] == [
        (252, 154),
        (268, 140),
        (202, 158),
        (180, 146),
        (200, 154),
    ]
    assert [part["text"][-3:] for part in content[2::2]] == ["A) ", "B) ", "C) ", "D) "]
    assert len(pictures(chosen["sgl-eval"].messages(music["sgl-eval"])[0]["content"])) == 1
    assert [question.lost_images for question in music.values()] == [False, True]


def test_transparency_goes_on_white():
    hidden_red = png((255, 0, 0, 0), "RGBA")
    corners = [
        Image.open(io.BytesIO(f(hidden_red))).getpixel((0, 0))
        for f in (images.on_white, images.alpha_dropped)
    ]
    assert corners == [(255, 255, 255), (255, 0, 0)]


@pytest.mark.slow
def test_a_benchmark_that_sgl_eval_samples_is_sampled_alike(project):
    from sgl_eval.evals._loader import _read_jsonl

    rows = (
        {"problem": f"p{n}", "expected_answer": random.Random(n).choice("ABCD")} for n in range(50)
    )
    path = project.path / project.rows("mmlu.jsonl", rows)
    theirs = [example.id for example in _read_jsonl(path, "mmlu", 7, sample_seed=0)]
    assert [question.id for question in read(path, "mmlu", examples=7).questions] == theirs
