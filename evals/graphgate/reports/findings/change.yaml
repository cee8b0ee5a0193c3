# With no suite, where all of the change must have been tested.
no_change:
  what: "Nothing failed, but nothing was tested, as your build does not differ from {{ against }}"
  next: "if your work is committed on that branch itself, compare with what is pushed, as in --against origin/main"
change_breaks:
  what: >-
    {{ file }}:{{ line }} {% if name %}uses `{{ name }}`, which the change leaves undefined
    {%- elif call | default(none) %}will raise when it runs, as its call does not fit `{{ call }}`: {{ error }}
    {%- elif attribute | default(none) %}will raise when it runs, as it reads `{{ attribute }}`, which nothing in SGLang defines
    {%- else %}can't be loaded since the change: {{ error }}{% endif %}
  next: mend that line, or what it refers to
change_untested:
  what: Nothing failed, but a part of your change was not tested
  next: >-
    {% if command %}{{ command }}
    {%- elif only_outside %}install each build in an environment of its own, and compare the two as variants of a GPU suite, each with its own `command`
    {%- elif for_a_vendor | default(false) %}on a machine with that vendor's device, write a suite with `graphgate init MODEL`, and run it with --against
    {%- else %}write a suite whose model and flags reach that code, with `graphgate init MODEL`, and run it with --against{% endif %}
part_untested:
  what: >-
    {{ 'At ' if way != 'ran' }}{{ {file: lines} | lines }}{{ ' of the old code' if is_removed }}{{ ',' if way != 'ran' }}
    {% if way == 'ran' %}never ran
    {%- elif way in ('true', 'false', 'used') %}`{{ code }}` was never {{ way }}
    {%- elif way == 'matched' %}`{{ code }}` was never true
    {%- elif way == 'evaluated' %}`{{ code }}` was never evaluated
    {%- elif way == 'entered' %}the loop over `{{ code }}` was never entered
    {%- elif way == 'equal' %}the two sides of `{{ code }}` were never equal
    {%- elif way == 'default' %}no call left `{{ code }}` to its default
    {%- elif way == 'read' %}`{{ code }}` was never read
    {%- else %}`{{ code }}` was always None{% endif %}
  detail: >-
    {% if obstacle == 'vendor' %}That takes another vendor's device
    {%- elif settings %}That takes {{ settings | join(' and ') }}
    {%- if obstacle == 'gpu' %}, which only a GPU server can have
    {%- elif obstacle == 'unsafe' %}, which graphgate leaves to you, as it may reach outside the run
    {%- elif obstacle == 'value' %}, for which graphgate knows no value
    {%- elif obstacle == 'budget' %}, and graphgate had used up its launches
    {%- else %}. graphgate tried that, and it was not enough{% endif %}{% endif %}
more_untested:
  what: "{{ count }} more {{ 'parts were' if count > 1 else 'part was' }} not tested"
rest_tested:
  what: >-
    {% if not models %}No server was launched, as no shipped twin is known to run this change
    {%- elif tested %}The other {{ 'line was' if tested == 1 else tested ~ ' lines were' }} tested, on {{ models | some }}
    {%- else %}graphgate tried {{ models | some }}{% endif %}
  detail: "{% if turned %}It also tried {{ turned | join('; ') }}{% endif %}"
conditions_tested:
  reach: "{{ 'the changed condition' if count == 1 else count ~ ' changed conditions' }} went both ways"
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
