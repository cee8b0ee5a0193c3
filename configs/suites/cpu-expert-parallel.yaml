# EP2 against one rank, on real SGLang on a CPU. Needs the extra `cpu`.
model: tiny-random-moe
variants:
  one-rank: {}
  ep2: {args: {tp-size: 2, ep-size: 2}, expect: {settings: {ep-size: 2}}}
guards: [srt/layers/moe, srt/models/qwen3_moe.py]
probes: [text]
