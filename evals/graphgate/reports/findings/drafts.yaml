# Speculation
no_draft_rejected:
  what: "accepted as many drafts in every verify pass, so turning one down was not tested"
  detail: "{{ length | fixed }} tokens a verify pass"
  next: check that SGLang's simulated acceptance is off
