# For probes.py: planted faults and healthy differences, on real SGLang on a CPU.
model: HuggingFaceTB/SmolVLM-256M-Instruct
server:
  command: [python, -m, graphgate_cpu]
variants:
  baseline: {}
  bfloat16: {args: {dtype: bfloat16}}
  repeat: {}
  chunks-of-32: {args: {chunked-prefill-size: 32}}
  chunks-of-384: {args: {chunked-prefill-size: 384}}
  cache-off: {args: {disable-radix-cache: true}}
  tp2: {args: {tp-size: 2}}
  dp2: {args: {dp-size: 2}}
  image-rows-30:
    env: {PYTHONPATH: ../../unit/planted, GRAPHGATE_FAULT: image-rows-30}
  image-rows-10: {extends: image-rows-30, env: {GRAPHGATE_FAULT: image-rows-10}}
  cache-key: {extends: image-rows-30, env: {GRAPHGATE_FAULT: cache-key}}
  chunk-slice: {extends: image-rows-30, args: {chunked-prefill-size: 384}, env: {GRAPHGATE_FAULT: chunk-slice}}
  swapped-images: {extends: image-rows-30, env: {GRAPHGATE_FAULT: swapped-images}}
  dp-rank: {extends: image-rows-30, args: {dp-size: 2}, env: {GRAPHGATE_FAULT: dp-rank}}
probes: all
