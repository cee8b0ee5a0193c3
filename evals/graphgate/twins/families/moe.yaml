# `tiny-random-moe`, for expert parallelism: Qwen3-MoE with enough experts for eight ranks.
built_as: qwen3_moe
sizes: {num_local_experts: 8}
