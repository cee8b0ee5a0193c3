"""Each stand-in against the plainest statement of what its kernel does."""

from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
from graphgate_cpu.kernels import attention, collectives, deepseek_v4, linear_attention, moe  # noqa: E402

pytestmark = pytest.mark.engine


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_rotation_is_a_complex_product_and_can_be_undone():
    turns = torch.polar(torch.ones(9, 2), torch.randn(9, 2))
    before, positions = torch.randn(3, 2, 4), torch.tensor([8, 0, 5])
    after = before.clone()
    deepseek_v4.rotate(after, None, turns, positions)
    product = torch.view_as_complex(before.view(3, 2, 2, 2)) * turns[positions, None]
    torch.testing.assert_close(after, torch.view_as_real(product).flatten(-2))
    deepseek_v4.rotate(after, None, turns, positions, inverse=True)
    torch.testing.assert_close(after, before)


def test_only_the_chosen_experts_of_this_rank_count():
    layer = SimpleNamespace(w13_weight=torch.randn(2, 6, 4), w2_weight=torch.randn(2, 4, 3))
    token = torch.randn(1, 4)
    routing = SimpleNamespace(
        topk_ids=torch.tensor([[-1, 1]]), topk_weights=torch.tensor([[9, 0.5]])
    )
    gate, up = (token @ layer.w13_weight[1].T).chunk(2, 1)
    wanted = 0.5 * (torch.nn.functional.silu(gate) * up) @ layer.w2_weight[1].T
    config = SimpleNamespace(activation="silu", gemm1_alpha=None, swiglu_limit=None)
    torch.testing.assert_close(moe.all_experts(layer, token, routing, config), wanted)


def test_the_mixing_matrix_is_doubly_stochastic():
    _, _, mix = deepseek_v4.split_mixes(
        torch.randn(5, 24), torch.ones(3), torch.zeros(24), 4, 50, 1e-6
    )
    for axis in (1, 2):
        torch.testing.assert_close(mix.sum(axis), torch.ones(5, 4))


@pytest.mark.parametrize(("offset_src", "wanted"), [(True, [2, 3, 0, 0]), (False, [0, 1, 2, 0])])
def test_a_span_is_copied_from_or_to_its_offset(offset_src, wanted):
    target = torch.zeros(4, 1)
    source = torch.arange(1.0, 5.0)[:, None]
    collectives.copy_span(target, source, 0, torch.tensor(1), torch.tensor(2), offset_src)
    assert target[:, 0].tolist() == wanted


def test_a_window_commits_the_rows_that_it_keeps():
    source, ring, tags = torch.arange(1.0, 5.0).view(2, 2), torch.zeros(2, 2), torch.full((4,), -1)
    window = SimpleNamespace(
        req=torch.tensor([1, 1]),
        pos=torch.tensor([4, 5]),
        write_loc=torch.tensor([0, 3]),
        commit_mask=torch.tensor([False, True]),
    )
    deepseek_v4.commit_rows(source, ring, tags, window, page_size=2, capacity=2, layout=None)
    assert ring.flatten().tolist() == [0, 0, 0, 4]
    assert tags.tolist() == [-1, -1, -1, 5]


def attention_of(query, keys, values, cap=0.0, sinks=None):
    """One token, with 4 heads that share 2."""
    heads = []
    for head in range(4):
        scores = 0.5 * keys[:, head // 2] @ query[head]
        scores = cap * (scores / cap).tanh() if cap else scores
        scores = scores if sinks is None else torch.cat([scores, sinks[head, None]])
        heads.append(scores.softmax(0)[: len(keys)] @ values[:, head // 2])
    return torch.stack(heads)


@pytest.mark.parametrize(
    ("mask", "window", "seen"),
    [
        (None, -1, [[0, 1, 2], [0, 1, 2, 3], [0, 1, 2, 3, 4]]),
        (None, 2, [[0, 1, 2], [1, 2, 3], [2, 3, 4]]),
        (
            "11100 11110 11101",
            -1,
            [[0, 1, 2], [0, 1, 2, 3], [0, 1, 2, 4]],
        ),  # two drafts of one root
    ],
)
def test_new_tokens_attend_to_what_the_mask_and_the_window_leave(mask, window, seen):
    """The second request of two, with two cached tokens and three new ones."""
    queries, found = torch.randn(4, 4, 3), torch.zeros(4, 4, 3)
    new, cache, slots = torch.randn(2, 4, 2, 3), torch.randn(2, 8, 2, 3), torch.tensor([6, 1])
    bits = torch.tensor([bit == "1" for bit in "1" + mask.replace(" ", "")]) if mask else None
    spans = torch.tensor([0, 1, 4]), torch.tensor([0, 0, 2]), slots
    masking = bits, True, torch.tensor([0, 1])
    attention.extend(
        queries, *new, found, *cache, *spans, *masking, 3, 1, 1, 0.5, sliding_window_size=window
    )
    keys, values = torch.cat([cache[:, slots], new[:, 1:]], dim=1)
    for token, rows in enumerate(seen, 1):
        expected = attention_of(queries[token], keys[rows], values[rows])
        torch.testing.assert_close(found[token], expected)


def test_a_decoded_token_attends_to_its_own_rows_and_a_sink():
    queries, found, sinks = torch.randn(2, 4, 3), torch.zeros(2, 4, 3), torch.randn(4)
    keys, values = torch.randn(2, 8, 2, 3)
    listed, splits = (torch.tensor([0, 1, 4]), torch.tensor([5, 7, 0, 2])), [None] * 4
    attention.decode(
        queries, keys, values, found, *listed, *splits, 0.5, 1, 1, logit_cap=2.0, sinks=sinks
    )
    for request, rows in enumerate([[5], [7, 0, 2]]):
        expected = attention_of(queries[request], keys[rows], values[rows], 2.0, sinks)
        torch.testing.assert_close(found[request], expected)


def delta_rule(inputs, states, slots, starts):
    return linear_attention.prefill(
        **inputs,
        initial_state=states,
        initial_state_indices=torch.tensor(slots),
        cu_seqlens=torch.tensor(starts),
        head_first=False,
        use_qk_l2norm_in_kernel=True,
    )


def test_the_delta_rule_hands_back_the_state_before_each_chunk_of_each_request():
    inputs = {"q": torch.randn(1, 70, 1, 3), "k": torch.randn(1, 70, 1, 3)}
    inputs |= {"v": torch.randn(1, 70, 2, 5), "g": -torch.rand(1, 70, 2) / 20}
    inputs |= {"beta": torch.rand(1, 70, 2)}
    before = torch.randn(3, 2, 5, 3)
    after, at_the_chunk = before.clone(), before.clone()
    tracking = {"track_state": torch.zeros(2, 2, 5, 3), "track_chunk_idx": torch.tensor([-1, 1])}
    _, _, passed = delta_rule(inputs | tracking, after, [2, 0], [0, 3, 70])
    delta_rule(inputs, at_the_chunk, [0], [3, 67])
    torch.testing.assert_close(passed[0], torch.stack([before[2], before[0], at_the_chunk[0]]))
    torch.testing.assert_close(tracking["track_state"][1], at_the_chunk[0])
    delta_rule(inputs, at_the_chunk, [0], [67, 70])
    torch.testing.assert_close(after[:2], at_the_chunk[:2])


def test_a_decode_step_of_the_delta_rule_leaves_padding_alone():
    packed, before, found = torch.randn(2, 11), torch.randn(2, 1, 5, 3), torch.ones(2, 1, 1, 5)
    a, b, after = torch.randn(2, 1), torch.randn(2, 1), before.clone()
    linear_attention.decode(
        mixed_qkv=packed,
        a=a,
        b=b,
        A_log=torch.zeros(1),
        dt_bias=torch.ones(1),
        scale=0.5,
        initial_state=after,
        out=found,
        ssm_state_indices=torch.tensor([0, -1]),
        use_qk_l2norm_in_kernel=True,
    )
    query, key, value = packed[0].split([3, 3, 5])
    query, key = query / query.norm(), key / key.norm()
    faded = before[0, 0] / (1 + (a[0] + 1).exp())
    state = faded + b[0].sigmoid() * torch.outer(value - faded @ key, key)
    torch.testing.assert_close(after[:, 0], torch.stack([state, before[1, 0]]))
    torch.testing.assert_close(found[:, 0, 0], torch.stack([0.5 * state @ query, torch.zeros(5)]))


def test_a_convolution_starts_afresh_and_goes_on_in_decode():
    inputs, weight, states = torch.randn(2, 6), torch.randn(2, 4), torch.ones(2, 2, 3)
    first = linear_attention.convolve_prefill(
        inputs[:, :5],
        weight,
        None,
        activation="silu",
        conv_states=states,
        has_initial_state=torch.tensor([False]),
        cache_indices=torch.tensor([0]),
        query_start_loc=torch.tensor([0, 5]),
        seq_lens_cpu=[5],
    )
    padded = inputs[:, 5].expand(2, -1)
    last = linear_attention.convolve_decode(
        padded, states, weight, None, "silu", conv_state_indices=torch.tensor([0, -1])
    )
    whole = torch.conv1d(inputs, weight[:, None], padding=3, groups=2)[:, :6]
    torch.testing.assert_close(torch.cat([first, last[0, :, None]], 1), whole * whole.sigmoid())
    assert states[1].eq(1).all()
