# Probes
left_out: {detail: "{{ why }}"}
cut_off: {detail: "not asked, as the change had already failed"}
probes_cut_off:
  what: "was not asked its last {{ 'probe' if count == 1 else count ~ ' probes' }}, as the change had already failed"
named_probe_left_out:
  what: "was not asked the probe {{ probe }}, as {{ why }}"
  next: "leave {{ probe }} out of --probes, or run it on a server to which it applies"
listed_probes_left_out:
  what: "was not asked {{ probes | some }}, which the suite lists under `probes`"
  detail: "That is because {{ reasons | join(', and ') }}"
  next: "take {{ 'them' if probes[1:] else 'it' }} off the list, or add a variant to which {{ 'they apply' if probes[1:] else 'it applies' }}"
unknown_probe:
  what: "was asked the probe {{ probe }}, which this graphgate can't judge"
  next: upgrade graphgate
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
other_prompt_tokens:
  what: "makes other tokens of {{ case }} than {{ against }}"
  detail: The two prompts are as long, but not the same. To see them, send the request to both servers
  next: look at how SGLang applies this model's chat template
other_thoughts:
  what: "takes other thoughts out of the same tokens than {{ against }}, on {{ case }}"
  detail: "Its `reasoning_content` is {{ ours }} where the other's is {{ theirs }}"
  next: look at the reasoning parser
other_tool_calls:
  what: "makes other tool calls of the same tokens than {{ against or 'when it is sent alone and whole' }}, on {{ case }}"
  detail: "Its `tool_calls` have {{ ours }} where the other's have {{ theirs }}"
  next: look at the tool-call parser
other_choices:
  what: "gives other choices than {{ against or 'when it is sent alone and whole' }}, on {{ case }}"
  detail: "It gives {{ ours }} where the other gives {{ theirs }}"
  next: look at how SGLang splits a request with `n`, and joins its answers
effort_ignored:
  what: >-
    makes {{ 'the same prompt' if by_us else 'different prompts' }} with
    {% for effort in efforts %}{{ ' and with ' if loop.last }}
    {%- if effort is none %}thinking off{% else %}the {{ effort }} effort of thinking{% endif %}{% endfor %},
    where {{ against }} makes {{ 'different ones' if by_us else 'the same' }}
  detail: "So {{ 'it' if by_us else against }} ignores that setting of a request"
  next: look at how SGLang passes `reasoning_effort` and `thinking` to this model's chat encoding
thinking_unseen:
  what: was not shown to think, as no request with thinking on got another prompt than one with it off
  next: "read its replies in probes.jsonl. If it is served with a template that can't think, leave thinking out of `probes`"
thoughts_not_split:
  what: gave no `reasoning_content` with thinking on, so its reasoning parser was not seen to work
efforts_alike:
  what: "makes the same prompt at all {{ count }} efforts of thinking, so the effort has no effect"
other_drafts:
  what: "accepts other drafts than {{ against }} for the same answers, first on {{ case }}"
  detail: >-
    Its verify passes differ on {{ count }} of {{ total }} requests, where it accepts {{ ours }} drafts and the other {{ theirs }}.
    {% if is_one_prompt %}That is one prompt, so it may be a near tie in the draft model
    {%- else %}Those answers are unharmed, but the draft model computes something else, which can cost speed{% endif %}
  next: look at the draft model, and at the states and rows that it is given
drafts_compared:
  detail: "its {{ accepted }} accepted drafts on {{ count }} request{{ 's' if count != 1 }} were compared with those of {{ against }}"
drafts_unsteady:
  detail: "its accepted drafts were not compared with those of {{ against }}, as with {{ setting }} they depend on other requests"
drafts_not_reported:
  what: "could not be compared with {{ against }} on accepted drafts, so its draft model was not tested"
  detail: No request got the same answer, to within rounding, and a `spec_correct_drafts_histogram` from both
  next: check in both logs that speculation is on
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
  next: "turn its thinking off in the server's flags or its chat template"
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
refused: {detail: "the server refuses {{ case }}, so that was not tested{% if 'video' in case %}. To read a video, SGLang needs FFmpeg{% endif %}"}
older_reference:
  what: "was not compared on the newer requests of this probe, as {{ against }} lacks them"
  next: record it again
never_varies:
  what: gives the same reply to every sampled request
  detail: "All {{ total }} are alike. By its own log-probabilities, the chance of that is under one in a million"
  next: isolate
sampling_unseen:
  what: was not shown to sample, as its replies have no log-probabilities, or are so sure that none varied
traffic_drift:
  what: "answers {{ case }} unlike {{ against or 'the same request sent alone and cold' }}"
  detail: >-
    Its log-probabilities drift {{ drift | nats }} nats, and the limit is {{ limit | nats }}
    {%- if against %}. Every reply to that request shows it
    {%- elif not is_slight %}. It went wrong again when the requests were sent again{% endif %}
    {%- if count > 1 %}. {{ count }} generated requests drift{% endif %}
  next: isolate
traffic_too_noisy:
  what: >-
    {% if against %}drifts from {{ against }} on most generated requests, but is too noisy to tell
    {%- else %}answers most generated requests unlike the same request sent alone and cold{% endif %}
  detail: "{{ count }} are past their limit of {{ limit | nats }} nats. It drifts {{ noise | nats }} from its own copies"
  next: *tolerance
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
settings_not_compared:
  what: "was compared only with itself on requests that sample or have other settings, as {{ against }} lacks them"
settings_mended:
  what: "obeys {{ names | join(', ') }}, and {{ against }} does not, so requests with that were not compared"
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
no_token_ids:
  what: could not be given its own answer back as tokens, so decoding was not compared with prefill
  detail: It refuses `input_ids`, or does not answer `return_token_ids` with one id and one log-probability for each token
  next: "read its replies in probes.jsonl, or leave decode out of `probes`"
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
