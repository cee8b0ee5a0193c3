# Memory
image_kills:
  what: does not survive the largest image
  detail: &load "{{ outcome }} on {{ phase }} ({{ size | join(' x ') }}{% if tokens %}, {{ tokens | count }} tokens{% endif %}): {{ detail }}"
  next: &calibrate "{{ calibrate or 'lower mem-fraction-static' }}"
image_unanswered: {what: did not answer the largest image, detail: *load}
margin_unknown:
  what: "survived {{ size | join(' x ') }}, but its memory can't be read from here, so the margin is open"
margin_held:
  detail: &peak "{{ size | join(' x ') }}{% if tokens %}, {{ tokens | count }} tokens{% endif %}; peak {{ peak | count }} MiB by {{ source }}, {{ free | count }} MiB free"
margin_thin:
  what: "survives the largest image with too little to spare: the margin is {{ margin | count }} MiB"
  detail: *peak
  next: *calibrate
no_cliff:
  detail: &speeds >-
    Tokens/s: {% for length, speed in speeds %}{{ speed | count }} at {{ length | count }}{{ ', ' if not loop.last }}{% else %}none{% endfor %}
    {%- if graph %}. The prefill graph {% if graph.bytes is none %}has{% else %}holds {{ (graph.bytes / 2 ** 30) | fixed }} GiB in{% endif %}
    {{ graph.shapes }} shapes, of which these prompts used {{ graph.used }}{% endif %}
cliff:
  what: "has a cliff at {{ length | count }} tokens{% if usual %}, where {{ against }} does {{ usual | count }} tokens/s{% else %}, with no baseline to compare{% endif %}"
  detail: *speeds
  next: &less-memory "{% if graph %}try `cuda-graph-backend-prefill: disabled`, or a lower cuda-graph-max-bs-prefill{% else %}try a lower mem-fraction-static{% endif %}"
sweep_stopped: {what: "stalled or died at {{ length | count }} tokens", detail: *speeds, next: *less-memory}
sweep_cut_short: {what: "has no room for {{ length | count }} tokens", detail: *speeds}
sweep_too_short:
  what: "has room for fewer than two of the prompt lengths, so no cliff could show"
  detail: *speeds
  next: give shorter `lengths`
