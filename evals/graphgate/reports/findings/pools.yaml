# Which radix tree ran
tree_core_ran: {detail: "the server's log shows the {{ core | capitalize }} radix tree"}
tree_core_log_not_ours: {detail: "only configured: the proof is in the server's own log"}
other_tree_core:
  what: "did not run the {{ wanted | capitalize }} radix tree, so that was not tested"
  detail: "{% if cores %}Its log shows this one: {{ cores | join(', ') }}{% else %}Its log names no tree core{% endif %}"
  next: set SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND. If SGLang fell back to Python, its log says why

# A hybrid model's pool of windows or of states
side_pool_evicted:
  detail: "{{ before }} tokens of a prompt were cached, and {{ after }} once other prompts had filled the {{ pool }} pool"
no_side_pool:
  what: "has no {{ pool }} pool in its metrics, so eviction from one was not tested"
  next: check that SGLang gives this model such a pool, and that the server has --enable-metrics
side_pool_not_hit:
  what: "never hit the cache with a repeated prompt, so its {{ pool }} pool was not tested"
  next: check that the prefix cache is on
side_pool_too_large:
  what: "has too large a {{ pool }} pool for it to be filled, so eviction from it was not tested"
  detail: "It holds {{ size }} {{ 'states' if pool == 'state' else 'tokens' }}"
  next: "lower {{ '--max-mamba-cache-size' if pool == 'state' else '--swa-full-tokens-ratio' }}"
side_pool_kept_all:
  what: "still had a prompt cached after its {{ pool }} pool was filled, so eviction from it was not tested"
  next: check that no other tier of cache keeps the prompt, and that the policy evicts the oldest
