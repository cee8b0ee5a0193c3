"""Routing and sorting by expert, against SGLang's native router and plain counting."""

import torch

from cpu.gpu.tensors import close, ints, only_on, randn

BLOCK = 16
EXPERTS = 8


def by_expert(weights, experts):
    """Return [token, expert], as routers list a token's experts in any order."""
    return torch.zeros(len(weights), 32, device="cuda").scatter(1, experts.long(), weights)


def case_fused_topk_deepseek():
    from sglang.srt.layers.moe import topk

    logits = randn(9, 32, dtype=torch.float32)
    arguments = (randn(9, 4), logits, randn(32, dtype=torch.float32), 3, True)
    options = {
        "num_expert_group": 4,
        "topk_group": 2,
        "routed_scaling_factor": 2.5,
        "apply_routed_scaling_factor_on_output": True,
    }
    with torch.compiler.set_stance("force_eager"):
        wanted = topk.biased_grouped_topk_impl(*arguments, **options)
    close(by_expert(*topk.biased_grouped_topk_gpu(*arguments, **options)), by_expert(*wanted))


def case_mask_padding():
    from sglang.kernels.ops.moe.dsv4 import mask_topk_ids

    experts = ints([[0, 1], [2, 3], [4, 5]])
    mask_topk_ids(experts, ints([2]))
    assert experts.tolist() == [[0, 1], [2, 3], [-1, -1]]


def check_alignment(tokens, *, skips_remote=False):
    """Check that each row is listed once, in a block of its expert, and that no block is spare."""
    from sglang.srt.layers.moe.moe_runner.triton_utils import moe_align_block_size

    choices = torch.randint(-1, EXPERTS - 1, (tokens, 3), dtype=torch.int32).to("cuda")
    rows, experts, total = moe_align_block_size(choices, BLOCK, EXPERTS, skips_remote)
    listed = []
    for place, row in enumerate(rows[: int(total)].tolist()):
        if row != choices.numel():
            listed.append((row, int(experts[place // BLOCK])))
    wanted = []
    for row, expert in enumerate(choices.flatten().tolist()):
        if expert >= 0 or not skips_remote:
            wanted.append((row, expert))
    assert sorted(listed) == wanted
    sizes = torch.tensor([expert + 1 for _, expert in wanted]).bincount()
    assert int(total) == BLOCK * int((sizes / BLOCK).ceil().sum())


def case_align_many_rows():
    check_alignment(350)


def case_align_without_remote_experts():
    check_alignment(350, skips_remote=True)


@only_on("1.0.1")
def case_align_in_one_block():
    check_alignment(40)
