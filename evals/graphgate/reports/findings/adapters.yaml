# LoRA adapters
adapters_alike:
  what: >-
    answers with the adapter {{ adapter }} just as it does
    {{ 'with ' ~ other if other else 'without it' }}
  next: "check that the adapter's modules are those of this model, and that its weights are loaded"
wrong_adapter:
  what: "gives requests the wrong adapter, among {{ case }}"
  detail: >-
    {{ count }} requests got another model's reply. The first was sent to
    {{ adapter or 'the base model' }}, and got that of {{ other or 'the base model' }}
  next: isolate
adapters_too_near:
  what: >-
    was not shown to keep the adapter {{ adapter }} apart from {{ other or 'the base model' }},
    as their replies differ by no more than noise
adapters_unmeasured:
  what: gave no log-probabilities, so its adapters were not told apart
probe_refused:
  what: "refuses {{ case }}, so they were not tested"
  detail: "It says: {{ refusal }}"
  next: read the server's log
