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
kernels_interpreted:
  reach: "the {{ 'kernels' if kernels[1:] else 'kernel' }} ran on a CPU, which shows no race or rounding"
  what: "{{ kernels | some }} ran on a CPU, in float32. Races, rounding and a GPU's limits were not checked"
change_not_checked:
  reach: "{{ parts[0] }}{% if parts[1:] %} and {{ parts | length - 1 }} more{% endif %} could not be checked"
  what: "Not checked: {{ parts | some }}"
  detail: graphgate records only Python, and Triton kernels on a CPU. A CPU shows no race and no rounding
  next: run a GPU suite that uses this code, or check the file yourself
lines_not_recorded:
  reach: changed lines could not be recorded
  what: "Which of the {{ changed }} changed lines ran could not be recorded for {{ variants | join(', ') }}"
  detail: Its server must get the variable GRAPHGATE_WATCH, and be able to write to the run folder
change_unknown:
  reach: changed lines could not be recorded
  what: "Which lines changed is not known, as {{ why }}"
