"""The stand-ins for DeepSeek-V4.1's attention, indexer and draft, against plain statements."""

from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
from graphgate_cpu.kernels import (  # noqa: E402
    NoStandInError,
    deepseek_v4,
    indexer,
    noise,
    recorder,
    sparse_attention,
)

pytestmark = pytest.mark.engine
WIDTH = 5  # of a key, in a row of 6 cells
HEADS = 2


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def listing(slots, lengths):
    """Return a random cache of 8 rows, and what each query lists of it."""
    return torch.randn(2, 4, 1, 6), torch.tensor(slots)[:, None], torch.tensor(lengths)


def attend(queries, sink, window, compressed=(None, None, None)):
    (mixed,) = sparse_attention.attend(
        q=queries[:, None],
        head_dim_v=WIDTH,
        softmax_scale=0.5,
        attn_sink=sink,
        k_cache=window[0],
        indices=window[1],
        topk_length=window[2],
        extra_k_cache=compressed[0],
        extra_indices_in_kvcache=compressed[1],
        extra_topk_length=compressed[2],
    )
    return mixed[:, 0]


def rows_of(listed, slots):
    return listed[0].view(8, 6)[slots, :WIDTH]


def attention_of(query, keys, sink):
    scores = torch.cat([0.5 * query @ keys.T, sink[:, None]], 1)
    return scores.softmax(1)[:, :-1] @ keys


def test_attention_reads_only_the_listed_rows_as_often_as_they_are_listed():
    window = listing([[7, 2, -1], [0, 5, 6], [3, 3, 3], [4, 1, 4]], [3, 2, 0, 3])
    queries = torch.randn(4, HEADS, WIDTH)
    sink = torch.randn(HEADS)
    mixed = attend(queries, sink, window)
    for token, slots in enumerate([[7, 2], [0, 5], [], [4, 1, 4]]):
        expected = attention_of(queries[token], rows_of(window, slots), sink)
        torch.testing.assert_close(mixed[token], expected)


def test_the_window_and_the_compressed_rows_share_one_softmax():
    tokens = 70  # more than attend at once
    window = listing([[token % 8, 7] for token in range(tokens)], [2] * tokens)
    compressed = listing([[7, -1, token % 3, 5] for token in range(tokens)], [3] * tokens)
    queries = torch.randn(tokens, HEADS, WIDTH)
    padded_sink = torch.randn(64)
    mixed = attend(queries, padded_sink, window, compressed)
    for token in range(tokens):
        keys = torch.cat([rows_of(window, [token % 8, 7]), rows_of(compressed, [7, token % 3])])
        expected = attention_of(queries[token], keys, padded_sink[:HEADS])
        torch.testing.assert_close(mixed[token], expected)


def test_a_row_of_nan_spoils_only_the_query_that_lists_it():
    window = listing([[0, 1], [2, -1], [3, 0]], [2, 2, 1])
    window[0][0, 0] = torch.nan
    mixed = attend(torch.randn(3, HEADS, WIDTH), torch.zeros(HEADS), window)
    assert mixed.isnan().flatten(1).any(1).tolist() == [True, False, False]


def test_a_slot_below_zero_is_not_stored_in_a_graph_either():
    cache = torch.zeros(2, 4)
    slots = torch.zeros(2, dtype=torch.int32)
    vectors = torch.tensor([[1.0], [2.0]])
    graph = recorder.RecordedGraph()
    with recorder.capture(graph):
        deepseek_v4.store_rows(vectors, cache, slots, page_size=2, type="flashmla")
    slots.copy_(torch.tensor([2, -1]))
    graph.replay()
    assert cache.tolist() == [[0, 0, 0, 0], [1, 0, 0, 0]]


def test_rows_that_the_kernel_would_rotate_are_refused():
    ones = torch.ones(1, 1)
    with pytest.raises(NoStandInError, match="rotating rows"):
        deepseek_v4.store_rows(ones, ones, ones, page_size=1, type="flashmla", freqs_cis=ones)


def index_table(keys, slots):
    """Return two pages of four slots, each of 68 cells, that hold these keys."""
    table = torch.zeros(2, 4 * 68, dtype=indexer.CELL)
    indexer.store_keys(keys, table, torch.tensor(slots), page_size=4, rne=True)
    return table


def test_index_keys_are_read_back_exactly():
    keys = torch.randn(3, 128)
    tables = [None, index_table(keys, [7, 3, 4])]
    pool = SimpleNamespace(index_k_with_scale_buffer=tables, start_layer=2, page_size=4)
    assert indexer.read_keys(pool, 3, torch.tensor([4, 7])).equal(keys[[2, 0]])


def test_an_index_score_weighs_the_heads_that_agree_with_the_key():
    keys = torch.randn(8, 128) / 10
    queries = torch.randn(3, 4, 128)
    weights = torch.randn(3, 4)
    slots = torch.tensor([[6, 1, 4], [2, 5, 0], [3, 3, 3]])
    lengths = torch.tensor([3, 2, 0])
    table = index_table(keys, range(8))
    scores = indexer.decode_scores(queries, weights, slots, lengths, table, 4)
    expected = torch.full((3, 3), -torch.inf)
    for token in range(3):
        for place in range(lengths[token]):
            agreement = queries[token] @ keys[slots[token, place]]
            expected[token, place] = (weights[token] * agreement.clamp_min(0)).sum()
    torch.testing.assert_close(scores, expected)


def test_a_prefills_heads_are_weighed_alike():
    by_head = torch.tensor([[[1.0, -2.0], [3.0, 4.0]]])
    assert indexer.reduce_heads(by_head, torch.tensor([[10.0, -1.0]])).tolist() == [[7, -4]]


def test_a_seed_is_hashed_as_by_sglangs_triton_kernel():
    seeds = torch.tensor([7, -(2**40) - 3])
    hashes = noise.murmur_hash(seeds, torch.tensor([0, 1300]), torch.tensor([0, 129279]))
    assert hashes.tolist() == [[1519367159, 1081087243], [2432511205, 3331905697]]


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [
        (0, "0 0 0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (
            0x299F31D0_A4093822,
            "243f6a88 85a308d3 13198a2e 03707344",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_gives_its_published_answers(key, counter, expected):
    first, *others = (torch.tensor([[int(word, 16)]]) for word in counter.split())
    words = noise.philox(key, torch.cat([first + 1, first], 1), *others)
    assert " ".join(f"{int(word[0, 1]):08x}" for word in words) == expected
