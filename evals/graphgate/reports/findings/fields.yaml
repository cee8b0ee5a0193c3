# Requests that carry the fields of `expect.fields`
fields_agree: {detail: "{{ count }} replies to requests with {{ fields | tojson }} agree with those of {{ against }}"}
fields_changed:
  what: "answers {{ case }} unlike {{ against }}, when requests have {{ fields | tojson }}"
  detail: >-
    Its `{{ part }}` is {{ ours }}, where the other's is {{ theirs }}{% if not is_steady %}.
    That may be chance, as a healthy server does not repeat such a reply exactly{% elif is_new %}.
    The other build does not have the field, so it gave its usual reply{% endif %}
  next: &compare if your change is not meant to alter this reply, compare the two builds' fields.jsonl, which have every request and reply
fields_now_refused:
  what: "refuses {{ case }} with {{ fields | tojson }}, which {{ against }} answers"
  detail: "It says: {{ problem }}"
  next: *compare
fields_break_it:
  what: "gives {% if status %}HTTP {{ status }}{% else %}no whole reply{% endif %} to {{ case }}, when requests have {{ fields | tojson }}"
  detail: "It says: {{ problem }}"
  next: read the server's log. fields.jsonl has the request
field_refused:
  what: "refuses {% if are_all %}every request with `{{ field }}`, so that field was not tested{% else %}`{{ field }}` in {{ case }}{% endif %}"
  detail: "It says: {{ problem }}"
  next: give the variant the flag or the further field that SGLang asks for
field_unknown:
  what: "has no field `{{ field }}` in /v1/chat/completions, /v1/completions or /generate, so it was not tested"
  next: look for the field's name in the server's /openapi.json, and correct `expect.fields`
fields_not_compared:
  what: "had its replies with {{ fields | tojson }} only checked for errors, as no other build answered them"
  next: run it with --against, naming a build that takes these requests
fields_add_what_varies:
  what: "answers {{ fields | tojson }} with parts that healthy servers differ in, so those were not compared: {{ parts | some }}"
  next: test those parts with a test of SGLang's own
