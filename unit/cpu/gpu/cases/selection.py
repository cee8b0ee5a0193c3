"""The choice of an indexer's best rows and blocks, against Python's `sorted`."""

import torch

from cpu.gpu.tensors import HALF, ints, only_on

COUNT = 512
LENGTHS = [700, 3, 0]
STARTS = [8, 720, 0]
PAGE = 64


def distinct_scores(dtype=torch.float32):
    """Return three rows of scores, none of which tie even in bfloat16."""
    bits = torch.stack([torch.randperm(768) for _ in LENGTHS]) + 0x3C00
    return (bits.int() << 16).view(torch.float32).to("cuda", dtype)


def page_table(pages=12):
    return ints([torch.randperm(40)[:pages].tolist() for _ in LENGTHS])


def best(scores, row, start=0):
    window = scores[row, start : start + LENGTHS[row]].tolist()
    return sorted(range(len(window)), key=window.__getitem__, reverse=True)[:COUNT]


def slots(places, pages, page_size=PAGE):
    pages = pages.tolist()
    return [pages[place // page_size] * page_size + place % page_size for place in places]


def unwritten():
    return ints([[7] * COUNT] * len(LENGTHS))


def same(got, wanted):
    """Compare one row in any order. Its -1s must come last."""
    assert sorted(got[: len(wanted)].tolist()) == sorted(wanted)
    assert got[len(wanted) :].tolist() == [-1] * (COUNT - len(wanted))


def case_best_slots():
    from sglang.kernels.ops.attention.dsv4.topk import plan_topk_v2, topk_transform_paged_v2

    scores = distinct_scores()
    pages = page_table()
    lengths = ints(LENGTHS)
    out = unwritten()
    places = unwritten()
    topk_transform_paged_v2(scores, lengths, pages, out, PAGE, plan_topk_v2(lengths), places)
    for row in range(3):
        same(places[row], best(scores, row))
        same(out[row], slots(best(scores, row), pages[row]))


def case_best_slots_in_blocks():
    from sglang.kernels.ops.attention.dsv4.topk import topk_transform_bf16_small

    scores = distinct_scores(HALF)
    blocks = ints([torch.randperm(200)[:96].tolist() for _ in LENGTHS])
    out = unwritten()
    topk_transform_bf16_small(scores, ints(LENGTHS), blocks, out, 8)
    for row in range(3):
        same(out[row], slots(best(scores, row), blocks[row], 8))


def case_best_places_in_windows():
    from sglang.kernels.ops.attention.dsv4.topk import topk_transform_ragged_v2

    scores = distinct_scores()
    offsets = [1000, 2000, 3000]
    out = unwritten()
    topk_transform_ragged_v2(
        scores.clone(),
        ints(LENGTHS),
        out_offsets=ints(offsets),
        out_indices=out,
        row_starts=ints(STARTS),
    )
    for row in range(3):
        same(out[row], [place + offsets[row] for place in best(scores, row, STARTS[row])])


@only_on("1.0.1")
def case_best_slots_of_requests():
    from sglang.kernels.ops.attention.dsv4.topk import topk_transform_packed_v2

    scores = distinct_scores()
    pages = page_table()
    requests = [2, 0, 0]
    out = unwritten()
    windows = {"row_starts": ints(STARTS), "row_to_batch": ints(requests)}
    topk_transform_packed_v2(scores.clone(), ints(LENGTHS), pages, out, PAGE, **windows)
    for row in range(3):
        same(out[row], slots(best(scores, row, STARTS[row]), pages[requests[row]]))


def case_best_slots_by_token():
    from sgl_kernel import fast_topk_transform_fused

    scores = torch.randn(3, 2200).to("cuda")
    lengths = [2099, 2100, 5]
    tokens = ints([torch.randperm(2200).tolist() for _ in range(2)])
    out = fast_topk_transform_fused(
        score=scores,
        lengths=ints(lengths),
        page_table_size_1=tokens,
        cu_seqlens_q=ints([0, 2, 3]),
        topk=2048,
        row_starts=ints([0, 0, 2100]),
    )
    assert set(out[1].tolist()) == set(tokens[0][scores[1, :2100].topk(2048).indices].tolist())
    assert out[2, :6].tolist() == [*tokens[1, :5].tolist(), -1]


def case_deep_select():
    from sglang.kernels.ops.attention.deep_select import topk

    scores = distinct_scores(HALF)
    out = unwritten()
    offsets = ints([10, 20, 30])
    topk(
        scores,
        COUNT,
        end=ints(LENGTHS),
        output_idx=out,
        output_idx_offset=offsets,
        idx_oob_fill_value=-1,
    )
    for row in range(3):
        same(out[row], [place + int(offsets[row]) for place in best(scores, row)])


def case_deep_select_through_pages():
    from sglang.kernels.ops.attention.deep_select import topk_page_transform

    scores = distinct_scores(HALF)
    pages = page_table()
    out = topk_page_transform(scores, COUNT, page_table=pages, page_size=PAGE, end=ints(LENGTHS))
    for row in range(3):
        same(out[row], slots(best(scores, row), pages[row]))


def case_scores_of_blocks():
    from sglang.kernels.ops.attention.dsv4.candidate_blocks import amax8_varlen

    scores = distinct_scores()
    out = amax8_varlen(scores, ints(LENGTHS), out=torch.zeros(3, 96, device="cuda"))
    whole = [max(scores[0, start : start + 8].tolist()) for start in range(0, 696, 8)]
    assert out[0].tolist() == [*whole, torch.inf] + [0] * 8
    assert out[1, :2].tolist() == [torch.inf, 0]


def case_sorted_blocks():
    from sglang.kernels.ops.attention.dsv4.candidate_table import sort_candidate_blocks

    none = torch.iinfo(torch.int32).max
    blocks = ints([[87, 9, 40, 2], [5, 5, -1, -1], [-1] * 4])
    pages = page_table()
    in_the_pool = sort_candidate_blocks(blocks, ints(LENGTHS), pages, PAGE)
    assert blocks.tolist() == [[2, 9, 40, 87], [0, none, none, none], [none] * 4]
    assert in_the_pool[0].tolist() == slots([2, 9, 40, 87], pages[0], PAGE // 8)
    assert in_the_pool[1].tolist() == [int(pages[1, 0]) * 8, none, none, none]
