# A twin of Gemma 3 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
model: tiny-random-gemma3
known_gaps:
  - reason: On every attention backend but Triton, Gemma 3's image tokens do not attend to later ones
    releases: [0.5.23, 1.0.1]
    nats: 1.8
  - reason: SGLang's SigLIP uses QuickGELU, where Gemma 3's config asks for GELU with tanh
    releases: [0.5.23, 1.0.1]
    nats: 0.1

# These two use the Triton backend. docs/sglang-faults.md has the faults.
variants:
  cuda-triton: null  # it has the same gaps as these
  decode-graph:
    # Text in the same prefill as an image would kill the scheduler.
    args: &one-at-a-time {prefill-max-requests: 1}
    known_gaps:
      - &unlike-eager
        reason: Only on Triton do Gemma 3's image tokens attend to later ones, so it differs from eager
        releases: [0.5.23, 1.0.1]
        nats: 1.4
      - reason: Triton's decode attends to a window of 127 keys, where Gemma 3's config says 128
        releases: [0.5.23, 1.0.1]
        nats: 0.2
        prompts: all
  ngram:
    args: *one-at-a-time
    known_gaps:
      - *unlike-eager
      - reason: Triton places a draft token's window by its index in the tree, and not by its position
        releases: [0.5.23, 1.0.1]
        nats: 0.1
        prompts: all
