# A twin of Llama on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
variants:
  # A tree of drafts, whose branches share pages. SGLang's draft for EAGLE can't read an image.
  eagle:
    extends: decode-graph
    optional: true
    args:
      speculative-algorithm: EAGLE
      speculative-num-steps: 3
      speculative-eagle-topk: 3
      speculative-num-draft-tokens: 8
      page-size: 4
      cuda-graph-bs-decode: [1, 4]
    expect: {draft_acceptance: true}

  mooncake:  # the host pool is only a buffer before the store, which is a stand-in
    extends: hicache
    optional: true
    args:
      hicache-storage-backend: mooncake
      hicache-storage-key-scheme: unified
      hicache-storage-layer-partition: 2
      hicache-host-memory-mode: buffer_only
      enable-lora: null
    expect: {host_hits: false}
    known_gaps: []

  deterministic:  # before 1.0, SGLang obeys a request's seed only here
    extends: eager
    optional: true
    args: &deterministic {enable-deterministic-inference: true, attention-backend: triton}
    expect: {settings: *deterministic}

  cuda-deterministic:
    extends: deterministic
    optional: true
    args: {device: cuda}
    expect: {settings: {device: cuda}}

  dflash:  # a block of drafts at once
    extends: decode-graph
    optional: true
    # No batch outgrows the graph. Outside it, SGLang 0.5.23 gives a float32 draft bfloat16, and crashes.
    args: {speculative-algorithm: DFLASH, cuda-graph-bs-decode: [1, 4, 8], max-running-requests: 8}
    expect: {draft_acceptance: true}

  cuda-eagle:
    extends: eagle
    optional: true
    args: {device: cuda, attention-backend: null, page-size: null}
    expect: {settings: {device: cuda}}

  flashinfer-eagle:  # SGLang's default for a tree of drafts
    extends: cuda-eagle
    optional: true
    args: &flashinfer {attention-backend: flashinfer}
    expect: {settings: *flashinfer}

  trtllm-eagle:  # a GB300's default for heads of 64 or more. This twin's would get FlashAttention 4
    extends: cuda-eagle
    optional: true
    args: {attention-backend: trtllm_mha, speculative-eagle-topk: 1, speculative-num-draft-tokens: 4}
    env: {GRAPHGATE_CPU_CARD: GB300}
    expect: {settings: {attention-backend: trtllm_mha}}

  prefill-cp:  # from SGLang 1.0.1 on. Llama's own class can't share a prompt between ranks
    extends: cuda
    optional: true
    model: tiny-random-qwen3
    args: &prefill-cp
      tp-size: 2
      attn-cp-size: 2
      enable-prefill-cp: true
      cp-strategy: zigzag
      attention-backend: flashinfer
    expect: {settings: *prefill-cp}

  cuda-dflash:
    extends: dflash
    optional: true
    args: {device: cuda, attention-backend: null, cuda-graph-bs-decode: [1, 8]}
    expect: {settings: {device: cuda}}

  cuda-ngram:
    extends: ngram
    optional: true
    args: {device: cuda, attention-backend: null}
    expect: {settings: {device: cuda}}
