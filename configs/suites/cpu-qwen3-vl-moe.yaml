# A twin of Qwen3-VL-MoE on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-qwen3-vl
model: tiny-random-qwen3-vl-moe
variants:
  cuda-tp2-ep2:  # with SGLang's custom all-reduce, and NCCL
    extends: cuda-graphs
    optional: true
    args: &ranks {tp-size: 2, ep-size: 2}
    expect: {settings: *ranks}

  cuda-paged-experts:  # fewer slots on the GPU than a prefill needs
    extends: cuda-graphs
    optional: true
    args: &paged-experts {enable-paged-experts: true, paged-experts-num-resident: 2}
    expect: {settings: *paged-experts}

  cuda-paged-marlin:  # experts that are repacked as they load, in as many slots as SGLang finds room for
    extends: cuda
    optional: true
    model: tiny-random-qwen3-moe-in-gptq
    args: &paged-marlin {enable-paged-experts: true}
    expect: {settings: *paged-marlin}

  gb300-experts:  # FlashInfer's MoE from TRT-LLM
    extends: cuda-graphs
    optional: true
    args: &trtllm {moe-runner-backend: flashinfer_trtllm, bf16-gemm-backend: torch}
    env: {GRAPHGATE_CPU_CARD: GB300}
    expect: {settings: *trtllm}
