"""The paging of experts, against SGLang's own policy for steps that the host plans."""

import torch

from cpu.gpu.tensors import close, ints, only_on, randn

EXPERTS = 8
SLOTS = 4


@only_on("1.0.1")
def case_each_step_finds_its_experts_in_the_slots():
    from sglang.kernels.ops.moe import paged_experts as kernels
    from sglang.srt.layers.moe.paged_experts.residency import DeviceResidency, LRUPolicy

    host = torch.randn(EXPERTS, 16).pin_memory()
    slots = host[:SLOTS].to("cuda")
    addresses = [kernels.paged_experts_host_device_pointer(host), slots.data_ptr(), host[0].nbytes]
    tables = [ints([number], torch.int64) for number in addresses]
    state = DeviceResidency(EXPERTS, SLOTS, "cuda")
    policy = LRUPolicy(SLOTS)
    for chosen in ([6, 0, 6], [7, 6, 7], [5, 5, 1], [0, 4, 4]):
        weights = randn(4, dtype=torch.float32)
        run_ids = ints([9] * 4)
        run_weights = randn(4, dtype=torch.float32)
        residency = (state.step, state.slot_expert, state.expert_slot, state.slot_lastuse)
        plan = (state.src, state.dst, state.count)
        kernels.paged_experts_decide(
            ints([*chosen, -1]), weights, *residency, *plan, run_ids, run_weights
        )
        kernels.paged_experts_gather(*tables, *plan)
        close(slots[run_ids[:3].long()], host[chosen])
        close(run_weights, weights * ints([1, 1, 1, 0]))
        assert int(state.count) == len(policy.place(list(dict.fromkeys(chosen))).loads)
