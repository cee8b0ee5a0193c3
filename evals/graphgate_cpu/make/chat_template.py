"""A twin's chat template, which writes all that published ones do: tools, calls and thoughts.

A plain conversation with thinking off has only its turns. The tags are no tokens of their own, as
stored references hold the text of every token in the vocabulary.
"""

from graphgate.twins.families import Family

_TEMPLATE = r"""
{%- if enable_thinking is not defined %}
  {%- set enable_thinking = false %}
{%- endif %}
{#- SGLang 0.5.23 finds the switch only by this filter, and 1.0.1 by the lines above. #}
{%- set thinks = enable_thinking | default(false) %}
{%- set effort = reasoning_effort | default('high') %}
{%- set state = namespace(writes_start=STARTS_TEXT) %}
{%- for m in messages if m.content and m.content is not string %}
  {%- for part in m.content if part.type != 'text' %}
    {%- set state.writes_start = true %}
  {%- endfor %}
{%- endfor %}

{%- macro start(role) %}
  {{- '<|im_start|>' if state.writes_start }}
  {%- set state.writes_start = true %}
  {{- role + '\n' }}
{%- endmacro %}

{%- if thinks and effort != 'high' %}
  {{- start('system') }}Effort: {{ 'little' if effort == 'low' else effort }}{{ '<|im_end|>\n' }}
{%- endif %}
{%- if tools %}
  {{- start('system') }}<tools>
  {%- for tool in tools %}
    {{- tool | tojson }}
  {%- endfor %}
  {{- '</tools><|im_end|>\n' }}
{%- endif %}

{%- for m in messages %}
  {{- start(m.role) }}
  {%- if m.tool_call_id %}
    {{- m.tool_call_id + ': ' }}
  {%- endif %}
  {%- if m.reasoning_content %}
    {{- '<think>' + m.reasoning_content + '</think>' }}
  {%- endif %}
  {%- if m.content is string %}
    {{- m.content }}
  {%- elif m.content %}
    {%- for part in m.content %}
      {%- if part.type in ('image', 'image_url') %}
        {{- 'IMAGE' }}
      {%- elif part.type in ('video', 'video_url') %}
        {{- 'VIDEO' }}
      {%- else %}
        {{- part.text }}
      {%- endif %}
    {%- endfor %}
  {%- endif %}
  {%- for call in m.tool_calls or [] %}
    {%- set written = {'name': call.function.name, 'arguments': call.function.arguments} %}
    {{- '<tool_call>\n' }}{{ written | tojson }}{{ '\n</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}

{%- if add_generation_prompt %}
  {{- start('assistant') }}
  {{- '<think>\n' if thinks }}
{%- endif %}"""


def of(family: Family) -> str:
    """Return a family's template. Its first `<|im_start|>` is the BOS.

    SGLang gives a prompt without images a second BOS if the model takes images and its tokenizer
    adds one. There the template leaves the BOS to the tokenizer, so that the fault hides no other.
    """
    template = family.template or _TEMPLATE.lstrip()
    template = template.replace("STARTS_TEXT", str(not family.adds_bos))
    return template.replace("VIDEO", family.video).replace("IMAGE", family.image)
