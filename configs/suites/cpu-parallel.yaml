# One rank, TP2 and DP2 of real SGLang on a CPU. Needs the extra `cpu`, and about 9 GB.
model: HuggingFaceTB/SmolVLM-256M-Instruct
server:
  command: [python, -m, graphgate_cpu]
variants:
  one-rank: {}
  tp2: {args: {tp-size: 2}, expect: {settings: {tp-size: 2}}}
  dp2: {args: {dp-size: 2}, expect: {settings: {dp-size: 2}}}
guards: [srt/distributed, srt/layers/linear.py, "*data_parallel*", srt/managers/mm_*.py]
probes: [text, dp-ranks]
evals:
  drawn: {examples: 8, threshold: 0.75, concurrency: 4}
