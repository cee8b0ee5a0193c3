# Features
setting_held: {detail: "resolved to {{ live }}"}
only_configured: {detail: "only configured: SGLang gives no run-time evidence of it"}
setting_differs:
  what: is not the configuration that was asked for
  detail: "{{ flag }} resolved to {{ live }}, not {{ wanted }}"
  next: check the server's flags, and its log
setting_of_baseline:
  what: "may be {{ baseline }}, and not the configuration that was asked for"
  detail: "The variant leaves {{ flag }} out, and the server has {{ baseline }}'s value, {{ live }}"
  next: check the server's flags. If that is SGLang's default, give it in the variant too
setting_not_reported:
  what: can't be shown to be the configuration that was asked for
  detail: "The server does not report {{ flag }}"
graph_ran:
  detail: &batches "{{ graph }} of {{ graph + eager }} prefill batches of {{ 'text' if on_text is defined else 'image' }} traffic ran in the graph"
graph_fell_back:
  what: "fell back to eager on {{ 'text' if on_text is defined else 'images' }}, so its prefill graph was not tested"
  detail: *batches
  next: check that a graph bucket holds a whole image prompt, and is at most twice as long
no_metrics:
  what: has no metrics to show that its prefill graph ran
  next: start the server with --enable-metrics
feature_ran: {detail: "the server's metrics show {{ feature }}, with a count of {{ count }}"}
feature_idle:
  what: "shows no sign that {{ feature }} ran, so that was not tested"
  next: "{% if has_metrics %}check the variant's flags{% else %}start the server with --enable-metrics{% endif %}"
same_tokens: {detail: "{{ alike }} tokens were the same without log-probabilities"}
other_tokens:
  what: generates other tokens when requests run at once and ask for no log-probabilities
  detail: >-
    {% if gap is none %}One is not even among the likeliest tokens that it lists alone
    {%- else %}One was {{ gap | nats }} nats less likely than the token that it gives alone. The limit is {{ limit | nats }}{% endif %}
  next: isolate
few_tokens: {what: "gave only {{ alike }} tokens that could be compared without log-probabilities"}
tokens_replayed: {detail: "{{ count }} tokens were replayed on a repeated prompt"}
nothing_replayed: {what: "replayed 0 tokens on a repeated prompt, so encoder replay was not tested"}
replay_log_not_ours: {detail: "only configured: the proof is in the server's own log"}
drafts_accepted: {detail: "{{ length | fixed }} tokens a verify pass"}
no_draft_accepted:
  what: "accepted no draft, so speculation was not tested"
  detail: "{% if length %}{{ length | fixed }} tokens a verify pass{% else %}The server reports none{% endif %}"
tier_idle:
  what: "shows no sign of {{ feature }}, so that was not tested"
  next: >-
    check the variant's flags, and set `max-total-tokens` to 16384 or less.
    graphgate fills no larger pool, and none of a server that it did not start
