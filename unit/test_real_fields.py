"""`expect.fields` on real SGLang, with an edit that only a request with such a field can show."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

OVERRIDES = [
    "probes=[none]",
    "oracle=null",
    "variants.eager.args.enable-return-hidden-states=true",
    'variants.eager.expect.fields={"return_hidden_states": true, "no_stop_trim": true}',
]


def test_hidden_states_that_change_in_one_interface_fail(tmp_path):
    checkout = Checkout(tmp_path / "sglang", "1.0.1")
    old = 'meta_info["hidden_states"] = hidden_states'
    new = f"{old}[::-1] if state.obj.text else hidden_states"
    checkout.edit("srt/managers/tokenizer_manager.py", old, new)
    result = graphgate.run(
        "cpu-qwen3-vl",
        out=tmp_path / "run",
        repo=checkout.path,
        against="main",
        variants=["eager"],
        overrides=OVERRIDES,
    )
    failure = result.variants["eager"].checks["fields"].first("fail")
    assert failure.kind == "fields_changed"
    assert "hidden_states" in failure.facts["part"]
