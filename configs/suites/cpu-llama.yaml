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
