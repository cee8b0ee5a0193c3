# Any variant
look_at_the_report: {next: open report.html in the run folder}
server_error:
  what: "has no verdict: {{ cause }}"
  next: >-
    {% if log | default("its server.log") %}read {{ log | default("its server.log") }} in the run folder, and fix the cause. Unless you change code, --resume keeps the answers so far
    {%- else %}check that the server runs, that the URL is that of its OpenAI interface, and that GRAPHGATE_API_KEY has its key, if it needs one{% endif %}
crash:
  what: "crashes, and {{ against }} does not"
  detail: "{{ cause[:1] | upper }}{{ cause[1:] }}{% if log %}. The traceback is in {{ log }}, in the run folder{% endif %}"
  next: isolate
moved_target:
  what: >-
    has no verdict: your change {{ "moved or renamed" if how == "moved" else "altered" }} `{{ name }}` in {{ file }},
    which graphgate's CPU server stands in for{% if detail %} ({{ detail }}){% endif %}
  next: >-
    {% if how == "moved" %}keep `{{ name }}` in {{ file }} as an alias, so that twins can run, or test{% else %}test{% endif %}
    this change with a suite on GPUs. Before it is merged, graphgate's stand-in has to follow it
needs_a_gpu:
  what: >-
    has no verdict: {{ file or "SGLang" }} calls `{{ name }}`, which graphgate can't run on a CPU
    {%- if detail %} ({{ detail }}){% endif %}
  next: test this with a suite on GPUs
unfinished:
  what: "did not finish{% if why %}: {{ why }}{% endif %}"
  next: run the same command with --resume
no_state: {what: "never started, or has lost its state.json", next: run the same command with --resume}
file_lost: {what: "has lost {{ file }}", next: run the same command with --resume}
lines_lost:
  what: "has lost {{ count }} of the lines of {{ file }}"
  next: run the same command with --resume
not_launched:
  what: is skipped
  detail: >-
    {% if equal %}Without what a twin can't rehearse, it is the same as {{ equal }}
    {%- else %}It serves another kind of model than the baseline, whose twin is rehearsed{% endif %}
nothing_checked:
  what: "has no verdict: nothing could be checked"
  next: add an eval, or a probe that applies to this model. An eval with no threshold needs another variant in the run
not_on_other_build:
  what: "was not compared with itself on {{ against }}, which can't run it"
  detail: "{{ why or 'That side does not have this variant' }}. Only its baseline in this run, or an oracle, can stand in"
  next: run it with a baseline that both builds can run
own_environment: {what: "has a command of its own, so neither build was laid over it"}
fails_alike: {what: "has a fault that {{ against }} has too, so the change did not bring it"}
unlike_a_broken_build: {detail: "it differs from {{ against }}, which fails"}
earlier_error: {what: "was resumed after an error: {{ cause }}"}
ended_early: {detail: "the run ended early: {{ why }}"}
not_needed: {detail: "not asked, as the variant had its verdict"}
requests_failed:
  what: "left requests unanswered"
  detail: "{{ count }} of {{ total }} requests failed, the first with {{ first }}"
  next: >-
    {% if not status | default(none) %}run the same command with --resume
    {%- elif status in (401, 403) %}put a key that may use this model in GRAPHGATE_API_KEY
    {%- else %}change what the server objects to, as it would refuse the same request again.
    {%- if name is defined %} To leave a field out, set it to null, as in --set evals.{{ name }}.FIELD=null{% endif %}{% endif %}
