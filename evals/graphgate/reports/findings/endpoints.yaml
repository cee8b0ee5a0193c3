# The probe `endpoints`
endpoints_disagree:
  what: "answers {{ case }} unlike {{ like }}, which means the same"
  detail: "Its `{{ part }}` is {{ ours }}, where that request's is {{ theirs }}"
  next: &look look at how SGLang's `entrypoints` turn this request into a prompt, and the output into a reply
endpoint_unreadable:
  what: "gives a broken reply to {{ case }}"
  detail: "{{ problem }}"
  next: *look
endpoint_refuses:
  what: "refuses {{ case }}, though it answers the same in another form"
  detail: "It says: {{ problem }}"
endpoint_changed:
  what: "answers {{ case }} unlike {{ against }}"
  detail: "Its `{{ part }}` is {{ ours }}, where the other's is {{ theirs }}{% if problem %}. It says: {{ problem }}{% endif %}"
  next: if your change is not meant to alter this reply, look at how SGLang's `entrypoints` make it
endpoint_lost:
  what: "could not be asked {{ case }}, which {{ against }} was"
  detail: The server no longer describes that path or field, or its chat reply lacks what the request is made from
  next: compare the two servers' /openapi.json
no_endpoint_compared:
  what: "gave no two replies that could be compared{% if problem %}. It says: {{ problem }}{% endif %}"
  next: read the server's log
endpoints_not_compared:
  what: "had its endpoints compared only with each other, as {{ against }} was not asked them"
