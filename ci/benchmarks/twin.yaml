# For twin.py: faults planted in the CPU twin, and a graph that no image prompt fits.
extends: cpu-deepseek-v41
variants:
  hashed-ids:
    extends: bcg
    optional: true
    env: {PYTHONPATH: ../../unit/planted, GRAPHGATE_FAULT: hashed-ids}
  engram-mask: {extends: hashed-ids, optional: true, env: {GRAPHGATE_FAULT: engram-mask}}
  one-bucket: {extends: hashed-ids, optional: true, env: {GRAPHGATE_FAULT: one-bucket}}
  stale-window: {extends: hashed-ids, optional: true, env: {GRAPHGATE_FAULT: stale-window}}
  # Every image prompt is longer than its largest bucket.
  images-miss-the-graph:
    extends: bcg
    optional: true
    args: {cuda-graph-bs-prefill: [16, 32]}
  # For `isolate`: the graph, and three harmless flags.
  four-flags:
    extends: bcg
    optional: true
    args: {random-seed: 7, max-running-requests: 8, schedule-policy: lpm}
