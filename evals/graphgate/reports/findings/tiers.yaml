# The probe `tiers`
cache_leak:
  what: "answers {{ case }} from the other request's KV cache"
  detail: >-
    It took {% for tier, tokens in cached.items() %}{{ tokens }} tokens from the {{ tier }}{{ ' and ' if not loop.last }}{% endfor %}
  next: look at how the cache's keys are made, in that tier and from the request
tier_missed:
  what: "{{ 'kept the prefix of' if evicts else 'did not serve' }} {{ case }}, so that was not tested"
  detail: >-
    It took {% for tier, tokens in cached.items() %}{{ tokens }} tokens from the {{ tier }}{{ ' and ' if not loop.last }}{% else %}nothing from its cache{% endfor %}
  next: >-
    if the change did not cause that, keep `radix-eviction-policy: lru`{% if not evicts %}, and give the variant
    `hicache-storage-prefetch-policy: wait_complete`{% endif %}
tiers_reached:
  detail: "{% if tiers %}prefixes came back from these tiers: {{ tiers | join(', ') }}{% else %}evicted prefixes were computed anew{% endif %}"
