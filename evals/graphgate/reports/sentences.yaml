# The words for each kind of finding. Each entry is a Jinja template over the finding's facts.
#   what     what is wrong; it follows the variant's name. A plain pass has none
#   detail   the evidence, and how sure we are
#   next     what to do. `isolate` offers that command, where the variant differs from the baseline

# The run as a whole. These stand alone, with no variant's name.
not_merged: {what: "The shards do not belong together: {{ problem }}"}
no_variant: {what: No variant ran}
class_unfinished: {what: The test class did not run to its end, next: run it again}
mixed_engines:
  what: The variants ran on different versions of SGLang
  detail: &versions "{% for name, version in versions.items() %}{{ name }}: {{ version }}{{ ', ' if not loop.last }}{% endfor %}"
  next: run them all on one build
mixed_weights:
  what: The variants ran on different revisions of the model
  detail: *versions
  next: pin one with the flag `revision`

not_covered:
  what: "The two builds differ in {{ parts | join(', ') }}, which the overlay does not cover"
  detail: Both servers ran with the installed compiled packages, so that part of the change was not tested
  next: "install each build in an environment of its own, and give a variant a `command` that uses the other"
same_code:
  what: "The build under test has the same code as {{ against }}, so no change was tested"

# With no suite, where all of the change must have been tested.
no_change:
  what: "Nothing failed, but nothing was tested, as your build does not differ from {{ against }}"
  next: "if your work is committed on that branch itself, compare with what is pushed, as in --against origin/main"
change_breaks:
  what: >-
    {{ file }}:{{ line }} {% if name %}uses `{{ name }}`, which the change leaves undefined
    {%- else %}can't be loaded since the change: {{ error }}{% endif %}
  next: mend that line, or what it refers to
change_untested:
  what: Nothing failed, but a part of your change was not tested
  next: >-
    {% if command %}{{ command }}
    {%- elif only_outside %}install each build in an environment of its own, and compare the two as variants of a GPU suite, each with its own `command`
    {%- else %}write a suite whose model and flags reach that code, with `graphgate init MODEL`, and run it with --against{% endif %}
not_run_on:
  what: "Not run: {{ variants | join(', ') }} of {{ twin }}"
  detail: "{{ why }}"

# The changed lines. `reach` goes on the line of a pass.
no_line_changed: {reach: no executable line changed}
change_ran:
  reach: "{{ ran }} of {{ changed }} changed lines ran"
  what: &ran "{{ ran }} of {{ changed }} changed lines ran{% if places %}, at {{ places | some }}{% endif %}"
change_partly_ran:
  reach: "only {{ ran }} of {{ changed }} changed lines ran"
  what: *ran
  detail: &left "These did not run: {{ untested | default(left) | lines }}"
change_not_run:
  what: "{{ 'The change was not tested: ' if decides | default(false) }}{{ ran }} of {{ changed }} changed lines ran{{ ', and those only import' if ran }}"
  detail: *left
  next: run a suite whose model and flags reach these lines. With no suite, `graphgate run --against REF` looks for one
only_reports:
  what: "These did not run, but they only log, raise or count metrics: {{ harmless | lines }}"
change_not_checked:
  reach: "{{ parts[0] }}{% if parts[1:] %} and {{ parts | length - 1 }} more{% endif %} could not be checked"
  what: "Not checked: {{ parts | some }}"
  detail: graphgate can record only the Python that is there and runs on the host
  next: for a kernel, run a GPU suite that uses it. Check any other file yourself
lines_not_recorded:
  reach: changed lines could not be recorded
  what: "Which of the {{ changed }} changed lines ran could not be recorded for {{ variants | join(', ') }}"
  detail: Its server must get the variable GRAPHGATE_WATCH, and be able to write to the run folder
change_unknown:
  reach: changed lines could not be recorded
  what: "Which lines changed is not known, as {{ why }}"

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
unfinished:
  what: "did not finish{% if why %}: {{ why }}{% endif %}"
  next: run the same command with --resume
no_state: {what: "never started, or has lost its state.json", next: run the same command with --resume}
file_lost: {what: "has lost {{ file }}", next: run the same command with --resume}
lines_lost:
  what: "has lost {{ count }} of the lines of {{ file }}"
  next: run the same command with --resume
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

# Regressions
regressions_red:
  what: was not launched, as this SGLang has a known bug
  detail: "{{ failed | length }} CPU regressions are red, the first {{ failed[0] }}"
  next: "run {{ file }} by itself"
regressions_not_run:
  what: "goes ahead without {{ file }}"
  detail: "It could not run on this SGLang: {{ errors[0] if errors else 'it holds no test' }}"
regressions_green: {detail: "{{ passed }} tests passed"}
regressions_left_out:
  detail: "the CPU regressions were left out: this machine's SGLang is not the one serving"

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

# Probes
left_out: {detail: "{{ why }}"}
named_probe_left_out:
  what: "was not asked the probe {{ probe }}, as {{ why }}"
  next: "leave {{ probe }} out of --probes, or run it on a server to which it applies"
refusal_is_a_fault:
  what: "answers {{ case }} with an error that tells of a fault in the server"
  detail: "It says: {{ refusal }}"
  next: read the server's log
other_tokenizer:
  what: "was not checked for drift from {{ against }}, as the two models have different tokenizers"
no_baseline: {detail: "no baseline at hand, so the probes were not compared with it"}
drift:
  what: "answers {{ case }} unlike {{ against or 'itself, asked another way' }}"
  detail: &drift >-
    {% if drift <= limit < largest %}On one of {{ requests }} requests, its log-probabilities drift
    {{ largest | nats }} nats. The median is {{ drift | nats }}, and its limit is
    {%- else %}Its log-probabilities drift {{ drift | nats }} nats (the median of {{ requests }} requests; the
    largest is {{ largest | nats }}). The limit is{% endif %} {{ limit | nats }}
    {%- if gap is defined %}, or {{ gap | nats }} with SGLang's known gap{% endif %}
    {%- if text is not none %}. Text of the same length drifts {{ text | nats }}{% endif %}
  next: isolate
first_difference:
  detail: >-
    The first output that differs from {{ against }} is that of {{ module }},
    {% if generated %}at generated token {{ generated }}. The prompt's rows are all alike
    {%- elif on_image %}on the image's {{ rows }} rows
    {%- elif of_patches %}on {{ rows }} of its {{ total }} rows
    {%- else %}on {{ rows }} of the prompt's {{ total }} rows, from {{ first }} to {{ last }}{% endif %}
no_module_differs:
  detail: >-
    With the requests sent one at a time, no module that could be compared differs from {{ against }}.
    So look at batching, or at the logits and the sampling
other_prompt:
  what: "makes other tokens of {{ case }} than {{ against or 'when they are sent alone and cold' }}"
  detail: "The same request has {{ ours }} prompt tokens on the server, and {{ theirs }} {{ 'in ' ~ against if against else 'when it is sent alone' }}"
  next: look at how SGLang applies this model's chat template and processor
other_ending:
  what: "ends its replies to {{ case }} unlike {{ against or 'the same request sent alone and cold' }}"
  detail: >-
    Though the two choose the same tokens, it gives `{{ ours[0] }}` after {{ ours[1] }} tokens, and the other gives
    `{{ theirs[0] }}` after {{ theirs[1] }}{% if count > 1 %}. {{ count }} replies differ in this way{% endif %}
  next: isolate
other_text:
  what: "gives other text than {{ against }} for the same tokens, on {{ case }}"
  detail: &texts "It gives {{ ours }} where the other gives {{ theirs }}"
  next: isolate
not_greedy:
  what: "does not choose its likeliest token on {{ case }}, though the requests are greedy"
  detail: "By its own log-probabilities, one was {{ behind | nats }} nats less likely"
  next: isolate
within_gap: {what: "drifts {{ largest | nats }} nats, which a known gap explains"}
known_gap:
  what: "differs from {{ against }} by up to {{ largest | nats }} nats, within a known gap of {{ nats | nats }}"
  detail: &gaps "{{ reasons | join('. ') }}"
gap_gone:
  what: "agrees with {{ against }}, so a known gap is gone and can be removed from the suite"
  detail: *gaps
none_cancelled:
  what: "was sent no request that is cancelled, because of a known gap"
  detail: *gaps
drift_in_general:
  what: "drifts a little from {{ against or 'itself' }} on all image prompts, and fails harder ones"
  detail: *drift
  next: isolate
too_noisy:
  what: "drifts on {{ case }}, but the baseline is too noisy to tell"
  detail: "{{ drift | nats }} nats, with a limit of {{ limit | nats }}. The baseline drifts {{ noise | nats }} from itself"
  next: &tolerance "if that noise is normal for this model, raise `drift_tolerance`"
unsteady:
  what: "does not repeat its own answers to {{ case }}"
  detail: "Asked twice, it drifts {{ noise | nats }} nats"
  next: *tolerance
logprobs_not_finite:
  what: "returns log-probabilities that are null, NaN or infinite, so drift was not measured"
  detail: &some "{{ count }} of {{ total }} requests"
no_logprobs:
  what: "returns no log-probabilities, so drift was not measured"
  detail: *some
  next: "to gate on known answers alone, set `drift_tolerance: warn`"
nothing_to_compare:
  what: "could not be compared with {{ against }}, so drift was not measured"
  detail: "{{ against }} has no log-probabilities for {{ count }} of these {{ total }} requests"
  next: set the flags that size the probes in the suite, or record the reference again
needs_baseline:
  what: "has nothing to be compared with, and this model knows no answers"
  next: run it with the baseline, or with --reference
acceptance_fell:
  what: accepts fewer drafts on image prompts
  detail: "From {{ before | fixed }} to {{ now | fixed }} tokens a verify pass"
rotation_lost:
  what: ignores the EXIF rotation of a JPEG, which {{ against }} applies
  detail: Only {{ against }} answers it as it answers the same pixels, sent upright
  next: isolate
misread:
  what: "misreads {{ case }}"
  detail: >-
    {{ count }} of {{ total }}, each twice. It said "{{ said }}" where
    {{ against or 'this server, asked another way,' }} reads {{ expected }}
    {%- if leak %}. {{ leak.word }} leaked from the image of request {{ leak.source }} into {{ leak.into }}{% endif %}
  next: isolate
mixed_up:
  what: "mixes up {{ case }}"
  detail: "It did so on both attempts. {{ leak.word }} leaked from the image of request {{ leak.source }} into {{ leak.into }}"
  next: isolate
blind:
  what: "does not read images: of {{ total }}, it gets none right, or only by luck"
  next: check that images reach the model
nothing_read:
  what: "gave the known answer to none of {{ total }} probe requests"
  next: "read its replies in probes.jsonl. If the weights are random, set `known_answers: false`"
cut_off_thinking:
  what: "was cut off before it answered {{ case }}"
  detail: "{{ count }} of {{ total }} replies ended while the model was still thinking"
  next: &thinking "turn its thinking off in the server's flags or its chat template"
miss_unexplained:
  what: "misses {{ count }} of {{ total }} {{ case }}, and may be broken or only weak"
  detail: "{% if against %}{{ against }} was never asked these{% else %}There is no baseline to tell which{% endif %}"
  next: "{% if against %}set the flags that size the probes in the suite, or record the reference again{% else %}run it with the baseline, or with --reference{% endif %}"
miss_by_chance: {what: "misses {{ count }} of {{ total }} {{ case }}, but not twice, or by a near tie"}
miss_shared:
  what: "misses {{ count }} of {{ total }} {{ case }}"
  detail: "{% if shared %}So does the baseline, which may share a bug{% else %}The model may be too weak for them{% endif %}"
colours_swapped:
  what: "swaps {{ colours | join(' and ') }} in images"
  detail: It calls each the other, both times that it is asked
  next: check the order of the colour channels where images are decoded
cache_hit: {detail: "{{ cached }} of a prompt's {{ tokens }} tokens came from the prefix cache"}
hit_not_reported: {detail: "the server does not say whether its prefix cache was hit"}
cache_missed:
  what: "did not reuse a repeated image from its prefix cache, so that cache was not tested"
  detail: "{{ cached }} of the prompt's {{ tokens }} tokens were cached"
  next: "if this model can't cache images, leave same-text, prefix and repeat out of `probes`"
refused: {detail: "the server refuses {{ case }}, so that was not tested. To read a video, SGLang needs FFmpeg"}
older_reference:
  what: "was not compared on the newer requests of this probe, as {{ against }} lacks them"
  next: record it again
beyond_top_k:
  what: samples tokens that its `top_k` of {{ top_k }} rules out
  detail: "By its own log-probabilities, one was {{ behind | nats }} nats less likely than any that is allowed"
  next: isolate
never_varies:
  what: gives the same reply to every sampled request
  detail: "All {{ total }} are alike. By its own log-probabilities, the chance of that is under one in a million"
  next: isolate
sampling_unseen:
  what: was not shown to sample, as its replies have no log-probabilities, or are so sure that none varied
traffic_drift:
  what: "answers {{ case }} unlike {{ against or 'the same request sent alone and cold' }}"
  detail: >-
    Its log-probabilities drift {{ drift | nats }} nats, and the limit is {{ limit | nats }}.
    {{ 'Every reply to that request shows it' if against else 'It went wrong again when the requests were sent again' }}
    {%- if count > 1 %}. {{ count }} generated requests drift{% endif %}
  next: isolate
traffic_refused:
  what: "refuses {{ case }}, which {{ against ~ ' takes' if against else 'it takes when asked another way' }}"
  detail: "It says: {{ refusal }}"
traffic_other_text:
  what: "gives other text for the same tokens, on {{ case }}"
  detail: *texts
  next: look at the detokenizer, and at streaming
traffic_crash:
  what: crashed on generated requests
  detail: "It was being sent {{ requests | length }} of them, the first of which was {{ requests[0] }}, when {{ crash }}"
traffic_patch_unseen:
  what: "gives the very same log-probabilities for two images that differ in one patch"
  detail: "The second was {{ case }}"
  next: look at the hash by which images are cached
traffic_once:
  what: "answered {{ case }} unlike the same request sent alone and cold, but not when it was sent again"
traffic_in_gap:
  what: "differs from {{ against or 'itself' }} on {{ count }} generated requests, which were not judged as a known gap covers their kind"
traffic_never_answered:
  what: "refuses {{ count }} generated requests even when they are sent alone, such as {{ case }}"
  detail: "It says: {{ refusal }}"
traffic_unmeasured:
  what: "answered only {{ count }} of {{ total }} generated requests in a way that could be compared"
traffic_not_in_reference:
  what: "was compared only with itself on generated requests, as {{ against }} lacks them"
  next: record it again, with the same `traffic.seed`
traffic_held:
  detail: "{{ count }} generated requests lie within {{ largest | nats }} nats of their copies, sent alone and cold"
traffic_shrunk:
  detail: "The least that still goes wrong is {{ requests | join(', followed by ') }}"
encoder_ran: {detail: the encoder's log shows that it encoded an image that was sent}
encoder_idle:
  what: was not seen to send an image to its encoder, so the encoder was not tested
  next: read encoder.log and server.log in the variant's folder
adapter_used: {detail: "the adapter moves the log-probabilities by {{ drift | nats }} nats"}
adapter_idle:
  what: answers alike with its adapter and without, so the adapter was not tested
  next: check that the adapter's modules are those of this model
decode_drift:
  what: "gives other log-probabilities in decode than in prefill, for the same tokens"
  detail: *drift
  next: isolate
few_cuts:
  what: "could be given its own answer back at only {{ count }} places, so decoding is hardly tested"
  detail: "Its answers were too short, or the server splits their text into other tokens"
images_collide:
  what: "takes one of many distinct images for another"
  detail: "Request {{ index }} shows {{ expected }}, and twice got {{ said }}. It reads {{ read }} other images of {{ expected }}"
  next: check the hash that keys the image caches
few_images:
  what: "was checked on only {{ shown }} of {{ total }} distinct images, which would show a 16-bit image hash {{ chance | percent }} of the time"
  detail: "{% if shown < sent %}{{ sent }} were sent, and the rest were not read or not compared{% else %}The probe's time or tokens ran out{% endif %}"
refuses_images:
  what: refuses images, so only text was tested
  detail: "It said: {{ refusal }}"
replies_missing: {what: lacks replies that the baseline has, next: run the same command with --resume}
scenes_missing: {what: lacks probe replies that its state.json lists, next: run it again}
lost_images:
  what: "takes no images, though {{ against or 'the model' }} does"
  next: "look in its log for why it left out the vision encoder. If that is meant, set `probes: [text]`"

# Evals
threshold_held:
  detail: &threshold "{{ right }} of {{ answered }} right{% if missing %} with {{ missing }} unanswered{% endif %}; the threshold {{ '%g' % threshold }} needs {{ need }} of {{ total }}"
under_threshold: {what: "scores under its threshold on {{ name }}", detail: *threshold, next: isolate}
all_empty:
  what: "gave only empty replies on {{ name }}"
  next: check the server's chat template and reasoning parser, and the eval's `max_tokens`
cause_truncated: {detail: "{{ count }} of the {{ wrong }} wrong answers hit `max_tokens`"}
cause_empty: {detail: "{{ count }} of the {{ wrong }} wrong answers are empty"}
cause_unparsed: {detail: "{{ count }} of the {{ wrong }} wrong answers have no final answer that could be read"}
cause_same: {detail: "{{ count }} of the {{ wrong }} wrong answers are the same: {{ said }}"}
over_limit:
  what: "has too many {{ what }} replies on {{ name }}"
  detail: "{{ count }} of {{ total }} replies {{ what }}; the limit allows {{ most }}"
  next: read them in report.html
no_worse:
  detail: &visible >-
    {% if visible %}a loss of {{ visible | points }} points against {{ against }} would show 95% of the time
    {%- else %}{{ total }} questions are too few to show any loss against {{ against }}{% endif %}
worse:
  what: "answers {{ name }} worse than {{ against }}"
  detail: &loss "It loses {{ 'at least ' if missing }}{{ loss | points }} points, and the margin is {{ margin | points }} (p = {{ '%.2g' % p_value }})"
  next: isolate
looks_worse:
  what: "may answer {{ name }} worse than {{ against }}, but not beyond doubt"
  detail: *loss
too_few_to_compare:
  what: "has too few questions of {{ name }} to tell whether it is worse than {{ against }}"
  detail: >-
    {{ against }} gets {{ score | points }} points of 100, and {{ total }} questions would
    {% if visible %}surely show only a loss of {{ visible | points }}{% else %}not surely show any loss{% endif %}
  next: raise `examples`, or give the eval a `threshold`
rival_unfinished:
  what: "could not be compared with {{ against }} on {{ name }}"
  detail: "{{ against }} lacks {{ count }} of its {{ total }} answers"
  next: run the same command with --resume, and without --fast
not_compared:
  what: "has nothing to be compared with on {{ name }}"
  next: run it with the baseline and another variant, or with --reference
yardstick: {detail: "the others are compared with these {{ total }} answers"}
diverges:
  what: "answers {{ name }} unlike {{ against }}"
  detail: &divergence "Its probabilities over the options diverge by {{ '%.3f' % divergence }} nats on average. The limit is {{ limit | nats }}"
  next: isolate
no_divergence: {detail: *divergence}
no_letters:
  what: "does not answer {{ name }} with a letter"
  detail: "In {{ count }} of {{ total }} replies, no option was named within the first tokens"
  next: "read its replies in report.html. If it is only wordy, raise the eval's `max_tokens`"
at_chance:
  what: "does no better on {{ name }} than guessing, so no loss could show"
  detail: "The right option gets {{ mean | percent }} on average, and replies that ignore the question would give it {{ chance | percent }}"
  next: "read its replies in report.html. If the weights are random, set `known_answers: false`"
unscored_thinking:
  what: "was cut off while it was thinking about {{ name }}"
  detail: "{{ count }} of {{ total }} replies ended before their answer"
  next: *thinking
unscored_grader:
  what: "has no verdict on {{ name }}, as its grader failed"
  detail: "{{ count }} of {{ total }} replies got no grade, the first at {{ first }}"
  next: fix the grader, and start a new run. The replies that it failed on are in answers-{{ name }}.jsonl
unscored_no_logprobs:
  what: "returns no usable log-probabilities, so {{ name }} could not be scored"
  detail: *some
  next: "check that the server returns `top_logprobs`"
like_reference: {detail: "like the reference, which rules out a loss of {{ visible | points }} points; {{ right }} of {{ answered }} right"}
worse_than_reference:
  what: "answers {{ name }} worse than the reference"
  detail: "{{ right }} of {{ answered }} right"
  next: isolate
too_few:
  what: "has too few questions of {{ name }} to tell whether it is like the reference"
  detail: "{{ right }} of {{ total }} right. A drop of 9 points would often go unseen"
  next: ask more questions, or leave out --fast to use the threshold
weak_reference:
  what: "is like a reference that misses the threshold of {{ name }}"
  detail: "The reference scores {{ score | percent }}"
  next: record it again on a healthy build
score_open:
  detail: "{{ right }} of {{ answered }} right with {{ missing }} unanswered, so the score is between {{ (right / total) | percent }} and {{ ((right + missing) / total) | percent }}"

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
