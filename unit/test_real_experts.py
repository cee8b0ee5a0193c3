"""The fused MoE and several ranks as CUDA on real SGLang, and edits that only those can show."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

_KERNELS = "kernels/ops/moe/fused_moe_triton_kernels.py"
_STEP = "            a_ptrs += BLOCK_SIZE_K * stride_ak"
_SUM = "out = ca_comm.custom_all_reduce(input_)"
_GROUPS = "srt/distributed/parallel_state.py"
# Each has the suite and the variant that show it, and then the edit.
FAULTS = {
    "the kernel multiplies the first cells again": (
        ("cpu-qwen3-vl-moe", "cuda"),
        (_KERNELS, _STEP, "            a_ptrs += 0 * stride_ak"),
    ),
    "the router scales what the layer scales": (
        ("cpu-deepseek-v3", "cuda"),
        ("srt/layers/moe/topk.py", "  scaling_factor = 1.0", "  scaling_factor = 2.5"),
    ),
    "the custom all-reduce is taken to work in place": (
        ("cpu-qwen3-vl-moe", "cuda-tp2-ep2"),
        (_GROUPS, _SUM, "out = input_; ca_comm.custom_all_reduce(input_)"),
    ),
    "the GPU is not told where the host has put an expert": (
        ("cpu-experts", "paged"),
        (
            "srt/layers/moe/paged_experts/residency.py",
            "expert_slot[expert] = slot",
            "expert_slot[expert] = rank - 1",
        ),
    ),
}


def run(folder, where, **options):
    suite, variant = where
    options |= {"variants": [variant], "overrides": ["probes=[text]"]}
    return graphgate.run(suite, out=folder / "run", **options)


def edited(folder, edits):
    """Return a checkout in which the last `old` of each file is now `new`."""
    checkout = Checkout(folder / "sglang", "1.0.1")
    for file, old, new in edits:
        before, found, after = (checkout.package / file).read_text().rpartition(old)
        assert found
        (checkout.package / file).write_text(before + new + after)
    return str(checkout.path)


@pytest.mark.parametrize("variant", ["dp2-ep2", "deepep", "trtllm", "paged", "paged-marlin"])
def test_unchanged_sglang_passes(tmp_path, variant):
    assert run(tmp_path, ("cpu-experts", variant)).verdict == "pass"


def test_harmless_edits_pass_on_two_ranks(tmp_path):
    edits = [
        (_KERNELS, _STEP, "            a_ptrs = a_ptrs + stride_ak * BLOCK_SIZE_K"),
        (_GROUPS, _SUM, "out = ca_comm.custom_all_reduce(input_.contiguous())"),
    ]
    where = ("cpu-qwen3-vl-moe", "cuda-tp2-ep2")
    assert run(tmp_path, where, engine=edited(tmp_path, edits)).verdict == "pass"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_edit_fails(tmp_path, fault):
    where, edit = FAULTS[fault]
    assert run(tmp_path, where, engine=edited(tmp_path, [edit])).verdict == "fail"
