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
rehearsed: {detail: "{{ total }} questions were asked and graded. A twin's score gates nothing"}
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
  next: turn its thinking off in the server's flags or its chat template
unscored_grader:
  what: "has no verdict on {{ name }}, as its grader failed"
  detail: "{{ count }} of {{ total }} replies got no grade, the first at {{ first }}"
  next: fix the grader, and start a new run. The replies that it failed on are in answers-{{ name }}.jsonl
unscored_no_logprobs:
  what: "returns no usable log-probabilities, so {{ name }} could not be scored"
  detail: "{{ count }} of {{ total }} requests"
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
