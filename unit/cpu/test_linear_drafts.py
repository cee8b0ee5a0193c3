"""A draft token of a recurrent model must get what it would get after its ancestors alone."""

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
from graphgate_cpu.kernels import linear_attention, linear_drafts  # noqa: E402

pytestmark = pytest.mark.engine

PARENTS = [0, 0, 0, 2]  # token 1 is a dead end
BRANCH = [0, 2, 3]
SLOT = 1
ROW = 2


def test_a_convolution_follows_the_tree():
    torch.manual_seed(0)
    inputs = torch.randn(1, 5, 4)
    weight = torch.randn(5, 4)
    states = torch.randn(2, 5, 3)
    window = states[SLOT].clone()
    wanted = linear_attention.convolve(window, inputs[0][:, BRANCH], weight, None)
    set_aside = torch.zeros(3, 4, 5, 3)
    parents = torch.full((1, 4), -1)
    outputs = linear_drafts.convolve(
        inputs,
        states,
        weight,
        None,
        "silu",
        conv_state_indices=torch.tensor([SLOT]),
        intermediate_conv_window=set_aside,
        intermediate_state_indices=torch.tensor([ROW]),
        retrieve_next_token=torch.tensor([[1, -1, 3, -1]]),
        retrieve_next_sibling=torch.tensor([[-1, 2, -1, -1]]),
        retrieve_parent_token=parents,
    )
    assert parents.tolist() == [PARENTS]
    assert torch.allclose(outputs[0][:, BRANCH], wanted, atol=1e-6)
    assert torch.equal(set_aside[ROW, 3], window)


def verified(tokens, states, parents):
    """Return the outputs of some of four fixed draft tokens, and the state after each."""
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 4, 2, 8)[:, :, tokens]
    a, b = torch.randn(2, 4, 2)[:, tokens]
    set_aside = torch.zeros(3, 4, 2, 8, 8)
    outputs = linear_drafts.verify(
        A_log=torch.zeros(2),
        a=a,
        dt_bias=torch.zeros(2),
        softplus_beta=1.0,
        softplus_threshold=20.0,
        q=q,
        k=k,
        v=v,
        b=b,
        initial_state_source=states,
        initial_state_indices=torch.tensor([SLOT]),
        use_qk_l2norm_in_kernel=True,
        cu_seqlens=torch.tensor([0, len(tokens)]),
        is_kda=False,
        disable_state_update=True,
        intermediate_states_buffer=set_aside,
        intermediate_state_indices=torch.tensor([ROW]),
        cache_steps=4,
        retrieve_parent_token=parents,
    )
    return outputs[0], set_aside[ROW]


def test_the_delta_rule_follows_the_tree_and_leaves_the_requests_state_alone():
    states = torch.randn(2, 2, 8, 8)
    before = states.clone()
    of_tree, tree_states = verified([0, 1, 2, 3], states, torch.tensor([PARENTS]))
    of_chain, chain_states = verified(BRANCH, states, None)
    assert torch.allclose(of_tree[BRANCH], of_chain, atol=1e-6)
    assert torch.allclose(tree_states[3], chain_states[2], atol=1e-6)
    assert torch.equal(states, before)
