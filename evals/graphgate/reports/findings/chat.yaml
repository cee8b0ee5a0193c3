# The rules of `traffic` for constrained replies and for calls of tools
unfit_reply:
  what: "does not keep to `{{ field }}`, on {{ case }}"
  detail: >-
    It {{ 'ended after' if is_finished else 'began with' }} {{ said }}, which
    {{ 'does not fit' if is_finished else 'nothing that fits begins with' }}
  next: look at how SGLang compiles the constraint, masks each request's logits, and advances its grammar
other_tool_called:
  what: "calls the tool `{{ name }}`, which `tool_choice` does not allow, on {{ case }}"
  detail: "It allows {{ allowed | join(' or ') or 'none' }}"
  next: &tool-grammar look at the grammar that SGLang makes of `tools` and `tool_choice`, and at the tool-call parser
unfit_arguments:
  what: "calls the tool `{{ name }}` with arguments that do not fit its schema, on {{ case }}"
  detail: "They are {{ said }}"
  next: *tool-grammar
no_tool_called:
  what: "ends without the call that `tool_choice` demands, on {{ case }}"
  detail: "It said {{ said }}"
  next: *tool-grammar
