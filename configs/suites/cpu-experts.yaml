# The ways in which a GPU server runs a large MoE, on twins. Each is compared with transformers.
# Needs the extra `cpu`, and no GPU. See docs/reference/cuda.md.
model: tiny-random-qwen3-vl-moe
oracle: transformers
server:
  args:
    device: cuda
    enable-metrics: true
    cuda-graph-backend-prefill: breakable
    cuda-graph-bs-prefill: [64, 128]
    cuda-graph-backend-decode: full
    cuda-graph-bs-decode: [1, 4]
  expect: {prefill_graph: true, decode_graph: true}

baseline: paged
variants:
  paged:  # fewer slots on the GPU than a prefill needs
    args: &paged {enable-paged-experts: true, paged-experts-num-resident: 2}
    expect: {settings: *paged}
    known_gaps: &deepstack
      - reason: Under the prefill graph, SGLang leaves out Qwen3-VL's DeepStack image features
        releases: [0.5.23]
        nats: 3.8

  paged-marlin:  # experts that are repacked as they load
    optional: true
    model: tiny-random-qwen3-moe-in-awq
    args: *paged
    expect: {settings: *paged}

  trtllm:  # FlashInfer's MoE, on a GB300
    optional: true
    args: &trtllm {moe-runner-backend: flashinfer_trtllm}
    env: {GRAPHGATE_CPU_CARD: GB300}
    expect: {settings: *trtllm}
    known_gaps: *deepstack

  dp2-ep2:  # attention DP, with DeepGEMM's experts, which EPLB moves between the ranks
    optional: true
    model: tiny-random-deepseek-v3
    args:
      tp-size: 2
      ep-size: 2
      attn-dp-size: 2
      moe-runner-backend: deep_gemm
      enable-eplb: true
      eplb-rebalance-num-iterations: 30
      ep-num-redundant-experts: 2
      cuda-graph-bs-prefill: [16, 64]  # some of the probes' prompts fit neither, and run eagerly
    env: {SGLANG_OPT_DG_COMPACT_EAGER: 1}  # outside graphs, DeepGEMM gets its other layout
    expect: {settings: {attn-dp-size: 2, moe-runner-backend: deep_gemm, enable-eplb: true}}

  deepep:  # DeepEP's normal mode for prefills, and that of low latency for decoding
    optional: true
    model: tiny-random-deepseek-v3-in-block-fp8
    args: &deepep {tp-size: 2, attn-dp-size: 2, moe-a2a-backend: deepep}
    expect: {settings: *deepep}

probes: [text, prefix, chunk-edge, concurrent, dp-ranks]
