"""What a model's files and a server say of the requests that it takes."""

from types import SimpleNamespace

import pytest

from graphgate.engine.server_info import ServerInfo
from graphgate.steps.probes.asking import chat_facts

ANY_ROLE = "{% for m in messages %}{{ m.role }}{% endfor %}"
NO_SYSTEM = "{% if role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}"
ALTERNATES = "{{ raise_exception('Roles must alternate') }}"
WITH_TOOLS = "{% if tools %}{{ m.tool_calls }}{% endif %}"


def support(folder, template="", model_type="llama", base_url=None, **resolved):
    (folder / "chat_template.jinja").write_text(template)
    plan = SimpleNamespace(
        model=str(folder),
        model_type=model_type,
        model_config={"model_type": model_type},
        twin=None,
        base_url=base_url,
    )
    return chat_facts.support(plan, ServerInfo(resolved=resolved))


@pytest.mark.parametrize(
    ("template", "takes_it"), [(ANY_ROLE, True), (NO_SYSTEM, False), (ALTERNATES, False)]
)
def test_a_system_message_needs_a_template_that_takes_it(tmp_path, template, takes_it):
    assert support(tmp_path, template).takes_a_system_message == takes_it


def test_tools_need_a_template_that_reads_them_or_an_encoding_of_sglangs(tmp_path):
    assert support(tmp_path, WITH_TOOLS).takes_tools
    assert support(tmp_path, model_type="deepseek_v41").takes_tools
    assert not support(tmp_path, ANY_ROLE).takes_tools


def test_a_server_of_ours_that_has_lost_its_grammars_is_still_asked_for_them(tmp_path):
    assert support(tmp_path, grammar_backend="none").takes_grammars


def test_a_server_of_someone_else_is_taken_at_its_word(tmp_path):
    url = "http://127.0.0.1:1"
    assert support(tmp_path, base_url=url, grammar_backend="xgrammar").takes_grammars
    assert not support(tmp_path, base_url=url, grammar_backend="none").takes_grammars
    assert not support(tmp_path, base_url=url).takes_grammars
