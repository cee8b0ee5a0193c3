# What `traffic` finds of a request's generation settings
draws_unseen:
  what: "was not seen to obey {{ names | join(', ') }}, as no generated request showed an effect"
  next: "raise `traffic.requests`, or try another `traffic.seed`"
draws_unseen_on_a_model:
  detail: "no generated request showed an effect of {{ names | join(', ') }}, so that was not tested"
wrong_count_of_choices:
  what: "gives {{ given }} choice{{ 's' if given != 1 }} where {{ asked }} were asked for, on {{ case }}"
  next: look at how SGLang splits a request with `n`, and joins its answers
settings_unsent:
  detail: "{{ count }} generated request{{ 's were' if count != 1 else ' was' }} not sent, as SGLang is known not to obey {{ names | join(', ') }} exactly in this release and setup"
choices_drift:
  what: "gives choices that do not answer the same prompt, on {{ case }}"
  detail: "Before they part, their log-probabilities drift {{ drift | nats }} nats from each other"
  next: look at how SGLang splits a request with `n`, and joins its answers
beyond_limit:
  what: "samples tokens that `{{ name }}` rules out, on {{ case }}"
  detail: "By its own log-probabilities, it may not draw {{ token }}"
  next: &sampler look at the sampler, and at how each request's row of settings follows it through a batch
limit_too_narrow:
  what: "never samples the last token that `{{ name }}` allows, on {{ case }}"
  detail: By its own log-probabilities, the chance of that is under one in 100,000
  next: *sampler
other_samples:
  what: "samples other tokens under one seed than {{ against or 'when the request is sent alone' }}, on {{ case }}"
  detail: "{{ count }} replies part, though their log-probabilities are the same"
  next: *sampler
seeds_held: {detail: "{{ count }} seeded requests drew the same tokens in a batch as alone"}
seeds_ignored:
  detail: Seeds do not fix a reply in this release and setup, so sampled replies were compared only up to where they part
penalty_ignored:
  what: "ignores `{{ name }}`, on {{ case }}"
  detail: A token that it is made to repeat stays as likely as with no penalty
  next: &penalties look at where penalties are counted and applied, in decoding and in verifying drafts
wrong_penalty:
  what: "applies `{{ name }}` wrongly, on {{ case }}"
  detail: "Step by step, a token that it is made to repeat loses these nats: {{ losses | join(', ') }}"
  next: *penalties
other_penalty:
  what: "penalises or biases a token unlike {{ against }}, on {{ case }}"
  detail: "Its lead over the next tokens differs by {{ nats | nats }} nats"
  next: *penalties
bias_ignored:
  what: "ignores `logit_bias`, on {{ case }}"
  detail: "It must repeat the token {{ token }}, and gives {{ said | join(', ') }}"
  next: *sampler
missed_stop:
  what: "does not end its text at its stop, on {{ case }}"
  detail: "It gives {{ said }} and `{{ ending }}`, where {{ right }} and `stop` are right"
  next: &stops look at how a request is found to be finished, and at how the detokenizer trims it
missed_stop_token:
  what: "does not stop at a stop token, on {{ case }}"
  detail: "Its token {{ count }} is one"
  next: *stops
wrong_length:
  what: "does not keep to `min_tokens`, on {{ case }}"
  detail: "It is made to stop as soon as it may, which is after {{ fewest }} tokens, and gives {{ count }}"
  next: *penalties
eos_not_ignored:
  what: "stops in spite of `ignore_eos`, on {{ case }}"
  detail: "It ends after {{ count }} tokens"
  next: *stops
processor_ignored:
  what: "repeats what its logit processor forbids, on {{ case }}"
  detail: "It gives {{ said }}"
  next: look at which tokens and which row each custom logit processor is given
