"""Every parser of real SGLang on forced output, with harmless edits and then with faults."""

import pytest

from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

REASONING = "srt/parser/reasoning_parser.py"
REGISTRY = "srt/function_call/function_call_parser.py"
NEW_PARSER = """

class NewDetector(HermesDetector):
    pass


FunctionCallParser.ToolCallParserEnum["new"] = NewDetector
"""


def edit(checkout, name, old, new):
    text = (checkout.package / name).read_text()
    assert old in text
    (checkout.package / name).write_text(text.replace(old, new, 1))


def findings(project, checkout, out):
    """Run the variant, and return its exit code and the facts of its parsers' findings by kind."""
    words = ["run", "cpu-twin", "--variant", "parsers", "--probes", "text"]
    done = project.cli(*words, "--against", "main", "--repo", checkout.path, "--out", out)
    check = project.result(out)["variants"]["parsers"]["checks"]["parsers"]
    return done.returncode, {each["kind"]: each["facts"] for each in check["findings"]}


def test_a_fix_and_a_new_parser_pass_and_faults_fail(project):
    checkout = Checkout(project.path / "sglang")
    is_null = 'if param_value.lower() == "null"'
    no_string = 'and param_config.get(param_name, {}).get("type") != "string"'
    edit(checkout, "srt/function_call/qwen3_coder_detector.py", is_null, f"{is_null} {no_string}")
    edit(
        checkout,
        REASONING,
        "holdback_tokens = [self.think_end_token]",
        "holdback_tokens = [*[self.think_end_token]]",
    )
    with (checkout.package / REGISTRY).open("a") as file:
        file.write(NEW_PARSER)
    code, facts = findings(project, checkout, project.path / "harmless")
    assert code == 0
    assert "--tool-call-parser qwen3_coder" in facts["parser_mended"]["seen"]["parsers"]
    assert facts["new_parser_faults"]["seen"]["parsers"] == ["--tool-call-parser new"]
    assert len(facts["parsers_not_tested"]["parsers"]) == 4

    edit(checkout, REASONING, "[*[self.think_end_token]]", "[think_start_text]")
    edit(
        checkout, "srt/function_call/hermes_detector.py", "(.*?)</tool_call>|", "(.*)</tool_call>|"
    )
    edit(checkout, "srt/function_call/llama32_detector.py", '= "<|python_tag|>"', '= "<|python|>"')
    grammar = "srt/function_call/kimik3_structural_tag.py"
    edit(checkout, grammar, "    if parallel_tool_calls:", "    if not parallel_tool_calls:")
    code, facts = findings(project, checkout, project.out)
    broken = set(facts["parser_broken"]["seen"]["parsers"])
    assert code == 1
    assert "--reasoning-parser deepseek-r1" in broken
    assert {name.split()[1] for name in broken if "tool" in name} >= {"hermes", "llama3", "kimi_k3"}
