# Real SGLang on a CPU, with images that graphgate draws itself. Needs the extra `cpu`.
model: HuggingFaceTB/SmolVLM-256M-Instruct
server:
  command: [python, -m, graphgate_cpu]
variants:
  baseline:
    args: {chunked-prefill-size: -1}  # no chunks
  chunked:
    args: {chunked-prefill-size: 32}  # an image is 64 tokens, so every one is cut
    expect: {settings: {chunked-prefill-size: 32}}
guards: [srt/managers/mm_*.py, srt/managers/schedule_*.py, "srt/mem_cache/*radix*"]
probes: [same-text, chunk-edge]
evals:
  # A blind model gets at most one of the 12, by saying a colour. `blank_images: true` shows it.
  drawn: {examples: 12, threshold: 0.75, concurrency: 4}
