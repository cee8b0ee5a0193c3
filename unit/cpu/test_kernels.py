"""Each stand-in against the plainest statement of what its kernel does."""

from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
from graphgate_cpu import kernels  # noqa: E402

pytestmark = pytest.mark.engine


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_attention_reads_only_the_listed_rows():
    cache, queries, sink = torch.randn(2, 4, 1, 6), torch.randn(3, 1, 2, 5), torch.randn(2)
    indices = torch.tensor([[7, 2, -1], [0, 5, 6], [3, 3, 3]])
    (found,) = kernels.attend(
        q=queries,
        k_cache=cache,
        head_dim_v=5,
        softmax_scale=0.5,
        indices=indices[:, None],
        topk_length=torch.tensor([3, 2, 0]),
        attn_sink=sink,
        extra_k_cache=None,
    )
    for token, rows in enumerate([[7, 2], [0, 5], []]):
        keys = cache.view(8, 6)[rows, :5]
        scores = torch.cat([0.5 * queries[token, 0] @ keys.T, sink[:, None]], 1)
        torch.testing.assert_close(found[token, 0], scores.softmax(1)[:, :-1] @ keys)


def test_rotation_is_a_complex_product_and_can_be_undone():
    turns = torch.polar(torch.ones(9, 2), torch.randn(9, 2))
    before, positions = torch.randn(3, 2, 4), torch.tensor([8, 0, 5])
    after = before.clone()
    kernels.rotate(after, None, turns, positions)
    product = torch.view_as_complex(before.view(3, 2, 2, 2)) * turns[positions, None]
    torch.testing.assert_close(after, torch.view_as_real(product).flatten(-2))
    kernels.rotate(after, None, turns, positions, inverse=True)
    torch.testing.assert_close(after, before)


def test_only_the_chosen_experts_of_this_rank_count():
    layer = SimpleNamespace(w13_weight=torch.randn(2, 6, 4), w2_weight=torch.randn(2, 4, 3))
    token = torch.randn(1, 4)
    routing = SimpleNamespace(
        topk_ids=torch.tensor([[-1, 1]]), topk_weights=torch.tensor([[9, 0.5]])
    )
    gate, up = (token @ layer.w13_weight[1].T).chunk(2, 1)
    wanted = 0.5 * (torch.nn.functional.silu(gate) * up) @ layer.w2_weight[1].T
    torch.testing.assert_close(kernels.all_experts(layer, token, routing, None), wanted)


def test_the_mixing_matrix_is_doubly_stochastic():
    _, _, mix = kernels.split_mixes(torch.randn(5, 24), torch.ones(3), torch.zeros(24), 4, 50, 1e-6)
    for axis in (1, 2):
        torch.testing.assert_close(mix.sum(axis), torch.ones(5, 4))


@pytest.mark.parametrize(("offset_src", "wanted"), [(True, [2, 3, 0, 0]), (False, [0, 1, 2, 0])])
def test_a_span_is_copied_from_or_to_its_offset(offset_src, wanted):
    target = torch.zeros(4, 1)
    source = torch.arange(1.0, 5.0)[:, None]
    kernels.copy_span(target, source, 0, torch.tensor(1), torch.tensor(2), offset_src)
    assert target[:, 0].tolist() == wanted


def test_a_window_commits_the_rows_that_it_keeps():
    source, ring, tags = torch.arange(1.0, 5.0).view(2, 2), torch.zeros(2, 2), torch.full((4,), -1)
    window = SimpleNamespace(
        req=torch.tensor([1, 1]),
        pos=torch.tensor([4, 5]),
        write_loc=torch.tensor([0, 3]),
        commit_mask=torch.tensor([False, True]),
    )
    kernels.commit_rows(source, ring, tags, window, page_size=2, capacity=2, layout=None)
    assert (ring.flatten().tolist(), tags.tolist()) == ([0, 0, 0, 4], [-1, -1, -1, 5])
