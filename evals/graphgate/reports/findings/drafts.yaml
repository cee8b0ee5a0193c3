# Speculation
no_draft_rejected:
  what: "accepted as many drafts in every verify pass, so turning one down was not tested"
  detail: "{{ length | fixed }} tokens a verify pass"
  next: check that SGLang's simulated acceptance is off
longer_hits:
  what: "gives its draft model a cached row that {{ against }} computes afresh, first on {{ case }}"
  detail: >-
    It takes one more token from the prefix cache on {{ count }} request{{ 's' if count != 1 }}.
    The answers are unharmed, but EAGLE makes a row from the next token, which was another prompt's
  next: look at how the cache's bigram keys are matched
