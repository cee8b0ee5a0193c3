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
