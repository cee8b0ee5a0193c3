"""`matrix:`: every two values meet, in variants that SGLang accepts and whose names last."""

import itertools
import random

import pytest
import yaml

import graphgate
from graphgate.errors import InputError
from graphgate.suite import matrix
from graphgate.suite.load import read_suite
from support import scripted


def expanded(project, factors, refusals=lambda _: set(), **keys):
    spec = {"model": "org/model", "matrix": factors, **keys}
    project.file.write_text(yaml.safe_dump(spec, sort_keys=False))
    suite, problems, notes = matrix.expanded(read_suite(project.file)[0], refusals)
    assert problems == []
    return suite.variants, notes


def pairs(rows):
    return {pair for row in rows for pair in itertools.combinations(row.items(), 2)}


def rows_of(variants, factors):
    return [{key: one.args.get(key) for key in factors} for one in variants.values()]


@pytest.mark.parametrize("seed", range(5))
def test_every_two_values_meet_but_those_that_are_refused(project, seed):
    rng = random.Random(seed)
    factors = {f"flag-{n}": [None, *"123"[: rng.randint(1, 3)]] for n in range(5)}

    def refusals(variant):
        return (
            {"not both"}
            if variant.args.get("flag-0") == variant.args.get("flag-3") == "1"
            else set()
        )

    variants, notes = expanded(project, factors, refusals)
    every = [dict(zip(factors, row, strict=True)) for row in itertools.product(*factors.values())]
    assert pairs(every) - pairs(rows_of(variants, factors)) == {(("flag-0", "1"), ("flag-3", "1"))}
    assert len(variants) < 25
    assert notes == ["the matrix leaves out what SGLang refuses: not both"]


def test_a_name_says_how_a_variant_differs_whatever_the_order(project):
    factors = {"page-size": [None, 16], "SGLANG_TEST_RETRACT": [None, 1]}
    names = {"default", "page-16", "test-retract-1", "page-16+test-retract-1"}
    assert set(expanded(project, factors)[0]) == names
    assert set(expanded(project, dict(reversed(factors.items())))[0]) == names


def test_a_variant_must_prove_its_flags_and_what_a_named_one_proves(project):
    named = {
        "extends": "base",
        "optional": True,
        "env": {"RETRACT": 1},
        "expect": {"retraction": True},
    }
    variants = {"base": {"expect": {"settings": {"page-size": 1}}}, "retraction": named}
    made, _ = expanded(project, {"page-size": [None, 16], "RETRACT": [None, 1]}, variants=variants)
    expect = made["page-16+retract-1"].expect
    assert (expect.retraction, expect.settings) == (True, {"page-size": "16"})
    assert not made["page-16"].expect.retraction


def test_a_negative_value_has_a_name_of_its_own(project):
    names = {"default", "chunked-prefill-minus1", "chunked-prefill-0", "chunked-prefill-1"}
    assert set(expanded(project, {"chunked-prefill-size": [-1, 0, 1]})[0]) == names


def test_the_chunk_that_dp_attention_divides_is_not_expected_whole(project):
    made, _ = expanded(project, {"chunked-prefill-size": [512], "attn-dp-size": [2]})
    assert made["attn-dp-2+chunked-prefill-512"].expect.settings == {"attn-dp-size": "2"}


def test_a_matrix_that_is_too_large_is_refused(project):
    with pytest.raises(InputError, match="needs 10,000 variants or more"):
        expanded(project, {"a": list(range(100)), "b": list(range(100))})


@pytest.mark.parametrize(("keys", "values"), [(120, 2), (120, 1), (30, 8)])
def test_a_matrix_of_too_many_keys_is_refused_before_any_search(project, keys, values):
    factors = {f"flag-{number}": list(range(values)) for number in range(keys)}
    with pytest.raises(InputError, match=f"the matrix's {keys} keys make .* pairs of values"):
        expanded(project, factors, refusals=pytest.fail)


def test_a_search_for_rows_that_sglang_accepts_comes_to_an_end(project):
    def refusals(variant):
        return {f"no {flag}" for flag, value in variant.args.items() if value == "1"}

    with pytest.raises(InputError, match="refuses values of too many of the matrix's keys: flag-0"):
        expanded(project, {f"flag-{number}": [1, 2] for number in range(24)}, refusals)


@pytest.mark.slow
def test_a_fault_of_two_flags_fails_where_they_meet_and_goes_to_isolate(project):
    both = ["page-size", "chunked-prefill-size"]
    factors = {"page-size": [None, 16], "chunked-prefill-size": [None, 400]}
    variants = {"base": scripted(fault="blind", fault_needs=both)}
    result = graphgate.run(
        project.suite(variants, probes=["image"], matrix=factors), out=project.out
    )
    failed = [name for name, variant in result.variants.items() if variant.verdict != "pass"]
    assert failed == ["chunked-prefill-400+page-16"]
    assert f"--variant {failed[0]}" in (project.out / "summary.md").read_text()
    assert "graphgate isolate" in (project.out / "summary.md").read_text()


def test_a_twin_that_is_not_made_yet_is_held_to_its_models_rules(project):
    project.monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / "empty"))
    factors = {"pp-size": [None, 2], "chunked-prefill-size": [None, 256]}
    project.file.write_text(yaml.safe_dump({"extends": "cpu-deepseek-v41", "matrix": factors}))
    planned = project.cli("plan", project.file, "--sglang-version", "1.0.1", "--json").stdout
    assert "chunked-prefill-256" in planned
    assert "pp-2" not in planned
