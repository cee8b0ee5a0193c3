# EP2 against one rank, on real SGLang on a CPU. Needs the extra `cpu`.
model: tiny-random-moe  # graphgate_cpu makes this one itself
server:
  command: [python, -m, graphgate_cpu]
variants:
  one-rank: {}
  ep2: {args: {tp-size: 2, ep-size: 2}, expect: {settings: {ep-size: 2}}}
guards: [srt/layers/moe, srt/models/qwen3_moe.py]
probes: [text]
known_answers: false  # the weights are random
drift_tolerance: 0.01  # in float32, drift can be held very tight
