"""Suites as people write them: the same result for the same meaning, a clear error otherwise."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from graphgate import InputError, load_suite
from graphgate.engine import flags
from graphgate.plan.request import Request
from graphgate.preflight import preflight

CLEAN = """\
model: org/model
server:
  args: {tp-size: 4}
variants:
  base: {}
  next: {extends: base, args: {ep-size: 2}}
evals:
  gsm8k: {examples: 1000, max_tokens: 4096, threshold: 0.75}
  mmmu_pro: {threshold: 0.5}
"""


def meaning(path):
    suite = load_suite(path)
    return suite.spec, {name: variant.args for name, variant in suite.variants.items()}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("tp-size", "--tp-size"),
        CLEAN.replace("tp-size: 4", "tp_size: '4'"),
        CLEAN.replace("mmmu_pro", "MMMU-Pro").replace("gsm8k", "GSM8K"),
        CLEAN.replace("0.75", "75%").replace("4096", '"4096"').replace("max_tokens", "max-tokens"),
        CLEAN.replace("1000", "1e3").replace("0.5", "'0.50'"),
        CLEAN.replace("base: {}", "base:"),
        CLEAN.replace("{threshold: 0.5}", "{<<: {threshold: 0.1}, threshold: 0.5}"),
    ],
)
def test_other_spellings_mean_the_same(project, content):
    assert meaning(project.write("mes évals/a b.yaml", content)) == meaning(
        project.write("c.yaml", CLEAN)
    )


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("  base: {}", "  base: {}\n  base: {}", 6, "duplicate key `base`, first on line 5"),
        ("tp-size: 4", "tp-size: 4, --tp_size: 2", 3, "duplicate key `tp-size`"),
        ("tp-size: 4", "trust-remote-code: ", 3, "write true for a bare flag"),
        ("  args: {tp", "  args:\xa0{tp", 3, "no-break space"),
        ("0.75", "75", 8, "write 0.75 or 75%"),
        ("0.75", ".nan", 8, "is not a rate"),
        ("base: {}", "base: {extends: next}", 6, "cycle: base -> next -> base"),
        ("extends: base", "extends: bsae", 6, "did you mean base"),
        ("  args: {tp", "\targs: {tp", 3, "indent with spaces"),
        ("examples", "exmaples", 8, "did you mean examples"),
        ("examples: 1000", "examples: true", 8, "should be a number"),
        ("  next:", "  ../next:", 6, "can't name a folder"),
        ("threshold: 0.5", "threshold: 0.5, chat_template_kwargs: {think: no}", 9, "true or false"),
        ("model: org/model", "model: !!python/object:os.system x", 1, "has the tag"),
        ("model: org/model", "model: m\ndeadline: 5 fortnights", 2, "not a length of time"),
        ("model: org/model", "model: m\nbaseline: nxt", 2, "did you mean next"),
        ("model: org/model", "extends: suite.yaml", 1, "cycle"),
    ],
)
def test_mistakes_are_reported_at_their_line(project, old, new, line, says):
    project.file.write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError) as refused:
        load_suite(project.file)
    assert f"suite.yaml:{line}: " in str(refused.value)
    assert says in str(refused.value)


@pytest.mark.parametrize("word", ["no", "off", "none", "1e3", "010", "1.10", "12:30", "0x1F"])
def test_a_flags_value_is_passed_on_as_it_was_written(project, word):
    project.file.write_text(
        f"model: m\nvariants:\n  no: {{args: {{x: {word}}}, env: {{Y: {word}}}}}"
    )
    variant = load_suite(project.file).variants["no"]
    assert (variant.args, variant.env) == ({"x": word}, {"Y": word})


def test_each_kind_of_arg(project):
    args = {"a": True, "b": False, "c": False, "d": [1, 2], "e": {"k": [0.5, True]}, "f": None}
    project.suite({"v": {"args": args}}, server={"args": {"f": 1}})
    words = flags.command(["x"], "m", load_suite(project.file).variants["v"].args, {"c"})
    assert words[5:] == ["--a", "--no-c", "--d", "1", "2", "--e", '{"k": [0.5, true]}']


def test_a_suite_extends_another_and_paths_stay_with_their_file(project):
    project.write("base/q.jsonl", json.dumps({"question": "?", "answer": "1"}))
    base = "model: m\npreset: none\nserver: {command: [python], args: {json: {a: 1}, kept: 1}}\n"
    project.write("base/s.yaml", base + "evals: {gsm8k: {data: q.jsonl, threshold: 1}}")
    child = "extends: base/s.yaml\nserver: {args: {json: {b: 2}}}\nevals: {gsm8k: {threshold: 0.5}}"
    plan = preflight(Request(project.write("child.yaml", child)))
    assert plan.variants["default"].args == {"json": '{"b": 2}', "kept": "1"}
    assert (plan.evals["gsm8k"].data.parent.name, plan.evals["gsm8k"].spec.threshold) == (
        "base",
        0.5,
    )


def test_only_null_removes_an_inherited_variant_or_eval(project):
    project.write("base.yaml", CLEAN)
    bare = load_suite(project.write("a.yaml", "extends: base.yaml\nvariants:\n  next:\n"))
    assert bare.variants["next"].args["ep-size"] == "2"
    nulls = "extends: base.yaml\nvariants: {next: null}\nevals: {gsm8k: null}"
    less = load_suite(project.write("b.yaml", nulls))
    assert ([*less.variants], [*less.spec.evals]) == (["base"], ["mmmu_pro"])


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("# " + "x" * 1_000_000, "limit of 1,000,000 bytes"),
        (
            "a0: &a0 [1]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "limit",
        ),
        ("a: &a [*a]", "limit"),
        ("a: " + "[" * 5000, "deeper"),
        ("", "should hold keys"),
        ("model: caf\xe9".encode("latin-1"), "save it as UTF-8"),
    ],
    ids=["size", "aliases", "self-reference", "depth", "empty", "latin-1"],
)
def test_limits(project, content, says):
    with pytest.raises(InputError, match=says):
        load_suite(project.write("suite.yaml", content))


def test_a_suite_that_would_check_nothing_is_refused_without_a_traceback(project):
    done = project.cli("run", project.suite(probes="none"))
    assert (done.returncode, "would check nothing" in done.stderr) == (2, True)
    assert not (project.path / "runs").exists()


KEYS = """matrix traffic seed requests
model preset server command args env expect settings variants extends optional evals gsm8k
    threshold examples probes baseline deadline largest_image long_prompts lengths regressions
    drift_tolerance reasoning_effort max_tokens data""".split()  # noqa: SIM905
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from(KEYS),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=8,
)
SPOTS = [
    (),
    ("server",),
    ("server", "args"),
    ("variants",),
    ("variants", "next"),
    ("evals",),
    ("evals", "gsm8k"),
]


@given(st.lists(st.tuples(st.sampled_from(SPOTS), st.sampled_from(KEYS), VALUES), max_size=3))
def test_any_values_load_or_get_a_placed_error(project, edits):
    data = yaml.safe_load(CLEAN)
    for spot, key, value in sorted(edits, key=lambda edit: -len(edit[0])):
        holder = data
        for step in spot:
            holder = holder[step]
        holder[key] = value
    project.file.write_text(yaml.safe_dump(data))
    try:
        assert load_suite(project.file).variants
    except InputError as error:
        assert error.problems
        assert all(problem.place for problem in error.problems)


@given(st.integers(0, len(CLEAN)), st.integers(0, 4), st.binary(max_size=4))
def test_any_damage_loads_or_gets_a_placed_error(project, start, cut, inserted):
    clean = CLEAN.encode()
    project.file.write_bytes(clean[:start] + inserted + clean[start + cut :])
    try:
        assert load_suite(project.file).spec.model
    except InputError as error:
        assert all(problem.place for problem in error.problems)


@pytest.mark.parametrize("name", ["env", "args", "matrix", "columns"])
def test_a_variant_may_be_named_like_a_section(project, name):
    project.file.write_text(f"model: org/model\nvariants:\n  {name}: {{drift-tolerance: 0.5}}\n")
    assert load_suite(project.file).variants[name].drift_tolerance == 0.5
