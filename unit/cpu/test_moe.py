"""The MoE that a graph gets, against SGLang's own eager one."""

from types import SimpleNamespace

import pytest

from graphgate_cpu import combining
from graphgate_cpu.features import moe, static_moe
from graphgate_cpu.patching import applying

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
pytestmark = pytest.mark.engine


def moe_under(feature):
    """Return SGLang's MoE function as a server with this feature has it, and put SGLang's back."""
    patches = combining.patches_of(combining.with_required([feature], "cpu"))
    sites = {patch.target: applying.locate(patch) for patch in patches}
    try:
        assert applying.apply(patches, "1.0.1") == []
        return sites[moe.NATIVE_MOE].current
    finally:
        for site in sites.values():
            site.put(site.original)


@pytest.mark.parametrize(
    ("expert_ids", "weighs_input"),
    [
        ([[0], [3], [3]], True),
        ([[0, 1], [3, 2], [1, 3]], False),
        ([[-1, 1], [-1, -1], [2, 0]], False),
    ],
    ids=["as Llama 4", "two experts", "experts on another rank"],
)
def test_the_static_moe_agrees_with_the_eager_one(monkeypatch, expert_ids, weighs_input):
    from sglang.srt.layers.activation import SiluAndMul
    from sglang.srt.layers.moe import MoeRunnerConfig, fused_moe_native
    from sglang.srt.layers.moe.topk import StandardTopKOutput

    # To choose a kernel for it, SGLang would ask for a server's settings.
    monkeypatch.setattr(
        fused_moe_native, "SiluAndMul", lambda: lambda rows: SiluAndMul.forward_native(None, rows)
    )
    torch.manual_seed(0)
    layer = SimpleNamespace(
        num_experts=4,
        w13_weight=torch.randn(4, 12, 8),
        w2_weight=torch.randn(4, 8, 6),
    )
    hidden = torch.randn(3, 8)
    chosen = torch.tensor(expert_ids)
    routing = StandardTopKOutput(torch.rand(chosen.shape), chosen, None)
    config = MoeRunnerConfig(apply_router_weight_on_input=weighs_input)
    eager = moe_under(moe.FEATURE)(layer, hidden, routing, config)
    static = moe_under(static_moe.FEATURE)(layer, hidden, routing, config)
    torch.testing.assert_close(static, eager)


def test_routed_and_shared_experts_both_keep_to_the_swiglu_limit():
    from graphgate_cpu.kernels.moe import all_experts, limited_swiglu

    gates_and_values = torch.tensor([[5.0, -5.0, 5.0, -5.0]])
    expected = torch.nn.functional.silu(torch.tensor([[2.0, -5.0]])) * torch.tensor([2.0, -2.0])

    shared = torch.empty(1, 2)
    limited_swiglu(gates_and_values, shared, swiglu_limit=2)
    torch.testing.assert_close(shared, expected)

    layer = SimpleNamespace(w13_weight=torch.eye(4)[None], w2_weight=torch.eye(2)[None])
    routing = SimpleNamespace(topk_ids=torch.tensor([[0]]), topk_weights=torch.ones(1, 1))
    config = SimpleNamespace(activation="silu", gemm1_alpha=None, swiglu_limit=2)
    torch.testing.assert_close(all_experts(layer, gates_and_values, routing, config), expected)
