# The DeepSeek-V4.1 twin under pairs of flags, for the nightly. See docs/reference/suites.md.
extends: cpu-deepseek-v41
variants:
  retraction:
    extends: eager
    optional: true
    env: {SGLANG_TEST_RETRACT: 1}
    expect: {retraction: true}
matrix:  # without page-size, which SGLang sets to 256 for this model whatever it is told
  cuda-graph-backend-prefill: [disabled, breakable]
  chunked-prefill-size: [null, 256]
  disable-radix-cache: [null, true]
  SGLANG_TEST_RETRACT: [null, 1]
  tp-size: [null, 2]
